"""Reads vector files through GDAL, and GeoParquet through pyarrow."""

import contextlib
import unicodedata
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from dgsim_shared.errors import InputError
from dgsim_stdb.geodata.encodings import ADVICE, MARKING, not_text
from dgsim_stdb.geodata.geojson_text import check_features
from dgsim_stdb.geodata.lost_digits import restore_digits
from dgsim_stdb.geodata.name_keys import key
from dgsim_stdb.geodata.rows import SHAPE_COLUMNS, Rows, check_count, choose_layer

_ZIPPED = (".shp", ".gpkg", ".geojson", ".kml")
_BYTE_FOR_BYTE = "ISO-8859-1"
"""GDAL decodes a Shapefile itself, and lacks many of Python's encodings. With this one, it hands the bytes on."""


def read_vectors(label: str, path: Path, layer: str | None, encoding: str | None, where: str | None = None) -> Rows:
    """`where` picks rows, in GDAL's SQL."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    address, options = _address(path), dict[str, Any]()
    if path.suffix.lower() == ".zip":
        address, layer = _in_zip(label, path, layer)
    elif path.suffix.lower() == ".shp":
        _check_sidecars(label, path.name, [beside.name for beside in path.parent.iterdir()])
    asked = _BYTE_FOR_BYTE if encoding and (address.lower().endswith((".shp", ".dbf")) or path.is_dir()) else encoding
    try:
        layer = choose_layer(label, _candidates(address, layer), layer)
        about = pyogrio.read_info(address, layer=layer, encoding=asked)
        check_count(label, about["features"])
        if about["driver"] == "GeoJSON":
            check_features(label, path, address, about["features"])
            options["DATE_AS_STRING"] = "YES"  # GDAL would rewrite any text that looks like a date
        read = partial(pyogrio.read_dataframe, address, layer, asked, fid_as_index=True, **options)
        frame, undecoded = _decodable(partial(read, where=where), about)
        if "geometry" in about["fields"] and about["geometry_type"]:  # pyogrio has put the shapes in its place
            frame = frame.rename_geometry("\0shapes")
            frame["geometry"] = read(columns=["geometry"], read_geometry=False)["geometry"]
        restore_digits(frame, read, about["driver"], path, address)
    except UnicodeError:
        raise InputError(f"{label}: the name of a layer or column {not_text(encoding)}") from None
    except (DataSourceError, DataLayerError) as error:
        raise InputError(
            f"{label} can't be read as a GeoPackage, Shapefile, GeoJSON or KML file: "
            + str(error).partition("; It might help")[0]
        ) from None
    if encoding and asked != encoding:
        frame = _with_bytes(frame, encoding)
    rows = from_frame(label, frame, frame.index.to_numpy(), "feature", encoding)
    rows.undecoded |= dict.fromkeys(undecoded, label)
    if encoding is None and about["encoding"].upper() != "UTF-8":
        _doubt_accents(rows, about["encoding"])
    return rows


def columns_by_layer(path: Path) -> dict[str, list[str]]:
    """Of the layers that have shapes. It is empty for a file that `read_vectors` would refuse."""
    import pyogrio

    with contextlib.suppress(pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, UnicodeError):
        drawn = [name for name, shape in pyogrio.list_layers(_address(path)) if shape is not None]
        return {name: list(pyogrio.read_info(_address(path), layer=name)["fields"]) for name in drawn}
    return {}


def _address(path: Path) -> str:
    """pyogrio takes a path for a URL, and cuts it at "!" or ";"."""
    from pyogrio.util import vsi_path

    return str(path) if vsi_path(str(path)) == str(path) else f"/vsisubfile/0,{path}"


def _candidates(address: str, layer: str | None) -> list[str]:
    """If none is named, the layers that have shapes and rows. QGIS keeps styles in a table, and GPX has empty ones."""
    import pyogrio

    layers = dict(pyogrio.list_layers(address))
    if layer is not None:
        return list(layers)
    drawn = [name for name, shape in layers.items() if shape is not None] or list(layers)
    first_row = partial(pyogrio.raw.read, address, columns=[], max_features=1, read_geometry=False, return_fids=True)
    return drawn if len(drawn) < 2 else [name for name in drawn if len(first_row(layer=name)[1])]


def _decodable(read: Callable[..., Any], about: dict[str, Any]) -> tuple[pd.DataFrame, list[str]]:
    """The layer, and the names of the columns that are left empty in it because their text can't be decoded."""

    def fails(name: str) -> bool:
        try:
            read(columns=[name], read_geometry=False)
        except UnicodeDecodeError:
            return True
        return False

    try:
        return read(on_invalid="fix"), []
    except UnicodeDecodeError:
        names = list(about["fields"])
        failing = [name for name, kind in zip(names, about["dtypes"], strict=True) if _is_text(kind) and fails(name)]
    frame = read(columns=[name for name in names if name not in failing], on_invalid="fix")
    frame[failing] = ""
    return frame, failing


