"""Wrote the run files here, what the release reads in them, and the pins of plain/. It runs only under the release:

    PYTHONPATH=tests .venv/bin/python scripts/compare_release.py --python tests/promises/released/write.py

It makes only what is missing. Never make a run file again: a later format gets files of its own.
"""

import contextlib
import gzip
import json
import sqlite3
import tempfile
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import dgsim as dg
from promises import observing
from promises.observing import CASES, FILES, FORKS, PLAIN, RELEASED

TABLES = ["agents", "metrics", "log"]
EXPORTS = [f"{table}.{suffix}" for table in TABLES for suffix in ("csv", "parquet", "gpkg")]
WITH_POSITIONS = [*EXPORTS, "tracks.csv", "tracks.parquet", "tracks.gpkg", "agents.geoparquet"]
MORE_EXPORTS = {
    "harbor": [*WITH_POSITIONS, "Patch.tif"],
    "earth": [*WITH_POSITIONS, "agents.geojson", "tracks.geojson", "log.geojson", "Reef.tif"],
    "plane-killed": WITH_POSITIONS,  # no cells, since the release writes those of a Plane upside down
    "grid-resumed": WITH_POSITIONS,
}


def model(file):
    """With no folder in its source. These names are the release's, wherever the checkout has them."""
    from dgsim_shared.sources import collect_source, load_source

    return load_source(replace(collect_source(PLAIN / file), folder="."))


def market_stopped(out):
    live = dg.start(model("market.py"), 9, 2**63 + 5, out=out, paused=True, keep_every=4, chunk_size=8, compiled=False)
    live.step(2)
    live.set_params(poor=25.0, buyers=5)
    buyers = live.agents("Buyer").id.tolist()
    live.set(buyers[:2], mood="SORE", cash=[1.5, 99.0])
    live.set(3, name="Ölkorv")
    live.spawn("Dealer", 2, stall=1, taste=[1, 2, 3])
    live.remove(buyers[2:4])
    live.fire("Deliver", value=2)
    live.step(3)
    live.fire("Deliver", to=[1], value=4)  # which the state has yet to show
    live.abort()
    with contextlib.suppress(dg.RunError):
        live.wait()


def market_fork(out):
    market_stopped(parent := out.with_name("parent.dgsim"))
    dg.open(parent).fork(3, {"tax": 0.25, "enough": 30}, 20, out)


def market_failed(out):
    with contextlib.suppress(dg.RunError):
        dg.run(model("market.py"), params={"breaks_at": 4}, out=out, compiled=False)


def plane_killed(out):
    """A copy of a run in progress is what a kill leaves: intervals beyond the last that was kept."""
    live = dg.start(model("plane.py"), 500, paused=True, pace=2, keep_every=500, chunk_size=8, compiled=False)
    live.step(2)
    live.play()
    with contextlib.closing(sqlite3.connect(live.path)) as file, contextlib.closing(sqlite3.connect(out)) as copy:
        while file.execute("SELECT max(interval) FROM versions").fetchone()[0] < 4:
            time.sleep(0.05)
        file.backup(copy)
    live.abort()


def grid_resumed(out):
    dg.run(model("grid.py"), 2, 3, {"wrap": False}, out)
    observing.dgsim("resume", out, "--intervals", 4, "--no-compile")


def earth(out):
    dg.run(model("earth.py"), 4, out=out, keep_every=2, chunk_size=8, compiled=False)


def fileless(out):
    class Stone(dg.Agent):
        mass: np.float32 = float("nan")

    unstored = dg.Model("fileless", dg.Plane(3, 2))
    unstored.setup(lambda world, params: world.spawn(Stone, 300, x=np.arange(300) % 4, y=1))
    dg.run(unstored, 1, out=out, compiled=False)


def expectation(name, folder):
    path = observing.unpack(name, folder)
    found = {"read": observing.read(path)}
    found["exports"] = {export: observing.exported(path, export) for export in MORE_EXPORTS.get(name, EXPORTS)}
    return found | ({"fork": observing.forked(path), "resume": observing.resumed(path)} if name in FORKS else {})


def main():
    assert ".release" in Path(dg.__file__).parts, __doc__
    for name in FILES:
        with tempfile.TemporaryDirectory() as folder:
            if name != "harbor" and not (packed := RELEASED / f"{name}.dgsim.gz").exists():
                globals()[name.replace("-", "_")](out := Path(folder, "new.dgsim"))
                packed.write_bytes(gzip.compress(out.read_bytes(), mtime=0))
            if not (expected := RELEASED / f"{name}.json.gz").exists():
                expected.write_bytes(gzip.compress(json.dumps(expectation(name, Path(folder))).encode(), mtime=0))
    file = PLAIN / "pins.json"
    pins = json.loads(file.read_text()) if file.exists() else {}
    pins |= {case: observing.pinned(case, compiled=False) for case in CASES if case not in pins}
    file.write_text(json.dumps(pins, indent=2) + "\n")


if __name__ == "__main__":
    main()
