"""Puts a condition to rows, a block at a time, with numpy's meaning for each operation."""

import math
from collections.abc import Callable

import numpy as np

from dgsim_shared.modeling.conditions import LEAVES, Term
from dgsim_worker.kernels.memory import Buffer, as_word, at, floats, ints, resized, subroutine, words
from dgsim_worker.kernels.packed_arrays import Ints, Longs
from dgsim_worker.kernels.structs import Struct, struct

BLOCK = 256
_THEIRS, _MINE, _CLOCK, _CONSTANT, _RANK, _TO_FLOAT = range(6)
_COMPARE_INTS, _COMPARE_FLOATS, _WITH_INTS, _WITH_FLOATS = range(6, 10)
_READS = {"theirs": _THEIRS, "mine": _MINE, "clock": _CLOCK}
_ARITHMETIC = ("add", "subtract", "multiply", "true_divide", "floor_divide", "mod", "float_power")
_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _FLOOR_DIVIDE, _MODULO, _POWER = range(7)

LESS, EQUAL, GREATER, UNORDERED = 1, 2, 4, 8
OUTCOMES = {"less": 1, "equal": 2, "less_equal": 3, "greater": 4, "greater_equal": 6, "not_equal": 13}
"""For each comparison, the outcomes that pass."""

Source = Callable[[str, str], tuple[int, type]]
"""Of a name and whose it is: the word that holds its column's address, or the clock's value, and int, float or str."""


@struct
class Filter(Struct):
    code: Longs
    """Pairs of an instruction and its argument, for a stack of blocks."""
    length: int
    depth: int


