"""Calls a stage's behaviours, or the handlers of the events that are due, for a span of agents."""

import numpy as np

from dgsim_shared.records.tasks import Behave, Dispatch
from dgsim_stdb.state.blobs import Table
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.frames import R_AT, R_TO, RECORD_WORDS
from dgsim_worker.patch.drafts import Drafting, buffer_of, texts_in
from dgsim_worker.patch.patch import Patch, borrowed
from dgsim_worker.profiling import meter
from dgsim_worker.steps import effects, lookups, together
from dgsim_worker.steps.job import Job
from dgsim_worker.steps.reading import load_span, read_for


def behave(job: Job, step: Behave) -> None:
    """It settles at once, unless other tasks must first rank claims or find the agents that `Ref`s name."""
    with borrowed(job.model, is_whole=False) as patch:
        drafts = _open(job, patch, step)
        for each in filter(lambda each: each.draft.rows.used, drafts):
            if each.is_together:
                together.receive(job, patch, each)
                continue
            patch.run(each.needs.values())
            for place, query in enumerate(each.queries):
                meter.switch(f"search:{each.rules[0].name}")
                read_for(job, patch, step, query, each.parts[0][0].call.finders[place], each.draft.rows.view())
            patch.run([each.calling])
        meter.switch("effects")
        patch.run(patch.lodging(drafts))
        events = patch.agents[step.span.type].events() if drafts[0].is_events else None
        effects.send_claims(job, patch, step)
        unsure = [_records(each) for each in drafts if each.draft.is_unsure]
        if asked := [part[part[:, R_AT] == frames.UNKNOWN, R_TO] for parts in unsure for part in parts]:
            lookups.ask_for_ids(job, step, np.concatenate(asked))
        if job.result.parcels:
            job.post("pending", step.number, _packed(patch, drafts) | ({} if events is None else {"events": events}))
        else:
            patch.world.lost.used = 0
            effects.settle(job, patch, step, drafts, events)


def dispatch(job: Job, step: Dispatch) -> None:
    with borrowed(job.model, is_whole=False) as patch:
        drafts, pending, lost = _open(job, patch, step.behave), job.received("pending"), job.received("lost")
        meter.switch("effects")
        _unpack(patch, drafts, pending)
        patch.run(patch.lodging(drafts))
        patch.world.claims.used = 0
        patch.world.lost.assign(lost.get("calls", np.empty(0, np.int64)))
        effects.settle(job, patch, step.behave, drafts, pending.get("events"))


def _open(job: Job, patch: Patch, step: Behave) -> list[Drafting]:
    """The span's drafts, with their callers chosen."""
    meter.switch("store")
    agents, stage = patch.agents[step.span.type], job.spec.rules[step.behaviors[0]].stage
    drafts = [each for each in patch.stages[stage] if each.agents is agents and each.rules[0].rank in step.behaviors]
    load_span(job, agents, step.span, set[str]().union(*(each.names for each in drafts)))
    if drafts[0].is_events:
        agents.load_events(job.state.calendar(job.state.chunks_in(step.span)))
    for place, each in enumerate(drafts):
        each.draft.number = step.number * len(job.spec.rules) + place
    patch.inputs.set(job.task.interval, job.task.metrics)
    patch.run(each.choosing for each in drafts)
    return drafts


def _records(drafting: Drafting) -> list[np.ndarray]:
    return [each.call.records.view().reshape(-1, RECORD_WORDS) for each in drafting.parts[0]]


def _packed(patch: Patch, drafts: list[Drafting]) -> Table:
    table = {}
    for place, each in enumerate(drafts):
        for rule, records in zip(each.rules, _records(each), strict=True):
            table[f"records {rule.rank}"] = records
            table[f"texts {rule.rank}"] = patch.texts.spelled(records[texts_in(records, bool(rule.loop))])
        table |= {f"flags {place} {group}": flags.marks.view() for group, flags in each.flags.items()}
        for name, write in each.writes.items():
            if write.assigned.marks.view().any():
                table[f"values {place} {name}"] = each.agents.read(name, buffer_of(write))
    return table


def _unpack(patch: Patch, drafts: list[Drafting], table: Table) -> None:
    for place, each in enumerate(drafts):
        for rule, calling in zip(each.rules, each.parts[0], strict=True):
            records = table[f"records {rule.rank}"].copy()
            records[texts_in(records, bool(rule.loop))] = patch.texts.numbered(table[f"texts {rule.rank}"])
            calling.call.records.assign(records)
        for group, flags in each.flags.items():
            flags.marks.assign(table[f"flags {place} {group}"])
        for name, write in each.writes.items():
            if (values := table.get(f"values {place} {name}")) is not None:
                each.agents.fill(buffer_of(write), name, values)
                write.is_doubtful = True
