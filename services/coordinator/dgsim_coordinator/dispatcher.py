"""Gets every run's tasks answered over unreliable queues: takes turns among runs, and sends lost tasks again.

A task with a seat goes to that worker's own queue, and if it must be sent again, to the one that all share.
Like the machine it does no I/O, and is told the time.
"""

from collections import Counter, deque
from dataclasses import dataclass

from msgspec.structs import replace

from dgsim_shared.cluster.heartbeats import WorkerHeartbeat
from dgsim_shared.records.tasks import Crash, Failure, Loss, Reply, Result, Task, TaskId, seat_of, task_id

SILENT_S = 3.0
"""A worker with no heartbeat for this long is not counted on."""
PATIENCE_S = 3.0
"""For a task that has left the queue, and that no worker says it has."""
LONE_BACKLOG = 8
"""Tasks in the queue for each worker while one run has them all. It bounds how long a second run waits to begin."""
CREDIT_S = 2.0
"""The most worker time that a run can save up by having no tasks."""
WITNESSED_CRASHES = 3
VANISHED_WORKERS = 6


@dataclass
class _Ticket:
    task: Task
    place: int = 0
    """In the order of sending to the shared queue, or 0."""
    sent_s: float = 0.0
    seen_s: float = 0.0
    """When it was last known to be in the queue or in a worker's hand."""
    witnessed: int = 0
    vanished: int = 0


class Dispatcher:
    def __init__(self) -> None:
        self.retries = Counter[str]()
        self.all_retries = 0
        self._held: dict[str, deque[_Ticket]] = {}
        self._refused: list[_Ticket] = []
        self._sent: dict[TaskId, _Ticket] = {}
        self._open: dict[TaskId, _Ticket] = {}
        """All that are unanswered. One that is not here may linger among the held, and is skipped."""
        self._served_s: dict[str, float] = {}
        self._workers: dict[str, tuple[WorkerHeartbeat, float]] = {}
        self._listeners = self._places = self._last_taken = 0

    @property
    def capacity(self) -> int:
        """How many tasks the workers take at once. The broker knows sooner than heartbeats who has come and gone."""
        threads = sorted((heartbeat.threads for heartbeat, _ in self._workers.values()), reverse=True)[
            : self._listeners
        ]
        return self._listeners + sum(max(count - 1, 0) for count in threads)

    def unanswered(self) -> Counter[str]:
        return Counter(run for run, _, _ in self._open)

    def add(self, task: Task) -> None:
        others_s = [seconds for run, seconds in self._served_s.items() if run != task.run and self._held.get(run)]
        self._served_s[task.run] = max(self._served_s.get(task.run, 0.0), min(others_s, default=0.0) - CREDIT_S)
        self._open[task_id(task)] = ticket = _Ticket(task)
        self._held.setdefault(task.run, deque()).append(ticket)

    def drop(self, run: str) -> None:
        for by_run in (self._held, self._served_s, self.retries):
            by_run.pop(run, None)
        for tickets in (self._sent, self._open):
            for key in [key for key in tickets if key[0] == run]:
                del tickets[key]

    def hear(self, heartbeat: WorkerHeartbeat, now_s: float) -> None:
        self._workers[heartbeat.name] = heartbeat, now_s
        for key in heartbeat.in_hand:
            if (ticket := self._sent.get(key)) and not _is_held_up(ticket.task, heartbeat):
                ticket.seen_s, self._last_taken = now_s, max(self._last_taken, ticket.place)

    def answer(self, reply: Reply, now_s: float) -> Result | Failure | Loss | None:
        """What the run must hear, if the reply settles a task."""
        key: TaskId = task_id(reply)
        if sent := self._sent.pop(key, None):
            self._served_s[reply.run] += now_s - sent.sent_s
            self._last_taken = max(self._last_taken, sent.place)
        if isinstance(reply, Result | Failure | Loss):
            return reply if self._open.pop(key, None) else None
        if sent and isinstance(reply, Crash):
            sent.witnessed, sent.vanished = (
                sent.witnessed + reply.is_witnessed,
                sent.vanished + (not reply.is_witnessed),
            )
            if sent.witnessed >= WITNESSED_CRASHES or sent.vanished >= VANISHED_WORKERS:
                tries = sent.witnessed + sent.vanished
                return Failure(
                    *key, f"A task was tried {tries} times, and killed its worker each time. {reply.message}"
                )
            self._retry(sent)
        elif sent:
            self._refused.append(sent)
        return None

    def tick(self, now_s: float, listeners: int, waiting: int) -> None:
        """`listeners` and `waiting` are the queue's."""
        self._listeners = listeners
        self._workers = {name: heard for name, heard in self._workers.items() if now_s - heard[1] < SILENT_S}
        for key, ticket in list(self._sent.items()):
            if waiting and ticket.place > self._last_taken:  # the queue is first in, first out
                ticket.seen_s = now_s
            elif now_s - ticket.seen_s > PATIENCE_S:
                self._retry(self._sent.pop(key))
        while self._refused:
            self._retry(self._refused.pop())

    def release(self, now_s: float) -> list[Task]:
        """The tasks to send now. With several runs none waits in the queue, so a free worker serves the neediest."""
        limit, released = max(self.capacity, 1), []
        tickets = [*(held[0] for held in self._held.values() if held), *self._sent.values()]
        if len({ticket.task.is_errand or ticket.task.run for ticket in tickets}) == 1:  # errands count as one
            limit *= LONE_BACKLOG
        while len(self._sent) < limit and (runs := [run for run, held in self._held.items() if held]):
            ticket = self._held[self._neediest(runs)].popleft()
            if self._open.get(key := task_id(ticket.task)) is ticket:
                self._places += 1
                ticket.place, ticket.sent_s, ticket.seen_s = 0 if seat_of(ticket.task) else self._places, now_s, now_s
                self._sent[key] = ticket
                released.append(ticket.task)
        return released

    def _neediest(self, runs: list[str]) -> str:
        """The run with the fewest workers now and, of those, the one that has had the least of their time."""
        if len(runs) == 1:
            return runs[0]
        using = Counter(run for run, _, _ in self._sent)
        return min(runs, key=lambda run: (using[run], self._served_s[run]))

    def _retry(self, ticket: _Ticket) -> None:
        if self._open.get(task_id(ticket.task)) is ticket:
            self.retries[ticket.task.run] += 1
            self.all_retries += 1
            if seat_of(ticket.task):
                ticket.task = replace(ticket.task, step=replace(ticket.task.step, seat=None))
            self._held[ticket.task.run].appendleft(ticket)


def _is_held_up(task: Task, worker: WorkerHeartbeat) -> bool:
    """Whether it may be waiting there for a process that another run's call never gives back, and so is as if lost."""
    stuck = [run for run, _ in worker.long_calls]
    return bool(stuck) and task.run not in stuck and (seat_of(task) is not None or len(stuck) >= worker.threads)
