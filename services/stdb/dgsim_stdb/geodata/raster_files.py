"""Reads a raster layer's source into the table that is stored with a run. Cells are never resampled."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.long_integers import first_rounded
from dgsim_shared.records.geometry import extent
from dgsim_shared.records.spec import Space
from dgsim_stdb.geodata.height_units import height_m, unit_in_projection_file
from dgsim_stdb.layer_format.raster_grid import HEIGHT_M, affine_grid, earth_grid, parse_crs
from dgsim_stdb.state.blobs import Table

MAX_CELLS = 60_000_000
"""At 8 bytes each, and with the largest lattice, a layer stays under the 512 MB that Redis allows a value."""

_ALL_DIGITS = {"AAIGRID_DATATYPE": "Float64", "GRASSASCIIGRID_DATATYPE": "Float64", "GXF_DATATYPE": "Float64"}
"""GDAL would read these grids of text as 32-bit numbers."""


def read_raster(name: str, source: Any, crs: Any, space: Space) -> Table:
    """`cells`, with NaN for nodata, the `grid` that places them in `space`, and for exports `transform` and `crs`.

    `source` is a path, an open rasterio dataset, `(array, (west, south, east, north))`, `(array, Affine)`, or on a
    Plane or Grid an array alone, indexed [y, x]. `crs` overrides a file's own.
    """
    label = f"Raster {name!r}"
    if not space.axes:
        raise InputError(f"{label} needs a space to lie in. Give the model dg.Earth(), dg.Plane(...) or dg.Grid(...).")
    if not space.on_earth and crs is not None:
        raise InputError(f"{label}: a {space.kind.title()} has only its own x and y. Drop crs=, or use dg.Earth().")
    if isinstance(source, str | os.PathLike):
        label = f"{label} ({os.fspath(source)})"
        with _open(label, Path(source)) as dataset:
            values, transform, own_crs, unit = _read_dataset(label, dataset, space)
    elif hasattr(source, "read_masks"):
        values, transform, own_crs, unit = _read_dataset(label, source, space)
    else:
        (values, transform), own_crs, unit = _read_memory(label, source, space), "EPSG:4326", None
    if not np.isfinite(transform[:6]).all() or transform.is_degenerate:
        raise InputError(f"{label} has cells of no size. Check its transform: {tuple(transform[:6])}.")
    cells = _narrowed(label, values)
    table = {"cells": cells, "transform": np.array(transform[:6], np.float64)}
    if not space.on_earth:
        return table | {"grid": affine_grid(cells.shape, transform, space)}
    system = parse_crs(label, own_crs if crs is None else crs)
    grid = earth_grid(label, cells, transform, system)
    grid[HEIGHT_M] = height_m(crs, own_crs, unit)
    return table | {"grid": grid, "crs": np.array([system.to_wkt()], object)}


def _open(label: str, path: Path) -> Any:
    import rasterio

    if not os.path.exists(path := Path(os.path.expanduser(path)).absolute()):
        raise InputError(f"{label}: there is no file {path}. A raster is read from a local file.")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
            rasterio.Env(**_ALL_DIGITS),
        ):
            return rasterio.open(path)
    except rasterio.errors.RasterioError as error:
        raise InputError(f"{label} can't be read as a raster, such as a GeoTIFF or an ASCII grid: {error}") from None


def _read_dataset(label: str, dataset: Any, space: Space) -> tuple[np.ndarray, Any, str | None, str | None]:
    """The values, the transform, the coordinate system, and the values' unit."""
    import rasterio

    if dataset.closed:
        raise InputError(f"{label} is a dataset that has been closed. Give its path instead.")
    if dataset.count == 0:
        parts = ", ".join(dataset.subdatasets) or "none"
        raise InputError(f"{label} has no band of its own. Pass one of its parts, from rasterio.open(part): {parts}.")
    _check_size(label, dataset.shape)
    transform = dataset.transform
    if transform == transform.identity():
        if space.on_earth:
            raise InputError(
                f"{label} does not say where it lies. Put its world file beside it, "
                "or pass (array, (west, south, east, north))."
            )
        left, bottom, width, height = extent(space)
        transform = _spanning(dataset.shape, left, bottom + height, width, -height)
    if dataset.count > 1:
        warnings.warn(
            f"{label} has {dataset.count} bands, and only the first is read. "
            "For another, pass (dataset.read(band, masked=True), dataset.transform) and crs=dataset.crs.",
            stacklevel=3,
        )
    if dataset.driver in ("XYZ", "AAIGrid", "GRASSASCIIGrid", "GXF") and dataset.dtypes[0] == "float32":
        advice = "pass them as an array" if dataset.driver == "XYZ" else "give its path"
        warnings.warn(f"{label}: GDAL keeps 7 digits of each number in this text. For all, {advice}.", stacklevel=3)
    try:
        values = _floats(label, dataset.read(1, masked=True))
    except rasterio.errors.RasterioError as error:
        raise InputError(f"{label} is damaged or incomplete: {error.__cause__ or error}") from None
    values *= dataset.scales[0]
    values += dataset.offsets[0]
    unit = dataset.units[0] or unit_in_projection_file(dataset.files)
    return values, transform, dataset.crs.to_wkt(version="WKT2_2019") if dataset.crs else None, unit


