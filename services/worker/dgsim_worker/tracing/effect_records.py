"""Reads the records that calls have emitted as the effects that they stand for, and finds what became of each."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dgsim_shared.records.stories import MOST_LISTED, Effect, Rival
from dgsim_worker.engine import claims
from dgsim_worker.engine.world import END
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.frames import R_FORM, R_KIND, R_NAME, R_ROW, R_SEQUENCE, R_TO, R_VALUE
from dgsim_worker.kernels.hashing import keyed, spread
from dgsim_worker.kernels.memory import view
from dgsim_worker.patch.drafts import Calling, Drafting
from dgsim_worker.patch.patch import Patch
from dgsim_worker.patch.program import Step, run_once
from dgsim_worker.tracing.listening import records_of
from dgsim_worker.tracing.roll import Roll, as_held

_KINDS = {
    frames.ADD: "add", frames.SET: "set", frames.REMOVE: "remove", frames.CLAIM: "claim", frames.SPAWN: "spawn",
    frames.LOG: "log", frames.SCHEDULE: "schedule", frames.CANCEL: "cancel",
}  # fmt: skip
_RIVALS = 5


class Emitted(NamedTuple):
    """An effect, and the call that it came from."""

    effect: Effect
    drafting: Drafting
    calling: Calling
    row: int
    agent: int
    order: int


def read_effects(patch: Patch, drafting: Drafting, calling: Calling, records: np.ndarray) -> list[Emitted]:
    """Of whole effects, in order. All are taken to be done."""
    layout, ids, emitted = calling.rule.layout, drafting.agents.read("id"), list[Emitted]()
    for record, floats in zip(records.tolist(), records.view(np.float64).tolist(), strict=True):
        kind, name, row, to = record[R_KIND], record[R_NAME], record[R_ROW], record[R_TO]
        order, last = calling.call.first_order + record[R_SEQUENCE], emitted[-1] if emitted else None
        goes_on = last and (last.row, last.order, last.effect.kind) == (row, order, _KINDS.get(kind))
        if kind in _KINDS and not (goes_on and kind != frames.CLAIM):
            effect = Effect(_KINDS[kind], "done", None if to < 0 and kind in (frames.SPAWN, frames.LOG) else to)
            emitted.append(Emitted(effect, drafting, calling, row, int(ids[row]), order))
        effect = emitted[-1].effect
        match kind:
            case frames.ADD | frames.SET | frames.BORN_WITH:
                form, field = record[R_FORM], layout.field_names[name]
                value = record[R_VALUE] if form < 0 else floats[R_VALUE]
                if form > 0:
                    effect.fields.setdefault(field, []).append(value)
                else:
                    effect.fields[field] = patch.texts.all[value] if form == frames.TEXT else value
            case frames.CLAIM:
                effect.priority, effect.slots = floats[R_VALUE], name
            case frames.SPAWN:
                effect.name = drafting.agents.kind.name if name == frames.COPY else layout.type_names[name]
            case frames.LOG:
                effect.name, effect.value = (layout.texts or patch.texts.all)[name], floats[R_VALUE]
            case frames.CANCEL:
                effect.name = layout.handlers[name]
            case frames.SCHEDULE:
                earliest = 0.0 if to == ids[row] else float(patch.inputs.words.view(np.float64)[END])
                effect.name, effect.value = layout.handlers[name], floats[R_FORM]
                effect.time = max(floats[R_VALUE], earliest)
    return emitted


def find_targets(patch: Patch, roll: Roll, emitted: list[Emitted]) -> None:
    """Drop what is aimed at the dead, and give each value the kind of its field."""
    living = roll.find(each for one in emitted for each in (one.agent, one.effect.target) if each is not None)
    for effect, *_ in emitted:
        if effect.kind == "spawn":
            fields = patch.agents[str(effect.name)].kind.fields
        elif spot := living.get(-1 if effect.target is None else effect.target):
            fields = spot.agents.kind.fields
        else:
            effect.outcome = "done" if effect.kind == "log" else "dropped"
            continue
        effect.fields = {name: as_held(fields[name], value) for name, value in effect.fields.items()}


def aimed_at(patch: Patch, drafts: Iterable[Drafting], agent: int) -> tuple[list[Emitted], int]:
    """The effects of other agents' calls, and how many calls beyond `MOST_LISTED` are left out. Removals never are."""
    emitted, calls = list[Emitted](), 0
    for drafting, calling, records in _all_records(drafts):
        records = records[records[:, R_TO] == agent]
        records = records[drafting.agents.read("id")[records[:, R_ROW]] != agent]
        rows = np.unique(records[:, R_ROW])
        listed = np.union1d(rows[: max(MOST_LISTED - calls, 0)], records[records[:, R_KIND] == frames.REMOVE, R_ROW])
        emitted += read_effects(patch, drafting, calling, records[np.isin(records[:, R_ROW], listed)])
        calls += len(rows)
    return emitted, calls - len({(each.calling, each.row) for each in emitted})


