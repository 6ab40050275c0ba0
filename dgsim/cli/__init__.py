"""The `dgsim` command. Its modules import the engine only inside a command, so that `--help` answers at once."""

import atexit
import gc
import sys
import warnings
from typing import Annotated, NoReturn

import typer

from dgsim.cli import (
    explain,
    info_verify_export,
    models_and_new,
    pause_play_set,
    replay,
    run_resume_fork,
    status,
    studying,
    sweeping,
    up_and_services,
)
from dgsim.terminal.printing import note, show
from dgsim_shared.errors import Error
from dgsim_shared.release import VERSION


def main() -> None:
    warnings.showwarning = lambda message, *details: note(f"Warning: {' '.join(str(message).split())}")
    gc.set_threshold(300_000)  # importing the engine leaves nearly so many objects, none of them worth a scan
    atexit.register(gc.freeze)
    try:
        _app()(prog_name="dgsim")
    except Error as error:
        _fail(str(error), error.exit_status)
    except MemoryError:
        _fail("This machine has run out of memory.", 1)
    except OSError as error:
        _fail(str(error), 1)
    except KeyboardInterrupt:
        sys.exit(130)


def _app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_options)
    for command in (
        *(run_resume_fork.run, run_resume_fork.resume, run_resume_fork.fork),
        *(sweeping.sweep, studying.fit, studying.sensitivity),
        *(replay.replay, info_verify_export.info, info_verify_export.verify, info_verify_export.export),
        *(explain.explain, models_and_new.models, models_and_new.new, status.status),
    ):
        app.command()(command)
    up_and_services.register(app)
    pause_play_set.register(app)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        show(f"dgsim {VERSION}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Geospatial agent-based simulation, with one answer on threads or on a cluster.

    Try: dgsim run red-blue
    """


def _fail(message: str, exit_status: int) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(exit_status)
