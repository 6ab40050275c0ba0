"""How many bytes a million birds make a cluster move: out of Redis, and through the coordinator.

Run it with: python benchmarks/traffic.py. It needs Linux, and exits with 1 if a target is missed.
"""

import re
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import redis
from rig import private_cluster

BIRDS, INTERVALS = 1_000_000, 20
STATE_BYTES = BIRDS * 5 * 8
TARGETS = {2: 2.5, 16: 3.0}
"""Workers, and the most that they may read from Redis in an interval, as a multiple of the state."""


class Meter:
    """A relay that counts the bytes that pass, both ways."""

    def __init__(self, url: str) -> None:
        self.bytes, self._lock, self._port = 0, threading.Lock(), urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}", f":{self._listener.getsockname()[1]}")
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
            for source, sink in (ends, ends[::-1]):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._carry, args=(source, sink), daemon=True).start()

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                with self._lock:
                    self.bytes += len(data)
                sink.sendall(data)


def peak_bytes(pid: int) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def main() -> int:
    missed = False
    with private_cluster() as rig, redis.Redis.from_url(rig.settings["DGSIM_STORE"]) as store:
        meters = {name: Meter(rig.settings[name]) for name in ("DGSIM_BROKER", "DGSIM_STORE")}
        rig.scale("coordinator", 0)
        rig.scale("coordinator", 1, **{name: meter.url for name, meter in meters.items()})
        coordinator = rig.children["coordinator"][0].process.pid
        idle_bytes = peak_bytes(coordinator)
        for seed, (workers, target) in enumerate(TARGETS.items()):  # another seed, so that no blob is in a cache
            rig.scale("worker", workers)
            read, passed = store.info("stats")["total_net_output_bytes"], sum(meter.bytes for meter in meters.values())
            rig.run(
                "flocking", "--set", f"birds={BIRDS}", "--intervals", INTERVALS, "--keep-every", 100, "--seed", seed
            )
            read = (store.info("stats")["total_net_output_bytes"] - read) / INTERVALS / STATE_BYTES
            passed = (sum(meter.bytes for meter in meters.values()) - passed) / INTERVALS / STATE_BYTES
            missed |= read > target
            print(
                f"{workers:2} workers: an interval read {read:.2f} times the state from Redis (target: {target}), "
                f"and {passed:.2%} of the state's size passed through the coordinator."
            )
        grown = (peak_bytes(coordinator) - idle_bytes) / 1e6
        print(f"The state is {STATE_BYTES / 1e6:.0f} MB. The coordinator's peak memory grew by {grown:.1f} MB.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
