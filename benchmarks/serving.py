"""Measures the viewer's server over HTTP: seeking, a live million, what many viewers cost a cluster, and steering.

Run it on a quiet machine: python benchmarks/serving.py [seek] [million] [streams] [steering]
It exits with 1 if a target is missed.
"""

import argparse
import json
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

DGSIM = [sys.executable, "-m", "dgsim"]
SEEK_TARGET_MS, BYTES_TARGET, SLOWING_TARGET, STEERING_TARGET_MS = 200, 16, 0.10, 1000
FOLLOWERS, STALLED = 15, 5
SLEEPERS = """\
import time
import dgsim as dg

class Sleeper(dg.Agent):
    pass

model = dg.Model("sleepers", space=dg.Plane(100, 100, wrap=True), intervals=15)

@model.setup
def setup(world, params):
    world.spawn(Sleeper, 200, x=world.rng.uniform(0, 100, 200), y=world.rng.uniform(0, 100, 200))

@model.behavior(Sleeper, compiled=False)
def doze(me, ctx):
    time.sleep(0.01)
    me.move(1, 1)
"""
HOARDERS = """\
import dgsim as dg

class Hoarder(dg.Agent):
    hoard: dg.Vector = dg.zeros(32)

model = dg.Model("hoarders", intervals=3)

@model.setup
def setup(world, params):
    world.spawn(Hoarder, 1_000_000)

@model.behavior(Hoarder)
def gather(me, ctx):
    for place in range(32):
        me.hoard[place] = ctx.rng.random()
"""

open_url = build_opener(ProxyHandler({})).open


@contextmanager
def started(folder: Path, *arguments: object) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """The process, and the API's URL for the viewer, or for the run, whose address it prints."""
    command, pipe = [*DGSIM, *map(str, arguments)], subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, stdout=pipe, stderr=pipe, text=True) as process:
        assert process.stderr
        try:
            said = ""
            while not (found := re.search(r"(http://\S+?/)(?:\?run=(\w+))?\s", said)):
                said += (line := process.stderr.readline())
                if not line:
                    sys.exit(f"{' '.join(command)} failed:\n{said}")
            yield process, f"{found[1]}api/runs/{found[2] or ''}"
        finally:
            process.terminate()


def timed(url: str | Request) -> tuple[bytes, float]:
    began_s = time.perf_counter()
    with open_url(url) as response:
        return response.read(), (time.perf_counter() - began_s) * 1000


def header_of(frame: bytes) -> Any:
    return json.loads(frame[4 : 4 + int.from_bytes(frame[:4], "little")])


def follow(run: str) -> list[tuple[int, float]]:
    """As the page does, until the run ends. The size and the time in ms of each frame that came with motion."""
    frames, shown = [], None
    with open_url(f"{run}/events") as stream:
        for state in (json.loads(line[5:]) for line in stream if line.startswith(b"data:")):
            if shown is None or state["interval"] > shown:
                frame, ms = timed(f"{run}/frames/newest" + ("" if shown is None else f"?from={shown}"))
                shown = (header := header_of(frame))["interval"]
                if header["from"] is not None:
                    frames.append((len(frame), ms))
            if state["status"] != "running":
                break
    return frames


def verdict(claim: str, met: bool) -> bool:
    print(f"  The target of {claim} is {'met' if met else 'missed'}.")
    return met


