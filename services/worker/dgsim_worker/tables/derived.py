"""Columns that are worked out from others, and again only when those have changed."""

from dgsim_shared.records.tasks import ROW_BITS
from dgsim_worker.kernels.jit import inlined
from dgsim_worker.kernels.memory import floats, resized
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.spaces import earth_point
from dgsim_worker.kernels.structs import Struct, struct
from dgsim_worker.tables.columns import Column, Table, touch


@struct
class Derived(Struct):
    table: Table
    sources: list[Column]
    made: list[Column]


@inlined
def renew(derived: Derived) -> bool:
    """Whether it is out of date. If so its columns get their size, and the caller must fill them."""
    is_stale = False
    for source in derived.sources:
        is_stale |= source.stamp >= derived.made[0].stamp
    if is_stale:
        for column in derived.made:
            resized(column.values, derived.table.rows)
            touch(column)
    return is_stale


@op
def derive_addresses(derived: Derived, part: int, parts: int) -> None:
    table, values = derived.table, derived.made[0].values
    base = (table.number << ROW_BITS) + table.first
    known = values.used if values.used and values.data[0] == base else 0
    if renew(derived):
        addresses = values.data
        for row in range(known, table.rows):
            addresses[row] = base + row


@op
def derive_floats(derived: Derived, part: int, parts: int) -> None:
    if renew(derived):
        for place in range(len(derived.made)):
            whole, real = derived.sources[place].values.data, floats(derived.made[place].values.data)
            for row in range(derived.table.rows):
                real[row] = whole[row]


@op
def derive_earth_points(derived: Derived, part: int, parts: int) -> None:
    if renew(derived):
        lon, lat, made = floats(derived.sources[0].values.data), floats(derived.sources[1].values.data), derived.made
        a, b, c = floats(made[0].values.data), floats(made[1].values.data), floats(made[2].values.data)
        for row in range(derived.table.rows):
            a[row], b[row], c[row] = earth_point(lon[row], lat[row])
