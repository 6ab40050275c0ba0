"""Listens to one agent's own calls: whom they see, what they draw, assign and emit.

The engine's ops make the calls. For that one row they are given a loop of ours, which calls the rule's own.
"""

import contextlib
import ctypes
import linecache
import sys
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, NamedTuple, cast

import numpy as np

from dgsim_shared.modeling.error_lines import is_library
from dgsim_shared.records.stories import MOST_LISTED, Draw, Fields
from dgsim_stdb.state.pending_events import NO_EVENTS
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.memory import Buffer
from dgsim_worker.kernels.ops import CALLBACK, run_steps
from dgsim_worker.kernels.structs import address_of
from dgsim_worker.patch.drafts import Calling, Drafting, buffer_of
from dgsim_worker.patch.inputs import Inputs
from dgsim_worker.patch.program import Step, run_once
from dgsim_worker.rules.interpreter import ids_of
from dgsim_worker.tracing.roll import Spot

_MOST_REHEARSED = 5000
"""Agents that a call sees. With more, the interpreter would take longer than the rest of the story."""

Run = Callable[[Step], None]


class Heard(NamedTuple):
    """One call."""

    calling: Calling
    seen: list[list[np.ndarray]]
    """For each query, what `ids_of` gives."""
    draws: list[Draw]
    records: np.ndarray
    before: Fields
    after: Fields
    """These two have the fields that `drafted` gives."""
    frame: np.ndarray
    calendar: np.ndarray
    """The agent's pending events as the call found them, if it cancels any."""


def hear_behavior(drafting: Drafting, me: Spot, inputs: Inputs, run: Run) -> Heard:
    """Call it for everyone. A compiled rule has no side effects, so it is first called for this agent alone."""
    calling, seen, draws = drafting.parts[0][0], list[list[np.ndarray]](), list[Draw]()

    def look(me: Any, *queries_and_ctx: Any) -> None:
        seen.extend(map(ids_of, queries_and_ctx[:-1]))

    def alone() -> None:
        calling.interpreter.run(cast(FunctionType, look), given, 0, 1)
        if calling.rule.loop:
            are_few = sum(len(ids) for ids, *_ in seen) <= _MOST_REHEARSED
            draws.extend(_call_compiled(drafting, calling, me, inputs, are_few))

    given = inputs.for_interpreter()
    with _only(drafting.draft.rows, [me.row]), _looping(calling, alone):
        run_once([drafting.calling])
    calling.call.records.used = 0
    with _noting_draws([part[0] for part in drafting.parts], me.row, draws):
        run(drafting.calling)
    return heard_of(drafting, me)._replace(seen=seen, draws=draws)


def heard_of(drafting: Drafting, me: Spot) -> Heard:
    """What a behaviour's calls have left in its draft for this agent."""
    calling, parts = drafting.parts[0][0], [records_of(part[0]) for part in drafting.parts]
    mine = np.concatenate([records[records[:, frames.R_ROW] == me.row] for records in parts])
    after = drafted(drafting, me)
    return Heard(calling, [], [], mine, me.fields(after), after, calling.words, _calendar(me, mine))


def hear_events(drafting: Drafting, me: Spot, inputs: Inputs, run: Run) -> list[Heard]:
    """Handle everyone else's events, and then this agent's. No agent sees another meanwhile, so the order is free."""
    rows, heard = drafting.draft.rows, list[Heard]()

    def handle(calling: Calling) -> None:
        before, begun, draws = drafted(drafting, me), len(records_of(calling)), list[Draw]()
        if calling.rule.loop:
            draws = _call_compiled(drafting, calling, me, inputs, True)
        else:
            with _noting_draws([calling], me.row, draws):
                calling.interpreter.run(calling.rule.function, inputs.for_interpreter(), 0, 1)
        records = records_of(calling)[begun:].copy()
        after, frame = drafted(drafting, me), calling.words.copy()
        heard.append(Heard(calling, [], draws, records, before, after, frame, _calendar(me, records)))

    with _only(rows, rows.view()[rows.view() != me.row]):
        run(drafting.calling)
    with _only(rows, [me.row]), contextlib.ExitStack() as stack:
        for calling in drafting.parts[0]:
            stack.enter_context(_looping(calling, lambda calling=calling: handle(calling)))  # type: ignore[misc]
        run_once([drafting.calling])
    return heard


def records_of(calling: Calling) -> np.ndarray:
    return calling.call.records.view().reshape(-1, frames.RECORD_WORDS)


