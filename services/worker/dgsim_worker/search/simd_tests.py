"""Tests eight neighbours at a time, with vector instructions that LLVM fits to the processor.

Each test reads rows `first` to `first + LANES` of its arrays, and gives a bit for each. A lane does the same IEEE
operations in the same order as the scalar code in `spaces`, so the two agree to the last bit.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from dgsim_worker.kernels.jit import inlined, rare

LANES = 8

_WORD, _PLACE = ir.IntType(64), ir.IntType(32)
_SET_BITS = [[lane for lane in range(LANES) if bits >> lane & 1] for bits in range(1 << LANES)]


class _Vectors:
    def __init__(self, builder: Any) -> None:
        self.b = builder

    def at(self, data: Any, first: Any) -> Any:
        return self.b.bitcast(self.b.gep(data, [first]), ir.VectorType(data.type.pointee, LANES).as_pointer())

    def load(self, data: Any, first: Any) -> Any:
        return self.b.load(self.at(data, first), align=1)

    def spread(self, value: Any) -> Any:
        one = self.b.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, _PLACE(0))
        return self.b.shuffle_vector(one, one, ir.VectorType(_PLACE, LANES)(None))

    def squares(self, first: Any, *rest: Any) -> Any:
        total = self.b.fmul(first, first)
        for term in rest:
            total = self.b.fadd(total, self.b.fmul(term, term))
        return total

    def apart(self, data: Any, first: Any, mine: Any, period: Any = None) -> Any:
        """With a period, the short way round."""
        offset = self.b.fsub(self.load(data, first), self.spread(mine))
        kind = ir.FunctionType(offset.type, [offset.type])
        direct = self.b.call(cgutils.get_or_insert_function(self.b.module, kind, f"llvm.fabs.v{LANES}f64"), [offset])
        if period is None:
            return direct
        around = self.b.fsub(self.spread(period), direct)
        return self.b.select(self.b.fcmp_ordered("<", around, direct), around, direct)

    def bits(self, flags: Any) -> Any:
        return self.b.zext(self.b.bitcast(flags, ir.IntType(LANES)), _WORD)

    def within(self, values: Any, limit: Any) -> Any:
        return self.bits(self.b.fcmp_ordered("<=", values, self.spread(limit)))


def _instructions(write: Callable[..., Any]) -> Any:
    """Let compiled code call `write`, which gets `_Vectors` and then the arguments, and makes one word."""

    def generate(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        return write(_Vectors(builder), *cgutils.unpack_tuple(builder, values[0]))

    def typed(_: Any, *arguments: Any) -> Any:
        return types.int64(types.StarArgTuple.from_types(arguments)), generate

    return intrinsic(typed)


@_instructions
def in_circle(v: _Vectors, xs: Any, ys: Any, first: Any, x: Any, y: Any, limit: Any, *periods: Any) -> Any:
    return v.within(v.squares(v.apart(xs, first, x, *periods[:1]), v.apart(ys, first, y, *periods[1:])), limit)


@_instructions
def in_square(v: _Vectors, xs: Any, ys: Any, first: Any, x: Any, y: Any, limit: Any, *periods: Any) -> Any:
    across, up = v.apart(xs, first, x, *periods[:1]), v.apart(ys, first, y, *periods[1:])
    return v.b.and_(v.within(across, limit), v.within(up, limit))


@_instructions
def in_ball(v: _Vectors, xs: Any, ys: Any, zs: Any, first: Any, x: Any, y: Any, z: Any, limit: Any) -> Any:
    offsets = [v.b.fsub(v.load(data, first), v.spread(mine)) for data, mine in ((xs, x), (ys, y), (zs, z))]
    return v.within(v.squares(*offsets), limit)


@_instructions
def _differ(v: _Vectors, ids: Any, first: Any, mine: Any) -> Any:
    return v.bits(v.b.icmp_signed("!=", v.load(ids, first), v.spread(mine)))


@inlined
def others(ids: Any, first: int, count: int, mine: int) -> int:
    """Of no more than `count` rows, those that are not the caller."""
    return _differ(ids, first, mine) & ((1 << min(count, LANES)) - 1)


@_instructions
def append(v: _Vectors, found: Any, used: Any, first: Any, hits: Any) -> Any:
    """List the rows of the set bits from `found[used]` on, and count them. It scribbles on `LANES` places in all."""
    b, padded = v.b, bytearray(lane for lanes in _SET_BITS for lane in lanes + [0] * (LANES - len(lanes)))
    table = cgutils.global_constant(b, "set_bits", cgutils.make_bytearray(padded))
    lanes = v.load(b.bitcast(table, ir.IntType(8).as_pointer()), b.mul(hits, _WORD(LANES)))
    rows = b.add(b.zext(lanes, ir.VectorType(_PLACE, LANES)), v.spread(b.trunc(first, _PLACE)))
    b.store(rows, v.at(found, used), align=1)
    return b.ctpop(hits)


@inlined
def append_run(found: Any, used: int, low: int, high: int) -> int:
    """List the rows from `low` to `high`, and give the new end."""
    append(found, used, low, (1 << LANES) - 1)  # however few are there, which saves a toss-up
    while rare(high - low > LANES):
        used, low = used + LANES, low + LANES
        append(found, used, low, (1 << LANES) - 1)
    return used + high - low
