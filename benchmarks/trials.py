"""The runs that the table of speeds is made from. Each starts fresh processes, and gives its figures by name.

Trials that are equal are one trial, so rows share them.
"""

import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from rig import DGSIM, Rig, private_cluster

from dgsim_shared.records.versions import Version
from dgsim_stdb.runfile.file import RunFile

HERE = Path(__file__).resolve().parent
CORES = sorted(os.sched_getaffinity(0))[:2]
NEVER = 10**9

Figures = dict[str, float]


class Done(NamedTuple):
    stdout: str
    stderr: str
    seconds: float
    peak_bytes: int


@contextmanager
def started(command: Sequence[object], cores: Sequence[int], **settings: str) -> Iterator[Callable[[], Done]]:
    """A program that is held to those cores, and a function that waits for it."""
    words, environment = list(map(str, command)), os.environ | settings
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:

        def wait() -> Done:
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - began_s, os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            if process.returncode:
                raise subprocess.CalledProcessError(process.returncode, " ".join(words), stderr=err.read())
            return Done(out.read(), err.read(), seconds, usage.ru_maxrss * 1024)

        began_s, pinned = time.perf_counter(), ["taskset", "--cpu-list", ",".join(map(str, cores)), *words]
        with subprocess.Popen(pinned, cwd=HERE, env=environment, stdout=out, stderr=err) as process:
            try:
                yield wait
            finally:
                process.kill()


def finished(command: Sequence[object], cores: Sequence[int] = CORES[:1], **settings: str) -> Done:
    with started(command, cores, **settings) as wait:
        return wait()


class Bench(ExitStack):
    """What the trials that take turns have in common. Each part is made when first asked for."""

    def __init__(self, peers_python: Path) -> None:
        super().__init__()
        self.peers_python = peers_python
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.run_file = self.folder / "run.dgsim"
        self._warmed: set[object] = set()

    def built(self, program: str) -> Path:
        if not (path := self.folder / program).exists():
            finished(["gcc", "-O3", "-march=native", f"{program}.c", "-o", path, "-lm"])
        return path

    @cached_property
    def release(self) -> dict[str, str]:
        """The variables under which Python imports the last release."""
        done = finished([sys.executable, HERE.parent / "scripts" / "compare_release.py", "--env"])
        return dict(word.split("=", 1) for word in shlex.split(done.stdout))

    @cached_property
    def cluster(self) -> Rig:
        rig = self.enter_context(private_cluster())
        rig.scale(worker=2)
        rig.run("flocking", "--set", "birds=100000", "--intervals", 5)
        return rig

    def run(self, model: str, *flags: object, cores: Sequence[int] = CORES[:1], **settings: str) -> Done:
        self.run_file.unlink(missing_ok=True)
        return finished([*DGSIM, "run", model, *flags, "--json", "--out", self.run_file], cores, **settings)

    def warm(self, model: str, *flags: object, intervals: int = 20, **settings: str) -> None:
        """So that compiling is in no figure of start-up or of memory."""
        if (key := (model, *flags, *settings.items())) not in self._warmed:
            self._warmed.add(key)
            self.run(model, *flags, "--intervals", intervals, **settings)


class Trial(Protocol):
    def measure(self, bench: Bench, seed: int) -> Figures: ...


def all_agents(summary: dict[str, Any], versions: list[Version]) -> Figures:
    return {"work": sum(sum(version.agents.values()) for version in versions[:-1])}


@dataclass(frozen=True)
class Engine:
    """`dgsim run`, on as many cores as it has threads. `count` says how much work that was."""

    model: str
    settings: tuple[str, ...]
    intervals: int = 20
    threads: int = 1
    keep_every: int = NEVER
    count: Callable[[dict[str, Any], list[Version]], Figures] = all_agents
    is_warmed: bool = False

    def measure(self, bench: Bench, seed: int) -> Figures:
        if self.is_warmed:
            bench.warm(self.model)
        flags = [word for setting in self.settings for word in ("--set", setting)]
        flags += ["--intervals", self.intervals, "--keep-every", self.keep_every, "--threads", self.threads]
        done = bench.run(self.model, *flags, "--seed", seed, "--profile", cores=CORES[: self.threads])
        summary = json.loads(done.stdout)
        with RunFile.open(bench.run_file) as file:
            figures = self.count(summary, file.versions(0, summary["intervals"]))
        # A mean over a type that has died out is null.
        figures = {name: math.nan if value is None else value for name, value in summary["metrics"].items()} | figures
        work, seconds = figures.pop("work"), summary["seconds"]["run"] - summary["profile"]["seconds"]["loading"]
        population, figures["bytes"] = work / summary["intervals"], sum(summary["profile"]["bytes"].values())
        return figures | {"rate": work / seconds, "seconds": seconds, "population": population, "peak": done.peak_bytes}


