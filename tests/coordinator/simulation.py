"""A cluster in simulated time: the real coordinator and real tasks, on a network that a seed makes hostile."""

import heapq
import itertools
import random
from collections import Counter, deque
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from dgsim_coordinator.coordination import Coordination
from dgsim_shared.cluster.broker import Load
from dgsim_shared.cluster.heartbeats import HEARTBEAT_S, WorkerHeartbeat
from dgsim_shared.cluster.messages import TASKS, Begin, Ended, Progress, Saved, Unknown
from dgsim_shared.records.interventions import Proposal, Remove, Spawn
from dgsim_shared.records.steering import Play, Steering
from dgsim_shared.records.tasks import Crash, Loss, Result, task_id
from dgsim_shared.records.versions import Manifest
from dgsim_stdb.runfile.proposals import Proposals
from dgsim_stdb.state.blobs import BlobError, decode_record
from dgsim_stdb.state.chunks import read_columns
from dgsim_stdb.state.digest import digest_of, hash_sum
from dgsim_stdb.stores.memory_store import MemoryStore
from dgsim_worker.steps.worker import Worker

TIME_LIMIT_S = 5000
MOST_CRASHES = 5
HELD_AT = 1
PROPOSALS = [
    Proposal(letter * 16, action)
    for letter, action in zip("abc", [Remove((0,)), Remove((0, 1)), Spawn("Berry", 2)], strict=True)
]
"""The second is declined, as the first has removed one of its agents."""


class Memo:
    """A task is a pure function, so each is computed once for all seeds. Every try still needs its inputs."""

    def __init__(self, model):
        self.spec, self._model, self._done, self._digests = model.spec, model, {}, {}

    def perform(self, task, store):
        key = msgspec.msgpack.encode(replace(task, run="", generation=0, number=0, fingerprint=None))
        if key not in self._done:
            spy = _Spy(store)
            if not isinstance(reply := Worker(lambda *_: self._model).perform(task, spy), Result):
                return reply
            self._done[key] = reply, spy
        reply, spy = self._done[key]
        try:
            store.get(spy.read)
        except BlobError as error:
            return Loss(*task_id(task), str(error))
        store.put(spy.written)
        return replace(reply, run=task.run, generation=task.generation, number=task.number, compile_seconds=0.0)

    def digest(self, key, store):
        if key not in self._digests:
            chunks, types = decode_record(store.get([key])[0], Manifest).chunks, self.spec.types
            tables = {name: read_columns(store, chunks[name], types[name].fields.values()) for name in types}
            self._digests[key] = digest_of(hash_sum(types[name], table) for name, table in tables.items())
        return self._digests[key]


class _Spy:
    def __init__(self, store):
        self._store, self.read, self.written = store, [], {}

    def get(self, keys):
        self.read += keys
        return self._store.get(keys)

    def put(self, blobs):
        self.written.update(blobs)


class _Archive:
    """Stands in for the stdb service and one run's file, by the protocol of `dgsim_shared.cluster.messages`.

    It also plays a person, who holds the run at `HELD_AT` until each of `PROPOSALS` has a verdict.
    """

    def __init__(self, world, record, version, blobs):
        self.world, self.record, self.versions, self.blobs, self.ended = world, record, [version], dict(blobs), None
        self.journal, self.verdicts, self.proposals, self.steering = [], [], Proposals(), Steering(hold_at=HELD_AT)

    def begin(self):
        self.record = replace(self.record, generation=self.record.generation + 1)
        store = self.world.store_of(self.record)
        store.put(self.blobs)
        store.commit(self.versions[-1])
        self.proposals = Proposals()
        self.world.to_coordinator(Begin(self.record, self.steering, None, tuple(self.journal)))

    def keep_head(self, fingerprint):
        if not self.sweep():
            raise BlobError

    def enter(self, entry, fingerprint):
        self.keep_head(fingerprint)
        assert entry.interval == len(self.versions) - 1
        self.journal.append(entry)

    def act(self):
        if len(self.verdicts) < len(PROPOSALS) and self.proposals.is_held(self.steering):
            proposal = PROPOSALS[len(self.verdicts)]
            if verdict := next((e for e in self.journal if e.id == proposal.id), self.proposals.verdict(proposal.id)):
                self.verdicts.append(verdict)
                return self.act()
            self.proposals.take(proposal)
        elif len(self.verdicts) == len(PROPOSALS) and self.steering.hold_at:
            self.steering = self.steering.after(Play(), HELD_AT)
        saved = Saved(
            self.record.id, self.record.generation, len(self.versions) - 1, self.steering, self.proposals.docket()
        )
        self.world.to_coordinator(saved)

    def sweep(self):
        """False if the store has lost something."""
        store = self.world.store_of(self.record)
        try:
            for version in store.versions(len(self.versions), 10**9):
                keys = [
                    version.manifest,
                    *version.log,
                    *decode_record(store.get([version.manifest])[0], Manifest).blobs(),
                ]
                if version.interval != len(self.versions):
                    return False
                self.blobs.update(zip(keys, store.get(keys), strict=True))
                self.versions.append(replace(version, digest=self.world.memo.digest(version.manifest, store)))
        except BlobError:
            return False
        return store.head() is not None

    def tick(self):
        if self.ended is None:
            if self.sweep():
                self.act()
            else:
                self.begin()
            self.world.after(0.5, self.tick)

    def hear(self, news):
        if self.ended or news.generation != self.record.generation:
            if isinstance(news, Progress):
                self.world.to_coordinator(Unknown(news.run, news.generation))
        elif isinstance(news, Progress):
            with suppress(BlobError):  # the next tick notices
                if self.proposals.hear(news.verdict, news.held_under, self, None):
                    self.act()
        elif self.sweep() and isinstance(news, Ended):
            self.ended = news
        else:
            self.begin()


