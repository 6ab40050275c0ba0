"""Reads a raster layer's source into the table that is stored with a run. Cells are never resampled."""

import os
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.long_integers import first_rounded
from dgsim_shared.modeling.dates import Dates
from dgsim_shared.number_checks import whole
from dgsim_shared.records.geometry import extent
from dgsim_shared.records.spec import Space
from dgsim_stdb.geodata.height_units import height_m, unit_in_projection_file
from dgsim_stdb.geodata.raster_times import band_times, stamps_of
from dgsim_stdb.layer_format.raster_grid import HEIGHT_M, affine_grid, earth_grid, parse_crs
from dgsim_stdb.state.blobs import Table

MAX_CELLS = 60_000_000
"""At 8 bytes each, and with the largest lattice, a layer stays under the 512 MB that Redis allows a value."""

_ALL_DIGITS = {"AAIGRID_DATATYPE": "Float64", "GRASSASCIIGRID_DATATYPE": "Float64", "GXF_DATATYPE": "Float64"}
"""GDAL would read these grids of text as 32-bit numbers."""


class _Bands(NamedTuple):
    """What one source holds."""

    label: str
    values: np.ndarray
    """By band, row and column."""
    stamps: list[Any]
    """For each band, its own time or None."""
    transform: Any
    crs: str | None = "EPSG:4326"
    unit: str | None = None


def read_raster(
    name: str, source: Any, crs: Any, space: Space, band: Any = None, times: Any = None, dates: Dates | None = None
) -> Table:
    """`cells`, with NaN for nodata, the `grid` that places them in `space`, and for exports `transform` and `crs`.

    `source` is a path, an open rasterio dataset, `(array, (west, south, east, north))`, `(array, Affine)`, or on a
    Plane or Grid an array alone, indexed [y, x]. `crs` overrides a file's own. With `times` it may be a list of those,
    and the table has `bands` and their `times` in place of `cells`.
    """
    label = f"Raster {name!r}"
    if not space.axes:
        raise InputError(f"{label} needs a space to lie in. Give the model dg.Earth(), dg.Plane(...) or dg.Grid(...).")
    if not space.on_earth and crs is not None:
        raise InputError(f"{label}: a {space.kind.title()} has only its own x and y. Drop crs=, or use dg.Earth().")
    band, times = None if band is None else whole(band, f"{label}: band=", 1), None if times is False else times
    if (is_list := _is_list(source)) and times is None:
        raise InputError(f"{label} is a list of {len(source)} sources. Give each its time, as in times=[0, 600].")
    parts = list[_Bands]()
    for each in source if is_list else [source]:
        parts.append(_read_source(label, each, space, band, times))
        _check_alike(parts[0], parts[-1])
        _check_size(label, (sum(len(part.values) for part in parts), *parts[0].values.shape[1:]))
    label, (_, values, _, transform, own_crs, unit) = label if is_list else parts[0].label, parts[0]
    if not np.isfinite(transform[:6]).all() or transform.is_degenerate:
        raise InputError(f"{label} has cells of no size. Check its transform: {tuple(transform[:6])}.")
    bands = _narrowed(label, np.concatenate([part.values for part in parts]) if is_list else values)
    cells, table = bands[0], {"cells": bands[0]}
    if times is not None:
        assert dates is not None
        hint = " To take one band of each file, give band=." if is_list and len(bands) > len(parts) else ""
        stamps = [stamp for part in parts for stamp in part.stamps]
        cells, table = np.fmax.reduce(bands), {"bands": bands, "times": band_times(label, times, stamps, dates, hint)}
    table["transform"] = np.array(transform[:6], np.float64)
    if not space.on_earth:
        return table | {"grid": affine_grid(cells.shape, transform, space)}
    system = parse_crs(label, own_crs if crs is None else crs)
    grid = earth_grid(label, cells, transform, system)
    grid[HEIGHT_M] = height_m(crs, own_crs, unit)
    return table | {"grid": grid, "crs": np.array([system.to_wkt()], object)}


def _is_list(source: Any) -> bool:
    """Of sources, and not of an array's rows."""

    def is_source(item: Any) -> bool:
        is_placed = isinstance(item, tuple) and len(item) == 2 and getattr(item[0], "ndim", 0) >= 2
        return is_placed or isinstance(item, str | os.PathLike) or hasattr(item, "read_masks")

    return isinstance(source, list | tuple) and bool(source) and all(map(is_source, source))


def _read_source(label: str, source: Any, space: Space, band: int | None, times: Any) -> _Bands:
    if isinstance(source, str | os.PathLike):
        with _open(label := f"{label} ({os.fspath(source)})", Path(source)) as dataset:
            return _read_dataset(label, dataset, space, band, times)
    return (_read_dataset if hasattr(source, "read_masks") else _read_memory)(label, source, space, band, times)


