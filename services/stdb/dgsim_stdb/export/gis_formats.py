"""The exports that GDAL writes: tables with shapes as GeoPackage and GeoJSON, and bands as GeoTIFF."""

import contextlib
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgsim_shared.errors import InputError, RunError
from dgsim_stdb.export.table_formats import Shapes

_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON"}


def write_features(path: Path, suffix: str, layer: str, tables: Iterable[pa.Table], shapes: Shapes | None) -> int:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    if suffix == ".geojson" and not (shapes and shapes.on_earth):
        raise InputError("GeoJSON holds places on Earth, and these rows have none. Use .gpkg, .csv or .parquet.")
    tables = iter(tables)
    first, rows, failures, infinite = next(tables), 0, list[BaseException](), set[str]()
    folded = [name.lower() for name in first.column_names]
    if twice := [name for name in first.column_names if folded.count(name.lower()) > 1]:
        raise InputError(f"To GDAL, {' and '.join(twice)} are one name. Export as .parquet or .csv, or rename a field.")
    shape_name, fid_name = (
        next(n for k in range(99) if (n := name + "_" * k) not in folded) for name in ("geom", "fid")
    )

    def shaped(table: pa.Table) -> pa.Table:
        table = shapes.added(table, shape_name) if shapes else table
        return _finite(table, infinite) if suffix == ".geojson" else table

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal rows
        try:
            for table in chain([first], tables):
                rows += table.num_rows
                for begin in range(0, table.num_rows, 65_536):
                    yield from shaped(table.slice(begin, 65_536)).combine_chunks().to_batches()
        except BaseException as error:  # GDAL would report it as a failure of its own, and Ctrl-C too
            failures.append(error)

    options = {"FID": fid_name, "GEOMETRY_NAME": shape_name}
    if suffix == ".geojson":
        options = {"SIGNIFICANT_FIGURES": "17", "ID_GENERATE": "YES", "AUTODETECT_JSON_STRINGS": "NO"}
    try:
        with _plain_path(path) as plain, warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # GDAL's, of the draft's extension
            warnings.filterwarnings("ignore", "'crs' was not provided")
            pyogrio.write_arrow(
                pa.RecordBatchReader.from_batches(shaped(first.slice(0, 0)).schema, batches()),
                plain,
                layer=layer,
                driver=_DRIVERS[suffix],
                geometry_name=shape_name if shapes else None,
                geometry_type=(shapes.kinds[0] if len(shapes.kinds) == 1 else "Unknown") if shapes else None,
                crs="EPSG:4326" if shapes and shapes.on_earth else None,
                layer_options=options,
            )
    except (DataSourceError, DataLayerError) as error:
        raise RunError(f"GDAL could not write the export: {error}") from None
    if failures:
        raise failures[0]
    if infinite:
        names = ", ".join(map(repr, sorted(infinite)))
        warnings.warn(f"GeoJSON has no infinity, so it is null in {names}. To keep it, use .gpkg.", stacklevel=2)
    return rows


def _finite(table: pa.Table, infinite: set[str]) -> pa.Table:
    """With null for NaN and infinity, which GDAL would leave out. Adds the columns that had the latter to a set."""
    for place, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
        if field.type == pa.float64():
            if pc.any(pc.is_inf(column)).as_py():
                infinite.add(field.name)
            table = table.set_column(place, field, pc.if_else(pc.is_finite(column), column, None))
    return table


@contextlib.contextmanager
def _plain_path(path: Path) -> Iterator[Path]:
    """pyogrio takes a path for a URL, and would write to whatever follows a "!" in it."""
    from pyogrio.util import vsi_path

    if vsi_path(str(path)) == str(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="dgsim-") as folder:
        if vsi_path(str(plain := Path(folder, path.name))) != str(plain):
            raise InputError(f'GDAL can\'t write to {path.parent}, with "!" in its name. Choose another folder.')
        yield plain
        shutil.move(plain, path)


def write_bands(path: Path, grid: dict[str, object], names: list[str], bands: Iterable[np.ndarray]) -> None:
    """`grid` has rasterio's `width`, `height`, `transform` and `crs`."""
    import rasterio

    options = {"compress": "deflate", "interleave": "band", "tiled": True, "bigtiff": "if_safer"}
    try:
        with (
            warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
            rasterio.open(
                path, "w", "GTiff", count=len(names), dtype="float64", nodata=np.nan, **grid, **options
            ) as out,
        ):
            for number, (name, band) in enumerate(zip(names, bands, strict=True), 1):
                out.write(band, number)
                out.set_band_description(number, name)
    except rasterio.errors.RasterioError as error:
        raise RunError(f"GDAL could not write the export: {error.__cause__ or error}") from None