def _read_memory(label: str, source: Any, space: Space) -> tuple[np.ndarray, Any]:
    from affine import Affine

    is_placed = isinstance(source, tuple) and len(source) == 2
    array, place = source if is_placed else (source, None)
    try:
        array = np.ma.asanyarray(array)
    except ValueError:
        raise InputError(f"{label} needs rows that are all of one length.") from None
    if array.ndim != 2 or array.size == 0:
        raise InputError(
            f"{label} needs a path, or a 2-D array and its place, as in (array, (west, south, east, north)). "
            f"It got {f'an array of shape {array.shape}' if array.ndim else repr(source)[:80]}."
        )
    _check_size(label, array.shape)
    if isinstance(place, Affine):
        transform = place
    elif is_placed:
        west, south, east, north = _bounds(label, place)
        transform = _spanning(array.shape, west, north, east - west, south - north)
    elif space.on_earth:
        raise InputError(f"{label} does not say where on Earth it lies. Pass (array, (west, south, east, north)).")
    else:
        transform = _spanning(array.shape, *extent(space))
    return _floats(label, array), transform


def _bounds(label: str, place: Any) -> tuple[float, float, float, float]:
    try:
        west, south, east, north = map(float, place)
    except (TypeError, ValueError):
        raise InputError(f"{label}: its place is (west, south, east, north) or an Affine, not {place!r}.") from None
    if not (west < east and south < north):
        raise InputError(
            f"{label}: the bounds (west, south, east, north) need west < east and south < north, and are {place!r}. "
            "Across the antimeridian, let east pass 180."
        )
    return west, south, east, north


def _spanning(shape: tuple[int, ...], x: float, y: float, width: float, height: float) -> Any:
    """The transform that starts the first cell at (x, y) and ends the last at (x + width, y + height)."""
    from affine import Affine

    return Affine(width / shape[1], 0, x, 0, height / shape[0], y)


def _check_size(label: str, shape: tuple[int, ...]) -> None:
    if shape[0] * shape[1] > MAX_CELLS:
        raise InputError(
            f"{label} has {shape[1]:,} by {shape[0]:,} cells, and a layer may have {MAX_CELLS:,}. "
            "Crop it or make it coarser first, for example with gdal_translate -projwin or -outsize."
        )


def _floats(label: str, array: np.ma.MaskedArray) -> np.ndarray:
    """A float64 copy, with NaN where `array` is masked or infinite."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{label} must hold real numbers, not {array.dtype.name}.")
    values = np.array(array.data, np.float64, order="C")
    values[np.ma.getmaskarray(array) | np.isinf(values)] = np.nan
    if array.dtype.kind in "iu" and (lost := first_rounded(array.filled(0))) is not None:
        raise InputError(
            f"{label} holds {lost}, and cells are 64-bit floats, which would lose its last digits. "
            "Number such values afresh, for example with np.unique(array, return_inverse=True)."
        )
    return values


def _narrowed(label: str, values: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    if missing.all():
        raise InputError(f"{label} has no data: every cell is nodata. Check its nodata value and how it was cropped.")
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    return narrow if ((narrow == values) | missing).all() else values
