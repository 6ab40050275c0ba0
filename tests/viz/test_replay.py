"""What a stored run answers, and what it refuses."""

import json
import shutil

import numpy as np
import pytest

import dgsim as dg
from dgsim_shared.records.spec import Metric, Space
from stdb.fake_run import FakeRun, altered, state_at
from viz.client import viewing
from viz.stored import store

LINE = Space("plane", 10, 10)


def test_the_state_says_which_intervals_there_are(zoo):
    assert zoo.json("/api/runs")["runs"][0]["state"] == {
        "status": "done",
        "interval": 7,
        "until": 1000,
        "agents": {"Animal": 40, "Wolf": 13, "Market": 1},
        "kept": [[0, 6, 2], [7, 7, 1]],
        "interventions": 0,
        "steerable": False,
        "paused": False,
        "pace": None,
        "message": None,
        "stop": None,
    }
    assert zoo.frame("newest")["interval"] == 7


def test_a_type_is_shown_as_its_base_is_unless_it_says_otherwise(tmp_path, monkeypatch):
    monkeypatch.setattr("stdb.fake_run.SHOWS", {"Wolf": {"size": 9}, "Animal": {"color": "mood", "size": 2}})
    with viewing(FakeRun(tmp_path / "zoo.dgsim").finish()) as viewer:
        types = {kind["name"]: kind for kind in viewer.json("")["types"]}
    assert types["Wolf"]["show"] == {"color": "mood", "size": 9}
    assert (types["Market"]["show"], types["Market"]["spatial"]) == ({}, False)
    assert {"name": "mood", "kind": "enum", "members": {"CALM": 0, "ANGRY": 1}, "to": "Mood"} in types["Wolf"]["fields"]


def test_metrics_cover_intervals_that_were_not_kept(zoo):
    expected = {"intervals": [3, 4, 5], "values": {"wolves": [17, 16, 15], "mean": [1, None, 5 / 3]}}
    assert zoo.json("metrics?from=3&to=5") == expected
    assert zoo.json("metrics")["intervals"] == list(range(8))
    assert zoo.json("metrics?from=8") == {"intervals": [], "values": {"wolves": [], "mean": []}}


def test_a_track_lasts_as_long_as_its_agent(zoo):
    track = zoo.json("agents/5")
    assert (track["type"], track["intervals"]) == ("Wolf", [0, 2, 4])
    wolves = [state_at(interval)["Wolf"] for interval in (0, 2, 4)]
    assert track["fields"]["lat"] == [table["lat"][table["id"] == 5][0] for table in wolves]
    assert zoo.json("agents/60?from=3&to=6")["fields"] == {"id": [60, 60], "price": [0.1 + 0.2] * 2}


def test_a_track_is_thinned_over_its_agents_life_and_not_over_the_run(show, monkeypatch):
    monkeypatch.setattr("dgsim_viz.agents.TRACK_POINTS", 5)
    lives = {0: range(41), 1: range(11, 15), 3: range(22, 31), 4: range(40, 41)}
    viewer = show(Space("none"), [{"id": [id for id in lives if at in lives[id]]} for at in range(41)])
    tracks = {id: viewer.json(f"agents/{id}")["intervals"] for id in lives}
    assert tracks == {0: [0, 10, 20, 30, 40], 1: [11, 12, 13, 14], 3: [22, 24, 26, 28, 30], 4: [40]}
    assert "Agent 2 came after interval 21, and was gone before the next" in viewer.refusal("agents/2", 404)
    assert "none has had it" in viewer.refusal("agents/5", 404)


def test_a_groups_peak_stays_although_the_whole_has_none(tmp_path, monkeypatch):
    monkeypatch.setattr("dgsim_viz.metric_points.MOST_POINTS", 12)

    class Dot(dg.Agent):
        side: int

    model = dg.Model("dots", intervals=40)
    model.metric("dots", dg.Count(Dot, by="side"))
    model.setup(lambda world, params: world.spawn(Dot, 1))

    @model.behavior(Dot)
    def cross(me, ctx):
        me.side = ctx.interval == 16

    with viewing(dg.run(model, out=tmp_path / "dots.dgsim", compiled=False).path) as viewer:
        told = viewer.json("metrics")
    assert len(told["intervals"]) <= 12
    assert told["groups"]["dots"]["lines"][1]["values"] == [int(at == 17) for at in told["intervals"]]


