"""A private cluster for a benchmark, with as many workers as each measurement wants."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dgsim.cluster.children import Child, end
from dgsim.cluster.servers import private_rabbitmq, private_redis
from dgsim_shared.broker import Broker
from dgsim_shared.control import COORDINATOR, STDB, TASKS

DGSIM = [sys.executable, "-P", "-m", "dgsim"]
QUEUES = {"stdb": STDB, "coordinator": COORDINATOR, "worker": TASKS}


class Rig:
    def __init__(self, folder: Path, broker: Broker, settings: dict[str, str]) -> None:
        self.folder, self.settings, self._broker = folder, settings, broker
        self.children: dict[str, list[Child]] = {service: [] for service in QUEUES}

    def scale(self, service: str, count: int, **settings: str) -> None:
        children, environment = self.children[service], os.environ | self.settings | settings
        end(children[count:], grace_s=10)
        del children[count:]
        while len(children) < count:
            children.append(Child(service, [*DGSIM, service], environment, self.folder, self.folder / "services.log"))
        while self._broker.load(QUEUES[service]).listeners != count:
            if obituary := next(filter(None, map(Child.obituary, children)), None):
                sys.exit(obituary)
            time.sleep(0.1)

    def run(self, *arguments: object) -> dict[str, Any]:
        command = [*DGSIM, "run", *map(str, arguments), "--cluster", "--json", "--out", "run.dgsim", "--force"]
        done = subprocess.run(command, cwd=self.folder, env=os.environ | self.settings, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return json.loads(done.stdout)


@contextmanager
def private_cluster() -> Iterator[Rig]:
    """With stdb and a coordinator, and no worker yet."""
    with tempfile.TemporaryDirectory() as folder, private_redis() as redis, private_rabbitmq() as rabbitmq:
        redis.wait()
        rabbitmq.wait()
        settings = {"DGSIM_BROKER": rabbitmq.url, "DGSIM_STORE": redis.url, "DGSIM_SECRET": secrets.token_hex(16)}
        with Broker(rabbitmq.url) as broker:
            rig = Rig(Path(folder), broker, settings)
            try:
                rig.scale("stdb", 1)
                rig.scale("coordinator", 1)
                yield rig
            finally:
                end([child for children in rig.children.values() for child in children])
