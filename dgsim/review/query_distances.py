"""Reviews each query's distance against the agents that setup made."""

from collections.abc import Iterator, Mapping

import numpy as np

from dgsim.review.findings import Finding, report
from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.modeling.model import Model
from dgsim_shared.records.geometry import box_around, gap
from dgsim_shared.records.spec import Behavior, Query, Spec
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.chunks import widen
from dgsim_stdb.state.tables import concatenate, take

MANY_NEIGHBORS = 20_000
MANY_PAIRS = 10**10
"""In one interval: about a minute of a core's time."""

_LEAST_RADIUS_M = 0.5
_CALLERS, _OTHERS = 32, 4096


def review_reach(model: Model, spec: Spec, tables: Mapping[str, Table]) -> None:
    for behavior in (each for each in spec.behaviors if not each.together):
        code = model._behaviors[behavior.name].function.__code__
        texts = [text for query in behavior.queries for text in _doubts(spec, behavior, query, tables)]
        findings = [Finding(text, code.co_firstlineno, "never") for text in texts]
        report(f"Behaviour {behavior.name}", code.co_filename, findings)


def _doubts(spec: Spec, behavior: Behavior, query: Query, tables: Mapping[str, Table]) -> Iterator[str]:
    if spec.space.on_earth and 0 < query.radius < _LEAST_RADIUS_M:
        others, _ = _sample(spec, query.type, tables, _OTHERS)
        # A small radius is meant if the ground is small, too, or if it is for finding those at the very same spot.
        is_apart = len(np.unique(others["lon"] + 1j * others["lat"])) == len(others["id"]) > 1
        if is_apart and max(box_around(spec.space, others["lon"], others["lat"])[2:]) > query.radius:
            yield f"looks only {query.radius:g} m around. On Earth a distance is in metres, and not in degrees."
    all_pairs = _count(spec, behavior.type, tables) * _count(spec, query.type, tables)
    if query.kind in ("near", "all") and all_pairs >= MANY_PAIRS:
        callers, caller_share = _sample(spec, behavior.type, tables, _OTHERS, behavior.where)
        others, other_share = _sample(spec, query.type, tables, _OTHERS, query.where, behavior.type)
        pairs = all_pairs * caller_share * other_share
        if pairs and query.kind == "near":
            pairs *= _share_in_reach(spec, callers, others, query.radius)
        each = pairs / (_count(spec, behavior.type, tables) * caller_share or 1)
        if pairs >= MANY_PAIRS and each >= MANY_NEIGHBORS:
            yield (
                f"sees about {float(f'{each:.2g}'):,.0f} {query.type} agents in each call, which will be very slow. "
                "Check the radius and the positions, or use dg.Nearest or dg.Sample."
            )


def _count(spec: Spec, type_name: str, tables: Mapping[str, Table]) -> int:
    return sum(len(tables[name]["id"]) for name in spec.types[type_name].covers)


def _sample(
    spec: Spec, type_name: str, tables: Mapping[str, Table], most: int, where: str | None = None, me: str | None = None
) -> tuple[Table, float]:
    """Some of those that meet `where`, and their share of all. A `where` that reads `me` spares no search."""
    kind, step = spec.types[type_name], _count(spec, type_name, tables) // most + 1
    table = concatenate([{field: widen(tables[name][field][::step]) for field in kind.fields} for name in kind.covers])
    condition = Condition(where, spec, kind, spec.types[me] if me else None) if where else None
    if condition is None or condition.my_names:
        return table, 1.0
    chosen = condition.holds(len(table["id"]), table, interval=0)
    return take(table, chosen), float(chosen.mean())


def _share_in_reach(spec: Spec, callers: Table, others: Table, radius: float) -> float:
    spots = np.column_stack([*(others[axis] for axis in spec.space.axes), np.zeros((len(others["id"]), 2))])
    some = take(callers, slice(None, None, len(callers["id"]) // _CALLERS + 1))
    places = zip(*(some[axis].tolist() for axis in spec.space.axes), strict=True)
    return float(np.mean([(gap(spec.space, (x, y, 0, 0), spots) <= radius).mean() for x, y in places]))
