"""Undoes the calls that lost a claim, applies the others' own writes, and sends each effect to where it lands."""

from collections import Counter

import numpy as np

from dgsim_shared.errors import InputError, RunError
from dgsim_shared.modeling.error_lines import place_of
from dgsim_shared.records.spec import NOBODY, AgentType, Field
from dgsim_shared.records.tasks import Behave, Dispatch
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.log_records import encode_log
from dgsim_stdb.state.pending_events import events_of
from dgsim_worker.frozen_state import ADDRESS
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.frames import R_AT, R_FORM, R_KIND, R_NAME, R_ROW, R_TO, R_VALUE, UNKNOWN
from dgsim_worker.profiling import meter
from dgsim_worker.rules.vocabulary import check_change
from dgsim_worker.steps import births, claims, lookups
from dgsim_worker.steps.call_results import CallResults, effect_of
from dgsim_worker.steps.job import Job, groups
from dgsim_worker.steps.merge import admitted, rewrite


def settle(job: Job, step: Behave, done: list[CallResults]) -> None:
    """Dispatch at once, unless other tasks must first rank claims or find the agents that `Ref`s name."""
    meter.switch("effects")
    acting = [results for results in done if len(results.records)]
    for results in acting:
        claims.lodge(job, step, results)
    if acting:
        lookups.ask_for_ids(
            job, step, np.concatenate([results.records[_by_ref(results.records), R_TO] for results in acting])
        )
    if job.result.parcels:
        job.post("pending", step.number, {name: array for results in done for name, array in results.packed().items()})
    else:
        _dispatch(job, step, done)


def dispatch(job: Job, step: Dispatch) -> None:
    pending = job.received("pending")
    rules = [job.model.rules[rank] for rank in step.behave.behaviors if f"{rank} ids" in pending]
    _dispatch(job, step.behave, [CallResults.unpacked(rule, job.task.interval, pending) for rule in rules])


def _dispatch(job: Job, step: Behave, done: list[CallResults]) -> None:
    lost = job.received("lost")
    for results in done:
        if not len(records := results.records):
            continue
        if len(unknown := np.flatnonzero(_by_ref(records))):
            records[unknown, R_AT] = lookups.locate(job, records[unknown, R_TO])[ADDRESS]
        losers = records[(records[:, R_KIND] == frames.CLAIM) & (records[:, R_AT] < 0), R_ROW]
        if lost:
            losers = np.concatenate((losers, lost["row"][lost["behavior"] == results.rule.rank]))
        if len(losers):
            results.undo(losers)
        _send_effects(job, step, results)
        _send_events(job, step, results)
        births.announce(job, step, results)
        _log(job, results)
    if len(done) > 1:
        _refuse_conflicts(done)
    _write(job, step, done)


def _by_ref(records: np.ndarray) -> np.ndarray:
    return (records[:, R_AT] == UNKNOWN) & (records[:, R_TO] != NOBODY)


def _refuse_conflicts(done: list[CallResults]) -> None:
    writers: dict[str, dict[int, tuple[CallResults, np.ndarray]]] = {}
    for results in done:
        for name, flags in results.assigned.items():
            writers.setdefault(results.rule.layout.group_of(name), {})[results.rule.rank] = results, flags
    for group, by_rank in writers.items():
        rivals = list(by_rank.values())
        for place, (second, flags) in enumerate(rivals):
            for first, earlier in rivals[:place]:
                if (both := flags & earlier).any():
                    raise RunError(
                        f"Behaviours {first.rule.name} and {second.rule.name} both assign the {group} of agent "
                        f"{first.ids[both].min()} in interval {first.interval}. Give one a later `stage=`, or have "
                        f"both use ctx.add(me, ...).\n{place_of(first.rule.function)}\n{place_of(second.rule.function)}"
                    )


def _write(job: Job, step: Behave, done: list[CallResults]) -> None:
    """A task that has whole chunks rewrites them. One that shares a chunk leaves that to a merge."""
    state, span = job.state, step.span
    kind, chunks, first = job.spec.types[span.type], state.chunks_in(span), state.first_address(span.type) + span.first
    owns_chunks = state.rows_in(chunks) == span.last - span.first
    columns: Table = {}
    for results in done:
        for name, flags in results.assigned.items():
            rows = range(len(flags)) if (everyone := flags[flags.argmin()]) else np.flatnonzero(flags)
            given = results.values[name] if everyone else results.values[name][rows]
            values = admitted(job.spec.space, kind.fields[name], given, results.who(rows))
            if not owns_chunks:
                _send(job, step, f"write:{name}", {ADDRESS: first + np.flatnonzero(flags), "value": values})
            elif everyone:
                columns[name] = values
            elif len(rows):
                if name not in columns:
                    columns[name] = state.stored(kind, chunks, [name])[name].copy()
                columns[name][rows] = values
    if columns:
        rewrite(job, span, columns)


