"""The round in which workers check a person's action and do it."""

from msgspec.structs import replace

from dgsim_coordinator.manifest_draft import Draft
from dgsim_coordinator.rounds import Mail, Rounds
from dgsim_coordinator.untying import untie
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.param_changes import params_entry
from dgsim_shared.records.interventions import Fire, Intervention, Proposal, SetParams, SetSeed, Spawn
from dgsim_shared.records.spec import Revision
from dgsim_shared.records.tasks import Intervene, Result, Span


def intervene(
    draft: Draft, asked: Proposal | Intervention, interval: int, turn: int
) -> Rounds[tuple[Intervention, Revision | None]]:
    """The draft changes only once nothing more can be found wrong."""
    action, spec, entry = asked.action, draft.spec, Intervention(asked.id, interval, asked.action)
    if isinstance(action, SetSeed):
        return entry, replace(spec.revision(), seed=action.seed)

    def ask(spans: list[Span] | list[None], rows: int = 0) -> Rounds[list[Result]]:
        is_journaled, chunk_size = isinstance(asked, Intervention), draft.sizing.chunk_size(rows)
        return Mail().exchange([(Intervene(action, span, turn, is_journaled, chunk_size), {}) for span in spans])

    if isinstance(action, SetParams):
        (result,) = yield from ask([None])
        assert result.revision is not None
        return params_entry(entry, spec, result.revision), result.revision
    if isinstance(action, Spawn):
        name, first_id = spec.type(action.type).name, draft.manifest.next_id
        (result,) = yield from ask([None], draft.manifest.count(name) + action.count)
        draft.put(name, draft.manifest.chunks[name] + result.added[name])
        draft.manifest = replace(draft.manifest, next_id=first_id + action.count)
        return replace(entry, first_id=first_id), None
    kind = spec.types[spec.events[spec.action(action.label)].type] if isinstance(action, Fire) else None
    spans = draft.spans(kind.covers if kind else spec.types)
    results = yield from ask(spans)
    subject = kind.name if kind else "agent"
    if missing := set(action.agents or ()).difference(*(result.found for result in results)):
        raise InputError(f"No {subject} with the id {min(missing)} lives at interval {interval}.")
    if not spans:
        raise InputError(f"No {subject} lives at interval {interval}.")
    before = draft.manifest
    bereft = draft.change((span, result.changed) for span, result in zip(spans, results, strict=True))
    try:
        yield from untie(draft, bereft, {})
    except GeneratorExit:  # a task has failed, and the proposal with it
        draft.manifest = before
        raise
    return entry, None
