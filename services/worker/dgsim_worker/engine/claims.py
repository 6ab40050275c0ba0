"""Settles what a stage's calls must wait for: whom their `Ref`s name, and who wins each claim."""

from dgsim_worker.engine.world import Draft, World, take_back
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.frames import CLAIM, R_AT, R_KIND, R_NAME, R_ROW, R_TO, R_VALUE, RECORD_WORDS, UNKNOWN
from dgsim_worker.kernels.hashing import keyed, spread
from dgsim_worker.kernels.jit import inlined
from dgsim_worker.kernels.memory import appended, as_float, at, clear, flags, resized, subroutine
from dgsim_worker.kernels.ops import op
from dgsim_worker.tables.sorting import group_entries, ordered, range_of, sort_entries

TARGET, STANDING, LOT, SLOTS, DRAFT, ROW, IS_FURTHER, CLAIM_WORDS = range(8)
"""The words of a claim. The first three are its place in the queue. The last marks any but the first of its call."""


@op
def lodge(draft: Draft, part: int, parts: int) -> None:
    """Hand in the claims, and note what else the records need."""
    ids, claims, is_unsure, spawns = draft.table.ids.values.data, draft.world.claims, False, 0
    for call in draft.calls:
        claimant = -1
        for word in range(0, call.records.used if call else 0, RECORD_WORDS):
            record = at(call.records.data, word)
            kind, row = record[R_KIND], record[R_ROW]
            is_unsure |= (record[R_AT] == UNKNOWN) & ((record[R_TO] != UNKNOWN) | (kind == CLAIM))
            spawns += kind == frames.SPAWN
            if kind == CLAIM:
                claim = appended(claims, CLAIM_WORDS)
                claim[TARGET], claim[STANDING] = spread(record[R_TO]), ordered(-as_float(record[R_VALUE]))
                claim[LOT], claim[SLOTS] = keyed(call.claim_lots[0], ids[row]), record[R_NAME]
                claim[DRAFT], claim[ROW], claim[IS_FURTHER], claimant = draft.number, row, row == claimant, row
    draft.is_unsure, draft.spawns = is_unsure, spawns
    draft.world.directory.is_wanted |= is_unsure


@op
def arbitrate(world: World, part: int, parts: int) -> None:
    """List the draft and the row of each claim that loses. A call takes one place in a target's queue, its best."""
    claims, count, has_further = world.claims.data, world.claims.used // CLAIM_WORDS, 0
    world.claims.used = world.lost.used = 0
    for place in range(count):
        has_further |= claims[place * CLAIM_WORDS + IS_FURTHER]
    if has_further:
        _join_repeats(world, count)
    group_entries(world.sorter, claims, CLAIM_WORDS, count)
    order, targets, ahead = sort_entries(world.sorter, claims, CLAIM_WORDS, count), world.sorter.keys.data, 0
    lost, used = resized(world.lost, 2 * count), 0
    for place in range(count):
        claim = at(claims, order[place] * CLAIM_WORDS)
        ahead = ahead if place and targets[place] == targets[place - 1] else 0
        lost[used], lost[used + 1] = claim[DRAFT], claim[ROW]
        used, ahead = used + 2 * ((ahead >= claim[SLOTS]) & (claim[SLOTS] >= 0)), ahead + (claim[SLOTS] >= 0)
    world.lost.used = used


@subroutine
def _join_repeats(world: World, count: int) -> None:
    """A call's best claim on a target takes the fewest slots that any of them has, and the others get -1."""
    claims, entries = world.claims.data, resized(world.scratch, 3 * count)
    for place in range(count):
        claim, entry = at(claims, place * CLAIM_WORDS), at(entries, 3 * place)
        entry[0], entry[1], entry[2] = claim[TARGET], claim[LOT], claim[STANDING]
    order, best = sort_entries(world.sorter, entries, 3, count), claims
    for place in range(count):
        claim = at(claims, order[place] * CLAIM_WORDS)
        if place and claim[TARGET] == best[TARGET] and claim[LOT] == best[LOT]:
            best[SLOTS], claim[SLOTS] = min(best[SLOTS], claim[SLOTS]), -1
        else:
            best = claim


@inlined
def listing_of(world: World, agent: int) -> int:
    """Its row in the directory, or -1 if it does not live."""
    low, high = range_of(world.directory.sorter, agent)
    return low if low < high else -1


@subroutine
def _lose(draft: Draft, row: int) -> None:
    lost, size = draft.lost, draft.table.rows // 8 + 1
    if not lost.is_any:
        lost.is_any = 1
        clear(resized(lost.marks, size), size)
    flags(lost.marks.data)[row] = 1
    take_back(draft, row)


@op
def undo_lost(draft: Draft, part: int, parts: int) -> None:
    """Find the targets of `Ref`s, and undo the calls that lost a claim or claimed the dead."""
    world = draft.world
    for call in draft.calls:
        for word in range(0, call.records.used if call and draft.is_unsure else 0, RECORD_WORDS):
            record = at(call.records.data, word)
            if record[R_AT] == UNKNOWN:
                listing = listing_of(world, record[R_TO])
                if listing >= 0:
                    record[R_AT] = world.directory.copies[1].data[listing]
                elif record[R_KIND] == CLAIM:
                    _lose(draft, record[R_ROW])
    for word in range(0, world.lost.used if draft.rows.used else 0, 2):
        if world.lost.data[word] == draft.number:
            _lose(draft, world.lost.data[word + 1])