def test_thinned_metrics_keep_every_peak_and_their_ends(show, monkeypatch):
    monkeypatch.setattr("dgsim_viz.metric_points.MOST_POINTS", 20)
    monkeypatch.setattr("dgsim_viz.metric_points.BLOCK_INTERVALS", 64)
    values = {"a": np.zeros(200), "b": np.ones(200)}
    values["a"][[36, 37, 38, 131]], values["b"][[39, 170]] = (np.nan, 9, np.inf, -4), (7, 5)
    declared = tuple(Metric(name, "count", "Dot") for name in values)
    viewer = show(Space("none"), [{"id": [0]}] * 200, metrics=declared, values=values)
    for query, wanted in (("", {0, 37, 39, 131, 170, 199}), ("?from=38&to=171", {38, 39, 131, 170, 171})):
        intervals = (told := viewer.json(f"metrics{query}"))["intervals"]
        assert (intervals[0], intervals[-1]) == (min(wanted), max(wanted))
        assert wanted <= set(intervals) and len(intervals) <= 20
        assert told["values"]["b"] == values["b"][intervals].tolist()


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/api/runs/nope", 404, "no run 'nope'"),
        ("/api/runs/..%2Fzoo/events", 404, "not found"),
        ("/api/runs/%00/frames/0", 404, "no run"),
        ("frames/3", 404, "not kept. The nearest kept: 2 and 4"),
        ("frames/8", 404, "Its intervals are 0 to 7"),
        ("frames/-1", 400, "whole number"),
        ("frames/1.5", 400, "whole number"),
        ("frames/" + "9" * 19, 400, "18 digits"),
        ("frames/0?from=x", 400, "`from`"),
        ("frames/0?color=moood", 400, "Did you mean 'mood'"),
        ("frames/0?color=name", 400, "a number named 'name'"),
        ("frames/0/Wolf/20", 404, "Wolf has 20 rows"),
        ("frames/0/wolf/0", 404, "Did you mean 'Wolf'"),
        ("agents/999", 404, "No agent has the id 999, and none has had it. The highest so far is 60."),
        ("agents/5?from=6", 404, "at none of those intervals. It lived from 0 to 4."),
        ("metrics?from=5&to=2", 400, "after `to`"),
        ("layers/dme", 404, "Did you mean 'dem'"),
        ("layers/dem?size=99999", 400, "from 1 to 2048"),
    ],
)
def test_a_bad_request_is_told_why(zoo, path, status, message):
    assert message in zoo.refusal(path, status)


def test_a_replay_is_not_steered(zoo, tmp_path):
    assert b"has ended" in zoo.steer("pause", 409)
    run = FakeRun(tmp_path / "going.dgsim")
    run.archiver.sweep()
    with run.file, viewing(run.file.path) as viewer:
        assert b"--watch" in viewer.steer("pause", 409)


def test_a_damaged_file_is_named_and_never_drawn(tmp_path):
    path = store(tmp_path / "hurt.dgsim", LINE, [{"id": [7, 8, 9], "x": [0.123] * 3, "y": [0.456] * 3}])
    altered(path, "UPDATE blobs SET data = x'00', stride = 0 WHERE length(data) <= 24")
    with viewing(path) as viewer:
        assert "hurt.dgsim is damaged" in viewer.refusal("frames/0", 500)


def test_a_file_that_is_replaced_or_deleted_is_not_mistaken(zoo_file, tmp_path):
    path = shutil.copy(zoo_file, tmp_path / "run.dgsim")
    with viewing(path) as viewer:
        viewer.frame(0)
        store(tmp_path / "other.dgsim", LINE, [{"id": [0], "x": [1.0], "y": [1.0]}]).replace(path)
        assert "another run" in viewer.refusal("frames/0", 404)
        path.unlink()
        assert "deleted" in viewer.refusal("frames/0", 404)
        assert viewer.json("/api/runs")["runs"] == []


def test_the_list_notices_that_an_ended_run_goes_on(tmp_path):
    path = FakeRun(tmp_path / "zoo.dgsim").advance(2).finish("stopped")
    with viewing(path) as viewer:

        def listed():
            state = viewer.json("/api/runs")["runs"][0]["state"]
            return state["status"], state["interval"]

        assert listed() == listed() == ("stopped", 2)
        run = FakeRun(path, resume=True)
        assert listed() == ("running", 2)
        run.advance(3).finish()
        assert listed() == ("done", 5)


def test_a_folder_lists_the_runs_that_can_be_read_and_their_names_stay_text(tmp_path):
    name, dot = "<script>alert(1)</script>", {"id": [0], "x": [1.0], "y": [1.0]}
    with viewing(tmp_path, cluster=True, basemap="https://tiles.invalid/{z}/{x}/{y}.png") as viewer:
        assert viewer.json("/api/runs")["runs"] == []
        store(tmp_path / f"{'a' * 16}.dgsim", LINE, [dot], run_id="a" * 16, name=name)
        (tmp_path / f"{'b' * 16}.dgsim").write_text("not a run")
        with viewer.open("/api/runs") as response:
            listing = json.load(response)
    assert [(run["id"], run["name"]) for run in listing["runs"]] == [("a" * 16, name)]
    assert listing["basemap"] == "https://tiles.invalid/{z}/{x}/{y}.png"
    assert (response.headers["Content-Type"], response.headers["X-Content-Type-Options"]) == (
        "application/json",
        "nosniff",
    )
