"""A run file that was written once, in format 1, and what every later dgsim must read in it."""

import numpy as np
import pytest
import shapely

import dgsim as dg
from dgsim_stdb.layer_format.checks import read_layer
from dgsim_stdb.runfile.file import RunFile
from promises.forgery import HARBOR
from promises.readers import refusals

DIGESTS = ["eff8b0b557d868052254fcc08424599e", "e8895ef7170738c02bdc55a23ede4553", "1cb5d9c2726ef4409bb78255f88944da"]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "harbor.dgsim").write_bytes(HARBOR)
    return dg.open(tmp_path / "harbor.dgsim")


def test_every_reader_takes_it(run):
    assert refusals(run.path) == {}


def test_its_states(run):
    assert (run.status, run.intervals) == ("done", 4)
    assert [run.digest(at) for at in (0, 2, 4)] == DIGESTS
    assert run.agents("Boat").to_dict("list") == {
        "id": [0, 3, 8],
        "lon": [26.99, 27.0, 27.01],
        "lat": [60.0, 60.01, 60.01],
        "alt": [0, 0, 0],
        "name": ["Åland", "Ferry", "Tug"],
        "load": [1, 1, 0],
        "sailed": [60, 60, 40],
        "soundings_0": [3, 2, 2],
        "soundings_1": [0, 0, 1],
    }
    assert run.agents("Boat", at=2, where="load == EMPTY").name.tolist() == ["Åland", "=1+1"]
    assert run.agents("Ferry").office.tolist() == [2]
    assert run.track(2)[["interval", "bells", "is_open"]].to_numpy().tolist() == [[0, 0, 1], [2, 2, 1], [4, 3, 0]]
    assert run.agents("Patch").depth.tolist() == [1, 2, 3, 4]


def test_its_metrics_log_and_journal(run):
    assert run.metrics().to_dict("list") == {
        "interval": [0, 1, 2, 3, 4],
        "time": [0, 10, 20, 30, 40],
        "sailed": [0, 30, 60, 100, 160],
        "rung": [0, 1, 1, 0, 1],
    }
    assert run.log()[["time", "kind", "value"]].to_numpy().tolist() == [
        [0, "bell", 1],
        [15, "bell", 2],
        [30, "bell", 3],
    ]
    assert run.interventions()[["interval", "action", "details"]].to_numpy().tolist() == [
        [2, "params", {"params": {"speed": 2.0}}],
        [2, "set", {"agents": (0,), "fields": {"load": "FULL"}}],
        [2, "spawn", {"type": "Boat", "count": 1, "fields": {"lon": 27.01, "lat": 60.01, "name": "Tug"}}],
        [2, "remove", {"agents": (1,)}],
        [2, "fire", {"label": "Close", "agents": None, "value": 0.0}],
    ]


def test_its_layers(run):
    with RunFile.open(run.path) as file:
        depth, basins, lanes = (read_layer(file, layer) for layer in file.spec().layers.values())
    assert depth["cells"].tolist() == [[1, 2], [3, 4]]
    boxes = [shapely.Polygon(ring).bounds for ring in np.split(basins["points"], basins["rings"][1:-1])]
    assert boxes == [(26.9, 59.9, 27.005, 60.1), (27.005, 59.9, 27.1, 60.1)]
    assert lanes["piece_cost"].round().tolist() == [558, 1114, 558]


def test_its_model_goes_on_from_it_with_its_pending_events(run):
    child = run.fork(4, intervals=5)
    assert child.metrics().sailed.tolist()[-2:] == [160, 220]
    assert child.log().time.tolist() == [0, 15, 30, 45]