def _send_effects(job: Job, step: Behave, results: CallResults) -> None:
    records = results.records
    if not len(records := records.compress((records[:, R_KIND] <= frames.REMOVE) & (records[:, R_AT] >= 0), axis=0)):
        return
    types, names = list(job.spec.types.values()), results.rule.layout.field_names
    keys = (job.state.type_numbers(records[:, R_AT]) * len(names) + records[:, R_NAME]) * 3 + records[:, R_KIND]
    for key, rows in groups(keys):
        (type_number, name), kind, some = divmod(key // 3, len(names)), key % 3, records[rows]
        if kind == frames.REMOVE:
            _send(job, step, "remove", {ADDRESS: some[:, R_AT]})
            continue
        field = changeable(results, kind, types[type_number], name, some)
        values, some = results.carried(field, some)
        table = {ADDRESS: some[:, R_AT], "value": values}
        if kind == frames.SET:
            table["value"] = admitted(job.spec.space, field, values, results.who(some[:, R_ROW]))
            table["lot"] = results.lots(some, "set")
        if kind == frames.SET or field.kind != "int":  # whole numbers add up alike in any order
            table |= {"source": results.sources(some), "order": results.orders(some)}
        _send(job, step, f"{'set' if kind == frames.SET else 'add'}:{field.name}", table)


def changeable(results: CallResults, kind: int, owner: AgentType, name: int, records: np.ndarray) -> Field:
    """The field that records add to or set. A `Ref`'s type is known only now."""
    try:
        return check_change(kind, owner, results.rule.layout.field_names[name])
    except InputError as error:
        raise _misdirected(results, records, str(error)) from None


def _misdirected(results: CallResults, records: np.ndarray, reason: str) -> RunError:
    return RunError(f"{results.who(records[:, R_ROW])(0)}: {reason}\n{place_of(results.rule.function)}")


def _send_events(job: Job, step: Behave, results: CallResults) -> None:
    records, stamps, spec = results.of_kind(frames.SCHEDULE), results.of_kind(frames.STAMP), job.spec
    if not len(records) or not (is_live := records[:, R_AT] >= 0).any():
        return
    records, stamps = records[is_live], stamps[is_live]
    for type_number, rows in groups(job.state.type_numbers(records[:, R_AT])):
        name = list(spec.types)[type_number]
        if len(strays := records[rows][~np.isin(records[rows, R_NAME], spec.handlers_of(name))]):
            event = spec.events[strays[0, R_NAME]]
            raise _misdirected(results, strays, f"{event.name} is a handler of {event.type}, and not of {name}.")
    senders, times = results.sources(records), records[:, R_VALUE].view(np.float64)
    times = np.where(records[:, R_TO] == senders, times, times.clip(min=(results.interval + 1) * spec.dt))
    scheduled, values = stamps[:, R_VALUE].view(np.float64), records[:, R_FORM].view(np.float64)
    events = events_of(records[:, R_TO], times, scheduled, senders, stamps[:, R_FORM], records[:, R_NAME], values)
    _send(job, step, "schedule", {ADDRESS: records[:, R_AT], "events": events})


def _send(job: Job, step: Behave, channel: str, table: Table) -> None:
    job.send(channel, np.searchsorted(step.merges, table[ADDRESS], "right") - 1, table)


def _log(job: Job, results: CallResults) -> None:
    records = results.of_kind(frames.LOG)
    if not len(records):
        return
    positions = np.full((2, 2, len(records)), np.nan)
    for end, kind in enumerate((frames.LOG_FROM, frames.LOG_TOWARD)):
        parts = results.of_kind(kind)
        owners = effect_of(records).searchsorted(effect_of(parts))
        positions[end, parts[:, R_NAME], owners] = parts[:, R_VALUE].view(np.float64)
    if len(unplaced := np.flatnonzero(np.isnan(positions[1, 0]) & (records[:, R_AT] >= 0))):
        found = lookups.locate(job, records[unplaced, R_TO])
        positions[1, 0, unplaced], positions[1, 1, unplaced] = found["x"], found["y"]
    used, kinds, counts = np.unique(records[:, R_NAME], return_inverse=True, return_counts=True)
    table = {
        "stage": np.full(len(records), results.rule.stage),
        "agent": results.sources(records),
        "order": results.orders(records),
        "kind": kinds,
        "to": records[:, R_TO],
        "value": records[:, R_VALUE].view(np.float64),
        **dict(zip(("x", "y", "to_x", "to_y"), positions.reshape(4, -1), strict=True)),
    }
    if results.rule.layout.is_event:
        table["time"] = results.of_kind(frames.LOG_TIME)[:, R_VALUE].view(np.float64)
    texts = results.texts[used].tolist()
    job.result.log.append(job.writer.blob(encode_log(table, texts)))
    job.result.logged = dict(Counter(job.result.logged) + Counter(dict(zip(texts, counts.tolist(), strict=True))))
