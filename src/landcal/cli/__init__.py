"""The command line: arguments and terminal output round `landcal.workflow`."""

import atexit
import ctypes
import gc
import io
import os
import platform
import sys
from typing import Annotated

import typer

from landcal.cli import commands
from landcal.errors import InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help takes longer to import than all the rest
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in (
    *("demo", "run", "check", "calibrate", "validate", "simulate", "sensitivity", "compare", "runs"),
    *("rules", "explain", "veto", "prior", "init", "example", "fetch", "import_", "export"),
):
    app.command(name.removesuffix("_"))(getattr(commands, name))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"landcal {version('landcal')}")
        raise typer.Exit


@app.callback()
def landcal(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Calibrate and validate cellular-automaton land-use models. Try `landcal demo` first."""


def main() -> None:
    """Run a command. What the user can mend ends in one message and exit status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a Windows code page lacks most letters
    # The libraries make a million lasting objects. Searching those for garbage, on the way in and again on
    # the way out, would take a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    _return_freed_maps()
    try:
        app(prog_name="landcal")
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        place = f" ({os.fsdecode(error.filename)})" if error.filename else ""
        _fail(
            f"{error.strerror or error}{place}. Check that the folder can be written and the disk has room."
        )
    except MemoryError:
        _fail("The memory ran out. Close other programs, use fewer --threads, or use coarser maps.")


def _return_freed_maps() -> None:
    """glibc would keep freed arrays of up to 32 MB for each thread, a quarter of a large study's peak."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 8 << 20)
        mallopt(trim_threshold, 32 << 20)


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