def seek(folder: Path) -> bool:
    birds, intervals = 100_000, 100
    run = ["run", "flocking", "--set", f"birds={birds}", "--intervals", str(intervals), "--out", "seek.dgsim"]
    subprocess.run([*DGSIM, *run], cwd=folder, check=True, capture_output=True)
    # Odd intervals only, so that neither a frame nor the one that it moves from has been read before.
    targets = random.Random(0).sample(range(1, intervals, 2), intervals // 2)
    with started(folder, "replay", "seek.dgsim", "--port", 0, "--no-browser") as (_, url):
        times_ms = [timed(f"{url}/frames/{at}?from={at - 1}")[1] for at in targets]
    print(
        f"Seeking to {len(targets)} intervals of {birds:,} birds, with motion and colour: "
        f"median {statistics.median(times_ms):.0f} ms, slowest {max(times_ms):.0f} ms."
    )
    return verdict(f"under {SEEK_TARGET_MS} ms", max(times_ms) < SEEK_TARGET_MS)


def million(folder: Path) -> bool:
    birds = 1_000_000
    run = ["run", "flocking", "--set", f"birds={birds}", "--intervals", 30, "--keep-every", 100, "--threads", 1]
    with started(folder, *run, "--watch", "--port", 0, "--no-browser") as (_, url):
        sizes, times_ms = zip(*follow(url), strict=True)
    print(
        f"Following {birds:,} birds live for 30 intervals: {len(sizes)} frames with motion, "
        f"at most {max(sizes) / birds:.3f} bytes an agent, median {statistics.median(times_ms):.0f} ms a frame."
    )
    return verdict(f"{BYTES_TARGET} bytes", max(sizes) / birds <= BYTES_TARGET)


def stall(run: str) -> socket.socket:
    """A stream that is never read, through as small a window as the system allows."""
    address, stream = urlsplit(run), socket.socket()
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    stream.connect((address.hostname, address.port))
    stream.sendall(f"GET {address.path}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return stream


def cluster_run(folder: Path, watched: bool) -> tuple[float, list[float]]:
    """The run's seconds, and the time in ms of each request that its viewers made."""
    run = ["run", "sleepers.py", "--cluster", "--watch", "--no-browser", "--json"]
    with ExitStack() as stack:
        process, url = stack.enter_context(started(folder, *run))
        pool = stack.enter_context(ThreadPoolExecutor(FOLLOWERS))
        for _ in range(STALLED if watched else 0):
            stack.enter_context(stall(url))
        followers = [pool.submit(follow, url) for _ in range(FOLLOWERS if watched else 0)]
        seconds = json.loads(process.communicate()[0])["seconds"]["run"]
        return seconds, [ms for follower in followers for _, ms in follower.result()]


@contextmanager
def cluster_in(folder: Path, workers: int) -> Iterator[None]:
    (folder / "sleepers.py").write_text(SLEEPERS)
    with started(folder, "up", "--workers", workers, "--port", 0) as (cluster, _):
        assert cluster.stderr
        threading.Thread(target=cluster.stderr.read, daemon=True).start()  # or its log would fill the pipe
        while cluster.poll() is None and not (folder / ".env").exists():  # the viewer may be ready before the rest
            time.sleep(0.1)
        yield


def streams(folder: Path) -> bool:
    with cluster_in(folder, workers=4):
        cluster_run(folder, watched=False)  # the workers load the model
        rounds = [(cluster_run(folder, watched=False), cluster_run(folder, watched=True)) for _ in range(3)]
    alone_s, watched_s = (statistics.median(pair[side][0] for pair in rounds) for side in (0, 1))
    times_ms = [ms for _, (_, times_ms) in rounds for ms in times_ms]
    print(
        f"Sleeping calls on four workers took {alone_s:.2f} s alone, and {watched_s:.2f} s with {FOLLOWERS} streams "
        f"that fetch every frame and {STALLED} stalled: {watched_s / alone_s - 1:+.1%}. Of {len(times_ms)} requests "
        f"the median took {statistics.median(times_ms):.0f} ms, the slowest {max(times_ms):.0f} ms."
    )
    return verdict(f"under {SLOWING_TARGET:.0%}", watched_s / alone_s - 1 < SLOWING_TARGET)


def command_ms(run: str, **command: object) -> float:
    return timed(Request(f"{run}/control", json.dumps(command).encode(), {"Content-Type": "application/json"}))[1]


def steering(folder: Path) -> bool:
    (folder / "hoarders.py").write_text(HOARDERS)
    flags = "--cluster", "--watch", "--no-browser", "--paused"
    with (
        cluster_in(folder, workers=1),
        started(folder, "run", "sleepers.py", *flags) as (_, small),
        started(folder, "run", "hoarders.py", *flags) as (_, large),
    ):
        times_ms = {large: [command_ms(large, action="step", count=2)], small: list[float]()}
        while json.loads(timed(large)[0])["state"]["kept"][-1][1] < 2:
            for run, each in times_ms.items():
                each.append(command_ms(run, action="pace", pace=None))
            time.sleep(0.1)
    for name, each in (("a run that archives 256 MB an interval", times_ms[large]), ("another run", times_ms[small])):
        print(f"{len(each)} commands to {name}: median {statistics.median(each):.0f} ms, slowest {max(each):.0f} ms.")
    return verdict(f"under {STEERING_TARGET_MS} ms", max(map(max, times_ms.values())) < STEERING_TARGET_MS)


def main() -> int:
    parts = {part.__name__: part for part in (seek, million, streams, steering)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; by default all")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    with tempfile.TemporaryDirectory() as folder:
        met = [parts[name](Path(folder)) for name in chosen]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