class _Worker:
    def __init__(self, world, name):
        self.world, self.name, self.task, self.frozen_until_s = world, name, None, 0.0
        self.beat()

    def beat(self):
        if self.world.now_s >= self.frozen_until_s:
            in_hand = [task_id(self.task)] if self.task else []
            self.world.to_coordinator(WorkerHeartbeat(self.name, 1, in_hand, 0, 0.0, 0.0, 0.0))
        self.world.after(HEARTBEAT_S, self.beat)

    def take(self, task):
        self.task, seconds = task, self.world.chance.choice([0.001, 0.001, 0.01, 0.3])
        self.world.after(seconds, self.finish, task, seconds)

    def finish(self, task, seconds):
        world = self.world
        if self.task is not task:
            return
        if world.now_s < self.frozen_until_s:
            return world.after(self.frozen_until_s - world.now_s + 0.001, self.finish, task, seconds)
        reply = world.memo.perform(task, world.stores.setdefault((task.run, task.generation), MemoryStore()))
        world.to_coordinator(replace(reply, seconds=seconds) if isinstance(reply, Result) else reply)
        self.task = None
        world.deal()


class World:
    """It is also the coordinator's broker."""

    def __init__(self, seed, memo, records, version, blobs):
        self.chance, self.memo, self.now_s, self.faults = random.Random(seed), memo, 0.0, Counter()
        self._loss, self._echo, self._delay = (self.chance.choice([0, 0.02, 0.1]) for _ in range(3))
        self._events, self._order, self._queue, self.stores = [], itertools.count(), deque(), {}
        self._coordinator = Coordination(self, self.store_of, lambda: self.now_s)
        self._workers = [_Worker(self, str(name)) for name in range(self.chance.randint(1, 4))]
        self.archives = {record.id: _Archive(self, record, version, blobs) for record in records}

    def run(self):
        for archive in self.archives.values():
            archive.tick()
        self._keep_time()
        for _ in range(self.chance.randint(0, MOST_CRASHES)):
            self.after(self.chance.uniform(0, 5), self._crash)
        while not all(archive.ended for archive in self.archives.values()):
            self.now_s, _, action, arguments = heapq.heappop(self._events)
            assert self.now_s < TIME_LIMIT_S, "the runs did not end"
            action(*arguments)

    def after(self, delay_s, action, *arguments):
        heapq.heappush(self._events, (self.now_s + delay_s, next(self._order), action, arguments))

    def store_of(self, record):
        return self.stores.setdefault((record.id, record.generation), MemoryStore())

    def to_coordinator(self, message):
        self._carry(lambda: self._coordinator.handle(message))

    def send(self, queue, message):
        self._carry(lambda: self._enqueue(message) if queue is TASKS else self.archives[message.run].hear(message))

    def load(self, queue):
        return Load(len(self._workers), len(self._queue))

    def purge(self, queue):
        self._queue.clear()

    def deal(self):
        for worker in self._workers:
            if self._queue and worker.task is None:
                worker.take(self._queue.popleft())

    def _enqueue(self, task):
        self._queue.append(task)
        self.deal()

    def _carry(self, deliver):
        for _ in range(1 - self._happens("dropped", self._loss) + self._happens("repeated", self._echo)):
            self.after(self.chance.uniform(0, 6 if self._happens("delayed", self._delay) else 0.002), deliver)

    def _happens(self, fault, odds):
        self.faults[fault] += (happens := self.chance.random() < odds)
        return happens

    def _keep_time(self):
        self.after(max(self._coordinator.keep_time() - self.now_s, 0.001), self._keep_time)

    def _crash(self):
        fault, worker = (
            self.chance.choice(["coordinator", "store", "queue", "stdb", "kill", "freeze"]),
            self.chance.choice(self._workers),
        )
        self.faults[fault] += 1
        if fault == "coordinator":
            self._coordinator = Coordination(self, self.store_of, lambda: self.now_s)
        elif fault == "store":
            for store in self.stores.values():
                store.clear()
        elif fault == "queue":
            self._queue.clear()
        elif fault == "stdb":
            for archive in self.archives.values():
                if not archive.ended:
                    archive.begin()
        elif fault == "freeze":
            worker.frozen_until_s = self.now_s + self.chance.uniform(1, 15)
        elif worker.task:
            self.to_coordinator(Crash(*task_id(worker.task), "", False))
            worker.task = None
            self.deal()
