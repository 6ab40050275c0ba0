"""Finds the links that a barrier has left without an end, so that they are removed at that barrier too.

Only two sorts can be loose: those just born, and those with an end that may have been removed. The ops come in this
order: `note_deaths` before the stage's removals, and after its births `suspect_links` and `list_loose`.
"""

from dgsim_worker.engine.world import World
from dgsim_worker.kernels.jit import rare
from dgsim_worker.kernels.memory import Buffer, Buffered, appended, clear, resized
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.structs import copied, struct
from dgsim_worker.search.adjacency import bit, place_among
from dgsim_worker.search.indexes import Index
from dgsim_worker.tables.columns import ROW_MASK, Column, Table

_BITS_A_DEATH = 256


@struct
class Untying(Buffered):
    world: World
    table: Table
    source: Column
    target: Column
    sources: Index
    targets: Index
    """These two have the agents that may be at each end, by id."""
    ends: list[Table]
    first_born: int
    dead: Buffer
    """A bit for the last bits of each id that has been removed. Their count is a power of two, or 0."""


@op
def note_deaths(untying: Untying, part: int, parts: int) -> None:
    deaths = rows = 0
    for table in untying.ends:
        deaths, rows = deaths + table.removals.used, rows + table.rows
    size = min(deaths, 1)
    while 64 * size < min(_BITS_A_DEATH * deaths, 2 * rows):
        size *= 2
    dead, untying.first_born = resized(untying.dead, size), untying.world.next_id
    clear(dead, size)
    for table in untying.ends:
        for place in range(table.removals.used):
            mark = table.ids.values.data[table.removals.data[place] & ROW_MASK] & (64 * size - 1)
            dead[mark >> 6] |= 1 << (mark & 63)


@op
def suspect_links(untying: Untying, part: int, parts: int) -> None:
    table, dead, mask = untying.table, untying.dead.data, 64 * untying.dead.used - 1
    old, sources, targets = table.rows, untying.source.values.data, untying.target.values.data
    while old and table.ids.values.data[old - 1] >= untying.first_born:  # the newborn have the last rows
        old -= 1
        appended(table.removals, 1)[0] = old
    for row in range(old if untying.dead.used else 0):
        if rare((bit(dead, sources[row] & mask) | bit(dead, targets[row] & mask)) != 0):
            appended(table.removals, 1)[0] = row
    untying.sources.is_wanted = untying.targets.is_wanted = table.removals.used > 0


@op
def list_loose(untying: Untying, part: int, parts: int) -> None:
    """Of the suspects among the table's removals, only the loose stay there."""
    removals, sources, targets = untying.table.removals, copied(untying.sources.sorter), copied(untying.targets.sorter)
    kept = untying.sources.is_wanted = untying.targets.is_wanted = 0
    for place in range(removals.used):
        row = removals.data[kept] = removals.data[place]
        source, target = untying.source.values.data[row], untying.target.values.data[row]
        kept += min(place_among(sources, source), place_among(targets, target)) < 0
    removals.used = kept
