"""Times the reading of a network of a million nodes from each kind of file, and measures its peak memory.

Run it on a quiet machine: python benchmarks/street_loading.py FOLDER. It writes its files there, once, so that another
release can be measured on the same ones.
"""

import argparse
import math
import multiprocessing
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

BLOCKS_IN_A_WAY = 5
CLASSES = ("residential", "residential", "service", "tertiary", "footway", "primary")


def write(folder: Path, nodes: int) -> None:
    """A shaken grid, with a junction at every node, and about five tags on each way."""
    import osmium
    import pyogrio

    rng, side = np.random.default_rng(0), math.ceil(math.sqrt(nodes))
    places = (np.stack(np.mgrid[:side, :side], axis=-1) + rng.uniform(-0.3, 0.3, (side, side, 2))) * 0.0009 + (24, 60)
    ids = 10**9 + 7 * np.arange(side**2).reshape(side, side)
    ways = (
        line[at : at + BLOCKS_IN_A_WAY + 1] for line in (*ids, *ids.T) for at in range(0, side - 1, BLOCKS_IN_A_WAY)
    )
    with (folder / "grid.osm").open("w") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<osm version="0.6">\n')
        for node, (lon, lat) in zip(ids.ravel().tolist(), places.reshape(-1, 2).tolist(), strict=True):
            file.write(f'<node id="{node}" version="1" lat="{lat:.7f}" lon="{lon:.7f}"/>\n')
        for way, members in enumerate(ways, 1):
            tags = {"highway": CLASSES[way % 6], "name": f"Street {way // 9}", "maxspeed": 30 + way % 5 * 10}
            tags |= {"surface": "asphalt", "oneway": "yes" if way % 7 == 0 else "no"}
            said = "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
            refs = "".join(f'<nd ref="{node}"/>' for node in members.tolist())
            file.write(f'<way id="{way}" version="1">{refs}{said}</way>\n')
        file.write("</osm>\n")
    with osmium.SimpleWriter(str(folder / "grid.osm.pbf")) as writer:
        osmium.apply(str(folder / "grid.osm"), writer)
    pyogrio.read_dataframe(folder / "grid.osm.pbf", layer="lines").to_file(folder / "ogr2ogr.gpkg", layer="lines")


def measure(path: Path, options: dict[str, Any]) -> tuple[float, float, float, int]:
    """Up to the start of setup, when the layer has been read, stored and opened. osmium's own process counts too."""
    import dgsim as dg

    class Ready(BaseException):
        pass

    def setup(world: dg.World, _: dg.Params) -> None:
        raise Ready(len(world.layers.streets.nodes))

    warnings.simplefilter("ignore")
    model, began = dg.Model("loading", space=dg.Earth()), time.perf_counter()
    model.network("streets", path, **options)
    model.setup(setup)
    try:
        dg.run(model, 0)
    except Ready as ready:
        uses = [resource.getrusage(whose) for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
        peak = max(use.ru_maxrss for use in uses) * (1 if sys.platform == "darwin" else 1024)
        return time.perf_counter() - began, sum(use.ru_utime + use.ru_stime for use in uses), peak, ready.args[0]
    raise AssertionError("setup did not run")


def alone(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    options = parser.parse_args()
    if not (options.folder / "ogr2ogr.gpkg").exists():
        options.folder.mkdir(parents=True, exist_ok=True)
        alone(write, options.folder, options.nodes)
    print(f"{'file':14}{'mode':7}{'nodes':>10}{'clock, s':>10}{'processor, s':>14}{'peak, GB':>10}")
    for name, mode in [("grid.osm.pbf", None), ("grid.osm.pbf", "drive"), ("grid.osm", None), ("ogr2ogr.gpkg", None)]:
        clock, processor, peak, nodes = alone(measure, options.folder / name, {"mode": mode, "oneway": bool(mode)})
        print(f"{name:14}{mode or '':7}{nodes:10,}{clock:10.1f}{processor:14.1f}{peak / 1e9:10.2f}", flush=True)


if __name__ == "__main__":
    main()
