"""Compares compiled behaviours with plain CPython, on snippets that a grammar writes from seeds.

A grammar is a module of this folder with:

- `FIELDS`: each field's name, and its kind: "float", "int", "bool", or a vector's length.
- `PRELUDE`: source that all snippets share. It has `dg`, `enum`, `math` and `np`, and defines `Params`.
- `row(rng)`: one agent's fields, from a `random.Random`. A field that is left out is zero.
- `snippet(rng)`: source that defines `case(me, ctx)`, and any helpers of its own.
- `IS_EXACT`, optionally: true if it never holds an integer beyond 53 bits as a float, so that none is an excuse.

What a call leaves in the fields and the log is compared. To run it long, from the folder `tests`:

    python -m worker.rules.fuzzing.harness GRAMMAR FIRST_SEED LAST_SEED
"""

import argparse
import collections
import faulthandler
import gc
import importlib
import itertools
import math
import random
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import dgsim as dg
from worker.rules.fuzzing.oracle import BeyondLimits, Oracle, Outcome
from worker.rules.fuzzing.shrinking import smaller

ROWS = 80
PACK = 12
_MOST_STOPS = 3
"""Each stop costs a run, so a snippet that stops so often loses its other rows."""
_HEADER = "import enum\nimport math\nimport numpy as np\nimport dgsim as dg\n"
_numbers = itertools.count()


@dataclass(eq=False)
class Trial:
    """A snippet, its inputs, and what came of them."""

    source: str
    rows: list[dict[str, Any]]
    seed: int = 0
    refusal: str = ""
    stops: list[str] = field(default_factory=list)
    """Where Python goes on, and compiled code stops the run and names a way out."""
    differences: list[tuple[dict[str, Any], Outcome, Outcome]] = field(default_factory=list)
    """The row, Python's outcome, and the compiled one."""
    counts: collections.Counter[str] = field(default_factory=collections.Counter)


def trial_of(grammar: Any, seed: int, rows: int = ROWS) -> Trial:
    rng = random.Random(seed)
    return Trial(grammar.snippet(rng), [grammar.row(rng) for _ in range(rows)], seed)


