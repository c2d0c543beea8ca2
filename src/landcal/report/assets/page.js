const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// A period, or a sector, is chosen wherever the page offers it.
function choose(label) {
  for (const tabs of all(".tabs")) {
    const panes = all(":scope > .pane", tabs);
    const chosen = panes.findIndex((pane) => pane.dataset.label === label);
    if (chosen < 0) continue;
    panes.forEach((pane, place) => (pane.hidden = place !== chosen));
    all(":scope > .labels > button", tabs).forEach((own, place) => (own.ariaPressed = place === chosen));
  }
}
history.state?.chosen?.forEach(choose); // after Back
for (const button of all(".tabs > .labels > button")) {
  button.addEventListener("click", () => {
    const { top } = button.getBoundingClientRect();
    const label = button.textContent;
    choose(label);
    fitTables();
    scrollBy(0, button.getBoundingClientRect().top - top); // the panes above have other heights
    history.replaceState({ chosen: [...(history.state?.chosen ?? []).filter((own) => own !== label), label] }, "");
  });
}

// On paper there are no buttons, so each heading says which period and sector it is about.
for (const pane of all(".pane")) {
  for (const heading of all("h3, summary, .prose:not(:has(h3)) > p:first-child", pane)) {
    heading.dataset.within = `${heading.dataset.within ?? ""} · ${pane.dataset.label}`;
  }
}

// How wide a table must be depends on the reader's fonts, so it is measured here.
const fittedTo = new Map();
function fitTables() {
  const room = (table) => `${table.parentNode.offsetWidth} ${matchMedia("print").matches}`;
  let tables = all(".scroll > table").filter((own) => own.offsetParent && !own.closest("details:not([open])"));
  tables = tables.filter((table) => fittedTo.get(table) !== room(table));
  for (const table of tables) fittedTo.set(table, room(table));
  for (const form of ["", "dense", "turned", "stacked"]) {
    // Headings are turned only over many columns of numbers, as in an error matrix.
    const suited = tables.filter((table) => form !== "turned" || all("th.number", table).length > 6);
    for (const table of suited) table.className = form;
    if (form !== "stacked") tables = tables.filter((table) => table.offsetWidth > table.parentNode.clientWidth + 1);
  }
  for (const table of tables) {
    const headings = all("th", table).map((heading) => heading.textContent);
    for (const cell of all("td:not([data-heading])", table)) cell.dataset.heading = headings[cell.cellIndex];
  }
}
fitTables();
addEventListener("resize", fitTables);
matchMedia("print").addEventListener("change", fitTables);
for (const part of all("details:has(table)")) part.addEventListener("toggle", () => part.open && fitTables());

for (const table of all(".sortable table")) {
  const collator = new Intl.Collator("en", { numeric: true });
  for (const heading of all("th", table)) {
    heading.addEventListener("click", () => {
      const numeric = heading.matches(".number");
      const sign = (heading.ariaSort ? heading.ariaSort === "ascending" : numeric) ? -1 : 1;
      const rows = all("tbody tr", table).map((row) => {
        const text = row.cells[heading.cellIndex].textContent;
        return { row, text, size: parseFloat(text.replaceAll(",", "")) };
      });
      // Undefined numbers come last either way.
      const bySize = (a, b) => isNaN(a.size) - isNaN(b.size) || sign * (a.size - b.size) || 0;
      rows.sort(numeric ? bySize : (a, b) => sign * collator.compare(a.text, b.text));
      table.tBodies[0].append(...rows.map(({ row }) => row));
      for (const other of all("th", table)) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      table.parentNode.scrollTop = 0;
    });
  }
}

// A mark is smaller than a finger, so the nearest one is named, and its region marked in every panel.
for (const chart of all(".chart:has(circle > title)")) {
  const label = chart.appendChild(Object.assign(document.createElement("output"), { hidden: true }));
  const show = (name) => {
    label.hidden = !(label.textContent = name);
    for (const mark of all("circle", chart)) mark.classList.toggle("pointed", !!name && mark.textContent === name);
  };
  const point = (event) => {
    const panel = event.target.closest(".plots > svg");
    if (!panel) return show("");
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(panel.getScreenCTM().inverse());
    const away = (mark) => Math.hypot(mark.cx.baseVal.value - at.x, mark.cy.baseVal.value - at.y);
    const near = all("circle", panel).filter((mark) => away(mark) < 15).reverse();
    show(near.sort((a, b) => away(a) - away(b))[0]?.textContent ?? "");
    const box = chart.getBoundingClientRect();
    label.style.left = `${Math.max(0, Math.min(event.clientX - box.left, box.width - 280))}px`;
    label.style.top = `${event.clientY - box.top + 16}px`;
  };
  for (const kind of ["pointermove", "pointerdown"]) chart.addEventListener(kind, point);
  chart.addEventListener("mouseleave", () => show(""));
}

const contents = document.querySelector("nav details");
const roomy = matchMedia("(min-width: 1240px)");
contents.open = roomy.matches;
roomy.addEventListener("change", () => (contents.open = roomy.matches));
// In a notebook the page has no address of its own, and a plain link would load the notebook into it.
for (const link of all("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    contents.open = roomy.matches;
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}

const unfolded = [];
addEventListener("beforeprint", () => {
  unfolded.push(...all("details.printed:not([open])"));
  for (const part of unfolded) part.open = true;
  document.body.classList.add("printing");
  fitTables();
});
addEventListener("afterprint", () => {
  for (const part of unfolded.splice(0)) part.open = false;
  document.body.classList.remove("printing");
  fitTables();
});
