"""What is asked of the release and of this checkout alike, through public names and the command alone."""

import contextlib
import gc
import gzip
import hashlib
import io
import json
import runpy
import signal
import sys
import warnings
from pathlib import Path
from unittest import mock

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import rasterio
import shapely

import dgsim as dg

HERE = Path(__file__).parent
PLAIN, RELEASED = HERE / "plain", HERE / "released"

CASES = {
    "market": ("market.py", {}),
    "plane": ("plane.py", {"wrap": False}),
    "wrapped-plane": ("plane.py", {"wrap": True}),
    "grid": ("grid.py", {"wrap": False}),
    "wrapped-grid": ("grid.py", {"wrap": True}),
    "earth": ("earth.py", {}),
}
"""The pinned runs: a model of plain/, and its parameters."""

FORKS = {
    "harbor": {"speed": 3.0},
    "market-stopped": {"tax": 0.4, "poor": 20},
    "market-fork": {"enough": 1000},
    "market-failed": {"breaks_at": -1},
    "plane-killed": {"reach": 1.5},
    "grid-resumed": {"reach": 1},
    "earth": {},
}
"""The run files that hold their code, each with the parameters that its fork is given."""
FILES = [*FORKS, "fileless"]


def dgsim(*arguments):
    """The exit status and stdout of `python -m dgsim`, run in this process since a new one takes seconds to start."""
    threshold, printed, status = gc.get_threshold(), io.StringIO(), 0
    argv = ["dgsim", *map(str, arguments)]
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with mock.patch.object(sys, "argv", argv), warnings.catch_warnings(), contextlib.redirect_stdout(printed):
            runpy.run_module("dgsim", run_name="__main__")
    except SystemExit as ending:
        status = ending.code or 0
    finally:
        gc.set_threshold(*threshold)
        signal.set_wakeup_fd(-1)  # or the command would go on listening, and end this process at a second Ctrl-C
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return status, printed.getvalue()


def unpack(name, folder):
    packed = (HERE if name == "harbor" else RELEASED) / f"{name}.dgsim.gz"
    (path := folder / f"{name}.dgsim").write_bytes(gzip.decompress(packed.read_bytes()))
    return path


def plain(value):
    """As JSON holds it. Every kind of empty cell is None, so that equal tables compare equal."""
    if isinstance(value, shapely.Geometry):
        return [value.geom_type, shapely.get_coordinates(value).tolist()]
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if pd.isna(value) else value


def columns(frame):
    return {name: plain(list(frame[name])) for name in frame}


def hashed(frame):
    return hashlib.sha256(json.dumps(columns(frame)).encode()).hexdigest()[:16]


def ending(run):
    return {
        "status": run.status,
        "intervals": run.intervals,
        "digest": run.digest(),
        "metrics": hashed(run.metrics()),
        "log": hashed(run.log()),
    }


def pinned(case, **options):
    file, params = CASES[case]
    run = dg.run(PLAIN / file, seed=7, params=params, **options)
    return {"digests": [run.digest(at) for at in range(run.intervals + 1)], **ending(run)}


def read(path):
    run, digests = dg.open(path), []
    for at in range(run.intervals + 1):
        try:
            digests.append(run.digest(at))
        except dg.InputError:
            digests.append(None)
    info = json.loads(dgsim("info", path, "--json")[1])
    return {
        **ending(run),
        "digests": digests,
        "seed": run.seed,
        "params": [plain(run.params(at)) for at in (0, None)],
        "journal": columns(run.interventions()),
        "counts": info["agents"],
        **{f"agents {name}": columns(run.agents(name)) for name in info["agents"]},
    }


def exported(path, name):
    """`name` is the table and the format, as in `log.csv`. For cells it is their type, as in `Reef.tif`."""
    out = path.with_name(name)
    chosen = ["--type", out.stem] if out.suffix == ".tif" else ["--what", out.stem]
    assert dgsim("export", path, out, *chosen, "--from", 0)[0] == 0
    if out.suffix == ".tif":
        with rasterio.open(out) as tif:
            return plain(
                {"cells": tif.read(), "bounds": tif.bounds, "crs": tif.crs.to_epsg(), "bands": tif.descriptions}
            )
    if out.suffix == ".csv":
        frame = pd.read_csv(out, engine="pyarrow", dtype_backend="numpy_nullable")
        return columns(frame.assign(WKT=shapely.from_wkt(frame.WKT.tolist())) if "WKT" in frame else frame)
    if out.suffix == ".parquet":
        frame = pd.read_parquet(out, dtype_backend="numpy_nullable")
        return columns(frame.assign(geometry=shapely.from_wkb(frame.geometry)) if "geometry" in frame else frame)
    frame = geopandas.read_parquet(out) if out.suffix == ".geoparquet" else pyogrio.read_dataframe(out)
    crs = getattr(frame, "crs", None)
    return {**columns(frame), "in degrees": bool(crs and crs.is_geographic)}


def resumed(path):
    status, _ = dgsim("resume", path, "--intervals", 12)
    return {"exit status": status, **ending(dg.open(path))}


def forked(path):
    child = dg.open(path).fork(at=2, params=FORKS[path.stem], intervals=7)
    return {**ending(child), "journal": columns(child.interventions())}
