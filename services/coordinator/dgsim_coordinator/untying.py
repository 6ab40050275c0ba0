"""The rounds that remove the links which have lost an end, or were born without one."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from dgsim_coordinator.manifest_draft import Draft
from dgsim_coordinator.rounds import Mail, Rounds
from dgsim_shared.records.tasks import Answer, Offer, Span, Untie, topic_of


def untie(draft: Draft, bereft: Collection[str], born: Mapping[str, int]) -> Rounds[None]:
    """`bereft` are the types that have lost agents. `born` says how many of each type's last rows are new."""
    spec, mail, spans, ends = draft.spec, Mail(), list[Span](), set[str]()
    for kind in spec.link_types:
        own = {name for end in kind.ends.values() for name in spec.types[end].covers}
        first = draft.manifest.count(kind.name) - born.get(kind.name, 0) if own.isdisjoint(bereft) else 0
        if some := [span for span in draft.spans([kind.name]) if span.last > first]:
            spans += [replace(span, first=max(span.first, first)) for span in some]
            ends |= own
    buckets = draft.sizing.buckets(draft.count(ends) + sum(span.last - span.first for span in spans))
    steps = [Untie(span, number, buckets) for number, span in enumerate(spans)]
    results = yield from mail.exchange([(step, {}) for step in steps])
    if asking := [step for step, result in zip(steps, results, strict=True) if result.parcels]:
        yield from mail.exchange([(Offer(span, None, buckets), {}) for span in draft.spans(sorted(ends))])
        matched = mail.collect(f"offer:{topic_of(None)}", f"ask:{topic_of(None)}").values()
        yield from mail.exchange([(Answer(None, []), parcels) for parcels in matched if len(parcels) == 2])
        answers = mail.collect("answer")
        again = [(replace(step, has_asked=True), answers.get(step.number, {})) for step in asking]
        for step, result in zip(asking, (yield from mail.exchange(list(again))), strict=True):
            results[step.number] = result
    draft.change((span, result.changed) for span, result in zip(spans, results, strict=True))
