"""The rounds of one stage. Each is skipped when it has nothing to settle, so a plain stage takes one."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from dgsim_coordinator.manifest_draft import Draft
from dgsim_coordinator.rounds import Mail, Round, Rounds, slot_counts
from dgsim_coordinator.untying import untie
from dgsim_shared.records import tasks
from dgsim_shared.records.kinds import EFFECTS, ZERO
from dgsim_shared.records.tasks import Behave, Lookup, Offer, Result, topic_of

_LANDING = ("write", *(name for name, effect in EFFECTS.items() if effect.changes_target))


class Stage:
    def __init__(self, draft: Draft, ranks: list[int], interval: int) -> None:
        """`ranks` are the behaviours that are due, or else all the handlers."""
        self._is_events = ranks[0] >= len(draft.spec.behaviors)
        self._barrier_time = (interval + self._is_events) * draft.spec.dt
        self._draft, self._spec, self._ranks, self._mail = draft, draft.spec, ranks, Mail()
        self._buckets = draft.sizing.buckets(draft.count(draft.spec.types))
        self._merges = draft.spans(draft.spec.types)

    def rounds(self) -> Rounds[list[Result]]:
        """Amends the draft, and returns the results that hold the stage's log."""
        calls = self._calls()
        offered = yield from self._look_up(calls)
        yield from self._convene(calls)
        answers = self._mail.collect("answer")
        calls = [replace(call, offered=offered) for call in calls]
        results = yield from self._mail.exchange([(call, answers.get(call.number, {})) for call in calls])
        self._note_costs(calls, results)
        if not self._mail.is_empty():
            for number, result in (yield from self._settle(calls)).items():
                results[number] = replace(result, profile=results[number].profile)
        # Until now every round had to read the frozen state.
        self._draft.change((call.span, result.changed) for call, result in zip(calls, results, strict=True))
        if not self._mail.is_empty():
            yield from self._merge(slot_counts(results))
        return results

    def _calls(self) -> list[Behave]:
        spec, draft, calls, others_s = self._spec, self._draft, list[tuple[tasks.Span, tuple[int, ...]]](), 0.0
        merges = [span.address(list(spec.types).index(span.type)) for span in self._merges]
        for name, chunks in draft.manifest.chunks.items():
            if ranks := tuple(rank for rank in self._ranks if name in spec.types[spec.rules[rank].type].covers):
                parts = sum(1 + len(spec.rules[rank].queries) for rank in ranks)
                if self._is_events:
                    spans = draft.sizing.event_spans(name, chunks, (name, ranks), parts, self._barrier_time)
                else:
                    spans = draft.sizing.behave_spans(name, chunks, (name, ranks), parts, others_s)
                    others_s += draft.sizing.tapered_s((name, ranks), draft.manifest.count(name))
                calls += [(span, ranks) for span in spans]
        rows = {name: draft.manifest.count(name) for name in spec.types}
        # The longest go first.
        calls.sort(key=lambda call: -draft.sizing.expected_s(call[0], (call[0].type, call[1]), rows[call[0].type]))
        return [Behave(*call, number, self._buckets, merges) for number, call in enumerate(calls)]

    def _convene(self, calls: list[Behave]) -> Rounds[None]:
        planned: Round = []
        for rank in (rank for rank in self._ranks if self._spec.rules[rank].together):
            if spans := {call.number: call.span for call in calls if rank in call.behaviors}:
                planned.append((tasks.Convene(rank, spans), {}))
        yield from self._mail.exchange(planned)

    def _note_costs(self, calls: list[Behave], results: list[Result]) -> None:
        costs: dict[tuple[str, tuple[int, ...]], list[tuple[tasks.Span, float]]] = {}
        for call, result in zip(calls, results, strict=True):
            costs.setdefault((call.span.type, call.behaviors), []).append((call.span, result.seconds))
        for work, spans in costs.items():
            self._draft.sizing.note(work, self._draft.manifest.count(work[0]), sum(seconds for _, seconds in spans))
            if not self._is_events:
                self._draft.sizing.note_spread(work, spans)

    def _look_up(self, calls: list[Behave]) -> Rounds[dict[str, int]]:
        """Shuffle each large population that a query finds by key. Gives how many were offered, by topic."""
        offers = [
            Offer(span, lookup, self._buckets)
            for rank in sorted({rank for call in calls for rank in call.behaviors})
            for lookup, covers in self._shuffled(rank)
            for span in self._draft.spans(covers)
        ]
        if not offers:
            return {}
        results = yield from self._mail.exchange([(offer, {}) for offer in offers])
        counts = {
            lookup: slot_counts(result for offer, result in zip(offers, results, strict=True) if offer.lookup == lookup)
            for lookup in dict.fromkeys(offer.lookup for offer in offers)
            if lookup
        }
        yield from self._mail.exchange(
            [
                (tasks.Ask(call.span, lookup, self._buckets, call.number, offered), {})
                for lookup, offered in counts.items()
                for call in calls
                if lookup.behavior in call.behaviors and not self._is_of_far_ends(lookup)
            ]
        )
        for is_second in (False, True):
            due = [item for item in counts.items() if self._is_of_far_ends(item[0]) == is_second]
            yield from self._mail.exchange([task for item in due for task in self._answers(*item)])
        return {topic_of(lookup): sum(offered) for lookup, offered in counts.items()}

    def _shuffled(self, rank: int) -> Iterator[tuple[Lookup, tuple[str, ...]]]:
        """A behaviour's lookups into large populations, each with the types that are offered."""
        for place, query in enumerate(self._spec.rules[rank].queries):
            kinds = [self._spec.types[name].covers for name in (query.type, query.link) if name]
            if query.keys[0] not in (None, ZERO) and max(map(self._draft.count, kinds)) > tasks.SMALL_ROWS:
                yield from ((Lookup(rank, place, bool(n)), covers) for n, covers in enumerate(kinds))

    def _is_of_far_ends(self, lookup: Lookup) -> bool:
        """Those who answer for the links ask for these."""
        return bool(self._spec.rules[lookup.behavior].queries[lookup.query].link) and not lookup.is_of_links

    def _answers(self, lookup: Lookup | None, offered: list[int]) -> Round:
        buckets = self._mail.collect(f"offer:{topic_of(lookup)}", f"ask:{topic_of(lookup)}")
        return [
            (tasks.Answer(lookup, offered, self._buckets), parcels) for parcels in buckets.values() if len(parcels) == 2
        ]

    def _settle(self, calls: list[Behave]) -> Rounds[dict[int, Result]]:
        """Find the targets of `Ref`s, rank claims, and dispatch the tasks that waited for either."""
        mail = self._mail
        if mail.holds(f"ask:{topic_of(None)}"):
            yield from mail.exchange([(Offer(span, None, self._buckets), {}) for span in self._merges])
        claims: Round = [(tasks.Arbitrate(), parcels) for parcels in mail.collect("claim").values()]
        yield from mail.exchange(self._answers(None, []) + claims)
        waiting = mail.collect("pending", "lost", "answer")
        results = yield from mail.exchange(
            [(tasks.Dispatch(calls[number]), parcels) for number, parcels in waiting.items()]
        )
        return dict(zip(waiting, results, strict=True))

    def _merge(self, born: list[int]) -> Rounds[None]:
        draft, landed = self._draft, self._mail.collect(*_LANDING)
        spans, chunk_size = [self._merges[n] for n in landed], draft.sizing.chunk_size(sum(born))
        planned: Round = [(tasks.Merge(span), parcels) for span, parcels in zip(spans, landed.values(), strict=True)]
        planned += [
            (tasks.Birth(born, chunk_size, self._barrier_time), parcels)
            for parcels in self._mail.collect("birth").values()
        ]
        results = yield from self._mail.exchange(planned)
        bereft = draft.change((span, result.changed) for span, result in zip(spans, results, strict=False))
        added = Counter[str]()
        for result in results[len(spans) :]:
            for name, chunks in result.added.items():
                draft.put(name, draft.manifest.chunks[name] + chunks)
                added[name] += sum(chunk.rows for chunk in chunks)
        if any(born):
            draft.manifest = replace(draft.manifest, next_id=draft.manifest.next_id + sum(born))
        yield from untie(draft, bereft, added)
