"""Takes a run onward: in one task that holds the whole world, in tiles, or in rounds for its stages and the rest."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from dgsim_coordinator.intervening import intervene
from dgsim_coordinator.manifest_draft import Draft
from dgsim_coordinator.measuring import measured
from dgsim_coordinator.resorting import resort
from dgsim_coordinator.rounds import Mail, Rounds
from dgsim_coordinator.stage import Stage
from dgsim_coordinator.task_sizing import Sizing
from dgsim_coordinator.tiling import Tiling, suits_tiles
from dgsim_shared.modeling.metric_values import Metrics, Values
from dgsim_shared.records import tasks
from dgsim_shared.records.interval_edges import due_before
from dgsim_shared.records.interventions import Intervention, Proposal
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.versions import Manifest, Options, Version
from dgsim_stdb.state.blobs import encode_record, key_for


class Intervals:
    def __init__(
        self, spec: Spec, sizing: Sizing, version: Version | None, manifest: Manifest, options: Options
    ) -> None:
        """Without a version, `manifest` is what setup made, and the first `advance` makes interval 0 of it."""
        self.interval = version.interval if version else -1
        self.metrics: Values = version.metrics if version else {}
        self.revision = version.revision if version else None
        self._spec, self._draft, self._metrics = spec, Draft(spec, sizing, manifest), Metrics(spec)
        self._stored = (manifest, version.manifest) if version and version.manifest else None
        self._blobs: dict[str, bytes] = {}
        self._measured = manifest if version else None
        """The state that `metrics` are of."""
        self._interventions, self._options = 0, options
        self._may_be_unsorted = version is not None
        self._tiling: Tiling | None = None
        self.is_awaited = False
        """Someone has asked for something since `advance` began, so it should end soon."""

    @property
    def agents(self) -> int:
        return self._draft.count(self._spec.types)

    def stop_condition_holds(self) -> bool:
        return self.interval >= 0 and self._metrics.call_for_stop(self.metrics, self.interval)

    def manifest_key(self, ahead: int = 1) -> str:
        """Of the state as it stands, so many intervals on. `take_blobs` then gives what must be stored for it."""
        if self._stored is None or self._stored[0] is not self._draft.manifest:
            data = encode_record(self._draft.manifest)
            self._stored = self._draft.manifest, key_for(data, self.interval + ahead)
            self._blobs[self._stored[1]] = data
        return self._stored[1]

    def take_blobs(self) -> dict[str, bytes]:
        blobs, self._blobs = self._blobs, {}
        return blobs

    def intervene(self, asked: Proposal | Intervention) -> Rounds[Intervention]:
        """Amend the state that the next interval starts from, or raise and leave it as it is."""
        entry, revision = yield from intervene(self._draft, asked, self.interval, self._interventions)
        self._interventions += 1
        if revision:
            data = encode_record(revision)
            self.revision, self._measured = key_for(data, self.interval + 1), None
            self._blobs[self.revision] = data
            self._spec = self._draft.spec = self._spec.revised(revision)
            self._metrics = Metrics(self._spec)
        return entry

    def advance(self, until: int) -> Rounds[list[Version]]:
        """By one interval or more."""
        draft, types = self._draft, self._spec.types
        words = sum(draft.manifest.count(name) * (f.width or 1) for name in types for f in types[name].fields.values())
        is_compiled = self._options.compiled and all(rule.compiled for rule in self._spec.rules)
        is_fast = self._options.compiled and all(rule.compiled or rule.together for rule in self._spec.rules)
        needs_first_sort = self.interval < 0 and self.agents > tasks.SMALL_ROWS
        versions, self.is_awaited = list[Version](), False
        if draft.sizing.fits_one_task(self.agents, words, is_fast) and not needs_first_sort:
            versions, results = yield from self._in_one_task(until)
        elif self.interval >= 0 and is_compiled and draft.sizing.fits_tiles(self.agents, words):
            versions, results = yield from self._in_tiles(until)
        if not versions:
            versions, results = yield from self._in_rounds()
        if self.interval >= 0:
            spent = [item for result in results for item in result.profile.seconds.items()]
            unshared = [f"rule:{rule.name}" for rule in self._spec.behaviors if rule.together]
            shared = [
                seconds for part, seconds in spent if part.startswith(("rule:", "search:")) and part not in unshared
            ]
            draft.sizing.rules_s = sum(shared) / len(versions)
        self.interval, self.metrics = versions[-1].interval, versions[-1].metrics
        self._measured, self._interventions = draft.manifest, 0
        return versions

    def _in_one_task(self, until: int) -> Rounds[tuple[list[Version], list[tasks.Result]]]:
        (result,) = yield [(tasks.Advance(until, self._options.keep_every), {})]
        key = result.versions[-1].manifest
        assert result.manifest is not None and key is not None
        self._draft.manifest, self._stored, self._may_be_unsorted = result.manifest, (result.manifest, key), True
        return result.versions, [result]

    def _in_tiles(self, until: int) -> Rounds[tuple[list[Version], list[tasks.Result]]]:
        """By no interval, if the model or its world does not suit them."""
        if not (self._tiling and (self._tiling.has_given_up or self._tiling.is_current)):
            self._tiling = Tiling(self._draft, self._options) if suits_tiles(self._draft) else None
        if self._tiling is None or self._tiling.has_given_up:
            return [], []
        versions, results = yield from self._tiling.advance(self.interval, self.metrics, until, lambda: self.is_awaited)
        self._blobs |= self._tiling.blobs
        if versions:
            versions[-1], self._may_be_unsorted = replace(versions[-1], manifest=self.manifest_key(len(versions))), True
        return [replace(version, revision=self.revision) for version in versions], results

    def _in_rounds(self) -> Rounds[tuple[list[Version], list[tasks.Result]]]:
        draft, results = self._draft, list[tasks.Result]()
        if self._tiling and not self._tiling.has_given_up:
            self._tiling = None  # even if no agent changes, the next commit has its rims and trails trimmed
        if self._may_be_unsorted:
            yield from resort(draft)
        yield from self._reprice()
        for ranks in self._stages():
            results += yield from Stage(draft, ranks, self.interval).rounds()
        yield from resort(draft)
        is_measured = draft.manifest is self._measured and not (self._metrics.clock_names or self._metrics.grouped)
        totals, groups = (self.metrics, None) if is_measured else (yield from self._measure())
        agents = {name: draft.manifest.count(name) for name in self._spec.types}
        logged = sum((Counter(result.logged) for result in results), Counter[str]())
        metrics = self._metrics.values(totals, agents, logged, self.interval + 1)
        log, self._may_be_unsorted = tuple(key for result in results for key in result.log), False
        version = Version(self.interval + 1, self.manifest_key(), agents, metrics, log, None, self.revision, groups)
        return [version], results

    def _reprice(self) -> Rounds[None]:
        due = self._spec.costs_due(self.interval)
        results = yield from Mail().exchange([(tasks.Reprice(network), {}) for network in due])
        manifest = self._draft.manifest
        if (costs := manifest.costs | {name: key for r in results for name, key in r.costs.items()}) != manifest.costs:
            self._draft.manifest = replace(manifest, costs=costs)

    def _measure(self) -> Rounds[tuple[Values, str | None]]:
        tallied, types = self._metrics.tallied, self._spec.types
        spans = self._draft.spans(sorted({name for metric in tallied for name in types[metric.of].covers}))
        results = yield from Mail().exchange([(tasks.Measure(span), {}) for span in spans])
        return measured(self._metrics, results, self.interval + 1, self._blobs)

    def _stages(self) -> Iterator[list[int]]:
        """The ranks of the behaviours that are due, stage by stage, and then of the handlers if an event is due."""
        stages: dict[int, list[int]] = {}
        for rank, behavior in enumerate(self._spec.behaviors):
            if self.interval >= 0 and self.interval % behavior.every == behavior.offset:
                stages.setdefault(behavior.stage, []).append(rank)
        yield from (ranks for _, ranks in sorted(stages.items()))
        spec, end = self._spec, due_before(self.interval, self._spec.dt)
        if spec.events and any(chunk.due < end for chunks in self._draft.manifest.chunks.values() for chunk in chunks):
            yield list(range(len(spec.behaviors), len(spec.rules)))