@dataclass(frozen=True)
class WholeRun:
    """`seconds.run` as `dgsim run` prints it, on one thread, and by default for as long as the model says."""

    model: str
    settings: tuple[str, ...] = ()
    keep_every: int = 1
    intervals: int | None = None
    is_released: bool = False

    def measure(self, bench: Bench, seed: int) -> Figures:
        flags = [word for setting in self.settings for word in ("--set", setting)]
        flags += ["--keep-every", self.keep_every, "--threads", 1]
        variables = bench.release if self.is_released else {}
        bench.warm(self.model, *flags, intervals=self.intervals or 20, **variables)
        flags += ["--intervals", self.intervals] if self.intervals else []
        done = bench.run(self.model, *flags, "--seed", seed, **variables)
        return {"seconds": json.loads(done.stdout)["seconds"]["run"]}


@dataclass(frozen=True)
class Sweep:
    """The wall clock of a call of `dg.sweep`, over its seeds."""

    model: str
    params: tuple[tuple[str, float], ...]
    seeds: int
    threads: int | None = 1
    """None is for two workers."""

    def measure(self, bench: Bench, seed: int) -> Figures:
        arguments = self.model, json.dumps(dict(self.params)), json.dumps(self.threads), self.seeds, seed * self.seeds
        settings = {} if self.threads else bench.cluster.settings
        done = finished([sys.executable, "timed_sweep.py", *arguments], CORES[: self.threads], **settings)
        return {"seconds": float(done.stdout)}


@dataclass(frozen=True)
class Fit:
    budget: int

    def measure(self, bench: Bench, seed: int) -> Figures:
        return dict(json.loads(finished([sys.executable, "timed_fit.py", self.budget, seed], CORES[:1]).stdout))


@dataclass(frozen=True)
class TwoWorkers:
    birds: int

    def measure(self, bench: Bench, seed: int) -> Figures:
        flags = "--set", f"birds={self.birds}", "--intervals", 20, "--keep-every", NEVER, "--seed", seed
        return {"rate": self.birds * 20 / bench.cluster.run("flocking", *flags)["seconds"]["run"]}


def side_by_side(command: Sequence[object], processes: int) -> list[float]:
    """The first number that each process prints. Each has a core of its own."""
    with ExitStack() as stack:
        waits = [stack.enter_context(started(command, [core])) for core in CORES[:processes]]
        return [float(wait().stdout.split()[0]) for wait in waits]


@dataclass(frozen=True)
class FlockInC:
    birds: int
    processes: int = 1

    def measure(self, bench: Bench, seed: int) -> Figures:
        return {"rate": sum(side_by_side([bench.built("flock"), self.birds, 20], self.processes))}


@dataclass(frozen=True)
class SmallFlockInC:
    """It is over in milliseconds, so this is the median of 25."""

    birds: int
    intervals: int

    def measure(self, bench: Bench, seed: int) -> Figures:
        rates = [float(finished([bench.built("flock"), self.birds, self.intervals]).stdout) for _ in range(25)]
        return {"seconds": self.birds * self.intervals / statistics.median(rates)}


@dataclass(frozen=True)
class RunsInC:
    """A twin that prints the mean seconds of its runs. With two processes, the time from one run's end to the next."""

    program: str
    arguments: tuple[float, ...]
    processes: int = 1

    def measure(self, bench: Bench, seed: int) -> Figures:
        each_s = side_by_side([bench.built(self.program), *self.arguments], self.processes)
        return {"seconds": 1 / sum(1 / seconds for seconds in each_s)}


@dataclass(frozen=True)
class FlockInSciPy:
    birds: int

    def measure(self, bench: Bench, seed: int) -> Figures:
        program = f"import flock_scipy; print(flock_scipy.rate({self.birds}, 20))"
        return {"rate": float(finished([sys.executable, "-c", program]).stdout)}


@dataclass(frozen=True)
class Peer:
    """A script of peers/."""

    script: str
    arguments: tuple[object, ...]

    def measure(self, bench: Bench, seed: int) -> Figures:
        return json.loads(finished([bench.peers_python, f"peers/{self.script}.py", *self.arguments, seed]).stdout)


@dataclass(frozen=True)
class ImportNumba:
    def measure(self, bench: Bench, seed: int) -> Figures:
        return {"seconds": finished([sys.executable, "-c", "import numba"], CORES).seconds}


@dataclass(frozen=True)
class Start:
    """A whole process that runs one interval of red-blue."""

    is_cold: bool

    def measure(self, bench: Bench, seed: int) -> Figures:
        bench.warm("red-blue")
        settings = {"DGSIM_CACHE": tempfile.mkdtemp(dir=bench.folder)} if self.is_cold else {}
        done = bench.run("red-blue", "--intervals", 1, cores=CORES, **settings)
        return {"seconds": done.seconds, "says compiling": "compiling" in done.stderr}
