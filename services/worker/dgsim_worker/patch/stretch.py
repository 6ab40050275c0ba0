"""A stretch of intervals in which Python has no say, so that they run with the GIL released throughout."""

import struct
from collections.abc import Iterator

import numpy as np

from dgsim_shared.records.tasks import Tally
from dgsim_worker.engine import tallies
from dgsim_worker.engine.stretches import Ledger, run_intervals
from dgsim_worker.patch.patch import Patch
from dgsim_worker.patch.program import Program, Step


class Stretch:
    def __init__(self, patch: Patch, program: Program) -> None:
        self._types, self._metrics = list(patch.agents), list(patch.metrics)
        taken = [each.tallying for each in patch.metrics.values()]
        self._ledger = Ledger(world=patch.world, program=program.address, steps=len(program), tallies=taken)
        self._running = Program([Step(run_intervals, self._ledger)])
        sizes = [4 * tallies.LIMBS if each.fold == tallies.SUM else 8 for each in taken]
        self._entry = struct.Struct(f"={len(self._types)}q" + "".join(f"qd{size}s" for size in sizes))

    def run(self, inputs: list[bytes], patience_s: float) -> None:
        """As many of the intervals with these inputs as that time allows."""
        self._ledger.inputs.assign(np.frombuffer(b"".join(inputs), np.int64))
        self._running.run(len(inputs), int(patience_s * 1e9))

    def outcomes(self) -> Iterator[tuple[dict[str, int], dict[str, Tally]]]:
        """Of each interval that `run` finished, even if a later one failed: the agents by type, and the tallies."""
        entries, self._ledger.entries.used = self._ledger.entries.view().tobytes(), 0
        places = [(name, len(self._types) + 3 * place) for place, name in enumerate(self._metrics)]
        for entry in self._entry.iter_unpack(entries):
            counted = {name: Tally(entry[place], entry[place + 2], entry[place + 1]) for name, place in places}
            yield dict(zip(self._types, entry, strict=False)), counted
