"""Reads vector files through GDAL, and GeoParquet through pyarrow."""

import json
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from dgsim_shared.errors import InputError
from dgsim_stdb.geodata.rows import Rows, check_count, choose_layer

_OSM_LAYERS = {"points": "points", "lines": "lines", "polygons": "multipolygons"}
_ZIPPED = (".shp", ".gpkg", ".geojson", ".kml")


def is_osm(path: Path) -> bool:
    return path.suffix.lower() in (".osm", ".pbf")


def read_vectors(label: str, path: Path, layer: str | None, wanted: str) -> Rows:
    """`wanted` is "points", "lines" or "polygons", which picks the layer of an OpenStreetMap file."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    address, options = str(path), dict[str, Any]()
    if path.suffix.lower() == ".zip":
        address, layer = _in_zip(label, path, layer)
    elif path.suffix.lower() == ".shp":
        _check_sidecars(label, path.name, [beside.name for beside in path.parent.iterdir()])
    elif is_osm(path):
        layer, options = layer or _OSM_LAYERS[wanted], {"TAGS_FORMAT": "JSON"}
        if wanted == "lines":
            options["where"] = "highway IS NOT NULL"
    try:
        layers = dict(pyogrio.list_layers(address))
        drawn = [name for name, shape in layers.items() if shape is not None]  # QGIS keeps its styles in a table
        layer = choose_layer(label, drawn if layer is None and drawn else layers, layer)
        if not is_osm(path):
            check_count(label, pyogrio.read_info(address, layer=layer)["features"])
        frame = pyogrio.read_dataframe(address, layer=layer, fid_as_index=True, on_invalid="fix", **options)
    except (DataSourceError, DataLayerError) as error:
        raise InputError(
            f"{label} can't be read as a GeoPackage, Shapefile, GeoJSON, KML or OpenStreetMap file: "
            + str(error).partition("; It might help")[0]
        ) from None
    return from_frame(label, frame, frame.index.to_numpy(), "feature")


def read_parquet(label: str, path: Path) -> Rows:
    import geopandas
    import pyarrow.parquet

    try:
        about = pyarrow.parquet.read_metadata(path)
        check_count(label, about.num_rows)
        frame = (geopandas if b"geo" in (about.metadata or {}) else pd).read_parquet(path)
    except (ValueError, OSError) as error:
        raise InputError(f"{label} can't be read as Parquet: {error}") from None
    return from_frame(label, frame, np.arange(len(frame)), "row")


def from_frame(label: str, frame: pd.DataFrame, numbers: np.ndarray, noun: str) -> Rows:
    shapes = crs = None
    if name := getattr(frame, "active_geometry_name", None):
        shapes, crs = frame.geometry.to_numpy(), frame.crs
        frame = pd.DataFrame(frame.drop(columns=name))
    return Rows(label, frame.reset_index(drop=True).rename(columns=str), numbers, noun, shapes, crs)


def tags_of(rows: Rows) -> list[dict[str, str]]:
    """The OpenStreetMap tags that GDAL gives no column."""
    tags = rows.frame["other_tags"]
    return [json.loads(each) if isinstance(each, str) else each if isinstance(each, dict) else {} for each in tags]


def unpacked_bytes(label: str, path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:
        raise InputError(f"{label} is damaged, or is not the kind of file that its name says.") from None


def _in_zip(label: str, path: Path, layer: str | None) -> tuple[str, str | None]:
    """GDAL's address for the chosen member, in whatever folder, and the layer still to choose within it."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not PurePosixPath(name).name.startswith("._")]
    members = [name for name in names if name.lower().endswith(_ZIPPED)]
    if not members:
        raise InputError(f"{label} holds no file that ends in {', '.join(_ZIPPED)}. Unpack it, and name the file.")
    stems = {PurePosixPath(name).stem: name for name in members}
    choices = stems if len(stems) == len(members) else dict(zip(members, members, strict=True))
    member, layer = (members[0], layer) if len(members) == 1 else (choices[choose_layer(label, choices, layer)], None)
    if member.lower().endswith(".shp"):
        _check_sidecars(label, member, names)
    return f"/vsizip/{path}/{member}", layer


def _check_sidecars(label: str, shapefile: str, beside: list[str]) -> None:
    """GDAL reads a Shapefile that has lost its .dbf as one with no attributes."""
    for suffix in (".shx", ".dbf"):
        if (name := shapefile[:-4] + suffix).lower() not in map(str.lower, beside):
            raise InputError(f"{label} needs {name} beside it. A Shapefile is its .shp, .shx, .dbf and .prj together.")
