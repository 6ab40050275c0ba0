"""The row for `explain`: against loading the same run and computing the same interval, with nothing written.

As a script it prints the seconds of one of the two. Usage: explaining.py RUN explain|compute SEED
"""

import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from targets import Row, Target, ratio
from trials import CORES, Bench, Figures, finished

AT = 3
CALLS = 10
"""Their mean counts. One alone may take a full garbage collection, which lasts longer than the call itself."""


@dataclass(frozen=True)
class Explaining:
    model: str
    settings: tuple[str, ...]
    way: str

    def measure(self, bench: Bench, seed: int) -> Figures:
        if not (path := bench.folder / f"{self.model}.dgsim").exists():
            bench.run(self.model, *(word for each in self.settings for word in ("--set", each)), "--intervals", AT + 1)
            bench.run_file.rename(path)
        return {"seconds": float(finished([sys.executable, "explaining.py", path, self.way, seed], CORES).stdout)}


def explain_row(sized: Callable[[int], int]) -> Row:
    side = round(sized(80_000) ** 0.5)  # a patch of grass in each cell, and a quarter as many animals
    models = {"flocking": (f"birds={sized(100_000)}",), "wolf-sheep": (f"width={side}", f"height={side}")}
    trials = {f"{way} {name}": Explaining(name, models[name], way) for name in models for way in ("explain", "compute")}
    targets = [
        Target(f"{name}: explain / load and compute", ratio(f"explain {name}", f"compute {name}", "seconds"), most=2)
        for name in models
    ]
    return Row("explain", dict(trials), targets, ("seconds",))


def compute(path: Path, at: int) -> None:
    from msgspec.structs import replace

    from dgsim.running.embedded import Embedded, raise_if_failed
    from dgsim.running.launch import Execution, load_stored
    from dgsim.watcher import Watcher
    from dgsim_stdb.runfile.archiver import Archiver
    from dgsim_stdb.runfile.file import RunFile
    from dgsim_stdb.stores.memory_store import MemoryStore

    with RunFile.open(path) as file:
        options, hot = replace(file.record().options, until=at + 1), MemoryStore()
        loaded = load_stored(file, file.kept(at), options, Watcher(), "be timed")
        _, start, manifest = Archiver(hot, file).load(file.kept(at))
        record, threads = replace(file.record(), options=options), Execution().thread_count(options)
        raise_if_failed(Embedded(loaded, record, start, manifest, hot, threads).compute(Watcher()))


if __name__ == "__main__":
    import dgsim as dg

    run, way, seed = dg.open(sys.argv[1]), sys.argv[2], int(sys.argv[3])
    kind = "Bird" if "flocking" in run.path.name else "Sheep"
    agent = random.Random(seed).choice(sorted({*run.agents(kind, 0).id} & {*run.agents(kind, AT).id}))
    times_s = []
    for at in (0, *[AT] * CALLS):  # the first only imports, and loads the machine code
        began_s = time.perf_counter()
        str(run.explain(agent, at)) if way == "explain" else compute(run.path, at)
        times_s.append(time.perf_counter() - began_s)
    print(sum(times_s[1:]) / CALLS)
