"""Checks a person's action against the model, and does it to the state that the next interval starts from."""

import ast
import contextlib
import datetime
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pydantic

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.dates import Dates
from dgsim_shared.modeling.links import check_ends
from dgsim_shared.modeling.param_changes import is_start_fixed, revise
from dgsim_shared.modeling.value_checks import by_id, given_columns, new_agents, spread
from dgsim_shared.records.interventions import Fire, Remove, SetFields, SetParams, Spawn
from dgsim_shared.records.spec import NOBODY, AgentType, Field
from dgsim_shared.records.tasks import Intervene, Span
from dgsim_stdb.state.pending_events import ACTION_SERIALS, events_of, on_spawn
from dgsim_worker.steps.costs import check_set_costs
from dgsim_worker.steps.job import Job
from dgsim_worker.steps.merge import rewrite
from dgsim_worker.steps.sorting import sorted_chunks

_NAMES = {"bool": {"true": 1, "false": 0}, "ref": {"nobody": NOBODY}}


def intervene(job: Job, step: Intervene) -> None:
    action, span = step.action, step.span
    if isinstance(action, SetParams):
        job.result.revision = revise(job.model.model, job.spec, action.params, step.is_journaled)
        job.model.revised(job.result.revision)  # a value of another type may not compile
    elif isinstance(action, Spawn):
        _spawn(job, action, step.chunk_size)
    elif span:
        _change(job, action, span, step.turn)


def _spawn(job: Job, action: Spawn, chunk_size: int) -> None:
    kind, ids = job.spec.types[action.type], job.state.manifest.next_id + np.arange(action.count)
    who = f"{kind.name}, row {{}}".format
    table = new_agents(job.spec.space, kind, ids, _read(job, kind, action.fields), who)
    check_ends(job.spec, kind, table, partial(_type_numbers, job), who)
    events = on_spawn(job.spec, kind.name, ids, time=job.task.interval * job.spec.dt)
    job.result.added[kind.name] = sorted_chunks(job, kind, table, chunk_size, events)


def _type_numbers(job: Job, ids: np.ndarray) -> np.ndarray:
    """A chunk at a time, since the run may be far larger than a worker."""
    distinct, places = np.unique(ids, return_inverse=True)
    numbers = np.full(len(distinct), -1)
    for number, kind in enumerate(job.spec.types.values()):
        for chunk in job.state.own_chunks(kind.name)[:, None]:
            own = job.state.stored(kind, chunk, ["id"])["id"]
            found = distinct.searchsorted(own).clip(max=len(distinct) - 1)
            numbers[found[distinct[found] == own]] = number
    return numbers[places]


def _change(job: Job, action: SetFields | Remove | Fire, span: Span, turn: int) -> None:
    ids = job.state.span_table(span, ())["id"]
    listed = ids if action.agents is None else np.array(action.agents)
    found, rows, places = np.intersect1d(ids, listed, return_indices=True)
    if not len(found):
        return
    job.result.found = found.tolist() if action.agents else []
    kind, chunks = job.spec.types[span.type], job.state.chunks_in(span)
    match action:
        case Remove():
            rewrite(job, span, {}, staying=~np.isin(ids, found))
        case Fire(label, _, value):
            now = job.task.interval * job.spec.dt
            fired = events_of(np.sort(rows), now, now, NOBODY, ACTION_SERIALS + turn, job.spec.action(label), value)
            rewrite(job, span, {}, events=np.concatenate((job.state.calendar(chunks), fired)))
        case SetFields(_, fields):
            read = _read(job, kind, fields)
            if any(np.shape(value) not in ((), kind.fields[name].shape) for name, value in read.items()):
                _refuse_repeats(listed)
            given = {name: spread(kind.changeable(name), value, len(listed))[places] for name, value in read.items()}
            changes = given_columns(job.spec.space, kind, len(found), given, by_id(found))
            check_set_costs(job.spec, kind.name, found, changes)
            columns = {name: values.copy() for name, values in job.state.stored(kind, chunks, changes).items()}
            for name, values in changes.items():
                columns[name][rows] = values
            rewrite(job, span, columns)


def _refuse_repeats(ids: np.ndarray) -> None:
    distinct, counts = np.unique(ids, return_counts=True)
    if counts.max() > 1:
        raise InputError(f"Agent {distinct[counts.argmax()]} is listed twice, with a value for each. List it once.")


def _read(job: Job, kind: AgentType, fields: Mapping[str, Any]) -> dict[str, Any]:
    dates = Dates(job.spec)
    read = {name: _value(kind.field(name), value, dates) for name, value in fields.items()}
    if dates.is_used and not is_start_fixed(job.model.model, job.spec):
        raise InputError("This run's start may still change with its parameters. Give seconds, and not a date.")
    return read


def _value(field: Field, value: Any, dates: Dates, depth: int = 0) -> Any:
    """Text, as typed in a form or a command, may spell a number, a row of them, one of the field's names, or a time."""
    if isinstance(value, list | tuple):
        if depth > len(field.shape):
            raise InputError(f"{field.name} was given lists within lists. Give one value for all, or one for each.")
        items = [_value(field, item, dates, depth + 1) for item in value]
        if len({np.shape(item) for item in items}) > 1:
            raise InputError(f"{field.name} was given rows of different lengths.")
        return items
    if field.kind == "label" or not isinstance(value, str):
        return value
    names = _NAMES.get(field.kind, field.members)
    if (text := value.strip().casefold()) in (folded := {name.casefold(): number for name, number in names.items()}):
        return folded[text]
    for read in (int, float, ast.literal_eval):
        try:
            spelled = read(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return _value(field, spelled, dates, depth) if isinstance(spelled, list | tuple) else spelled
    takes = f"one of {', '.join(names)}" if field.kind in ("enum", "bool") else "a number"
    if dates.start and field.kind == "float" and field.name not in ("x", "y", "lon", "lat", "alt"):
        if (time := _time(value.strip())) is not None:
            return dates.seconds(time, lambda _: field.name).item()
        takes = "a number, or a date such as 2026-04-23 08:30"
    raise InputError(f"{field.name} can't be {value[:80]!r}. It takes {takes}.")


def _time(text: str) -> datetime.datetime | datetime.timedelta | None:
    """A date or a span in ISO 8601, which is how Python's are sent."""
    with contextlib.suppress(ValueError):
        if text.lstrip("-").startswith("P"):
            return pydantic.TypeAdapter(datetime.timedelta).validate_python(text)
        return datetime.datetime.fromisoformat(text)
    return None
