"""Divides the space into areas of equal work, and moves the borders when some tiles take longer than others."""

import statistics
from collections.abc import Sequence

import numpy as np

from dgsim_shared.records.geometry import extent, periods
from dgsim_shared.records.spec import Space
from dgsim_shared.records.tasks import Area
from dgsim_shared.records.tiles import EVERYWHERE
from dgsim_shared.records.versions import Chunk

JUDGED_INTERVALS = 3
UNEVEN = 1.15
"""The borders move if the slowest tile takes so many times the mean."""
_LOPSIDED = 1.5
_SPOTS, _SPOTS_A_TILE = 8192, 256
_SCATTER = np.array([0.7548776662466927, 0.5698402909980532])
"""The multiples of this fill a square evenly."""


class Borders:
    """The space is halved again and again. Each cut keeps its direction, so a tile stays about where it was."""

    def __init__(self, space: Space, chunks: Sequence[Chunk], count: int) -> None:
        """At first it goes by the boxes of `chunks`, as if each were evenly filled."""
        self.areas = [EVERYWHERE] * count
        self.is_lopsided = False
        """So many agents stand in a line that no borders part them evenly."""
        self._axes: dict[tuple[int, int], int] = {}
        self._seconds: list[list[float]] = []
        spots, ends = max(_SPOTS, _SPOTS_A_TILE * count), np.cumsum([chunk.rows for chunk in chunks])
        boxes = np.array([chunk.box for chunk in chunks])[
            np.searchsorted(ends, np.arange(spots) * ends[-1] / spots, "right")
        ]
        places = boxes[:, :2] + boxes[:, 2:] * (np.arange(spots)[:, None] * _SCATTER % 1 * 2 - 1)
        for axis, period in enumerate(periods(space)):
            if period:
                places[:, axis] = (places[:, axis] - extent(space)[axis]) % period + extent(space)[axis]
        self._cut(EVERYWHERE, 0, count, places, np.ones(spots), spots / count)

    @property
    def is_uneven(self) -> bool:
        if len(self._seconds) < JUDGED_INTERVALS:
            return False
        usual_s = self._usual_s()
        return max(usual_s) > UNEVEN * statistics.mean(usual_s)

    def note(self, seconds: list[float]) -> None:
        """What each tile took in an interval."""
        self._seconds = [*self._seconds, seconds][-JUDGED_INTERVALS:]

    def move(self, samples: Sequence[list[tuple[float, float]]]) -> None:
        """Each tile's time is spread over its sample. So a slow worker is given less, just as a crowded one is."""
        shares = [seconds / max(len(spots), 1) for seconds, spots in zip(self._usual_s(), samples, strict=True)]
        places = np.array([spot for spots in samples for spot in spots]).reshape(-1, 2)
        weights, count = np.repeat(shares, list(map(len, samples))), len(self.areas)
        self.areas, self._seconds = list(self.areas), []
        self._cut(EVERYWHERE, 0, count, places, weights, weights.sum() / count)

    def _usual_s(self) -> list[float]:
        return list(map(statistics.median, zip(*self._seconds, strict=True)))

    def _cut(self, area: Area, first: int, count: int, places: np.ndarray, weights: np.ndarray, share: float) -> None:
        if count == 1 or not len(places):
            self.areas[first] = area
            self.is_lopsided |= count > 1 or weights.sum() > _LOPSIDED * share
            return
        axis, lower = self._axes.setdefault((first, count), int(places.std(axis=0).argmax())), count // 2
        order = places[:, axis].argsort()
        sums = weights[order].cumsum()
        cut = float(places[order[np.searchsorted(sums, sums[-1] * lower / count)], axis])
        below, above, is_below = list(area), list(area), places[:, axis] < cut
        below[axis + 2] = above[axis] = cut
        self._cut(tuple(below), first, lower, places[is_below], weights[is_below], share)  # type: ignore[arg-type]
        self._cut(tuple(above), first + lower, count - lower, places[~is_below], weights[~is_below], share)  # type: ignore[arg-type]
