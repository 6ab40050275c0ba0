"""The routes that change a run or branch it, and a viewer of several files."""

import json
import shutil

import pytest

import dgsim as dg
from cli.command import MODEL
from viz.client import Viewer
from viz.watched import wait_for, watched

SERVE = "--no-browser", "--port", 0
JSON = {"Content-Type": "application/json"}
REMOVAL = {"action": "remove", "agents": [3]}


def post(viewer, route, body, status=200, headers=JSON):
    return viewer.json(route, status=status, method="POST", body=json.dumps(body), headers=headers)


def files(viewer):
    return sorted(run["file"] for run in viewer.json("/api/runs")["runs"])


def test_a_live_run_journals_what_it_takes_and_is_forked(tmp_path):
    (tmp_path / "walk.py").write_text(MODEL)
    with watched(tmp_path, "run", "walk.py", "--no-compile", "--watch", "--paused", *SERVE) as (_, viewer):
        with viewer.events() as events:
            viewer.steer("step", count=2)
            wait_for(events, lambda state: state["interval"] == 2)
        assert (
            "Did you mean 'mood'"
            in post(viewer, "interventions", {"action": "params", "params": {"mod": 1}}, 400)["error"]
        )
        entries = [
            post(viewer, "interventions", REMOVAL),
            post(
                viewer, "interventions", {"action": "spawn", "type": "Walker", "count": 2, "fields": {"x": 1, "y": 2}}
            ),
        ]
        assert [(entry["interval"], entry["first_id"]) for entry in entries] == [(2, None), (2, 20)]
        assert viewer.state()["interventions"] == 2
        assert viewer.json("interventions") == {"interventions": entries}
        assert viewer.json("interventions?from=1") == {"interventions": entries[1:]}

        assert post(viewer, "explanations", {"agent": 3, "at": 1})["story"]["type"] == "Walker"
        assert "has no agent 99" in post(viewer, "explanations", {"agent": 99, "at": 1}, 400)["error"]
        assert "no interval 5" in post(viewer, "forks", {"at": 5}, 400)["error"]
        child = Viewer(f"http://127.0.0.1:{viewer.port}", post(viewer, "forks", {"at": 1}, 201)["id"])
        assert child.json("")["parent"].items() >= {"run": viewer.run, "at": 1, "file": "walk.dgsim"}.items()
        assert len(files(viewer)) == 2
        for each, walkers in ((viewer, 21), (child, 20)):
            with each.events() as events:
                each.steer("play")
                assert wait_for(events, lambda state: state["status"] == "done")["agents"] == {"Walker": walkers}
        assert "has ended" in post(viewer, "interventions", REMOVAL, 409)["error"]


@pytest.mark.parametrize(
    ("route", "body"), [("interventions", REMOVAL), ("forks", {"at": 2}), ("explanations", {"agent": 0, "at": 2})]
)
def test_only_json_from_the_viewers_own_page_is_taken(zoo, route, body):
    post(zoo, route, body, 409)
    post(zoo, route, body, 415, {"Content-Type": "text/plain"})
    post(zoo, route, body, 403, {**JSON, "Origin": "http://elsewhere.test"})
    for malformed in ({}, [], {**body, "more": 1}, {"at": -1}, {"at": 10**30}, {**REMOVAL, "agents": []}):
        post(zoo, route, malformed, 400)


def test_a_replay_shows_its_files_and_the_true_parents_beside_them(tmp_path):
    (tmp_path / "walk.py").write_text(MODEL)
    first = dg.run(tmp_path / "walk.py", out=tmp_path / "a.dgsim", compiled=False)
    last = first.fork(at=2, out=tmp_path / "b.dgsim").fork(at=3, out=tmp_path / "c.dgsim")
    dg.run(tmp_path / "walk.py", seed=1, out=tmp_path / "other.dgsim", compiled=False)
    shutil.copy(last.path, tmp_path / "copy.dgsim")
    with watched(tmp_path, "replay", "c.dgsim", "other.dgsim", "copy.dgsim", *SERVE) as (_, viewer):
        assert files(viewer) == ["a.dgsim", "b.dgsim", "c.dgsim", "other.dgsim"]
        assert viewer.json("")["parent"]["file"] == "b.dgsim"
        listing = viewer.json("/api/runs")
        names = {run["id"]: run["file"] for run in listing["runs"]}
        assert ([names[run] for run in listing["pair"]], listing["forks"]) == (["c.dgsim", "other.dgsim"], False)

    (tmp_path / "other.dgsim").replace(tmp_path / "b.dgsim")
    with watched(tmp_path, "replay", "c.dgsim", *SERVE) as (_, viewer):
        assert files(viewer) == ["c.dgsim"]
