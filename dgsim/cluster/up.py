"""`dgsim up`: a whole private cluster on this machine, for as long as the command runs."""

import fcntl
import os
import secrets
import shlex
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event

from dgsim.cluster import env_file
from dgsim.cluster.child_processes import Child, end
from dgsim.cluster.private_servers import START_TIMEOUT_S, private_rabbitmq, private_redis
from dgsim_shared.cluster.broker import Broker
from dgsim_shared.cluster.messages import COORDINATOR, STDB, TASKS
from dgsim_shared.cluster.settings import Settings, load_viewer_settings
from dgsim_shared.errors import InputError, RunError
from dgsim_viz.server import LOOPBACK, listen, url_of

WORKER_GRACE_S = 3.0
SERVICE_GRACE_S = 30.0
POLL_S = 0.1
RESTART_S = 5.0
"""The least time between two starts of one service."""


def up(folder: Path, workers: int, port: int | None, stop: Event, say: Callable[[str], None]) -> None:
    """Return once `stop` is set and all is gone but the run files. Raise if the cluster can't start or go on."""
    folder = folder.absolute()
    with ExitStack() as stack:
        try:
            stack.enter_context(_claimed(folder))
            env_file.withdraw(env := folder / ".env")
            secret = stack.enter_context(_secret(folder / "runs"))
        except OSError as error:
            raise InputError(f"Can't keep a cluster in {folder}: {error.strerror}.") from None
        viewer = load_viewer_settings(env)
        reserved = stack.enter_context(listen(LOOPBACK, port))
        say("Starting Redis and RabbitMQ.")
        redis, rabbitmq = stack.enter_context(private_redis()), stack.enter_context(private_rabbitmq())
        for server in (redis, rabbitmq):
            server.wait(give_up=stop.is_set)
        if stop.is_set():
            return
        settings = Settings.model_construct(broker=rabbitmq.url, store=redis.url, secret=secret)
        with reserved:
            viewer_port = reserved.getsockname()[1]
        services = stack.enter_context(_services(settings, folder, workers, viewer_port))
        _wait_for(services, settings, workers, viewer_port, stop)
        if stop.is_set():
            return
        own_url = url_of(LOOPBACK, viewer_port)
        stack.enter_context(env_file.published(env, {**settings.variables(), "DGSIM_VIZ": own_url}))
        say(
            f"The cluster is ready, with {workers} worker{'' if workers == 1 else 's'}. Ctrl-C stops it.\n"
            f"Its runs are shown at {viewer.viz or own_url}{' to whoever has DGSIM_TOKEN.' if viewer.token else ''}\n"
            f"In {folder}, try `dgsim run red-blue --cluster --watch`, or add a worker with `dgsim worker`."
        )
        _watch([*redis.children, *rabbitmq.children], services, stop, say)


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself, so it leaves no file and ends with the process."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"`dgsim up` is already running in {folder}. Use it, or choose another --dir.") from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _secret(runs: Path) -> Iterator[str]:
    """Run files are signed with it, so it stays for as long as they do and the next `up` can go on with them."""
    runs.mkdir(exist_ok=True)
    path = runs / ".secret"
    if not (path.exists() and path.stat().st_size):
        env_file.write_private(path, secrets.token_hex(32))
    try:
        yield path.read_text()
    finally:
        with suppress(OSError):
            if not any(runs.glob("*.dgsim")):
                path.unlink()
                runs.rmdir()


@contextmanager
def _services(settings: Settings, folder: Path, workers: int, viewer_port: int) -> Iterator[list[Child]]:
    environment = {**os.environ, **settings.variables()}
    viz = ["viz", "--dir", "runs", "--port", str(viewer_port)]
    commands = [["stdb", "--dir", "runs"], ["coordinator"], viz, *[["worker"]] * workers]
    children: list[Child] = []
    try:
        for command in commands:
            # -P keeps the folder's own files from shadowing modules.
            program = [sys.executable, "-P", "-m", "dgsim", *command]
            children.append(Child(f"`{shlex.join(['dgsim', *command])}`", program, environment, folder))
        yield children
    finally:
        # A worker's task can be done again, but stdb must have time to keep what is committed.
        end(children[1:], WORKER_GRACE_S)
        end(children[:1], SERVICE_GRACE_S)


def _wait_for(services: list[Child], settings: Settings, workers: int, viewer_port: int, stop: Event) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    wanted = {STDB: 1, COORDINATOR: 1, TASKS: workers}
    with Broker(settings.broker) as broker:
        while not stop.is_set():
            _check_alive(services)
            if all(broker.load(queue).listeners >= count for queue, count in wanted.items()) and _answers(viewer_port):
                return
            if time.monotonic() > deadline:
                raise RunError(f"The services did not start within {START_TIMEOUT_S} s. Try fewer --workers.")
            time.sleep(POLL_S)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _watch(servers: list[Child], services: list[Child], stop: Event, say: Callable[[str], None]) -> None:
    """A service that dies is started again. One that was asked to leave, and so exits with 0, is not."""
    while not stop.is_set():
        _check_alive(servers)
        for child in services:
            if child.process.poll() and time.monotonic() > child.started_s + RESTART_S:
                say(f"{child.obituary()} Starting it again.")
                child.start()
        time.sleep(POLL_S)


def _check_alive(children: list[Child]) -> None:
    for child in children:
        if obituary := child.obituary():
            raise RunError(f"The cluster can't go on: {obituary}")
