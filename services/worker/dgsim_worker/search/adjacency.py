"""An adjacency: for each agent at the near end of some links, a run of entries in the order of the links' ids.

An entry is one word: the far agent's place among its kind by id, and above that the link's row. Agents may change rows
without changing it. After births and removals it is mended in two passes, as those can only drop entries, renumber
them, and add some at the end of a run. It is made anew, by mending an empty one, only when a table has been loaded.
"""

from dgsim_shared.records.tasks import ROW_BITS
from dgsim_worker.kernels.jit import inlined, rare
from dgsim_worker.kernels.memory import Buffer, Buffered, appended, at, clear, copy, ints, resized, shed, subroutine
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.structs import copied, struct
from dgsim_worker.search.indexes import Index
from dgsim_worker.tables.columns import LOADED, ROW_MASK
from dgsim_worker.tables.sorting import Sorter, range_of, shed_sorted, sort_entries

_ID, _IS_NOW, _ROW, _CHANGE_WORDS = range(4)
"""The words of a change: a link that a row used to hold, or one that it holds now."""
_GONE = -1


@struct
class Adjacency(Buffered):
    near: Index
    far: Index
    """These two have the agents that may be at each end, by id."""
    links: Index
    """Only its inputs are used: the ids, the near ends and the far ends."""
    is_mutual: int
    """Each link is followed from its far end too."""
    may_change: int
    is_wanted: int
    stamp: int
    starts: Buffer
    entries: Buffer
    near_ids: Buffer
    far_ids: Buffer
    link_ids: Buffer
    """These three are as they were at the last mending."""
    changes: Buffer
    born: Buffer
    """The rows of the links that have no entries yet, by id."""
    is_changed: Buffer
    """A bit for each of the links' former rows."""
    scratch: Buffer
    sorter: Sorter


@inlined
def bit(bits: Longs, place: int) -> int:
    return (bits[place >> 6] >> (place & 63)) & 1


@inlined
def place_among(agents: Sorter, agent: int) -> int:
    """In an index by id, or -1."""
    if agents.highest - agents.lowest == agents.count - 1:
        return agent - agents.lowest if agents.lowest <= agent <= agents.highest else -1
    low, high = range_of(agents, agent)
    return low if low < high else -1


@op
def open_adjacency(adjacency: Adjacency, part: int, parts: int) -> None:
    adjacency.near.is_wanted |= adjacency.is_wanted
    adjacency.far.is_wanted |= adjacency.is_wanted
    adjacency.links.is_wanted = adjacency.is_wanted


@op
def mend(adjacency: Adjacency, part: int, parts: int) -> None:
    a, near, far, links = adjacency, adjacency.near, adjacency.far, adjacency.links
    is_wanted, clock = a.is_wanted, links.watched[0].clock
    a.is_wanted = near.is_wanted = far.is_wanted = 0
    is_new = a.stamp <= clock[LOADED]
    if not is_wanted or not (is_new or (a.may_change and max(near.stamp, far.stamp, links.stamp) >= a.stamp)):
        return
    for index in (near, far):
        shed(index.sorter.ties)
        shed(index.sorter.rows)
    if is_new:
        a.near_ids.used = a.far_ids.used = a.link_ids.used = a.entries.used = 0
        resized(a.starts, 1)[0] = 0
    is_in_order = is_new and _ascends(links.inputs[0].data, links.count)
    a.born.used, has_lost = 0, False
    if not is_in_order and (is_new or links.stamp >= a.stamp):
        has_lost = _compare_links(a)
    if has_lost or not (_begins_with(near, a.near_ids) and _begins_with(far, a.far_ids)):
        _drop_entries(a, has_lost)
    known = a.starts.used - 1
    starts = resized(a.starts, near.count + 1)
    for place in range(known, near.count):
        starts[place + 1] = starts[known]
    if is_in_order or a.born.used:
        _add_entries(a, links.count if is_in_order else a.born.used, is_in_order)
    if a.may_change:
        _remember(a, is_in_order)
    a.stamp = clock[0] + 1
    a.changes.used = 0
    shed(a.changes)
    shed(a.born)
    shed(a.scratch)


@subroutine
def _ascends(ids: Longs, count: int) -> bool:
    steps = 0
    for row in range(1, count):
        steps += ids[row - 1] > ids[row]
    return not steps


@subroutine
def _begins_with(agents: Index, former: Buffer) -> bool:
    """Newborns have the highest ids, so the last place tells whether anyone has gone."""
    last = former.used - 1
    return last < 0 or (last < agents.count and agents.sorter.keys.data[last] == former.data[last])


