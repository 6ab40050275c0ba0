"""A private cluster for a benchmark, made of the parts that the tests use."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dgsim.cluster.private_servers import private_rabbitmq, private_redis

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from cluster.cable import Cable
from cluster.harness import DGSIM, Cluster

__all__ = ["DGSIM", "Cable", "Rig", "private_cluster"]


class Rig(Cluster):
    rabbitmq_pid: int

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
        with closing(Rig(Path(folder), rabbitmq.url, redis.url)) as rig:
            rig.rabbitmq_pid = rabbitmq.children[-1].process.pid
            rig.scale(stdb=1, coordinator=1)
            yield rig
