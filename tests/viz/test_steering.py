"""Real runs, embedded and on a cluster, watched and steered through the routes that the page uses."""

import json
import signal

import numpy as np
import pytest

import dgsim as dg
from cli.command import MODEL, dgsim, started
from cluster.harness import eventually
from dgsim.cluster.session import Session
from dgsim.watcher import Watcher
from dgsim_shared.cluster import messages
from dgsim_shared.cluster.broker import Broker
from dgsim_shared.records.steering import Step
from viz.watched import wait_for, watched

RUN = ("run", "walk.py", "--no-compile", "--out", "run.dgsim", "--intervals", 12, "--keep-every", 5, "--json")
CRAWL = ("--pace", 0.001)
"""The first interval begins at once, and the second would in a quarter of an hour."""
WATCH = ("--watch", "--no-browser")


@pytest.fixture(autouse=True)
def model(tmp_path):
    (tmp_path / "walk.py").write_text(MODEL)


@pytest.fixture(scope="module")
def unsteered(tmp_path_factory):
    (path := tmp_path_factory.mktemp("unsteered") / "walk.py").write_text(MODEL)
    return dg.run(path, intervals=12, compiled=False)


@pytest.fixture
def cluster_viewer(cluster, tmp_path, monkeypatch):
    with watched(tmp_path, "viz", "--dir", cluster.runs, "--port", 0) as (_, viewer):
        monkeypatch.setenv("DGSIM_VIZ", f"http://127.0.0.1:{viewer.port}/")
        yield viewer


@pytest.fixture
def embedded_flags():
    return "--port", 0


@pytest.fixture
def cluster_flags(cluster_viewer):
    return ("--cluster",)


def steer_to_the_end(folder, flags, unsteered):
    with watched(folder, *RUN, *WATCH, *CRAWL, *flags) as (process, viewer), viewer.events() as events:
        assert wait_for(events, lambda state: state["interval"] == 1)["pace"] == 0.001
        viewer.steer("pause")
        viewer.steer("pace", pace=None)
        for interval in (2, 3):
            viewer.steer("step")
            wait_for(events, lambda state, interval=interval: state["interval"] >= interval)
        state = next(events)  # the repeat, two seconds on
        assert (state["interval"], state["paused"], state["pace"]) == (3, True, None)
        frame = viewer.frame(3)
        walkers = unsteered.agents("Walker", at=3).set_index("id").loc[frame.types["Walker"]["ids"]]
        np.testing.assert_allclose(frame.positions("Walker"), walkers[["x", "y"]], atol=1e-8)
        viewer.steer("play")
        ranges = wait_for(events, lambda state: state["status"] == "done")["kept"]
        kept = {interval for first, last, step in ranges for interval in range(first, last + 1, step)}
        assert kept - {1, 2} == {0, 3, 5, 10, 12}  # it rested at 3, and perhaps long enough at the two before
        assert json.loads(process.stdout.readline())["digest"] == unsteered.digest()
        assert viewer.frame(5)["interval"] == 5
        if "--cluster" not in flags:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0
        assert not {"Stopping", "Traceback"} & set(process.stderr.read().split())


def test_steering_an_embedded_run_changes_no_result(tmp_path, embedded_flags, unsteered):
    steer_to_the_end(tmp_path, embedded_flags, unsteered)


def test_steering_a_cluster_run_changes_no_result(tmp_path, cluster_flags, cluster, unsteered):
    steer_to_the_end(tmp_path, cluster_flags, unsteered)
    eventually(cluster.is_empty)


def test_an_aborted_run_is_resumed_and_watched_again(tmp_path, embedded_flags, unsteered):
    with watched(tmp_path, *RUN, *WATCH, *CRAWL, *embedded_flags) as (process, viewer), viewer.events() as events:
        wait_for(events, lambda state: state["interval"] == 1)
        viewer.steer("abort")
        assert json.loads(process.stdout.readline())["status"] == "stopped"
        assert wait_for(events, lambda state: state["status"] == "stopped")["kept"] == [[0, 1, 1]]
        process.terminate()
        assert process.wait() == 1
        assert "dgsim resume run.dgsim" in process.stderr.read()
    with watched(tmp_path, "resume", "run.dgsim", "--json", *WATCH, "--pace", 50, *embedded_flags) as (process, viewer):
        assert json.loads(process.stdout.readline())["digest"] == unsteered.digest()
        assert viewer.frame("newest")["interval"] == 12


def test_ctrl_c_stops_a_paused_run_and_its_viewer(tmp_path, embedded_flags):
    with watched(tmp_path, *RUN, *WATCH, *CRAWL, *embedded_flags) as (process, viewer), viewer.events():
        viewer.steer("pause")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130, process.stderr.read()
    assert dg.open(tmp_path / "run.dgsim").status == "stopped"


def test_a_failed_run_tells_the_page_why(tmp_path, embedded_flags):
    with watched(tmp_path, *RUN, *WATCH, "--set", "fail_at=2", *embedded_flags) as (process, viewer):
        with viewer.events() as events:
            assert "tripped" in wait_for(events, lambda state: state["status"] == "failed")["message"]
        process.stdout.readline()
        process.terminate()
        assert process.wait() == 1


def test_a_pause_outlasts_the_services_and_a_repeated_step_is_taken_once(tmp_path, cluster_flags, cluster):
    with watched(tmp_path, *RUN, *WATCH, *CRAWL, *cluster_flags) as (process, viewer), viewer.events() as events:
        wait_for(events, lambda state: state["interval"] == 1)
        viewer.steer("pause")
        viewer.steer("pace", pace=None)
        cluster.scale(stdb=0, coordinator=0)
        assert b"No stdb service" in viewer.steer("play", 503)
        cluster.scale(stdb=1, coordinator=1)
        with Broker(cluster.settings["DGSIM_BROKER"]) as broker:
            for _ in range(3):
                broker.send(messages.STDB, messages.Request("c" * 16, 1, viewer.run, messages.Steer(Step())))
            assert Session(broker, viewer.run, Watcher()).ask(messages.Inquire()).steering.hold_at == 2
        eventually(lambda: viewer.state()["interval"] == 2)
        viewer.steer("abort")
        assert process.wait() == 1
    assert dg.open(tmp_path / "run.dgsim").intervals == 2


def test_replay_opens_a_browser_and_never_loads_the_engine(tmp_path, unsteered, monkeypatch):
    (browser := tmp_path / "browser").write_text('#!/bin/sh\necho "$1" > opening && mv opening opened\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    with (
        (tmp_path / "said").open("w") as said,
        started(tmp_path, "replay", unsteered.path, "--port", 0, stderr=said) as process,
    ):
        eventually(lambda: (tmp_path / "opened").exists() and "Ctrl-C" in (tmp_path / "said").read_text())
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    said = (tmp_path / "said").read_text()
    assert f"Watch at {(tmp_path / 'opened').read_text()}" in said
    assert "dgsim_viz" in said
    assert "dgsim_worker" not in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*RUN, "--port", 0), "needs --watch"),
        ((*RUN, "--pace", "nan"), "intervals a second"),
        ((*RUN, *WATCH, "--cluster"), "DGSIM_VIZ"),
        (("replay", "walk.py"), "not a run file"),
    ],
)
def test_a_mistake_is_told_before_anything_is_run(tmp_path, arguments, message):
    assert message in dgsim(tmp_path, *arguments, status=2).stderr
    assert not list(tmp_path.glob("*.dgsim"))