def _with_bytes(frame: pd.DataFrame, encoding: str) -> pd.DataFrame:
    """Its texts as the file has them, for `from_frame` to decode, and its names decoded."""
    texts = [name for name, values in frame.items() if pd.api.types.infer_dtype(values) == "string"]
    for name in texts:
        frame[name] = frame[name].astype(object).map(lambda text: text.encode(_BYTE_FOR_BYTE), "ignore")
    others = frame.columns.drop(getattr(frame, "active_geometry_name", None), errors="ignore")
    return frame.rename(columns={name: name.encode(_BYTE_FOR_BYTE).decode(encoding, MARKING) for name in others})


def _is_text(dtype: str) -> bool:
    return dtype in ("object", "list(str)")


def _doubt_accents(rows: Rows, assumed: str) -> None:
    """For a file that names no encoding. Any bytes fit the one that GDAL assumes, so no error would tell."""
    for name in (name for name in rows.names if rows.frame[name].dtype.kind == "O" and name not in rows.undecoded):
        texts = rows.texts(name)
        if len(odd := texts[texts.str.contains(r"[^\x00-\x7f]")]):
            rows.doubts[name] = (
                f"it names no encoding, so column {name!r} was read as {assumed}, as in {odd.iloc[0][:60]!r}. {ADVICE}"
            )


def read_parquet(label: str, path: Path, encoding: str | None) -> Rows:
    import geopandas
    import pyarrow.parquet

    try:
        about = pyarrow.parquet.read_metadata(path)
        check_count(label, about.num_rows)
        exact = {"types_mapper": {pyarrow.int64(): pd.Int64Dtype(), pyarrow.uint64(): pd.UInt64Dtype()}.get}
        if b"geo" in (about.metadata or {}):
            frame = geopandas.read_parquet(path, to_pandas_kwargs=exact)
        else:
            frame = pyarrow.parquet.read_table(path).to_pandas(**exact)
    except (ValueError, OSError) as error:
        raise InputError(f"{label} can't be read as Parquet: {error}") from None
    return from_frame(label, frame, np.arange(len(frame)), "row", encoding)


def from_frame(label: str, frame: pd.DataFrame, numbers: np.ndarray, noun: str, encoding: str | None = None) -> Rows:
    shapes = crs = None
    if name := getattr(frame, "active_geometry_name", None):
        shapes, crs = frame.geometry.to_numpy(), frame.crs
        frame = pd.DataFrame(frame.drop(columns=name))
    frame = frame.reset_index(drop=True).rename(columns=str)
    rows = Rows(label, frame, numbers, noun, shapes, crs, encoding=encoding)
    for place, (name, values) in enumerate(list(frame.items())):
        if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.dtype.kind in "iu":
            frame.isetitem(place, values.cat.rename_categories(str).astype("string"))
        elif pd.api.types.infer_dtype(values) == "bytes" and (shapes is not None or key(name) not in SHAPE_COLUMNS):
            frame.isetitem(place, values.map(lambda cell: cell.decode(encoding or "utf-8", MARKING), "ignore"))
            rows.find_undecoded([place])
    return rows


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
        if _folded(name := shapefile[:-4] + suffix) not in map(_folded, beside):
            raise InputError(f"{label} needs {name} beside it. A Shapefile is its .shp, .shx, .dbf and .prj together.")


def _folded(name: str) -> str:
    """macOS may list an accented letter as two characters, and finds the file by either spelling."""
    return unicodedata.normalize("NFC", name).lower()