def rank_claims(patch: Patch, roll: Roll, emitted: list[Emitted]) -> list[tuple[Rival, Drafting, int]]:
    """Before the stage's claims are ranked, have the same op rank those on each of these targets alone.

    With no slots all lose, so the list of losers is the queue. Gives each rival that it names, with its call.
    """
    world, named = patch.world, list[tuple[Rival, Drafting, int]]()
    by_target: dict[Any, list[Emitted]] = {}
    for each in emitted:
        if each.effect.kind == "claim" and each.effect.outcome == "done":
            by_target.setdefault(each.effect.target, []).append(each)
    if not by_target:
        return []
    lodged = world.claims.view().reshape(-1, claims.CLAIM_WORDS).copy()

    def losers(some: np.ndarray) -> list[tuple[int, int]]:
        world.claims.assign(some)
        run_once([Step(claims.arbitrate, world)])
        return [(draft, row) for draft, row in world.lost.view().reshape(-1, 2).tolist()]

    for target, these in by_target.items():
        some = lodged[lodged[:, claims.TARGET] == spread(np.array([target]))]
        lost, some[:, claims.SLOTS] = set(losers(some)), 0
        places = {call: place for place, call in enumerate(losers(some))}
        first = [(patch.drafts[draft], row) for draft, row in list(places)[:_RIVALS]]
        rivals = [_rival(drafting, row, target) for drafting, row in first]
        named += [(rival, *call) for rival, call in zip(rivals, first, strict=True)]
        for effect, drafting, _, row, *_ in these:
            effect.ahead = places[call := (drafting.draft.number, row)]
            effect.outcome, effect.rivals = ("lost", rivals[: effect.ahead]) if call in lost else ("won", [])
    world.claims.assign(lodged)
    roll.find(rival.agent for rival, *_ in named)
    return named


def draw_sets(roll: Roll, drafts: list[Drafting], emitted: list[Emitted]) -> None:
    """Once lost calls are undone. Of several sets of one field, the engine applies that with the last lot last."""
    sets = [each for each in emitted if (each.effect.kind, each.effect.outcome) == ("set", "done")]
    targets, winners = [each.effect.target or 0 for each in sets], dict[tuple[int, str], tuple[int, int, int, str]]()
    for drafting, calling, records in _all_records(drafts) if sets else ():
        records = records[(records[:, R_KIND] == frames.SET) & np.isin(records[:, R_TO], targets)]
        if len(records := records[~are_undone(drafting, records[:, R_ROW])]):
            ids, names = drafting.agents.read("id")[records[:, R_ROW]], calling.rule.layout.field_names
            lots = keyed(view(calling.call.set_lots, 1)[0], ids)
            for record, agent, lot in zip(records.tolist(), ids.tolist(), lots.tolist(), strict=True):
                entry = lot, calling.call.first_order + record[R_SEQUENCE], agent, calling.rule.name
                cell = record[R_TO], names[record[R_NAME]]
                winners[cell] = max(winners.get(cell, entry), entry)
    for effect, drafting, _, _, agent, order in sets:
        if not (drafting.is_events and effect.target == agent):  # which applied when its handler returned
            won = {name: winners[int(effect.target or 0), name] for name in effect.fields}
            lost = {name: each[2:] for name, each in won.items() if each[1:3] != (order, agent)}
            effect.rivals, effect.overruled = [Rival(*each) for each in sorted(set(lost.values()))], list(lost)
            effect.outcome = "overruled" if len(lost) == len(won) else "done"
    roll.find(rival.agent for each in sets for rival in each.effect.rivals)


def are_undone(drafting: Drafting, rows: Any) -> Any:
    lost = drafting.draft.lost
    return lost.marks.view(np.uint8)[rows] != 0 if lost.is_any else np.zeros(np.shape(rows), bool)


def spawners(drafts: Iterable[Drafting]) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """Each rule's name, with the parent and the order of each of its spawns."""
    found = []
    for drafting, calling, records in _all_records(drafts):
        records = records[records[:, R_KIND] == frames.SPAWN]
        parents = drafting.agents.read("id")[records[:, R_ROW]]
        found.append((calling.rule.name, parents, calling.call.first_order + records[:, R_SEQUENCE]))
    return found


def _all_records(drafts: Iterable[Drafting]) -> Iterator[tuple[Drafting, Calling, np.ndarray]]:
    for drafting in drafts:
        for calling in (each for part in drafting.parts for each in part if each.call.records.used):
            yield drafting, calling, records_of(calling)


def _rival(drafting: Drafting, row: int, target: int) -> Rival:
    priorities = [
        records[(records[:, [R_ROW, R_KIND, R_TO]] == (row, frames.CLAIM, target)).all(axis=1), R_VALUE]
        for _, _, records in _all_records([drafting])
    ]
    best = float(np.concatenate(priorities).view(np.float64).max())
    return Rival(int(drafting.agents.read("id")[row]), drafting.rules[0].name, best)
