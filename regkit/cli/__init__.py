"""The `regkit` command. Each subcommand is a function in the module of its name, imported when it is run."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from regkit import __version__
from regkit.base.errors import RegkitError
from regkit.base.notices import collecting
from regkit.base.wording import speaking
from regkit.cli.terminal import BAD_INPUT, INTERRUPTED, complain, showing_progress

COMMANDS = {
    "demo": "Make a pair of images with different contrasts, align it, and save a picture.",
    "register": "Align one image to another.",
    "run": "Run a spec file that names its inputs and outputs.",
    "stack": "Align the frames of a time-lapse or a volume.",
    "mosaic": "Stitch overlapping tiles into one image.",
    "batch": "Align many pairs, on all cores or on a cluster.",
    "apply": "Use a saved transform on an image, labels or points.",
    "export": "Write a saved transform for OpenCV, ITK, GDAL and other tools.",
    "landscape": "Plot a measure's score over one or two parameters.",
    "evaluate": "Compare pipelines on your own images, under known distortions and noise.",
    "plugins": "List the plugins and presets, or show one.",
}


def build_app() -> App:
    app = App(
        name="regkit",
        help="Align images, volumes, movies and mosaics, even from different sensors.",
        help_epilogue="Exit status: 0 aligned, 1 not trusted, 2 bad usage or input.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_int_as_exit_code_else_zero",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"{__name__}.{name}:{name}", name=name, help=summary, sort_key=order)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name may not fit a pipe's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with showing_progress(), speaking("command"), collecting() as notices:
            status: int = build_app()(arguments)
        sys.stdout.flush()
        for said in notices:  # Held until now, as they are moot if the command is refused.
            complain(f"note: {said}")
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain again while it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BAD_INPUT
    except (RegkitError, CycloptsError, OSError) as error:
        complain(error)
        return BAD_INPUT
    except MemoryError:
        complain("there is not enough memory for these images")
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return status


def program() -> int:
    """`main`, as a whole process."""
    # numpy and OpenCV each start an OpenBLAS, whose idle threads would spin for tens of ms before they
    # sleep. That, and the collector's passes over the modules, would each cost a sixth of a short run.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    gc.disable()
    for name in COMMANDS.keys() & sys.argv[1:2]:
        import_module(f"{__name__}.{name}")
    gc.freeze()  # before any plugin is loaded: what is frozen is never closed, nor its files flushed
    gc.enable()
    return main()
