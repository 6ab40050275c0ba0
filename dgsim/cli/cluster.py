"""The commands that run a cluster: `up` for all of it, and one for each service."""

import logging
import signal
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from dgsim.cli.viewing import Port

MAX_WORKERS = 256


def register(app: typer.Typer) -> None:
    for command in (up, coordinator, worker, stdb, viz):
        app.command()(command)


def up(
    workers: Annotated[int, typer.Option(min=0, max=MAX_WORKERS, metavar="N", help="How many workers to start.")] = 2,
    folder: Annotated[Path, typer.Option("--dir", help="Where to write .env and keep run files.")] = Path(),
    port: Port = None,
) -> None:
    """Run a private cluster on this machine, until Ctrl-C."""
    # A second Ctrl-C must not cut the cleaning up short.
    stop = _stop_on_signal(then=lambda *_: None)
    from dgsim.cluster.up import up as run_cluster

    run_cluster(folder, workers, port, stop, lambda text: typer.echo(text, err=True))


def coordinator() -> None:
    """Run the service that plans a cluster's intervals."""
    stop = _become_service("coordinator")
    from dgsim_coordinator.service import serve
    from dgsim_shared.settings import load_settings

    serve(load_settings(), stop)


def worker(
    threads: Annotated[int, typer.Option(min=1, max=MAX_WORKERS, metavar="N", help="Tasks to work on at once.")] = 1,
) -> None:
    """Run a worker. It executes the models that are submitted to its cluster."""
    stop = _become_service("worker")
    from dgsim_shared.settings import load_settings
    from dgsim_worker.service import serve

    serve(load_settings(), threads, stop)


def stdb(folder: Annotated[Path, typer.Option("--dir", help="Where to keep run files.")] = Path("runs")) -> None:
    """Run the service that keeps a cluster's run files."""
    stop = _become_service("stdb")
    from dgsim_shared.settings import load_settings
    from dgsim_stdb.service import serve

    serve(load_settings(), folder, stop)


def viz(
    folder: Annotated[Path, typer.Option("--dir", help="Where the stdb service keeps run files.")] = Path("runs"),
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Anywhere but loopback, a token is required.")
    ] = "127.0.0.1",
    port: Port = None,
) -> None:
    """Run the service that shows a cluster's runs in the browser."""
    stop = _become_service("viz")
    from dgsim.cluster.viewer import serve

    serve(folder, host, port, stop)


def _become_service(name: str) -> Event:
    logging.basicConfig(format=f"%(asctime)s {name}[%(process)d] %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    for package in ("dgsim", "dgsim_shared", "dgsim_stdb", "dgsim_coordinator", "dgsim_worker"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.getLogger("pika").setLevel(logging.CRITICAL)  # it logs pages about what the broker module says in a line
    return _stop_on_signal(then=signal.SIG_DFL)


def _stop_on_signal(then: "signal._HANDLER") -> Event:
    """An event that the first Ctrl-C, SIGTERM or hang-up sets. Later ones go to `then`."""
    stop = Event()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)

    def on_signal(*_: object) -> None:
        for number in numbers:
            signal.signal(number, then)
        stop.set()

    for number in numbers:
        signal.signal(number, on_signal)
    return stop
