"""How work is divided into chunks, tasks and buckets. Nothing here can change a result."""

import bisect
import math
from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from dgsim_shared.records import tasks
from dgsim_shared.records.tasks import SLOTS, Span
from dgsim_shared.records.versions import Chunk, chunk_size_for

MOST_TASK_ROWS = 131_072
MOST_BULK_ROWS = 2**20
MOST_TASKS_A_WORKER = 16
_FINEST_TASKS_A_WORKER = 64
"""A round that tapers ends with tasks as short as if there were so many, lest a slow worker's last hold all up."""
RIMMED_TASK_S = 0.5
PART_COST_S = 0.0005
"""What each behaviour and each query adds to a task, however few its rows."""
LONGEST_TASK_S = 2.0
"""So that a lost task costs little, and a new worker soon has something to do."""


_EIGHTHS, _UNEVEN = np.linspace(0, 1, 9), 1.25
"""Work counts as even unless some eighth of the rows takes so many times its share."""

MOST_WHOLE_BYTES = 2**29
"""Of a state that one task holds. It takes about four times that in memory."""
_SPLIT_INTERVAL_S, _SPLIT_ROW_S, _WHOLE_ROW_S = 0.01, 100e-9, 20e-9
"""What the engine adds to the rules' time: in rounds, for an interval and an agent; and in one task, unshared."""
_COSTLY_ROW_S = 10e-6
"""With rules that take longer, rounds add next to nothing, and share the work out more finely than tiles can."""


