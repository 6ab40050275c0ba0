"""Tallies a metric over tables. Sums are exact, so it does not matter how the agents are divided."""

import math

from dgsim_worker.kernels.jit import inlined
from dgsim_worker.kernels.memory import Buffer, Buffered, as_float, at, clear, ints, resized, subroutine
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.structs import struct
from dgsim_worker.search.indexes import Source
from dgsim_worker.tables.columns import FLOAT, Column
from dgsim_worker.tables.filters import BLOCK, results

FOLDS = {"count": 0, "sum": 1, "mean": 1, "min": 2, "max": 3}
SUM, _MIN = 1, 2
LIMBS = 68
"""Of 32 bits each: enough for 2**31 of the largest floats, counted in the smallest."""


@struct
class Tallying(Buffered):
    sources: list[Source]
    columns: list[Column]
    watched: list[Column]
    stamp: int
    fold: int
    count: int
    extreme: int
    rest: float
    """The sum of the values that are not finite, or a float extreme."""
    limbs: Buffer
    """The sum of the finite values. At the end it is one signed little-endian number."""
    scratch: Buffer


@inlined
def add_finite(limbs: Longs, word: int, is_float: bool) -> bool:
    """False for a value that is not finite, which it leaves out."""
    exponent = (word >> 52) & 2047
    if not is_float:
        limbs[0], limbs[1] = limbs[0] + (word & 0xFFFFFFFF), limbs[1] + (word >> 32)
    elif exponent == 2047:
        return False
    else:
        mantissa, sign = (word & (2**52 - 1)) + (2**52 if exponent else 0), 1 | (word >> 63)
        limb, shift = max(exponent - 1, 0) >> 5, max(exponent - 1, 0) & 31
        upper = mantissa >> (32 - shift)
        limbs[limb] += sign * ((mantissa << shift) & 0xFFFFFFFF)
        limbs[limb + 1] += sign * (upper & 0xFFFFFFFF)
        limbs[limb + 2] += sign * (upper >> 32)
    return True


@inlined
def carry_through(limbs: Longs, count: int) -> None:
    """Make one signed little-endian number of them, in the first half of their words."""
    carry = 0
    for limb in range(count):
        carry += limbs[limb]
        ints(limbs)[limb], carry = carry, carry >> 32


@inlined
def beats(fold: int, value: float, best: float) -> bool:
    return math.isnan(value) or (value < best if fold == _MIN else value > best)


@inlined
def extreme_of(fold: int, word: int, most: int) -> int:
    return min(word, most) if fold == _MIN else max(word, most)


@subroutine
def _add(tally: Tallying, values: Longs, passes: Longs, count: int, is_float: bool) -> None:
    limbs = tally.limbs.data
    for row in range(count):
        word = values[row] * passes[row]
        if not add_finite(limbs, word, is_float):
            tally.rest += as_float(word)


@op
def take_tally(tally: Tallying, part: int, parts: int) -> None:
    is_stale = False
    for column in tally.watched:
        is_stale |= column.stamp > tally.stamp
    if not is_stale:
        return
    tally.stamp, tally.count, tally.rest = tally.watched[0].clock[0], 0, 0.0
    clear(resized(tally.limbs, LIMBS), LIMBS)
    for place in range(len(tally.sources)):
        source, column = tally.sources[place], tally.columns[place]
        for first in range(0, source.table.rows, BLOCK):
            size, values = min(source.table.rows - first, BLOCK), at(column.values.data, first)
            passes, count = results(source.test, tally.scratch, ints(0), first, size, first), tally.count
            if tally.fold == SUM:
                _add(tally, values, passes, size, column.kind == FLOAT)
            for row in range(size if tally.fold > SUM else 0):
                if passes[row] and column.kind == FLOAT:
                    if not count or beats(tally.fold, as_float(values[row]), tally.rest):
                        tally.rest = as_float(values[row]) + 0.0
                elif passes[row]:
                    tally.extreme = extreme_of(tally.fold, values[row], tally.extreme) if count else values[row]
                count += passes[row]
            for row in range(0 if tally.fold > SUM else size):
                count += passes[row]
            tally.count = count
    carry_through(tally.limbs.data, LIMBS)
