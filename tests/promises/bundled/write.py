"""Stores a small first state of each bundled model, and pins what this version computes from it.

    PYTHONPATH=tests .venv/bin/python tests/promises/bundled/write.py

Setup uses numpy's maths, so it is run once and its state is kept. This makes only what is missing: a new model's
state, and the pins of a new version.
"""

import contextlib
import gzip
import json
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from msgspec.structs import replace

import dgsim as dg
from dgsim.setup.model_lookup import bundled_models
from dgsim_shared.modeling.model_source import collect_source, load_source
from dgsim_shared.release import VERSION
from promises.first_states import BUNDLED, CASES, continued

BOUNDS = {"red-blue": (9.18, 24.28, 9.22, 24.32), "land-use": (5.0, 45.0, 5.02, 45.015)}


def write_terrain(bounds):
    """Far fewer cells than the models make for themselves."""
    south, east = np.mgrid[:24, :24]
    heights = np.rint(400 + 9 * np.sin(east / 2.5) * np.cos(south / 3.5) + 4 * np.abs(south - 12))
    grid = rasterio.transform.from_bounds(*bounds, 24, 24)
    with rasterio.open("terrain.tif", "w", "GTiff", 24, 24, 1, "EPSG:4326", grid, "float32") as file:
        file.write(heights, 1)


def first_state(name):
    """With no folder of this machine in it."""
    file = Path(dg.__file__).parent / "models" / f"{name.replace('-', '_')}.py"
    model, params = load_source(replace(collect_source(file), folder=".")), CASES[name][1]
    if name in BOUNDS:
        write_terrain(BOUNDS[name])
    return dg.run(model, 0, 7, params, f"{name}-first.dgsim").path.read_bytes()


def main():
    file = BUNDLED / "pins.json"
    pins = json.loads(file.read_text()) if file.exists() else {}
    pins = pins if pins.get("version") == VERSION else {"version": VERSION}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in bundled_models():
            if not (packed := BUNDLED / f"{name}.dgsim.gz").exists():
                packed.write_bytes(gzip.compress(first_state(name), mtime=0))
            pins[name] = pins.get(name) or continued(name, Path(folder))
    file.write_text(json.dumps(pins, indent=2) + "\n")


if __name__ == "__main__":
    main()