def filter_of(
    term: Term, source: Source, number_of: Callable[[str], int], ranks: Callable[[], int], kind: type = bool
) -> Filter:
    """`ranks` gives the word that leads to each text's place in the alphabet. The result is made a `kind`."""
    code: list[int] = []

    def type_of(term: Term) -> type:
        name, *parts = term
        if name in LEAVES:
            found = type(parts[0]) if name == "constant" else source(parts[0], name)[1]
            return int if found is bool else found
        if name not in _ARITHMETIC:
            return bool
        return float if name in ("true_divide", "float_power") or float in map(type_of, parts) else int

    def push(term: Term, wanted: type) -> int:
        """Gives the depth of stack that it takes."""
        (name, *parts), has, depth = term, type_of(term), 1
        if wanted is bool and has is not bool:
            return push(("not_equal", term, ("constant", 0)), bool)
        if name == "constant":
            value = number_of(parts[0]) if has is str else parts[0]
            code.extend((_CONSTANT, np.float64(value).view(np.int64).item() if wanted is float else int(value)))
            return depth
        if name in _READS:
            code.extend((_READS[name], source(parts[0], name)[0]))
        elif name == "logical_not":
            depth = push(("equal", parts[0], ("constant", 0)), bool)
        elif name in ("logical_and", "logical_or"):
            depth = max(push(parts[0], bool), 1 + push(parts[1], bool))
            code.extend(
                (_WITH_INTS, _MULTIPLY)
                if name == "logical_and"
                else (_WITH_INTS, _ADD, _CONSTANT, 0, _COMPARE_INTS, 13)
            )
        else:
            shared = float if float in (has, *map(type_of, parts)) else int
            for place, part in enumerate(parts):
                depth = max(depth, place + push(part, shared))
                code.extend((_RANK, ranks()) if type_of(part) is str and name not in ("equal", "not_equal") else ())
            first, argument = (
                (_COMPARE_INTS, OUTCOMES[name]) if name in OUTCOMES else (_WITH_INTS, _ARITHMETIC.index(name))
            )
            code.extend((first + (shared is float), argument))
        code.extend((_TO_FLOAT, 0) if wanted is float and has is not float else ())
        return depth

    depth = push(term, kind)
    return Filter(code=np.array(code, np.int64), length=len(code) // 2, depth=depth)


@subroutine
def results(test: Filter, scratch: Buffer, rows: Ints, first: int, count: int, me: int) -> Longs:
    """For up to `BLOCK` of the `rows`, or with no rows for those from `first` on. `me` is the caller's row."""
    top = at(resized(scratch, test.depth * BLOCK), -BLOCK)
    for place in range(test.length):
        instruction, argument = test.code[2 * place], test.code[2 * place + 1]
        if instruction == _THEIRS:
            top, column = at(top, BLOCK), words(words(argument)[0])
            if as_word(rows):
                for i in range(count):
                    top[i] = column[rows[i]]
            else:
                for i in range(count):
                    top[i] = column[first + i]
        elif instruction <= _CONSTANT:
            top, value = at(top, BLOCK), argument if instruction == _CONSTANT else words(argument)[0]
            if instruction == _MINE:
                value = words(value)[me]
            for i in range(count):
                top[i] = value
        elif instruction == _RANK:
            for i in range(count):
                top[i] = words(words(argument)[0])[top[i]]
        elif instruction == _TO_FLOAT:
            for i in range(count):
                top[i] = as_word(float(top[i]))
        else:
            top = at(top, -BLOCK)
            _combine(instruction, argument, top, at(top, BLOCK), count)
    return top


@subroutine
def _combine(instruction: int, how: int, a: Longs, b: Longs, count: int) -> None:
    x, y = floats(a), floats(b)
    if instruction == _COMPARE_INTS:
        for i in range(count):
            a[i] = (LESS if a[i] < b[i] else EQUAL if a[i] == b[i] else GREATER) & how != 0
    elif instruction == _COMPARE_FLOATS:
        for i in range(count):
            u, v = x[i], y[i]
            a[i] = (LESS if u < v else EQUAL if u == v else GREATER if u > v else UNORDERED) & how != 0
    elif instruction == _WITH_INTS and how == _MULTIPLY:
        for i in range(count):
            a[i] = np.uint64(a[i]) * np.uint64(b[i])
    elif instruction == _WITH_INTS:
        for i in range(count):
            if how <= _SUBTRACT:
                a[i] = np.uint64(a[i]) + np.uint64(b[i]) if how == _ADD else np.uint64(a[i]) - np.uint64(b[i])
            elif b[i] == 0 or b[i] == -1:
                a[i] = np.uint64(a[i]) * np.uint64(b[i] if how == _FLOOR_DIVIDE else 0)
            else:
                a[i] = a[i] // b[i] if how == _FLOOR_DIVIDE else a[i] % b[i]
    else:
        for i in range(count):
            u, v = x[i], y[i]
            if how <= _DIVIDE:
                x[i] = u + v if how == _ADD else u - v if how == _SUBTRACT else u * v if how == _MULTIPLY else u / v
            elif how == _POWER:
                x[i] = math.pow(u, v)
            elif v == 0:
                x[i] = u / v if how == _FLOOR_DIVIDE else math.nan
            else:
                x[i] = u // v if how == _FLOOR_DIVIDE else u % v


@subroutine
def keep_passing(test: Filter, scratch: Buffer, rows: Ints, count: int, me: int) -> int:
    """Move the `rows` that pass to the front, and count them."""
    kept = 0
    for first in range(0, count, BLOCK):
        size = min(count - first, BLOCK)
        passes = results(test, scratch, at(rows, first), first, size, me)
        for i in range(size):
            rows[kept] = rows[first + i]
            kept += passes[i]
    return kept


@subroutine
def select(test: Filter, scratch: Buffer, count: int, base: int, chosen: Buffer) -> None:
    """Append `base` plus each row below `count` that passes. With no test, all do."""
    used = chosen.used
    rows = resized(chosen, used + count)
    if not test:
        for row in range(count):
            rows[used + row] = base + row
        return
    for first in range(0, count, BLOCK):
        size = min(count - first, BLOCK)
        passes = results(test, scratch, ints(0), first, size, first)
        for i in range(size):
            rows[used] = base + first + i
            used += passes[i]
    chosen.used = used
