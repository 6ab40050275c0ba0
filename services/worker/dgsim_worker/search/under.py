"""`Under` for areas: the id of the agent whose polygon holds each caller, which is then looked up like a `Ref`."""

from dgsim_worker.kernels.memory import floats
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.structs import Struct, struct
from dgsim_worker.layers.polygons.kernels import find
from dgsim_worker.tables.derived import Derived, renew


@struct
class AreaIds(Struct):
    derived: Derived
    """From a position in floats."""
    layer: int
    first_id: int


@op
def derive_area_ids(areas: AreaIds, part: int, parts: int) -> None:
    derived = areas.derived
    if renew(derived):
        ids, x, y = derived.made[0].values.data, derived.sources[0].values.data, derived.sources[1].values.data
        for place in range(derived.table.rows):
            row = find(areas.layer, floats(x)[place], floats(y)[place])
            ids[place] = areas.first_id + row if row >= 0 else -1
