"""Agents as shapely shapes: an edge's line, an area's polygon, a line between a link's ends, or else a point."""

from collections.abc import Collection, Iterable

import numpy as np
import shapely

from dgsim_shared.modeling.links import joins_places
from dgsim_shared.records.geometry import periods
from dgsim_shared.records.spec import AgentType, Features
from dgsim_shared.records.versions import Manifest
from dgsim_stdb.layer_format.checks import read_layer
from dgsim_stdb.layer_format.shapes import edge_lines, row_shapes, short_lines
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.blobs import Table, require
from dgsim_stdb.state.chunks import read_columns


class AgentShapes:
    """Of the agents that are stored under some `types`."""

    def __init__(self, file: RunFile, types: Collection[str]) -> None:
        self._file, self._spec, self._types = file, file.spec(), types
        self._fixed = {made: self._read(made) for name, made in self._spec.features.items() if name in types}
        self._has_links = any(joins_places(self._spec, self._spec.types[name]) for name in types)
        self.are_points = not (self._fixed or self._has_links)

    def of(self, type_name: str, agents: Table, manifest: Manifest) -> np.ndarray:
        """For agents that have the fields of a type. One with no position has None."""
        ids, kind = agents["id"], self._spec.types[type_name]
        if joins_places(self._spec, kind) and len(ids):
            ends = [self._positions(self._spec.types[name], agents[end], manifest) for end, name in kind.ends.items()]
            return short_lines(np.hstack(ends).reshape(-1, 2), np.arange(len(ids)).repeat(2), periods(self._spec.space))
        shapes, is_point = np.full(len(ids), None), np.full(len(ids), kind.spatial)
        for made, fixed in self._fixed.items():
            stands = _stand_for(made, ids)
            shapes[stands], is_point[stands] = fixed[ids[stands] - made.first_id], False
        if is_point.any():
            shapes[is_point] = shapely.points(*(agents[axis][is_point] for axis in self._spec.space.axes))
        return shapes

    def kinds(self, intervals: Iterable[int]) -> tuple[str, ...]:
        """Such as "Point", of all the shapes that there are at some kept intervals."""
        kinds, file = {str(fixed[0].geom_type) for fixed in self._fixed.values()}, self._file
        if self._has_links:
            kinds.add("LineString")
        if any(self._has_points(file.manifest(file.kept(interval))) for interval in intervals):
            kinds.add("Point")
        return tuple(sorted(kinds))

    def _read(self, made: Features) -> np.ndarray:
        """A GIS wants one kind of shape in a layer, so polygons are all single or all multiple."""
        table = read_layer(self._file, layer := self._spec.layers[made.layer])
        shapes = edge_lines(table, self._spec.space.on_earth) if layer.kind == "network" else row_shapes(table)
        require(len(shapes) == made.count, "its edges or areas are not as many as their layer's")
        if np.ptp(shapely.get_type_id(shapes)):
            parts, rows = shapely.get_parts(shapes, return_index=True)
            shapely.multipolygons(parts, indices=rows, out=shapes)
        return shapes

    def _positions(self, kind: AgentType, ids: np.ndarray, manifest: Manifest) -> np.ndarray:
        chunks, axes = [chunk for name in kind.covers for chunk in manifest.chunks[name]], self._spec.space.axes
        table = read_columns(self._file, chunks, [kind.fields[name] for name in ("id", *axes)])
        require(bool(np.isin(ids, table["id"]).all()), "a link has lost an end")
        rows = (order := np.argsort(table["id"]))[np.searchsorted(table["id"][order], ids)]
        return np.column_stack([table[axis][rows] for axis in axes]).astype(np.float64)

    def _has_points(self, manifest: Manifest) -> bool:
        for kind in (self._spec.types[name] for name in self._types if manifest.count(name)):
            if made := self._spec.features.get(kind.name):
                ids = read_columns(self._file, manifest.chunks[kind.name], [kind.fields["id"]])["id"]
                if not _stand_for(made, ids).all():
                    return True
            elif kind.spatial:
                return True
        return False


def _stand_for(made: Features, ids: np.ndarray) -> np.ndarray:
    return (ids >= made.first_id) & (ids < made.first_id + made.count)
