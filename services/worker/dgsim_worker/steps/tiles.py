"""Takes a tile through a leg. A worker keeps it for the next, and one that lacks it follows its trail."""

import threading
from time import perf_counter

import numpy as np
from cachetools import TTLCache
from msgspec import Struct

from dgsim_shared.errors import RunError
from dgsim_shared.records.geometry import gap
from dgsim_shared.records.tasks import AdvanceTile, Parcel, Task, TileReport
from dgsim_shared.records.tiles import box_of, near
from dgsim_shared.records.versions import Chunk
from dgsim_stdb.state.batches import batches
from dgsim_stdb.state.blobs import BlobError, decode_record, decode_table, encode_record, encode_table, interval_of
from dgsim_stdb.state.chunks import ChunkWriter, read_columns
from dgsim_stdb.state.tables import take
from dgsim_worker.patch.patch import using
from dgsim_worker.patch.tile import NotLocalError, Tile
from dgsim_worker.profiling import meter
from dgsim_worker.steps.effects import take_log
from dgsim_worker.steps.job import Job

HELD_WORDS, HELD_TILES, HELD_S = 2**27, 8, 300.0
"""Nobody tells a worker that a run has been stopped, so a tile that is not asked for goes after a while."""
_SURVEYED_SPOTS = 1024


class _Trail(Struct):
    """A task that a tile has been through. Each names the one before, back to one that saved or to the first."""

    step: AdvanceTile
    parcels: dict[str, list[str]]
    chunks: dict[str, list[Chunk]] | None


class HeldTiles:
    """By their runs, generations and trails. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tiles = TTLCache[tuple[str, int, str], Tile](
            HELD_WORDS, HELD_S, getsizeof=lambda tile: min(max(tile.words, HELD_WORDS // HELD_TILES), HELD_WORDS)
        )

    def advance(self, job: Job, step: AdvanceTile) -> None:
        """A rule that fails is left to rounds, as it may have failed only for a ghost that can't see all around it."""
        try:
            tile = self._take(job.task, step.trail) or _made(job, step)
            with using(tile.patch, job.model):
                job.result.tile = report = _advance(job, tile, step)
        except BlobError:
            raise
        except (NotLocalError, RunError):
            return
        if not step.is_last:
            with self._lock:
                self._tiles[job.task.run, job.task.generation, report.trail] = tile

    def expire(self) -> None:
        with self._lock:
            self._tiles.expire()

    def _take(self, task: Task, trail: str | None) -> Tile | None:
        with self._lock:
            for run, generation, other in list(self._tiles):
                if run == task.run and (generation, interval_of(other)) <= (task.generation, task.interval):
                    self._tiles.pop((run, generation, other), None)  # it is from before the last commit
            return self._tiles.pop((task.run, task.generation, trail or ""), None)


def _made(job: Job, step: AdvanceTile) -> Tile:
    """As it was when `step` was planned."""
    tile, trails, key = Tile(job.model), list[_Trail](), step.trail
    while key:
        trails.append(trail := decode_record(job.store.get([key])[0], _Trail))
        key = None if trail.chunks is not None else trail.step.trail
    began_s = perf_counter()
    with using(tile.patch, job.model):
        if trails and (chunks := trails[-1].chunks) is not None:
            _load(job, tile, chunks, None)
            tile.chunks, trails = chunks, trails[:-1]
        else:
            first = trails[-1].step if trails else step
            _load(job, tile, _chunks_near(job, tile, first), first)
        tile.store_s = perf_counter() - began_s
        for trail in reversed(trails):
            _run(job, tile, trail.step, trail.parcels)
            tile.patch.world.log.used = 0
    return tile


def _chunks_near(job: Job, tile: Tile, step: AdvanceTile) -> dict[str, list[Chunk]]:
    """Agents without a position are dealt out, and stay where they are."""
    state, space, found = job.state, job.spec.space, {}
    for name, kind in job.spec.types.items():
        numbers = state.own_chunks(name)
        is_near = gap(space, box_of(space, step.area), state.boxes[numbers]) <= tile.legs[0].halos[name]
        numbers = numbers[is_near] if kind.spatial else numbers[step.tile :: len(step.next_areas)]
        found[name] = [state.chunks[number] for number in numbers.tolist()]
    return found


def _load(job: Job, tile: Tile, chunks: dict[str, list[Chunk]], first: AdvanceTile | None) -> None:
    """All their agents, or those that a `first` step needs."""
    meter.switch("store")
    space = job.spec.space
    for name, agents in tile.patch.agents.items():
        for batch in [[], *batches(agents.kind, chunks[name])]:
            table = read_columns(job.store, batch, agents.kind.fields.values())
            if first and agents.kind.spatial:
                is_near = near(space, first.area, tile.legs[0].halos[name], *map(table.__getitem__, space.axes))
                table = table if is_near.all() else take(table, np.flatnonzero(is_near))
            agents.append(table)


def _run(job: Job, tile: Tile, step: AdvanceTile, parcels: dict[str, list[str]]) -> int:
    """Gives the number of ghosts."""
    if step.leg is None:
        return 0
    meter.switch("store")
    for channel, keys in parcels.items():
        tile.patch.agents[channel.removeprefix("rim:")].append(decode_table(job.store.get(keys)))
    meter.switch("effects")
    tile.patch.inputs.set(step.interval, step.metrics)
    return tile.run(step.leg, step.area)


def _advance(job: Job, tile: Tile, step: AdvanceTile) -> TileReport:
    """A commit has all blobs up to its interval trimmed. So what later tasks need is written for the next interval."""
    patch, result, space, began_s = tile.patch, job.result, job.spec.space, perf_counter()
    ghosts = _run(job, tile, step, job.task.parcels)
    is_end = step.leg == len(tile.legs) - 1
    state, onward = (
        ChunkWriter(space, step.interval + (step.leg is not None)),
        ChunkWriter(space, step.interval + is_end + 1),
    )
    result.log, result.logged = take_log(patch, state)
    if is_end:
        tile.measure()
        result.tallies = patch.tallies()
    work_s, digest = perf_counter() - began_s, None
    meter.switch("store")
    if step.leg is not None and not step.is_last:
        for name, to, table in tile.rims(step.tile, step.next_areas, (step.leg + 1) % len(tile.legs)):
            result.parcels.append(Parcel(f"rim:{name}", to, onward.blob(encode_table(table))))
    began_s = perf_counter()
    if step.saves:
        digest, result.added = tile.save(state), tile.chunks
    trail = onward.blob(encode_record(_Trail(step, job.task.parcels, tile.chunks if step.saves else None)))
    job.store.put(state.blobs | onward.blobs)
    if step.saves:
        tile.store_s = perf_counter() - began_s
    agents = {name: each.table.rows for name, each in patch.agents.items()}
    return TileReport(
        trail, agents, ghosts, tile.store_s, work_s, digest, tile.spots(_SURVEYED_SPOTS) if step.surveys else []
    )
