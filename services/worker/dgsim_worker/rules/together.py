"""Calls a `together` behaviour, and tells what it did in the terms of each agent's own call."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_128_intdigest

from dgsim_shared.modeling.value_checks import stored
from dgsim_shared.records.spec import AgentType
from dgsim_stdb.state.blobs import Table
from dgsim_worker.kernels.frames import R_ROW, RECORD_WORDS
from dgsim_worker.rules.column_effects import ColumnEffects
from dgsim_worker.rules.interpreter import Names
from dgsim_worker.rules.populations import Columns, Part, Population, Rows
from dgsim_worker.rules.rule import Rule
from dgsim_worker.rules.spare_memory import SpareMemory

Finding = Callable[[AgentType], tuple[Sequence[Part], Rows]]
"""The parts that a type covers, and their order by id."""
Rooms = Callable[[str, str], np.ndarray | None]
"""For a type and a field, the memory that its new values will go to, if they can be put there at once."""


@dataclass(frozen=True)
class Outcome:
    """What a call did to, and for, a run of one type's own rows."""

    rows: int
    values: Table
    assigned: Table
    """These two have the fields that it changed for anyone: every row's value, and whether that is new."""
    records: np.ndarray
    texts: np.ndarray
    """By the numbers that the records have for them."""

    def cut(self, first: int, last: int) -> "Outcome":
        if (first, last) == (0, self.rows):
            return self
        records = self.records[(first <= self.records[:, R_ROW]) & (self.records[:, R_ROW] < last)]
        records[:, R_ROW] -= first
        assigned = {name: marks[first:last] for name, marks in self.assigned.items() if marks[first:last].any()}
        values = {name: self.values[name][first:last] for name in assigned}
        return Outcome(last - first, values, assigned, records, self.texts)


def call_together(
    rule: Rule, find: Finding, seed: int, inputs: Mapping[str, Any], memory: SpareMemory, rooms: Rooms | None
) -> dict[str, Outcome]:
    """By type. With nobody to call it for, it is not called. `inputs` are those of the interpreter's `ctx`."""
    kind, interval = rule.layout.me.type, inputs["interval"]
    callers = Columns(kind, *find(kind), rule.where, interval, rule.layout.writable, memory)
    if not callers.count:
        return {}
    seen = [Columns(other, *find(other), where, interval, (), memory) for other, where in rule.populations]
    effects = ColumnEffects(rule.layout, me := Population(callers), inputs["time"], rule.first_serial)
    key = xxh3_128_intdigest(f"{seed} {interval} rng {rule.name}".encode())
    context = Names("ctx", {**inputs, "rng": np.random.Generator(np.random.PCG64(key)), **effects.members()})
    try:
        rule.function(me, *map(Population, seen), context)
        whole, outcomes, first = _outcome(callers, effects, rooms if callers.are_columns else None), {}, 0
        for part in callers.parts:
            outcomes[part.type], first = whole.cut(first, first + part.rows), first + part.rows
        lent = sum(len(columns.given) for columns in (callers, *seen))
        memory.end_call(callers.given if callers.are_columns else {}, 2 * lent)
        return outcomes
    finally:
        for columns in (callers, *seen):
            columns.close()


def _outcome(callers: Columns, effects: ColumnEffects, rooms: Rooms | None) -> Outcome:
    rows, picks, values, assigned = sum(part.rows for part in callers.parts), callers.picks, {}, {}
    for name in [name for name in callers.given if name in callers.writable]:
        if not (changes := callers.changes(name, rooms(callers.parts[0].type, name) if rooms else None)):
            continue
        new, marks = changes
        if new.dtype == object:
            new = stored(callers.kind.fields[name], new, callers.who)
        if isinstance(picks, slice):
            values[name], assigned[name] = new, marks
        else:
            values[name], assigned[name] = callers.whole(name).copy(), np.zeros(rows, bool)
            values[name][picks], assigned[name][picks] = new, marks
    records = np.concatenate([np.empty((0, RECORD_WORDS), np.int64), *effects.records])
    if not isinstance(picks, slice):
        records[:, R_ROW] = picks[records[:, R_ROW]]
    return Outcome(rows, values, assigned, records, np.array(effects.texts.all, object))
