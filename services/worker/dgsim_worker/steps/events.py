"""Handles the events that are due for a span of whole chunks."""

import numpy as np

from dgsim_shared.errors import RunError
from dgsim_shared.modeling.error_lines import place_of
from dgsim_shared.records.spec import Field
from dgsim_shared.records.tasks import Behave
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.chunks import widen
from dgsim_stdb.state.pending_events import EVENT_WORDS
from dgsim_worker.kernels import event_heaps, frames
from dgsim_worker.kernels.frames import R_KIND, R_NAME, R_ROW, R_TO
from dgsim_worker.profiling import meter
from dgsim_worker.rules.frame import Frame
from dgsim_worker.rules.rule import Rule
from dgsim_worker.steps.call_results import CallResults, blame
from dgsim_worker.steps.calling import caller
from dgsim_worker.steps.effects import changeable, settle
from dgsim_worker.steps.job import Job, groups
from dgsim_worker.steps.merge import admitted, rewrite

_BLOCK_ROWS = 4096
"""So many agents go through all their waves together, while their data is in the processor's cache."""


def handle_events(job: Job, step: Behave) -> None:
    meter.switch("events")
    handling = _Handling(job, step)
    for first in range(0, len(handling.ids), _BLOCK_ROWS):
        handling.run(np.arange(first, min(first + _BLOCK_ROWS, len(handling.ids))))
    rewrite(job, step.span, handling.written(), events=handling.pending())
    settle(job, step, handling.results())


class _Handler:
    """One rule's frame, over the columns that all the span's handlers share."""

    def __init__(self, job: Job, rule: Rule, columns: Table, rows: np.ndarray, desks: np.ndarray) -> None:
        self.rule, self.rows, self.records = rule, rows, list[np.ndarray]()
        self.before = columns | {name: np.empty_like(columns[name]) for name in rule.layout.writable}
        values = job.model.values(job.task.interval, job.task.metrics)
        self.frame = Frame(rule.layout, self.before, rows, rule.stream(None, "rng"), values, columns)
        self.frame.words[frames.DESKS] = desks.ctypes.data
        self.call = caller(job, rule, self.frame)


class _Handling:
    def __init__(self, job: Job, step: Behave) -> None:
        self._job, self._span, self._kind = job, step.span, job.spec.types[step.span.type]
        rules, state = [job.model.rules[rank] for rank in step.behaviors], job.state
        table = state.span_table(step.span, frozenset().union(*(rule.names for rule in rules)), addresses=True)
        table = state.with_points(table) if any(rule.has_points for rule in rules) else table
        self._columns = {name: values.copy() for name, values in table.items()}
        self._written = {name for rule in rules for name in rule.layout.writable}
        self.ids = self._columns["id"]
        self._desks = np.zeros((len(self.ids), frames.DESK_WORDS), np.int64)
        events = state.calendar(state.chunks_in(step.span))
        self._pool = event_heaps.larger_pool(np.zeros((1, event_heaps.NODE_WORDS), np.int64), len(events))
        event_heaps.fill(events, self._pool, self._desks)
        self._rows = np.empty((len(job.spec.events), min(len(self.ids), _BLOCK_ROWS)), np.int64)
        numbers = [rule.rank - len(job.spec.behaviors) for rule in rules]
        self._is_mine = np.isin(np.arange(len(job.spec.events)), numbers)
        self._handlers = {
            number: _Handler(job, rule, self._columns, self._rows[number], self._desks)
            for number, rule in zip(numbers, rules, strict=True)
        }

    def run(self, awake: np.ndarray) -> None:
        counts = np.empty(len(self._rows), np.int64)
        end = np.float64((self._job.task.interval + 1) * self._job.spec.dt).view(np.int64).item()
        while left := event_heaps.next_wave(self._pool, self._desks, self.ids, awake, end, self._rows, counts):
            if left < 0:
                raise self._endless(-1 - left, counts)
            awake = awake[:left]
            for number, count in enumerate(counts.tolist()):
                if count:
                    self._call(self._handlers[number], count)

    def written(self) -> Table:
        return {name: self._admitted(self._kind.fields[name], slice(None)) for name in sorted(self._written)}

    def pending(self) -> np.ndarray:
        events = np.empty((len(self._pool) + len(self.ids), EVENT_WORDS), np.int64)
        return events[: event_heaps.drain(self._pool, self._desks, events)]

    def results(self) -> list[CallResults]:
        """What is left for the barrier."""
        done = []
        for handler in self._handlers.values():
            if handler.records:
                records = np.concatenate(handler.records)
                done.append(self._results(handler, records[records[:, R_ROW].argsort(kind="stable")]))
        return done

    def _call(self, handler: _Handler, count: int) -> None:
        frame, rows, fields = handler.frame, handler.rows[:count], self._kind.fields
        if handler.rule.loop:  # a compiled call may have to be undone
            for name in frame.layout.writable:
                handler.before[name][rows] = self._columns[name][rows]
        handler.call(0, count)
        for name in frame.layout.writable:  # so that the next event sees what it would see in another interval
            if fields[name].dtype in ("<f2", "<f4") or name in self._job.spec.space.position:
                self._columns[name][rows] = widen(self._admitted(fields[name], rows))
        records = frame.records
        self._pool = event_heaps.larger_pool(self._pool, len(records) // 2)
        if kept := event_heaps.absorb(records, self._pool, self._desks, self.ids, self._is_mine):
            records = records[:kept]
            is_own = (records[:, R_KIND] <= frames.SET) & (records[:, R_TO] == self.ids[records[:, R_ROW]])
            if is_own.any():
                self._apply(self._results(handler, records[is_own]))
            handler.records.append(records[~is_own])
        frame.words[frames.USED] = 0

    def _apply(self, results: CallResults) -> None:
        """A handler's `ctx.set` and then its `ctx.add`, on itself."""
        for kind in (frames.SET, frames.ADD):
            records = results.of_kind(kind)
            for name, some in groups(records[:, R_NAME]):
                field = changeable(results, kind, self._kind, name, records[some])
                values, firsts = results.carried(field, records[some])
                if field.name not in self._columns:
                    self._columns[field.name] = self._job.state.span_table(self._span, [field.name])[field.name].copy()
                column, rows = self._columns[field.name], firsts[:, R_ROW]
                if kind == frames.ADD:
                    np.add.at(column, rows, values)
                else:
                    is_last = np.diff(rows, append=-1) != 0
                    column[rows[is_last]] = values[is_last]
                column[rows] = widen(self._admitted(field, rows))
                self._written.add(field.name)

    def _admitted(self, field: Field, rows: np.ndarray | slice) -> np.ndarray:
        def who(place: int) -> str:
            return f"An event failed for agent {self.ids[rows][place]} in interval {self._job.task.interval}"

        return admitted(self._job.spec.space, field, self._columns[field.name][rows], who)

    def _results(self, handler: _Handler, records: np.ndarray) -> CallResults:
        texts = np.array([*handler.frame.texts], object)
        return CallResults(handler.rule, self._job.task.interval, self.ids, {}, {}, records, texts)

    def _endless(self, row: int, counts: np.ndarray) -> RunError:
        rule = next(each.rule for number, each in self._handlers.items() if row in each.rows[: counts[number]])
        time = self._desks[row, frames.D_TIME].view(np.float64)
        return RunError(
            f"{blame(rule, self.ids[row], self._job.task.interval)}: it is part of a chain of over "
            f"{event_heaps.LONGEST_CHAIN:,} events that all happen at time {time:g}. Give one of them a delay above 0, "
            f"or end the chain with a field.\n{place_of(rule.function)}"
        )