def carry_out(grammar: Any, trials: Sequence[Trial]) -> None:
    """Compile the trials as one behaviour, and fill in what came of each."""
    waiting = list(trials)
    with tempfile.TemporaryDirectory() as folder:
        while waiting:
            pack = _Pack(grammar, waiting, Path(folder))
            try:
                return pack.compare()
            except dg.InputError as error:
                if (place := pack.place_of(str(error))) is None and len(waiting) > 1:
                    carry_out(grammar, waiting[: len(waiting) // 2])
                    return carry_out(grammar, waiting[len(waiting) // 2 :])
                place = place or 0
                waiting[place].refusal = str(error)
                waiting = waiting[place + 1 :] + waiting[:place]  # those that are known to compile wait longest
            finally:
                del sys.modules[pack.module.__name__]


class _Pack:
    def __init__(self, grammar: Any, trials: Sequence[Trial], folder: Path) -> None:
        self._trials, self._fields = trials, grammar.FIELDS
        self._is_exact = getattr(grammar, "IS_EXACT", False)
        self._kinds = {name: kind if isinstance(kind, str) else "vector" for name, kind in self._fields.items()}
        self._source, self._lines = _HEADER + grammar.PRELUDE + "\n", []
        for place, trial in enumerate(trials):
            names = "|".join(re.findall(r"^def (\w+)", trial.source, re.M))
            first = self._source.count("\n") + 1
            self._source += re.sub(rf"(?<!\.)\b(?!case )({names})\b", rf"\1_{place}", trial.source) + "\n"
            self._lines.append(range(first, self._source.count("\n") + 1))
        lines = ["class Row(dg.Agent, spatial=False):", "    which: int", "    raised: bool"]
        for name, kind in self._fields.items():
            lines.append(
                f"    {name}: {kind}" if isinstance(kind, str) else f"    {name}: dg.Vector = dg.zeros({kind})"
            )
        lines += ["def act(me, ctx):", "    try:"]
        lines += [f"        if me.which == {place}: case_{place}(me, ctx)" for place in range(len(trials))]
        lines += ["    except Exception:", "        me.raised = True"]
        self.module = ModuleType(f"pack{next(_numbers)}")
        path = folder / f"{self.module.__name__}.py"
        path.write_text(self._source + "\n".join(lines) + "\n")
        self.module.__file__, sys.modules[self.module.__name__] = str(path), self.module
        exec(compile(path.read_text(), path, "exec"), vars(self.module))

    def place_of(self, message: str) -> int | None:
        """Of the trial whose line the message quotes."""
        line = int(found[1]) if (found := re.search(r"pack\d+\.py, line (\d+)", message)) else 0
        called = int(found[1]) if (found := re.search(r": case_(\d+)\(me, ctx\)", message)) else None
        return next((place for place, lines in enumerate(self._lines) if line in lines), called)

    def compare(self) -> None:
        blank = {name: 0 if isinstance(kind, str) else [0] * kind for name, kind in self._fields.items()}
        blank |= {name: {"float": 0.0, "bool": False}.get(kind, blank[name]) for name, kind in self._kinds.items()}
        cases = [(place, blank | row) for place, trial in enumerate(self._trials) for row in trial.rows]
        oracle, expected, inexact = Oracle(self._source, self._kinds), {}, set()
        for agent, (place, row) in enumerate(cases):
            try:
                expected[agent] = oracle.call(f"case_{place}", row | {"id": agent})
            except BeyondLimits:
                continue
            if oracle.met_long_integer and not self._is_exact:
                inexact.add(agent)
        found = self._outcomes(cases, expected)
        for agent, (place, row) in enumerate(cases):
            trial, python, compiled = self._trials[place], expected.get(agent), found.get(agent)
            if python is None or compiled is None:
                trial.counts["beyond 64 bits" if python is None else "not run"] += 1
            elif _agree(python, compiled):
                trial.counts.update(cases=1, raises=bool(python.error))
            elif "line" in compiled.error and re.search(r"Write |compiled=False", compiled.error):
                trial.stops.append(compiled.error)
            elif agent in inexact:
                trial.counts["beyond 53 bits"] += 1
            else:
                trial.differences.append((row, python, compiled))

    def _outcomes(self, cases: list[tuple[int, dict[str, Any]]], wanted: Iterable[int]) -> dict[int, Outcome]:
        """Some stops can't be caught. The run is then made again without that agent's call."""
        which, outcomes, stops = np.full(len(cases), -1), {}, collections.Counter[int]()
        for agent in wanted:
            which[agent] = cases[agent][0]
        columns = {name: np.array([row[name] for _, row in cases]) for name in self._fields}
        model = dg.Model("fuzz", space=dg.Plane(1, 1), params=self.module.Params)
        model.setup(lambda world, params: world.spawn(self.module.Row, len(cases), which=which, **columns))
        model.behavior(self.module.Row)(self.module.act)
        while True:
            try:
                run = dg.run(model, intervals=1, threads=1)
                break
            except dg.RunError as error:
                agent = int(re.findall(r"failed for agent (\d+)", str(error))[0])
                outcomes[agent], place, which[agent] = Outcome(error=str(error)), which[agent], -1
                stops[place] += 1
                if stops[place] == _MOST_STOPS:
                    which[which == place] = -1
        agents, log = run.agents(self.module.Row), collections.defaultdict(list)
        for agent, *entry in zip(*(run.log()[name].tolist() for name in ("agent", "kind", "to", "value")), strict=True):
            log[agent].append(tuple(entry))
        values = {
            name: (agents[name] if kind != "vector" else agents.filter(regex=rf"^{name}\W?_?\d+\W?$")).values.tolist()
            for name, kind in (self._kinds | {"raised": "bool"}).items()
        }
        for agent in np.flatnonzero(which >= 0).tolist():
            fields = {name: values[name][agent] for name in self._kinds}
            outcomes[agent] = Outcome(error="raised") if values["raised"][agent] else Outcome(fields, tuple(log[agent]))
        return outcomes


def _agree(python: Outcome, compiled: Outcome) -> bool:
    if python.error or compiled.error:
        return bool(python.error and compiled.error)
    return _same(list(python.fields.values()), list(compiled.fields.values())) and _same(python.log, compiled.log)


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return (a == b and (a != 0 or math.copysign(1, a) == math.copysign(1, b))) or (a != a and b != b)


def shrunk(grammar: Any, trial: Trial, most_packs: int = 8) -> Trial:
    """The smallest snippet found that still differs, on one of the rows that did."""
    rows, tried = [row for row, _, _ in trial.differences[:3]], set[str]()
    for _ in range(most_packs):
        sources = list(itertools.islice((each for each in smaller(trial.source) if each not in tried), PACK))
        tried.update(sources)
        carry_out(grammar, trials := [Trial(source, rows, trial.seed) for source in sources])
        trial = min([trial, *(each for each in trials if each.differences)], key=lambda each: len(each.source))
    return trial


def described(trial: Trial) -> str:
    row, python, compiled = trial.differences[0]
    named = {name: value for name, value in row.items() if re.search(rf"\.{name}\b", trial.source)}
    if python.fields and compiled.fields:
        names = [name for name in python.fields if not _same(python.fields[name], compiled.fields[name])]
        python, compiled = (({name: each.fields[name] for name in names}, each.log) for each in (python, compiled))
    return f"Seed {trial.seed} differs:\n{trial.source}\n  given    {named}\n  Python   {python}\n  compiled {compiled}"


def fuzz(grammar: Any, seeds: Sequence[int], rows: int = ROWS) -> Iterator[Trial]:
    for first in range(0, len(seeds), PACK):
        carry_out(grammar, trials := [trial_of(grammar, seed, rows) for seed in seeds[first : first + PACK]])
        yield from trials


def tally(trials: Iterable[Trial]) -> collections.Counter[str]:
    counts = collections.Counter[str]()
    for trial in trials:
        counts.update(trial.counts, snippets=1, refusals=bool(trial.refusal), stops=len(trial.stops))
        counts.update(differences=len(trial.differences))
    return counts


def assert_no_difference(grammar: Any, seeds: Sequence[int]) -> collections.Counter[str]:
    trials = list(fuzz(grammar, seeds))
    print(dict(counts := tally(trials)))
    for trial in trials:
        assert not trial.differences, described(shrunk(grammar, trial))
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare compiled snippets with CPython.")
    parser.add_argument("grammar", help="a module of this folder, such as scalar_grammar")
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("last", type=int, help="the seed after the last")
    parser.add_argument("--rows", type=int, default=ROWS, help="how many inputs each snippet gets")
    parser.add_argument("--shrink", type=int, default=8, metavar="PACKS", help="what to spend on each difference")
    parser.add_argument("--refusals", action="store_true", help="print each refusal, and each snippet's first stop")
    given, trials = parser.parse_args(), []
    faulthandler.enable()
    gc.set_threshold(100_000)  # numba makes so many objects that collecting them takes a large part of the time
    grammar = importlib.import_module(f"{__package__}.{given.grammar}")
    for trial in fuzz(grammar, range(given.first, given.last), given.rows):
        trials.append(trial)
        if trial.differences:
            print(described(shrunk(grammar, trial, given.shrink)), flush=True)
        if given.refusals and (trial.refusal or trial.stops):
            print(f"Seed {trial.seed}: {trial.refusal or trial.stops[0]}", flush=True)
        if len(trials) % PACK == 0 or trial.seed == given.last - 1:
            print(f"To seed {trial.seed}: {dict(tally(trials))}", flush=True)
    return int(any(trial.differences for trial in trials))


if __name__ == "__main__":
    sys.exit(main())