@subroutine
def _compare_links(a: Adjacency) -> bool:
    """List the born, and give whether any link has gone or moved. Where one has, `link_ids` then has its new row."""
    ids, count, former, known = a.links.inputs[0].data, a.links.count, a.link_ids.data, a.link_ids.used
    both = min(count, known)
    for row in range(both):
        if rare(ids[row] != former[row]):
            _note(a, former[row], 0, row)
            _note(a, ids[row], 1, row)
    for row in range(both, max(count, known)):
        _note(a, ids[row] if row < count else former[row], int(row < count), row)
    changes, total, has_lost = a.changes.data, a.changes.used // _CHANGE_WORDS, False
    order, marks = sort_entries(a.sorter, changes, _CHANGE_WORDS, total), resized(a.is_changed, known // 64 + 1)
    clear(marks, a.is_changed.used)
    for place in range(total):
        change = at(changes, order[place] * _CHANGE_WORDS)
        row = change[_ROW]
        if not change[_IS_NOW]:
            former[row], has_lost = _GONE, True
            marks[row >> 6] |= 1 << (row & 63)
        elif place and a.sorter.keys.data[place - 1] == change[_ID]:
            former[changes[order[place - 1] * _CHANGE_WORDS + _ROW]] = row
        else:
            appended(a.born, 1)[0] = row
    shed_sorted(a.sorter)
    return has_lost


@inlined
def _note(a: Adjacency, link: int, is_now: int, row: int) -> None:
    change = appended(a.changes, _CHANGE_WORDS)
    change[_ID], change[_IS_NOW], change[_ROW] = link, is_now, row


@subroutine
def _drop_entries(a: Adjacency, has_lost: bool) -> None:
    """Those of the links that have gone, which include all those of agents that have. The rest are renumbered."""
    starts, entries, marks, new_rows = a.starts.data, a.entries.data, a.is_changed.data, a.link_ids.data
    used = low = 0
    for place in range(a.near_ids.used if has_lost else 0):
        high = starts[place + 1]
        for word in range(low, high):
            entry = entries[word]
            if rare(bit(marks, entry >> ROW_BITS) != 0):
                entry = (new_rows[entry >> ROW_BITS] << ROW_BITS) | (entry & ROW_MASK)
            entries[used] = entry
            used += entry >= 0
        low, starts[place + 1] = high, used
    a.entries.used = starts[a.near_ids.used]
    if not _begins_with(a.near, a.near_ids):
        ids, kept = a.near.sorter.keys.data, 0
        for place in range(a.near_ids.used):
            if kept < a.near.count and ids[kept] == a.near_ids.data[place]:
                kept += 1
                starts[kept] = starts[place + 1]
        a.starts.used = kept + 1
    if not _begins_with(a.far, a.far_ids):
        ids, places, kept = a.far.sorter.keys.data, ints(resized(a.scratch, a.far_ids.used // 2 + 1)), 0
        for place in range(a.far_ids.used):
            places[place] = kept
            kept += kept < a.far.count and ids[kept] == a.far_ids.data[place]
        for word in range(a.entries.used):
            entries[word] += places[entries[word] & ROW_MASK] - (entries[word] & ROW_MASK)


@subroutine
def _add_entries(a: Adjacency, count: int, is_all: bool) -> None:
    """A first pass counts them, and a second writes them. A task may lack a link's other end, and then skips it."""
    near, far, born, agents = copied(a.near.sorter), copied(a.far.sorter), a.born.data, a.near.count
    cursors = resized(a.scratch, agents)
    clear(cursors, agents)
    for is_writing in range(2):
        entries, firsts, seconds, sides = a.entries.data, a.links.inputs[1].data, a.links.inputs[2].data, a.is_mutual
        for place in range(count):
            row = place if is_all else born[place]
            one, other = firsts[row], seconds[row]
            for _ in range(1 + sides if one != other else 0):
                mine, theirs, one, other = place_among(near, one), place_among(far, other), other, one
                if (mine >= 0) & (theirs >= 0):
                    if is_writing:
                        entries[cursors[mine]] = (row << ROW_BITS) | theirs
                    cursors[mine] += 1
        if not is_writing:
            _make_room(a, cursors, agents)


@subroutine
def _make_room(a: Adjacency, cursors: Longs, agents: int) -> None:
    """For so many more entries at the end of each run. `cursors` then has where those go."""
    shift, end = 0, a.entries.used
    for place in range(agents):
        shift += cursors[place]
    starts, entries = a.starts.data, resized(a.entries, end + shift)
    for place in range(agents - 1, -1, -1):
        high, more = starts[place + 1], cursors[place]
        starts[place + 1] = high + shift
        if more:
            copy(at(entries, high + shift), at(entries, high), end - high)
            shift, end = shift - more, high
            cursors[place] = high + shift


@subroutine
def _remember(a: Adjacency, is_all: bool) -> None:
    copy(resized(a.near_ids, a.near.count), a.near.sorter.keys.data, a.near.count)
    copy(resized(a.far_ids, a.far.count), a.far.sorter.keys.data, a.far.count)
    ids, former = a.links.inputs[0].data, resized(a.link_ids, a.links.count)
    if is_all:
        copy(former, ids, a.links.count)
    for word in range(0, a.changes.used, _CHANGE_WORDS):
        if a.changes.data[word + _IS_NOW]:
            former[a.changes.data[word + _ROW]] = a.changes.data[word + _ID]
