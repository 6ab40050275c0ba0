"""Takes a world onward in tiles, one for each worker, which keep their agents in memory and trade only their rims."""

import math
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from dgsim_coordinator.borders import Borders
from dgsim_coordinator.manifest_draft import Draft
from dgsim_coordinator.measuring import measured
from dgsim_coordinator.rounds import Mail, Rounds
from dgsim_shared.errors import RunError
from dgsim_shared.modeling.metric_values import Metrics, Values
from dgsim_shared.records import tasks
from dgsim_shared.records.tasks import AdvanceTile, Result, Seat, TileReport
from dgsim_shared.records.tiles import legs_of, reach_of
from dgsim_shared.records.versions import Options, Version
from dgsim_stdb.state.digest import digest_of

WORK_PER_SAVE = 20
"""A state that nobody has asked for is saved once that adds only a twentieth. It bounds what a death costs."""


def suits_tiles(draft: Draft) -> bool:
    """As far as the spec tells. What its behaviours do, only a worker knows."""
    spec = draft.spec
    placed = draft.count(name for name, kind in spec.types.items() if kind.spatial)
    if spec.events or spec.costs or spec.link_types or not spec.behaviors or 2 * placed <= draft.count(spec.types):
        return False
    return all(
        all(spec.types[name].spatial for name in covers)
        and (reach_of(spec, query) < math.inf or draft.count(covers) <= tasks.SMALL_ROWS)
        for query in (query for behavior in spec.behaviors for query in behavior.queries)
        for covers in [spec.types[query.type].covers]
    )


class Tiling:
    """Each of its rounds is one leg of an interval, or a save."""

    def __init__(self, draft: Draft, options: Options) -> None:
        self._draft, self._options, self._spec, self._manifest = draft, options, draft.spec, draft.manifest
        self._metrics, self._legs, self._mail = Metrics(draft.spec), len(legs_of(draft.spec)), Mail()
        chunks = [chunk for chunks in draft.manifest.chunks.values() for chunk in chunks if chunk.box]
        self._borders = Borders(draft.spec.space, chunks, count := draft.sizing.workers)
        self._areas, self._trails = self._borders.areas, list[str | None]([None] * count)
        self._seats: list[Seat | None] = [None] * count
        self._save_s = math.inf
        self.has_given_up = self._borders.is_lopsided
        """The run is to go on in rounds."""
        self.blobs: dict[str, bytes] = {}
        """What must be stored for the versions that `advance` last gave."""

    @property
    def is_current(self) -> bool:
        """Whether its tiles are the draft's state, and as many as the workers."""
        draft = self._draft
        return (
            draft.manifest is self._manifest and draft.spec is self._spec and draft.sizing.workers == len(self._areas)
        )

    def advance(
        self, interval: int, values: Values, until: int, is_awaited: Callable[[], bool]
    ) -> Rounds[tuple[list[Version], list[Result]]]:
        """Up to the next save, which amends the draft. The last version still lacks its manifest's key.

        There are none if the tiles have given up at once.
        """
        versions, results, unsaved_s, self.blobs = list[Version](), list[Result](), 0.0, {}
        # Now that they are quickly made again, tiles that share a worker try for one of their own.
        self._seats = [None if seat in self._seats[:tile] else seat for tile, seat in enumerate(self._seats)]
        while True:
            left = min(until - interval, self._options.keep_every - interval % self._options.keep_every)
            is_worth_saving = unsaved_s >= WORK_PER_SAVE * self._save_s and left > len(versions)  # else one comes soon
            saves, trails = left <= 1 or is_worth_saving, self._trails
            legs = yield from self._interval(interval, values, saves)
            if not (legs and (version := self._version(interval + 1, legs))):
                self._trails, saves = trails, False
                break
            interval, results = interval + 1, results + [result for leg in legs for result in leg]
            versions.append(version)
            values, unsaved_s = (
                versions[-1].metrics,
                unsaved_s + sum(max(r.work_s for r in _reports(leg)) for leg in legs),
            )
            is_over = self.has_given_up or self._metrics.call_for_stop(values, interval)
            if saves or is_over or is_awaited() or not self.is_current:
                break
        if not versions:
            return [], []
        if not saves:
            legs = [(yield from self._round(interval, values, None, saves=True))]
            if not (results := legs[0] and results + legs[0]):
                return [], []
        chunks = {name: [chunk for result in legs[-1] for chunk in result.added[name]] for name in self._spec.types}
        self._draft.manifest = self._manifest = replace(self._manifest, chunks=chunks)
        versions[-1] = replace(versions[-1], digest=digest_of(int(r.digest or "", 16) for r in _reports(legs[-1])))
        return versions, results

    def _interval(self, interval: int, values: Values, saves: bool) -> Rounds[list[list[Result]]]:
        """The results of each leg, or none at all."""
        legs, borders = [], self._borders
        surveys = borders.is_uneven
        for leg in range(self._legs):
            is_end = leg == self._legs - 1
            legs.append((yield from self._round(interval, values, leg, saves and is_end, surveys and is_end)))
            if not legs[-1]:
                return []
        by_tile = list(zip(*map(_reports, legs), strict=True))
        if surveys:
            borders.move([reports[-1].spots for reports in by_tile])
        else:
            borders.note([sum(report.work_s for report in reports) for reports in by_tile])
        are_mostly_ghosts = sum(r.ghosts - sum(r.agents.values()) for reports in by_tile for r in reports) > 0
        self.has_given_up = borders.is_lopsided or are_mostly_ghosts
        return legs

    def _round(
        self, interval: int, values: Values, leg: int | None, saves: bool, surveys: bool = False
    ) -> Rounds[list[Result]]:
        """It gives no results if a tile has given up."""
        is_last = self.has_given_up if leg is None else saves and interval + 1 >= self._options.until
        next_areas = self._areas if leg is None else self._borders.areas
        rims = {} if leg is None else self._mail.collect("rim")
        steps = [
            AdvanceTile(tile, area, next_areas, interval, values, leg, trail, seat, saves, surveys, is_last)
            for tile, (area, trail, seat) in enumerate(zip(self._areas, self._trails, self._seats, strict=True))
        ]
        results = yield from self._mail.exchange([(step, rims.get(step.tile, {})) for step in steps])
        if len(reports := _reports(results)) < len(results):
            self.has_given_up = True
            return []
        self._areas, self._trails = next_areas, [report.trail for report in reports]
        self._seats, self._save_s = [result.seat for result in results], max(report.store_s for report in reports)
        return results

    def _version(self, interval: int, legs: list[list[Result]]) -> Version | None:
        """None if a metric has too many groups. Rounds then meet that, once the intervals before it are committed."""
        metrics, results = self._metrics, [result for leg in legs for result in leg]
        agents = {name: sum(report.agents[name] for report in _reports(legs[-1])) for name in self._spec.types}
        try:
            totals, groups = measured(metrics, legs[-1], interval, self.blobs)
        except RunError:
            self.has_given_up = True
            return None
        logged = sum((Counter(result.logged) for result in results), Counter[str]())
        values = metrics.values(totals, agents, logged, interval)
        log = tuple(key for result in results for key in result.log)
        return Version(interval, None, agents, values, log, groups=groups)


def _reports(results: list[Result]) -> list[TileReport]:
    return [result.tile for result in results if result.tile]
