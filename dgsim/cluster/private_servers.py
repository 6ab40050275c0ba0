"""Private Redis and RabbitMQ servers: on loopback, with free ports and fresh passwords, and gone without trace.

They hold nothing worth keeping, since run files are the record, so they are simply killed.
"""

import os
import secrets
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from dgsim.cluster.child_processes import Child, end
from dgsim_shared.cluster.broker import Broker
from dgsim_shared.errors import RunError
from dgsim_stdb.stores.redis_store import check_store

START_TIMEOUT_S = 120


class MissingProgramError(RunError):
    """Redis or RabbitMQ is not installed."""


@dataclass
class Server:
    """One that has been started, and may not answer yet."""

    url: str = field(repr=False)
    children: list[Child]
    log_in: Callable[[str], None]

    def wait(self, give_up: Callable[[], bool] = lambda: False) -> None:
        """Until it accepts its password. An exit is a failure whatever its status: a bad RabbitMQ config gives 0."""
        deadline = time.monotonic() + START_TIMEOUT_S
        while not give_up():
            for child in self.children:
                if obituary := child.obituary():
                    raise RunError(f"A server did not start: {obituary}")
            try:
                return self.log_in(self.url)
            except RunError:
                if time.monotonic() > deadline:
                    raise RunError(f"{self.children[-1].name} did not start within {START_TIMEOUT_S} s.") from None
            time.sleep(0.1)


@contextmanager
def private_redis(more_config: str = "") -> Iterator[Server]:
    program = _find("redis-server", os.get_exec_path())
    (port,) = free_ports(1)
    password = secrets.token_hex(16)
    with _scratch() as (folder, children):
        config = folder / "redis.conf"
        config.write_text(
            f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\nloglevel warning\n{more_config}'
        )
        children.append(Child("Redis", [program, config], os.environ, folder, folder / "redis.log"))
        yield Server(f"redis://:{password}@127.0.0.1:{port}", children, check_store)


@contextmanager
def private_rabbitmq(more_config: str = "") -> Iterator[Server]:
    # Debian puts a wrapper in sbin that switches to the rabbitmq user, and the real script in lib.
    folders = [folder for folder in os.get_exec_path() if os.path.normpath(folder) not in ("/sbin", "/usr/sbin")]
    program = _find("rabbitmq-server", [*folders, "/usr/lib/rabbitmq/bin"])
    epmd = _find("epmd", os.get_exec_path())
    port, epmd_port, distribution_port = free_ports(3)
    password = secrets.token_hex(16)
    with _scratch() as (folder, children):
        environment = configure_rabbitmq(folder, port, password) | {
            "ERL_EPMD_PORT": str(epmd_port),
            "RABBITMQ_DIST_PORT": str(distribution_port),
        }
        with (folder / "rabbitmq.conf").open("a") as config:
            config.write(more_config)
        # Left to itself, Erlang would start an epmd that outlives it.
        epmd_command = [epmd, "-port", str(epmd_port), "-address", "127.0.0.1"]
        children.append(Child("epmd", epmd_command, environment, folder, folder / "epmd.log"))
        children.append(Child("RabbitMQ", [program], environment, folder, folder / "rabbitmq.log"))
        yield Server(f"amqp://dgsim:{password}@127.0.0.1:{port}", children, _check_broker)


def configure_rabbitmq(folder: Path, port: int, password: str) -> dict[str, str]:
    """Write its files, and give an environment in which it reads none of the system's."""
    files = {
        ".erlang.cookie": secrets.token_hex(16),
        "rabbitmq.conf": (
            f"listeners.tcp.1 = 127.0.0.1:{port}\ndefault_user = dgsim\ndefault_pass = {password}\n"
            f"consumer_timeout = {30 * 24 * 3600 * 1000}\n"
        ),
        "rabbitmq-env.conf": "",
        "enabled_plugins": "[].",
        "advanced.config": "[].",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    (folder / ".erlang.cookie").chmod(0o400)
    return {name: value for name, value in os.environ.items() if not name.startswith(("RABBITMQ_", "ERL_"))} | {
        "HOME": str(folder),
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        "RABBITMQ_NODENAME": "dgsim@localhost",
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_CONF_ENV_FILE": str(folder / "rabbitmq-env.conf"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "enabled_plugins"),
        "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "advanced.config"),
        "RABBITMQ_MNESIA_BASE": str(folder / "mnesia"),
        "RABBITMQ_LOG_BASE": str(folder / "log"),
        "RABBITMQ_PID_FILE": str(folder / "pid"),
        "RABBITMQ_SCHEDULER_BIND_TYPE": "u",
        # The script then becomes the server instead of forking it, so that we see its real exit and reap it.
        "RUNNING_UNDER_SYSTEMD": "true",
    }


def _check_broker(url: str) -> None:
    with Broker(url):
        pass


@contextmanager
def _scratch() -> Iterator[tuple[Path, list[Child]]]:
    """A folder that only we can read, and a list for the children that must be dead before it is removed."""
    children: list[Child] = []
    with tempfile.TemporaryDirectory(prefix="dgsim-server-") as folder:
        try:
            yield Path(folder), children
        finally:
            end(children[::-1])


def _find(program: str, folders: list[str]) -> str:
    if found := shutil.which(program, path=os.pathsep.join(folders)):
        return os.path.abspath(found)
    raise MissingProgramError(
        f"{program} is not installed, or not on PATH. A private cluster needs Redis and RabbitMQ:\n"
        "  Debian, Ubuntu: sudo apt-get install redis-server rabbitmq-server\n"
        "  macOS:          brew install redis rabbitmq\n"
        "  conda:          conda install -c conda-forge redis-server rabbitmq-server"
    )


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
