"""Carries claims, own writes, effects and the log between a task's patch and the tasks where they land."""

import numpy as np

from dgsim_shared.records.tasks import ROW_BITS, Arbitrate, Behave
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.chunks import ChunkWriter
from dgsim_stdb.state.log_records import COLUMNS, encode_log
from dgsim_stdb.state.pending_events import EVENT_WORDS, OWNER
from dgsim_worker.engine import claims
from dgsim_worker.engine.effects import KIND, LOG_WORDS, OF_TEXT
from dgsim_worker.engine.merging import AMOUNT, CELL, CHANGE_WORDS, ELEMENT, ORDER, TIE
from dgsim_worker.frozen_state import ADDRESS
from dgsim_worker.kernels.hashing import buckets_of
from dgsim_worker.patch.agents import taken
from dgsim_worker.patch.drafts import Drafting
from dgsim_worker.patch.patch import Patch, borrowed
from dgsim_worker.patch.program import Step
from dgsim_worker.steps import births, lookups
from dgsim_worker.steps.job import Job, groups
from dgsim_worker.steps.merge import rewrite


def send_claims(job: Job, patch: Patch, step: Behave) -> None:
    if patch.world.claims.used:
        lodged = taken(patch.world.claims, claims.CLAIM_WORDS)
        job.send("claim", buckets_of(lodged[:, claims.TARGET], step.buckets), {"claims": lodged})


def arbitrate(job: Job, step: Arbitrate) -> None:
    with borrowed(job.model, is_whole=False) as patch:
        patch.world.claims.assign(job.received("claim")["claims"])
        patch.run([Step(claims.arbitrate, patch.world)])
        lost = taken(patch.world.lost, 2)
    job.send("lost", lost[:, 0] // len(job.spec.rules), {"calls": lost})


def settle(job: Job, patch: Patch, step: Behave, drafts: list[Drafting], events: np.ndarray | None) -> None:
    """`events` are the span's, if it has been handling them."""
    agents = patch.agents[step.span.type]
    if any(each.draft.is_unsure for each in drafts):
        patch.listed.load(lookups.directory(job))
    if any(each.draft.spawns for each in drafts):
        agents.load(
            job.state.span_table(step.span, agents.kind.fields.keys() - set().union(*(d.names for d in drafts)))
        )
    patch.run(patch.settling(drafts))
    _write(job, step, drafts, events)
    for table in patch.world.tables:
        if table.changes.used:
            _send_changes(job, patch, step, table.number, taken(table.changes, CHANGE_WORDS))
        if table.removals.used:
            _send(job, step, "remove", {ADDRESS: taken(table.removals, 1)[:, 0]})
        if table.arrivals.used:
            arrivals = taken(table.arrivals, EVENT_WORDS)
            _send(job, step, "schedule", {ADDRESS: arrivals[:, OWNER], "events": arrivals})
    births.announce(job, patch, step)
    job.result.log, job.result.logged = take_log(patch, job.writer)


def take_log(patch: Patch, writer: ChunkWriter) -> tuple[list[str], dict[str, int]]:
    """The key of what has been logged, if anything has, and the count of each kind."""
    if not patch.world.log.used:
        return [], {}
    words = np.ascontiguousarray(patch.world.log.view().reshape(-1, LOG_WORDS).T)
    table = {
        name: column.view("<f8") if dtype == "<f8" else column
        for (name, dtype), column in zip(COLUMNS.items(), words, strict=True)
    }
    used, table["kind"], counts = np.unique(words[KIND], return_inverse=True, return_counts=True)
    kinds, patch.world.log.used = patch.texts.spelled(used).tolist(), 0
    return [writer.blob(encode_log(table, kinds))], dict(zip(kinds, counts.tolist(), strict=True))


def _write(job: Job, step: Behave, drafts: list[Drafting], events: np.ndarray | None) -> None:
    """A task that has whole chunks rewrites them. One that shares a chunk leaves that to a merge."""
    span, writes = step.span, [item for each in drafts for item in each.writes.items() if item[1].assigned.is_any]
    columns, rows = drafts[0].agents.stored({name for name, _ in writes}), span.last - span.first
    if job.state.rows_in(job.state.chunks_in(span)) == rows:
        if columns or events is not None:
            rewrite(job, span, columns, events=events)
        return
    for name, write in writes:
        assigned = np.flatnonzero(write.assigned.marks.view(np.uint8)[:rows])
        _send(
            job,
            step,
            f"write:{name}",
            {ADDRESS: job.state.first_address(span) + assigned, "value": columns[name][assigned]},
        )


def _send_changes(job: Job, patch: Patch, step: Behave, type_number: int, changes: np.ndarray) -> None:
    """Text is spelled out, and a change that is only a cell and an amount travels as just those."""
    addresses = (type_number << ROW_BITS) + (changes[:, CELL] >> (patch.world.name_bits + 1))
    is_bare = (changes[:, TIE] | changes[:, ORDER] | changes[:, ELEMENT]) == 0
    for form, rows in groups((changes[:, CELL] & 1) + 2 * is_bare + 4 * (changes[:, ELEMENT] == OF_TEXT)):
        some = changes[rows]
        table = {"bare": some[:, [CELL, AMOUNT]]} if form & 2 else {"changes": some}
        table |= {"texts": patch.texts.spelled(some[:, AMOUNT])} if form & 4 else {}
        job.send(f"{'add' if form & 1 else 'set'}:{form}", _merge_of(step, addresses[rows]), table)


def _merge_of(step: Behave, addresses: np.ndarray) -> np.ndarray:
    return np.searchsorted(step.merges, addresses, "right") - 1


def _send(job: Job, step: Behave, channel: str, table: Table) -> None:
    job.send(channel, _merge_of(step, table[ADDRESS]), table)
