"""A small run of each bundled model, and what comes of its stored first state."""

import gzip

import dgsim as dg
from promises import observing

BUNDLED = observing.HERE / "bundled"

CASES = {
    "contacts": (30, {"people": 200}),
    "crowd": (60, {"people": 60}),
    "epidemic": (40, {"people": 400}),
    "evacuation": (30, {"people": 100}),
    "flocking": (20, {"birds": 60}),
    "flood": (40, {"cars": 40}),
    "inventory": (30, {"shops": 10}),
    "land-use": (5, {"terrain": "terrain.tif", "growth": 10}),
    "red-blue": (80, {"terrain": "terrain.tif", "agents": 54, "firepower": 20}),
    "schelling": (8, {"width": 20, "height": 15}),
    "traffic": (100, {"cars": 40}),
    "wolf-sheep": (20, {"width": 20, "height": 15, "wolves": 0.05}),
}
"""Intervals and parameters."""


def continued(name, folder):
    """It leaves the run in the folder."""
    (path := folder / f"{name}.dgsim").write_bytes(gzip.decompress((BUNDLED / f"{name}.dgsim.gz").read_bytes()))
    assert observing.dgsim("resume", path, "--intervals", CASES[name][0])[0] == 0
    return observing.ending(dg.open(path))
