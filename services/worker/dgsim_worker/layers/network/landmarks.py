"""Lower bounds on the cost of a path, from its ends' costs to and from a few nodes on the network's outskirts.

For a landmark L, a path from s to v costs at least cost(L, v) - cost(L, s), and at least cost(s, L) - cost(v, L). So
a node has a row with cost(L, v) for some landmarks and -cost(v, L) for others, and the bound is the largest gap between
two rows. Rows are 32-bit floats, rounded so that a bound is never too high. They change only the time that A* takes.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from dgsim_worker.kernels.jit import inlined

SECTORS = 16
"""Each has a landmark that paths lead from, and one that they lead to."""
BOUNDS = 2 * SECTORS
_SLACK = 2.0**-22
"""Four times what rounding to 32 bits can change."""


def outskirts_of(positions: np.ndarray, on_earth: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each node: its sector around the middle of the network, and the square of its distance from there."""
    x, y = positions.T
    if on_earth:
        x = (x - x[0] + 180) % 360 * np.cos(np.radians(y.mean()))
    x, y = x - x.mean(), y - y.mean()
    return (np.rint(np.arctan2(y, x) * (SECTORS / 2 / np.pi)) % SECTORS).astype(np.uint8), x * x + y * y


@inlined
def rounded_down(cost: float) -> float:
    return cost - abs(cost) * _SLACK


@inlined
def aim_from(bounds: Any, source: int, source_bounds: Any) -> None:
    """Undoes the rounding of the source's row, with enough to spare for that of a gap."""
    for place in range(BOUNDS):
        bound = np.float64(bounds[BOUNDS * source + place])
        source_bounds[place] = bound + abs(bound) * (4 * _SLACK)


@intrinsic
def largest_gap(_: Any, bounds: Any, first: Any, source_bounds: Any) -> Any:
    """Or any number below 0, if all are. The others have the order of their bits, which vectors compare fastest."""

    def write(context: Any, builder: Any, _: Any, args: Any) -> Any:
        single, word = ir.FloatType(), ir.IntType(32)
        mine, others = (
            builder.load(builder.bitcast(row, ir.VectorType(single, BOUNDS).as_pointer()), align=4)
            for row in (builder.gep(args[0], [args[1]]), args[2])
        )
        gaps = builder.bitcast(builder.fsub(mine, others), ir.VectorType(word, BOUNDS))
        largest = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(word, [gaps.type]), f"llvm.vector.reduce.smax.v{BOUNDS}i32"
        )
        return builder.fpext(builder.bitcast(builder.call(largest, [gaps]), single), ir.DoubleType())

    return types.float64(bounds, types.int64, source_bounds), write
