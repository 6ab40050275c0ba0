"""A cluster of real service processes that a test can scale, kill and restart."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import redis

from dgsim_shared.broker import Broker
from dgsim_shared.control import COORDINATOR, STDB, TASKS

DGSIM = [sys.executable, "-P", "-m", "dgsim"]
QUEUES = {"stdb": STDB, "coordinator": COORDINATOR, "worker": TASKS}


def eventually(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout_s} s"
        time.sleep(0.05)
    return value


@contextmanager
def closed_port():
    """A loopback port that we hold and do not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


class Cluster:
    def __init__(self, folder, broker_url, redis_url):
        self.folder, self.runs = folder, folder / "runs"
        # A database of its own, as other tests leave keys in the first.
        self.settings = {"DGSIM_BROKER": broker_url, "DGSIM_STORE": f"{redis_url}/1", "DGSIM_SECRET": "open sesame"}
        self.broker = Broker(broker_url)
        self.redis = redis.Redis.from_url(self.settings["DGSIM_STORE"])
        self.processes = {service: [] for service in QUEUES}

    def scale(self, **counts):
        """Start or kill services until there are so many of each, and the broker agrees."""
        for service, count in counts.items():
            self.processes[service] = [process for process in self.processes[service] if process.poll() is None]
            while len(self.processes[service]) > count:
                process = self.processes[service].pop()
                process.kill()
                process.wait()
            self._wait_for(service)
            while len(self.processes[service]) < count:
                self._start(service)
        for service in counts:
            self._wait_for(service)

    def add(self, service, *arguments):
        process = self._start(service, *arguments)
        self._wait_for(service)
        return process

    def terminate(self, service):
        process = self.processes[service].pop()
        process.send_signal(signal.SIGTERM)
        return process

    def is_empty(self):
        return self.redis.dbsize() == 0 and self.broker.load(TASKS).waiting == 0

    def log(self):
        return (self.folder / "services.log").read_text()

    def close(self):
        with self.broker, self.redis:
            self.scale(**dict.fromkeys(QUEUES, 0))

    def _start(self, service, *arguments):
        with (self.folder / "services.log").open("a") as log:
            process = subprocess.Popen(
                [*DGSIM, service, *arguments], env=os.environ | self.settings, cwd=self.folder, stdout=log, stderr=log
            )
        self.processes[service].append(process)
        return process

    def _wait_for(self, service):
        def listening():
            assert all(process.poll() is None for process in self.processes[service]), self.log()
            return self.broker.load(QUEUES[service]).listeners == len(self.processes[service])

        eventually(listening)
