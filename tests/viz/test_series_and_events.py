"""Logged values at their exact times, and an agent's pending events."""

import pytest

import dgsim as dg
from viz.client import viewing

SOURCE = """\
import dgsim as dg

class Tank(dg.Agent):
    level: float

model = dg.Model("tanks", dt=2)
model.chart("level")

@model.setup
def setup(world, params):
    world.spawn(Tank, 7)
    world.schedule(inspect, [120, 105, 115, 108, 110], to=5, value=[1, 2, 3, 4, 5])

@model.event(Tank, on_spawn=True)
def flow(me, ctx):
    if ctx.time > 10 or me.id > 0:
        for _ in range(2):
            me.level += ctx.rng.normal()
            ctx.log("level", value=me.level)
    ctx.log("noise", value=99)
    ctx.schedule(flow, ctx.rng.exponential(0.5))

@model.event(Tank, label="Inspect")
def inspect(me, ctx):
    pass

@model.behavior(Tank, every=4)
def dip(me, ctx):
    ctx.log("dip", value=ctx.interval)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("tanks") / "tanks.py"
    path.write_text(SOURCE)
    return dg.run(path, intervals=10, keep_every=5, chunk_size=3, out=path.with_suffix(".dgsim"), compiled=False)


@pytest.fixture(scope="module")
def viewer(run):
    with viewing(run.path) as viewer:
        yield viewer


def logged(run, agent):
    records = run.log().query(f"kind == 'level' and agent == {agent}")
    return {"id": agent, "times": records["time"].tolist(), "values": records["value"].tolist(), "thinned": False}


def test_a_series_is_the_log_of_the_first_few_agents_or_of_the_chosen_one(run, viewer):
    assert viewer.json("series?kind=level") == {"to": 10, "agents": [logged(run, agent) for agent in range(4)]}
    assert viewer.json("series?kind=level&agent=6")["agents"] == [logged(run, 6)]
    assert [trace["id"] for trace in viewer.json("series?kind=level&to=5")["agents"]] == [1, 2, 3, 4]
    (dips,) = viewer.json("series?kind=dip&agent=2")["agents"]
    assert (dips["times"], dips["values"]) == ([0, 8, 16], [0, 4, 8])
    assert viewer.json("series?kind=nothing") == viewer.json("series?kind=level&from=11") == {"to": 10, "agents": []}
    assert "kind=stock" in viewer.refusal("series", 400)


@pytest.mark.parametrize(("limit", "size"), [("MOST_INTERVALS", 3), ("MOST_RECORDS_READ", 150)])
def test_a_long_series_comes_in_parts_that_join_up(run, viewer, monkeypatch, limit, size):
    monkeypatch.setattr(f"dgsim_viz.step_charts.{limit}", size)
    parts = [viewer.json("series?kind=level&agent=3")]
    while parts[-1]["to"] < 10:
        parts.append(viewer.json(f"series?kind=level&agent=3&from={parts[-1]['to'] + 1}"))
    assert len(parts) > 2
    assert [value for part in parts for trace in part["agents"] for value in trace["values"]] == logged(run, 3)[
        "values"
    ]


def test_a_dense_series_is_thinned_to_true_points_with_its_peaks_and_its_end(run, viewer, monkeypatch):
    monkeypatch.setattr("dgsim_viz.step_charts.MOST_POINTS", 12)
    whole, (thin,) = logged(run, 1), viewer.json("series?kind=level&agent=1")["agents"]
    assert thin["thinned"]
    assert len(thin["values"]) <= 12 < len(whole["values"])
    assert {min(whole["values"]), max(whole["values"]), whole["values"][-1]} <= set(thin["values"])
    points = zip(whole["times"], whole["values"], strict=True)
    assert all(point in points for point in zip(thin["times"], thin["values"], strict=True))


def test_an_agents_pending_events_are_listed_in_time_order(viewer, monkeypatch):
    agent = viewer.frame("10?agent=5")["agent"]
    (flow, *inspections) = agent["events"]
    assert (agent["pending"], flow["handler"], flow["sender"]) == (6, "flow", 5)
    assert 20 <= flow["time"] < 100
    assert inspections == [
        {"time": time, "handler": "inspect", "sender": dg.NOBODY, "value": value}
        for time, value in [(105, 2), (108, 4), (110, 5), (115, 3), (120, 1)]
    ]
    assert viewer.frame("10?agent=4")["agent"]["pending"] == 1

    monkeypatch.setattr("dgsim_viz.agents.LISTED_EVENTS", 2)
    assert viewer.frame("10?agent=5")["agent"] == agent | {"events": agent["events"][:2]}
