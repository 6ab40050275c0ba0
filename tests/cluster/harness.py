"""A cluster of real service processes that a test or a benchmark can scale, kill and restart."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import redis

from dgsim.cluster.child_processes import end
from dgsim.cluster.status import take_status
from dgsim_shared.cluster.broker import Broker, BrokerError
from dgsim_shared.cluster.messages import COORDINATOR, STDB, TASKS
from dgsim_shared.cluster.settings import Settings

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


def kill(server):
    end([child for child in server.children if child.name != "epmd"])


def start_again(server):
    for child in server.children:
        if child.obituary():
            child.start()
    server.wait()


class Cluster:
    def __init__(self, folder, broker_url, redis_url):
        self.folder, self.runs = folder, folder / "runs"
        # A database of its own, as other tests leave keys in the first.
        store_url = redis_url if "+cluster" in redis_url else f"{redis_url}/1"
        self.settings = {"DGSIM_BROKER": broker_url, "DGSIM_STORE": store_url, "DGSIM_SECRET": "open sesame"}
        self.broker = Broker(broker_url)
        self.redis = (redis.RedisCluster if "+cluster" in store_url else redis.Redis).from_url(
            store_url.replace("+cluster", "")
        )
        self.nodes = [self.redis]
        if "+cluster" in store_url:
            self.nodes = [self.redis.get_redis_connection(node) for node in self.redis.get_primaries()]
        self._special = []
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
                self.start(service)
        for service in counts:
            self._wait_for(service)

    def add(self, service, *arguments, **environment):
        """One that lasts for a single test."""
        self._special.append(process := self.start(service, *arguments, **environment))
        self._wait_for(service)
        return process

    def drop_special(self):
        while self._special:
            (process := self._special.pop()).kill()
            process.wait()

    def status(self):
        return take_status(
            Settings.model_construct(broker=self.settings["DGSIM_BROKER"], store=self.settings["DGSIM_STORE"])
        )

    def keys(self):
        return sum(node.dbsize() for node in self.nodes)

    def terminate(self, service):
        process = self.processes[service].pop()
        process.send_signal(signal.SIGTERM)
        return process

    def is_empty(self):
        return self.keys() == 0 and self.broker.load(TASKS).waiting == 0

    def log(self):
        return (self.folder / "services.log").read_text()

    def close(self):
        with self.broker, self.redis:
            self.scale(**dict.fromkeys(QUEUES, 0))

    def start(self, service, *arguments, **environment):
        environment = os.environ | self.settings | environment
        with (self.folder / "services.log").open("a") as log:
            process = subprocess.Popen(
                [*DGSIM, service, *arguments], env=environment, cwd=self.folder, stdout=log, stderr=log
            )
        self.processes[service].append(process)
        return process

    def _wait_for(self, service):
        def listening():
            assert all(process.poll() is None for process in self.processes[service]), self.log()
            count = len(self.processes[service])
            with suppress(BrokerError):
                return self.broker.load(QUEUES[service]).listeners == (count if service == "worker" else min(count, 1))

        eventually(listening)
