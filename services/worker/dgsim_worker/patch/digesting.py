"""A type's part of the digest, from a patch's own columns."""

import numpy as np
import xxhash

from dgsim_stdb.state.digest import label_words
from dgsim_stdb.state.pending_events import EVENT_WORDS, OWNER
from dgsim_worker.engine.digests import Hashing, hash_rows
from dgsim_worker.kernels.structs import address_of
from dgsim_worker.patch.agents import Agents
from dgsim_worker.patch.program import Program, Step


class Digester:
    def __init__(self) -> None:
        self._sums = np.zeros(3, np.uint64)
        self._hashing = Hashing(sums=self._sums)
        self._program = Program([Step(hash_rows, self._hashing)])

    def hash_sum(self, agents: Agents, events: np.ndarray) -> int:
        if not agents.table.rows:
            return 0
        columns, held = list[int](), list[np.ndarray]()
        for name, field in agents.kind.fields.items():
            address, width = agents.columns[name].values.address, field.width or 1
            if field.kind == "label":
                held.append(label_words(agents.read(name)))
                address, width = address_of(held[-1]), 2
            columns += [
                n for word in range(width) for n in (address + 8 * word, width, field.kind in ("float", "vector"))
            ]
        total = self._sum(agents.kind.name, agents.table.rows, columns)
        if len(events):
            owners = agents.read("id")[events[:, OWNER]]
            rest = [
                n for word in range(OWNER + 1, EVENT_WORDS) for n in (address_of(events) + 8 * word, EVENT_WORDS, 0)
            ]
            total += self._sum("@event", len(events), [address_of(owners), 1, 0, *rest])
        return total

    def _sum(self, name: str, rows: int, columns: list[int]) -> int:
        hashing = self._hashing
        hashing.rows, hashing.count, hashing.columns = rows, len(columns) // 3, np.array(columns, np.int64)
        hashing.high, hashing.low = divmod(xxhash.xxh3_128_intdigest(name.encode()), 2**64)
        self._program.run()
        highs, uppers, lowers = self._sums.tolist()
        return (highs << 64) + (uppers << 32) + lowers
