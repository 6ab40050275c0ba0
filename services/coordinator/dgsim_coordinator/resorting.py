"""Decides when a type's chunks have drifted apart or crumbled, and plans the rounds that sort them again."""

import math

from msgspec.structs import replace

from dgsim_coordinator.manifest_draft import Draft
from dgsim_coordinator.rounds import Mail, Rounds
from dgsim_shared.records import tasks
from dgsim_shared.records.tasks import Gather, Scatter, Survey
from dgsim_shared.records.versions import Chunk

DRIFT = 1.5
"""How much larger than after a sort the boxes may grow."""


def resort(draft: Draft) -> Rounds[None]:
    names, mail = [name for name in draft.spec.types if _is_due(draft, name)], Mail()
    if not names:
        return
    stretches = {name: draft.sizing.buckets(draft.manifest.count(name)) for name in names}
    surveyed = draft.spans(name for name in names if stretches[name] > 1)
    results = yield from mail.exchange([(Survey(span), {}) for span in surveyed])
    splits = {}
    for name, count in stretches.items():
        places = sorted(p for span, r in zip(surveyed, results, strict=True) if span.type == name for p in r.counts)
        splits[name] = [places[len(places) * part // count] for part in range(1, count)]
    yield from mail.exchange([(Scatter(span, splits[span.type]), {}) for span in draft.spans(names)])
    results = yield from mail.exchange(
        [
            (Gather(name, draft.sizing.chunk_size(draft.manifest.count(name))), parcels)
            for name in names
            for parcels in mail.collect(f"sort:{name}", f"calendar:{name}").values()
        ]
    )
    for name in names:
        draft.put(name, [chunk for result in results for chunk in result.added.get(name, [])])
    spreads = {name: _spread(draft.manifest.chunks[name]) for name in names}
    draft.manifest = replace(draft.manifest, sorted_spread=draft.manifest.sorted_spread | spreads)


def _is_due(draft: Draft, name: str) -> bool:
    chunks, rows = draft.manifest.chunks[name], draft.manifest.count(name)
    size = draft.sizing.chunk_size(rows)
    if any(chunk.rows > size for chunk in chunks):
        return True
    if len(chunks) > 2 * math.ceil(rows / size) + 3 * draft.sizing.buckets(rows):
        return True
    if len(chunks) <= 1 or not draft.spec.types[name].spatial:
        return False
    if name not in draft.manifest.sorted_spread:
        return True
    return _is_culled(draft, name) and _spread(chunks) > DRIFT * draft.manifest.sorted_spread[name]


def _is_culled(draft: Draft, name: str) -> bool:
    """Whether the type's boxes decide which chunks some query reads."""
    types = draft.spec.types
    return any(
        name in (*types[behavior.type].covers, *types[query.type].covers)
        and draft.count(types[query.type].covers) > tasks.SMALL_ROWS
        for behavior in draft.spec.behaviors
        for query in behavior.queries
        if query.is_spatial
    )


def _spread(chunks: list[Chunk]) -> float:
    return sum(chunk.box[2] + chunk.box[3] for chunk in chunks if chunk.box)
