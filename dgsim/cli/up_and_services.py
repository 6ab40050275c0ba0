"""The commands that run a cluster: `up` for all of it, and one for each service."""

import re
import signal
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

from dgsim.cli.flags import Port
from dgsim_shared.cluster.service_log import log_as
from dgsim_shared.errors import InputError

if TYPE_CHECKING:
    from dgsim_shared.cluster.monitoring import Monitor

MAX_WORKERS = 256

Monitored = Annotated[
    str | None, typer.Option(metavar="[HOST:]PORT", help="Serve /healthz and /metrics here, by default on loopback.")
]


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


def coordinator(monitor: Monitored = None) -> None:
    """Run the service that plans a cluster's intervals. A second one stands by to take over."""
    stop = _become_service("coordinator")
    from dgsim_coordinator.service import serve
    from dgsim_shared.cluster.settings import load_settings

    serve(load_settings(), _monitor(monitor), stop)


def worker(
    threads: Annotated[
        int,
        typer.Option(min=1, max=MAX_WORKERS, metavar="N", help="Tasks to work on at once, each in its own process."),
    ] = 1,
    monitor: Monitored = None,
) -> None:
    """Run a worker. It executes the models that are submitted to its cluster."""
    stop = _become_service("worker")
    from dgsim_shared.cluster.settings import load_settings
    from dgsim_worker.service.serving import serve

    serve(load_settings(), threads, _monitor(monitor), stop)


def stdb(
    folder: Annotated[Path, typer.Option("--dir", help="Where to keep run files.")] = Path("runs"),
    monitor: Monitored = None,
) -> None:
    """Run the service that keeps a cluster's run files."""
    stop = _become_service("stdb")
    from dgsim_shared.cluster.settings import load_settings
    from dgsim_stdb.service.serving import serve

    serve(load_settings(), folder, _monitor(monitor), stop)


def viz(
    folder: Annotated[Path, typer.Option("--dir", help="Where the stdb service keeps run files.")] = Path("runs"),
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Anywhere but loopback, a token is required.")
    ] = "127.0.0.1",
    port: Port = None,
    monitor: Monitored = None,
) -> None:
    """Run the service that shows a cluster's runs in the browser."""
    stop = _become_service("viz")
    from dgsim.cluster.viewer import serve

    serve(folder, host, port, _monitor(monitor), stop)


def _become_service(name: str) -> Event:
    log_as(name)
    return _stop_on_signal(then=signal.SIG_DFL)


def _monitor(address: str | None) -> "Monitor":
    from dgsim_shared.cluster.monitoring import Monitor

    if address is None:
        return Monitor(None)
    host, _, port = address.rpartition(":")
    if not (re.fullmatch("[A-Za-z0-9.-]*", host) and re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16):
        raise InputError(f"--monitor takes PORT or HOST:PORT, such as 9100 or 0.0.0.0:9100, not {address!r}.")
    return Monitor((host or "127.0.0.1", int(port)))


def _stop_on_signal(then: "signal._HANDLER") -> Event:
    """An event that the first Ctrl-C, SIGTERM or hang-up sets. Later ones go to `then`."""
    if not hasattr(signal, "SIGHUP"):
        raise InputError("A cluster's services don't run on Windows itself. Use WSL or Docker.")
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
