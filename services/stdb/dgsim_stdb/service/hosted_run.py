"""One generation of an unfinished run, as the stdb service holds it, and what it tells others of that."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Lock

from dgsim_shared.cluster.broker import Broker
from dgsim_shared.cluster.heartbeats import Hosted
from dgsim_shared.cluster.messages import COORDINATOR, Saved, Standing
from dgsim_shared.records.interventions import Intervention
from dgsim_shared.records.steering import Steering
from dgsim_shared.records.versions import RunRecord
from dgsim_stdb.runfile.archiver import Archiver
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.proposals import Proposals
from dgsim_stdb.stores.redis_store import RedisStore


@dataclass
class HostedRun:
    """Only the run's lane may use `file` and `archiver`. Any thread may call the methods."""

    file: RunFile
    record: RunRecord
    hot: RedisStore
    archiver: Archiver
    model: str
    interval: int
    archived: int
    journal: dict[str, Intervention]
    """By id, as it was when the generation began."""
    fingerprint: str | None
    losses: int
    steering: Steering = field(default_factory=Steering)
    waiting: str | None = None
    outage: str | None = None
    proposals: Proposals = field(default_factory=Proposals)
    _is_announced: bool = False
    _telling: Lock = field(default_factory=Lock)

    def standing(self) -> Standing:
        where, steering = (self.interval, self.record.options.until, self.waiting, self.outage), self.steering
        return Standing("running", *where, steering=steering, is_held=self.proposals.is_held(steering))

    def overview(self) -> Hosted:
        record, is_paused = self.record, self.steering.hold_at is not None
        where = self.interval, record.options.until, self.archived
        return Hosted(record.id, self.model, record.generation, *where, is_paused, self.outage or self.waiting)

    @contextmanager
    def announcing(self) -> Iterator[None]:
        """Nothing is told until the block is over: the coordinator disowns a run that it hears of before `Begin`."""
        try:
            yield
        finally:
            self._is_announced = True

    def tell(self, broker: Broker) -> None:
        """The coordinator, and viewers."""
        with self._telling:
            if self._is_announced:
                record, docket = self.record, self.proposals.docket()
                broker.send(COORDINATOR, Saved(record.id, record.generation, self.archived, self.steering, docket))
                self.hot.post(self.standing())

    def close(self) -> None:
        with self._telling:
            self._is_announced = False
        self.file.close()