def drafted(drafting: Drafting, me: Spot) -> Fields:
    """The fields that are flagged as assigned, as the calls have left them. Handlers flag all that they may assign."""
    writes = [(name, drafting.writes[name]) for name in me.agents.kind.fields if name in drafting.writes]
    return {name: me.value(name, buffer_of(w)) for name, w in writes if w.assigned.marks.view(np.uint8)[me.row]}


def _calendar(me: Spot, records: np.ndarray) -> np.ndarray:
    return me.pending_events() if frames.CANCEL in records[:, frames.R_KIND] else NO_EVENTS


def _call_compiled(drafting: Drafting, calling: Calling, me: Spot, inputs: Inputs, may_rehearse: bool) -> list[Draw]:
    """Machine code keeps no trace of its draws, so the interpreter repeats a call that made any.

    They count only if it ends at the same place in the stream, with the same effects. All else that it does is undone.
    """
    records, draws = calling.call.records, list[Draw]()

    def memory() -> list[np.ndarray]:
        cells = [buffer_of(w).view().reshape(-1, w.column.width)[me.row] for w in drafting.writes.values()]
        return [calling.words, *cells, *(each.marks.view(np.uint8)[me.row :][:1] for each in drafting.flags.values())]

    def restore(saved: list[np.ndarray]) -> None:
        for place, values in zip(memory(), saved, strict=True):
            place[:] = values

    def outcome(first: int) -> tuple[int, list[list[int]]]:
        emitted = records_of(calling)[first // frames.RECORD_WORDS :]
        emitted = emitted[emitted[:, frames.R_KIND] != frames.BORN_WITH]  # the interpreter passes on every field
        return calling.words[frames.RANDOM], emitted[:, [frames.R_KIND, frames.R_TO]].tolist()

    frames.begin(address_of(calling.words), 0)
    before, begun, seed = [each.copy() for each in memory()], records.used, calling.words[frames.RANDOM]
    step = np.array([calling.loop, address_of(calling.words), 0], np.int64)
    run_steps(address_of(step), 1, 0, 1)
    after, ended, real = [each.copy() for each in memory()], records.used, outcome(begun)
    if not may_rehearse or calling.words[frames.RANDOM] == seed:
        return []
    restore(before)
    try:
        with _noting_draws([calling], me.row, draws):
            calling.interpreter.run(calling.rule.function, inputs.for_interpreter(), 0, 1)
        return draws if outcome(ended) == real else []
    except Exception:  # such as an overflow, where compiled code wraps
        return []
    finally:
        restore(after)
        records.used = ended


@contextlib.contextmanager
def _only(rows: Buffer, some: Any) -> Iterator[None]:
    """Meanwhile a draft calls just these rows."""
    chosen, rows.used = rows.view().copy(), len(some)
    rows.view()[:] = some
    yield
    rows.used = len(chosen)
    rows.view()[:] = chosen


@contextlib.contextmanager
def _looping(calling: Calling, loop: Callable[[], None]) -> Iterator[None]:
    call = calling.call

    def guarded(first: int, last: int) -> None:
        try:
            loop()
            call.is_running = False
        except BaseException as error:
            calling.errors.append(error)

    callback = CALLBACK(guarded)
    call.loop, call.is_interpreted = ctypes.cast(callback, ctypes.c_void_p).value or 0, True
    yield
    call.loop, call.is_interpreted = calling.loop, not calling.rule.loop


@contextlib.contextmanager
def _noting_draws(callings: list[Calling], row: int, draws: list[Draw]) -> Iterator[None]:
    """Those that the interpreter makes for a row. A draw is any call of a kernel that moves the stream on."""

    def listener(words: np.ndarray) -> Callable[..., Any]:
        def call(kernel: Callable[..., Any], *arguments: Any) -> Any:
            state, value = words[frames.RANDOM], kernel(*arguments)
            if words[frames.ROW] == row and words[frames.RANDOM] != state and len(draws) < MOST_LISTED:
                draws.append(_draw(value))
            return value

        return call

    for calling in callings:
        vars(calling.interpreter)["call"] = listener(calling.words)
    try:
        yield
    finally:
        for calling in callings:
            del vars(calling.interpreter)["call"]


def _draw(value: Any) -> Draw:
    """With the user's line, and the method of the vocabulary that the line led to."""
    frame, method = sys._getframe(), ""
    while frame.f_back and is_library(frame.f_globals):
        if frame.f_globals["__name__"].endswith(".vocabulary"):
            method = frame.f_code.co_name
        frame = frame.f_back
    code = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()
    return Draw(method, np.asarray(value).tolist(), frame.f_lineno, code)
