"""Takes a run from one version to the next: its stages in order, a sort if one is due, and the metrics."""

from collections.abc import Iterator

from dgsim_coordinator.intervening import intervene
from dgsim_coordinator.manifest_draft import Draft
from dgsim_coordinator.metrics import Metrics, Values
from dgsim_coordinator.resorting import resort
from dgsim_coordinator.rounds import Rounds
from dgsim_coordinator.stage import Stage
from dgsim_coordinator.task_sizing import Sizing
from dgsim_shared.records.interventions import Intervention, Proposal
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.versions import Manifest, Version
from dgsim_stdb.state.blobs import encode_record, key_for


class Intervals:
    def __init__(self, spec: Spec, sizing: Sizing, version: Version | None, manifest: Manifest) -> None:
        """Without a version, `manifest` is what setup made, and the first `advance` makes interval 0 of it."""
        self.interval = version.interval if version else -1
        self.metrics: Values = version.metrics if version else {}
        self.revision = version.revision if version else None
        self._spec, self._draft, self._metrics = spec, Draft(spec, sizing, manifest), Metrics(spec)
        self._stored = (manifest, version.manifest) if version and version.manifest else None
        self._blobs: dict[str, bytes] = {}
        self._measured = manifest if version else None
        """The state that `metrics` are of."""
        self._interventions = 0

    @property
    def agents(self) -> int:
        return self._draft.count(self._spec.types)

    def stop_condition_holds(self) -> bool:
        return self.interval >= 0 and self._metrics.call_for_stop(self.metrics)

    def manifest_key(self) -> str:
        """Of the state as it stands. `take_blobs` then gives what must be stored for the key to hold."""
        if self._stored is None or self._stored[0] is not self._draft.manifest:
            data = encode_record(self._draft.manifest)
            self._stored = self._draft.manifest, key_for(data, self.interval + 1)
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

    def advance(self) -> Rounds[Version]:
        draft, log = self._draft, list[str]()
        logged: dict[str, int] = {}
        for ranks in self._stages():
            for result in (yield from Stage(draft, ranks, self.interval).rounds()):
                log += result.log
                logged |= {kind: logged.get(kind, 0) + count for kind, count in result.logged.items()}
        yield from resort(draft)
        unchanged = self.metrics if draft.manifest is self._measured else None
        self.metrics = yield from self._metrics.measure(draft, logged, unchanged)
        agents = {name: draft.manifest.count(name) for name in self._spec.types}
        version = Version(self.interval + 1, self.manifest_key(), agents, self.metrics, tuple(log), None, self.revision)
        self.interval, self._measured, self._interventions = self.interval + 1, draft.manifest, 0
        return version

    def _stages(self) -> Iterator[list[int]]:
        """The ranks of the behaviours that are due, stage by stage, and then of the handlers if an event is due."""
        stages: dict[int, list[int]] = {}
        for rank, behavior in enumerate(self._spec.behaviors):
            if self.interval >= 0 and self.interval % behavior.every == behavior.offset:
                stages.setdefault(behavior.stage, []).append(rank)
        yield from (ranks for _, ranks in sorted(stages.items()))
        spec, end = self._spec, (self.interval + 1) * self._spec.dt
        if spec.events and any(chunk.due < end for chunks in self._draft.manifest.chunks.values() for chunk in chunks):
            yield list(range(len(spec.behaviors), len(spec.rules)))
