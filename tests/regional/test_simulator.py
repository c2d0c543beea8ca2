from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from regional_cases import country, model_of

from landcal.errors import InputError
from landcal.regional.activities import regional_inputs
from landcal.regional.equations import FLOOR, crowding, relative_means
from landcal.regional.simulator import Simulator, simulate_regions
from landcal.study.regional_parameters import POWERS, Attractiveness, FitFactors, SectorModel

amounts = arrays(float, (2, 3, 5), elements=st.integers(0, 1000).map(float))
attractions = st.builds(
    Attractiveness,
    **dict.fromkeys(POWERS, st.floats(-3, 3)),
    inertia=st.floats(0, 1),
    reach=st.floats(5, 200),
    move_reach=st.floats(5, 200),
)


def inputs_with(values):
    inputs = regional_inputs(country({"population": values[0], "shops": values[1]}), 2000, 2002)
    uphill = 1 + np.triu(np.ones((5, 5)))
    return replace(
        inputs, costs=inputs.costs * uphill, site=np.random.default_rng(0).normal(size=inputs.site.shape)
    )


def plain_step(inputs, state, year, sector, own):
    now, total = state[sector], inputs.totals[year + 1, sector]
    if not now.any():
        return total * inputs.area / inputs.area.sum()
    relative = [x / (x.mean() or 1) for x in (state[0], state[1], now)]
    factors = [np.exp(-inputs.costs / own.reach) @ x + FLOOR for x in relative]
    factors += [(relative[2] + FLOOR) / inputs.area, *np.exp(inputs.site[year, sector])]
    draw = now * np.prod([f ** getattr(own, name) for f, name in zip(factors, POWERS, strict=True)], axis=0)
    draw /= draw.sum()
    flows = (
        (1 - own.inertia)
        * np.outer(now, draw)
        * np.exp(-(inputs.costs + inputs.costs.T) / 2 / own.move_reach)
    )
    moved = now - flows.sum(axis=1) + flows.sum(axis=0) + max(total - now.sum(), 0) * draw
    return moved * total / moved.sum()


@given(amounts, attractions, attractions)
def test_kernel_equals_the_equations_and_keeps_totals(values, first, second):
    inputs = inputs_with(values)
    run = Simulator.of(model_of(population=first, shops=second).regional, inputs).run()
    for year in range(2):
        expected = [plain_step(inputs, run[year], year, *own) for own in enumerate((first, second))]
        np.testing.assert_allclose(run[year + 1], expected, rtol=1e-8, atol=1e-8)
    np.testing.assert_allclose(run.sum(axis=2), values.sum(axis=2).T, rtol=1e-12)
    assert (run >= 0).all()


@given(amounts.filter(lambda values: values.any(axis=2).all()), st.floats(0, 1), st.floats(1, 500))
def test_neutral_powers_give_constant_share_at_any_inertia_and_reach(values, inertia, reach):
    inputs, neutral = inputs_with(values), Attractiveness(inertia=inertia, move_reach=reach)
    np.testing.assert_allclose(
        Simulator.of(model_of(population=neutral).regional, inputs).run(), inputs.constant_share()
    )


def test_fit_factors_fade_after_the_year_of_the_fit():
    sector = SectorModel(past_factors={"R0": 0.1}, future_factors=(FitFactors(fade=0.5, rates={"R0": 0.04}),))
    model = model_of(population=sector).regional.model_copy(update={"year": 2001})
    run = Simulator.of(model, regional_inputs(country({"population": [[5, 5]] * 4}), 2000, 2003)).run()[:, 0]
    assert np.log(run[:, 0] / run[:, 1]) == pytest.approx([0, 0.1, 0.14, 0.16])


def test_variants_are_averaged_by_their_weights():
    sector = SectorModel(
        past_factors={"R0": np.log(1.5)}, variants={"structure": 3, "structure_with_fit_factors": 1}
    )
    model = model_of(population=sector).regional.model_copy(update={"year": 2001})
    run = Simulator.of(model, regional_inputs(country({"population": [[50, 50]] * 2}), 2000, 2001)).run()
    assert run[1, 0] == pytest.approx([52.5, 47.5])


def test_totals_come_from_the_table_the_scenario_or_the_trend():
    project = country({"population": [[10, 30], [30, 30]]}, years=[2000, 2002], periods={})

    def totals(project, start=2000):
        return simulate_regions(project, start, 2004).groupby("year")["value"].sum().tolist()

    with pytest.raises(InputError, match="'population' is missing after 2002"):
        totals(project)
    with pytest.raises(InputError, match="from 2000 on, and a run starts in 1999"):
        simulate_regions(project, 1999, 2002)
    assert totals(replace(project, follow_trend=True)) == [40, 50, 60, 70, 80]
    planned = pd.DataFrame({"year": [2004], "sector": ["population"], "value": [40.0]})
    assert totals(replace(project, totals=planned)) == [40, 50, 60, 50, 40]


def test_a_start_between_counts_uses_the_earlier_shares():
    project = country({"population": [[10, 30], [30, 30]]}, years=[2000, 2002], periods={})
    assert regional_inputs(project, 2001, 2002).initial.tolist() == [[12.5, 37.5]]


def test_means_are_neutral_off_the_map_and_count_in_part_on_its_edge():
    means = np.array([[-1, 3, np.nan], [0.2, 0.8, np.nan], [1, 1, np.nan], [0.5, 0.1, np.nan]])
    on_map, area = np.array([1, 0.5, 0]), np.array([1.0, 2, 9])
    half = np.log(5) / 2
    expected = [[-1, 0.5, 0], [-np.log(2), np.log(2) / 2, 0], [0, 0, 0], [half, -half / 2, 0]]
    np.testing.assert_allclose(relative_means(means, on_map, area), expected)
    assert crowding(means[3], on_map, area) == pytest.approx([-0.2, 0.1, 0])
