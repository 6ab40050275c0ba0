"""Values reach a person with their own names and all their digits."""

import math

import numpy as np
import pytest

import dgsim as dg
from dgsim.terminal.run_reports import description
from dgsim_stdb.runfile.file import RunFile
from promises.observing import dgsim
from viz.client import viewing

SOURCE = """\
import enum
import numpy as np
import dgsim as dg

Health = enum.IntEnum("Health", {"WELL": 0, "ILL": 1})
Door = enum.IntEnum("Door", {"OPEN": 0, "SHUT": 1})

class Params(dg.Params):
    start: Health = Health.WELL
    gate: Door | None = None
    reach: float = float("inf")
    tags: tuple[int, float] = (2**53 + 1, 0.5)

class Person(dg.Agent):
    state: Health
    serial: int
    mass: np.float32
    far: float
    taste: dg.Vector = dg.zeros(2)
    shop: dg.Ref["Shop"]

class Shop(dg.Agent):
    state: Door

model = dg.Model("names", params=Params, intervals=9)
model.metric("shut", dg.Count(Shop, where="state == SHUT"))
model.stop_when("shut == 2")

@model.setup
def setup(world, params):
    world.spawn(Person, 1, serial=10**16 + 1, mass=0.1, far=-np.inf, taste=[1234.56, np.nan])
    world.spawn(Shop, 1)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    (path := tmp_path_factory.mktemp("names") / "names.py").write_text(SOURCE)
    live = dg.start(path, seed=2**63 - 1, out=path.with_suffix(".dgsim"), compiled=False, paused=True)
    live.step(1)
    live.set([0, 1], state=1)
    live.set(0, state=1, far=math.inf)
    live.set(1, state=1)
    live.set(live.spawn("Shop", state=0), state=np.ones(1, int))
    live.set_params(start="ILL", gate=1, reach=2.0)
    live.play()
    return live.wait()


@pytest.fixture(scope="module")
def viewer(run):
    with viewing(run.path) as viewer:
        yield viewer


def test_the_journal_names_the_member_of_the_agents_own_enum(viewer):
    assert [entry["texts"] for entry in viewer.json("interventions")["interventions"]] == [
        {"state": "1"},
        {"state": "ILL", "far": "inf"},
        {"state": "SHUT"},
        {"state": "OPEN"},
        {"state": "SHUT"},
        {"start": "ILL", "gate": "SHUT", "reach": "2"},
    ]


def test_info_names_members_too(run):
    with RunFile.open(run.path) as file:
        text = description(file, "names")
    for words in (
        "set state=SHUT of agent 1",
        "set start=ILL, gate=SHUT, reach=2.0",
        "start=ILL, gate=SHUT, reach=2.0, tags",
    ):
        assert words in text


def test_what_json_would_spoil_comes_as_text_too(viewer):
    params = {"start": "WELL", "gate": None, "reach": "inf", "tags": f"[{2**53 + 1},0.5]"}
    assert viewer.json("")["texts"] == {"seed": str(2**63 - 1), "params": params}
    assert viewer.frame("0?agent=0")["agent"]["texts"] == {
        "id": "0",
        "state": "WELL",
        "serial": str(10**16 + 1),
        "mass": "0.1",
        "far": "-inf",
        "taste": "[1234.56, nan]",
        "shop": "nobody",
    }


def test_the_state_names_the_condition_that_ended_the_run_and_a_fork_there_is_told_of_it(run, viewer, tmp_path, capsys):
    assert viewer.state().items() >= {"interval": 2, "stop": "shut == 2"}.items()
    assert dgsim("fork", run.path, "--out", tmp_path / "fork.dgsim")[0] == 0
    assert "as shut == 2. While that holds the fork ends too" in " ".join(capsys.readouterr().err.split())