def _check_alike(first: _Bands, other: _Bands) -> None:
    if (first.values.shape[1:], *first[3:]) != (other.values.shape[1:], *other[3:]):
        raise InputError(
            f"{other.label} has another size, place, coordinate system or unit than the first of its list. "
            "Bring them all to one grid, for example with gdalwarp -te and -ts."
        )


def _chosen(label: str, count: int, band: int | None, times: Any) -> list[int]:
    """The bands to read, from 1."""
    if band is not None and band > count:
        raise InputError(f"{label} has {count} band{'s' * (count > 1)}, so band= is from 1 to {count}, not {band}.")
    if band is None and times is None and count > 1:
        warnings.warn(
            f"{label} has {count} bands, and only the first is read. Choose one with band=, or give each its time "
            "with times=.",
            stacklevel=3,
        )
    return list(range(1, count + 1)) if band is None and times is not None else [band or 1]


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


def _read_dataset(label: str, dataset: Any, space: Space, band: int | None, times: Any) -> _Bands:
    import rasterio

    if dataset.closed:
        raise InputError(f"{label} is a dataset that has been closed. Give its path instead.")
    if dataset.count == 0:
        parts = ", ".join(dataset.subdatasets) or "none"
        raise InputError(f"{label} has no band of its own. Pass one of its parts, from rasterio.open(part): {parts}.")
    chosen = _chosen(label, dataset.count, band, times)
    _check_size(label, (len(chosen), *dataset.shape))
    transform = dataset.transform
    if transform == transform.identity():
        if space.on_earth:
            raise InputError(
                f"{label} does not say where it lies. Put its world file beside it, "
                "or pass (array, (west, south, east, north))."
            )
        left, bottom, width, height = extent(space)
        transform = _spanning(dataset.shape, left, bottom + height, width, -height)
    if dataset.driver in ("XYZ", "AAIGrid", "GRASSASCIIGrid", "GXF") and dataset.dtypes[0] == "float32":
        advice = "pass them as an array" if dataset.driver == "XYZ" else "give its path"
        warnings.warn(f"{label}: GDAL keeps 7 digits of each number in this text. For all, {advice}.", stacklevel=3)
    try:
        values = _floats(label, dataset.read(chosen, masked=True))
    except rasterio.errors.RasterioError as error:
        raise InputError(f"{label} is damaged or incomplete: {error.__cause__ or error}") from None
    for cells, number in zip(values, chosen, strict=True):
        cells *= dataset.scales[number - 1]
        cells += dataset.offsets[number - 1]
    unit = dataset.units[chosen[0] - 1] or unit_in_projection_file(dataset.files)
    stamps = stamps_of(label, dataset, chosen) if times is True else [None] * len(chosen)
    crs = dataset.crs.to_wkt(version="WKT2_2019") if dataset.crs else None
    return _Bands(label, values, stamps, transform, crs, unit)


def _read_memory(label: str, source: Any, space: Space, band: int | None, times: Any) -> _Bands:
    from affine import Affine

    is_placed = isinstance(source, tuple) and len(source) == 2
    array, place = source if is_placed else (source, None)
    try:
        array = np.ma.asanyarray(array)
    except ValueError:
        raise InputError(f"{label} needs rows that are all of one length.") from None
    if array.ndim not in ((2,) if band is None and times is None else (2, 3)) or array.size == 0:
        raise InputError(
            f"{label} needs a path, or a 2-D array and its place, as in (array, (west, south, east, north)). "
            f"It got {f'an array of shape {array.shape}' if array.ndim else repr(source)[:80]}."
            + " A stack of bands needs band= or times=."
            * (array.ndim == 3)
        )
    array = array if array.ndim == 3 else array[None]
    chosen = _chosen(label, len(array), band, times)
    array = array[chosen[0] - 1 : chosen[-1]]
    _check_size(label, array.shape)
    if isinstance(place, Affine):
        transform = place
    elif is_placed:
        west, south, east, north = _bounds(label, place)
        transform = _spanning(array.shape[1:], west, north, east - west, south - north)
    elif space.on_earth:
        raise InputError(f"{label} does not say where on Earth it lies. Pass (array, (west, south, east, north)).")
    else:
        transform = _spanning(array.shape[1:], *extent(space))
    return _Bands(label, _floats(label, array), [None] * len(array), transform)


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
    bands, rows, columns = shape
    if bands * rows * columns > MAX_CELLS:
        each = f" in each of {bands:,} bands" if bands > 1 else ""
        raise InputError(
            f"{label} has {columns:,} by {rows:,} cells{each}, and a layer may have {MAX_CELLS:,}. "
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