class Sizing:
    def __init__(self, chunk_size: int | None, workers: int, task_cost_s: float, are_threads: bool = False) -> None:
        """`task_cost_s` is what an empty task costs. Workers that `are_threads` can all work on one task."""
        self.workers = workers
        self._chunk_size, self._task_cost_s = chunk_size, task_cost_s
        self._are_threads = are_threads
        self.rules_s: float | None = None
        """What the rules and their searches took in a recent interval, on one thread."""
        self._row_cost_s: dict[Hashable, float] = {}
        self._curves: dict[Hashable, tuple[np.ndarray, np.ndarray]] = {}
        """For uneven work, as in towns: shares of the rows, from the first, and their shares of the time."""

    def fits_one_task(self, rows: int, words: int, is_compiled: bool) -> bool:
        """Whether the whole world, of so many agents and values, is better kept in one task than split in rounds."""
        if self._chunk_size or 8 * words > MOST_WHOLE_BYTES:
            return False
        if self._are_threads:
            return rows * _WHOLE_ROW_S <= rows * _SPLIT_ROW_S / self.workers + _SPLIT_INTERVAL_S
        rules_s = (rows * _SPLIT_ROW_S if is_compiled else math.inf) if self.rules_s is None else self.rules_s
        split_s = (rules_s + rows * _SPLIT_ROW_S) / self.workers + _SPLIT_INTERVAL_S
        return rows <= MOST_TASK_ROWS and rules_s + rows * _WHOLE_ROW_S <= min(split_s, LONGEST_TASK_S)

    def fits_tiles(self, rows: int, words: int) -> bool:
        """Whether a world of compiled rules that is too much for one task is better kept in tiles than in rounds."""
        if self._chunk_size or self._are_threads or 8 * words > MOST_WHOLE_BYTES * self.workers:
            return False
        return rows > tasks.SMALL_ROWS and (self.rules_s or 0.0) <= rows * _COSTLY_ROW_S

    def chunk_size(self, rows: int) -> int:
        return chunk_size_for(rows, self._chunk_size)

    def buckets(self, rows: int) -> int:
        return max(min(_shares(rows), self._fan, SLOTS), 1)

    def bulk_spans(self, type_name: str, chunks: list[Chunk]) -> list[Span]:
        """Whole chunks, for the engine's own steps, which cost little a row."""
        bounds = _bounds(chunks)
        most = max(self._fan, math.ceil(bounds[-1] / MOST_BULK_ROWS))
        return _spans(type_name, _at_chunks(bounds, min(_shares(bounds[-1]), most)))

    def behave_spans(
        self, type_name: str, chunks: list[Chunk], work: Hashable, parts: int, others_s: float = 0.0
    ) -> list[Span]:
        """`work` names the behaviours to call, as it does in `note`. `parts` counts them and their queries.

        `others_s` is how much work of other types, already tapered, the round can end with.
        """
        bounds = _bounds(chunks)
        if self._chunk_size or not chunks:
            return _spans(type_name, bounds)
        rows = bounds[-1]
        count = self._tasks(rows, work, parts)
        if count == 1 or len(chunks) >= (count if rows // count > tasks.SMALL_ROWS else 2 * count):
            return _spans(type_name, _at_chunks(bounds, count))
        if count > 2 * self.workers and rows <= tasks.SMALL_ROWS and work in self._row_cost_s:
            finest = max(min(self._worth_sending(rows, work, parts), _FINEST_TASKS_A_WORKER * self.workers), count)
            bounds = self._tapered(rows, max(rows // finest, 1), self._row_cost_s[work], others_s)
        else:
            bounds = [rows * part // count for part in range(count + 1)]
        if work in self._curves:
            moved = np.interp(np.divide(bounds[1:-1], rows), *self._curves[work][::-1]) * rows
            bounds = sorted({0, *map(round, moved.tolist()), rows})
        return _spans(type_name, bounds)

    def event_spans(self, type_name: str, chunks: list[Chunk], work: Hashable, parts: int, end: float) -> list[Span]:
        """Whole chunks, leaving out what it can of those with no event before `end`."""
        bounds, due = _bounds(chunks), [place for place, chunk in enumerate(chunks) if chunk.due < end]
        if not due:
            return []
        count = len(due) if self._chunk_size else min(self._tasks(bounds[-1], work, parts), len(due))
        edges = pairwise(len(due) * part // count for part in range(count + 1))
        return [Span(type_name, bounds[due[first]], bounds[due[last - 1] + 1]) for first, last in edges]

    def note(self, work: Hashable, rows: int, seconds: float) -> None:
        self._row_cost_s[work] = seconds / rows

    def note_spread(self, work: Hashable, spans: Sequence[tuple[Span, float]]) -> None:
        """What each took, of spans that have all of a type's rows."""
        ends, seconds = np.array([(0, 0.0), *sorted((span.last, seconds) for span, seconds in spans)]).T
        curve = ends / ends[-1], seconds.cumsum() / (seconds.sum() or 1.0)
        self._curves.pop(work, None)
        if np.diff(np.interp(_EIGHTHS, *curve)).max() > _UNEVEN * _EIGHTHS[1]:
            self._curves[work] = curve

    def tapered_s(self, work: Hashable, rows: int) -> float:
        return rows * self._row_cost_s.get(work, 0.0) if rows <= tasks.SMALL_ROWS else 0.0

    def expected_s(self, span: Span, work: Hashable, rows: int) -> float:
        """`rows` are all those of its type."""
        ends = [span.first, span.last]
        first, last = np.interp(np.divide(ends, rows), *self._curves[work]) * rows if work in self._curves else ends
        return (last - first) * self._row_cost_s.get(work, 1.0)

    @property
    def _fan(self) -> int:
        """To how many parts a task may send. Each sends to all, so finer parts would mean ever more small parcels."""
        return max(8 * self.workers, 64)

    def _tapered(self, rows: int, least: int, row_s: float, others_s: float) -> list[int]:
        """Only the last tasks need be short for the workers to end together, so the first are longer and fewer."""
        bounds = [0]
        while left := rows - bounds[-1]:
            task_s = min((left * row_s + others_s) / self.workers / 2, LONGEST_TASK_S)
            bounds.append(bounds[-1] + min(max(int(task_s / row_s), least), left))
        return bounds

    def _worth_sending(self, rows: int, work: Hashable, parts: int) -> int:
        """In so many tasks, each still has several times as much work as it costs."""
        return max(int(rows * self._row_cost_s[work] / (8 * (self._task_cost_s + parts * PART_COST_S))), 1)

    def _tasks(self, rows: int, work: Hashable, parts: int) -> int:
        least = math.ceil(rows / MOST_TASK_ROWS)
        if work not in self._row_cost_s:
            return min(max(8 * self.workers, least), rows)
        seconds = rows * self._row_cost_s[work]
        worth_sending = self._worth_sending(rows, work, parts)
        # Short tasks end together. But in a large population each also reads a rim of its neighbours' chunks.
        each = 1 if self.workers == 1 else MOST_TASKS_A_WORKER
        if rows > tasks.SMALL_ROWS:
            each = min(each, math.ceil(seconds / self.workers / RIMMED_TASK_S))
        count = max(min(worth_sending, each * self.workers), math.ceil(seconds / LONGEST_TASK_S), least)
        return min(count if count < self.workers else math.ceil(count / self.workers) * self.workers, rows)


def _shares(rows: int) -> int:
    """In how many parts the rows' columns stay in a processor's cache."""
    return math.ceil(rows / max(2 * tasks.SMALL_ROWS, 16))


def _bounds(chunks: list[Chunk]) -> list[int]:
    return [0, *accumulate(chunk.rows for chunk in chunks)]


def _at_chunks(bounds: list[int], count: int) -> list[int]:
    """The chunks' edges that come nearest to dividing the rows evenly."""
    middles = [(low + high) / 2 for low, high in pairwise(bounds)]
    return sorted({0, *(bounds[bisect.bisect(middles, bounds[-1] * (part + 1) / count)] for part in range(count))})


def _spans(type_name: str, bounds: list[int]) -> list[Span]:
    return [Span(type_name, first, last) for first, last in pairwise(bounds)]
