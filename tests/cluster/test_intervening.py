"""Interventions and forks on a cluster give the embedded answer, and what was acknowledged is never lost."""

import json

import pytest

import dgsim as dg
from cli.command import dgsim
from cluster.harness import eventually
from dgsim.cluster.client import asking
from dgsim.steering.requests import hold
from dgsim_shared.cluster import messages
from dgsim_shared.records.interventions import Proposal, Remove
from dgsim_shared.records.steering import Pause, Play
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.blobs import key_for
from dgsim_stdb.stores.redis_store import SCRATCH, RedisStore, stored_generations
from engine import hive
from viz.watched import watched

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    live = dg.start(hive.written(tmp_path_factory.mktemp("hive")), paused=True, compiled=False)
    hive.meddle(live)
    live.play()
    return live.wait()


@pytest.fixture
def live(cluster, tmp_path):
    live = dg.start(hive.written(tmp_path), paused=True, compiled=False, keep_every=100, chunk_size=3, cluster=True)
    yield live
    live.abort()
    eventually(cluster.is_empty)


def run_id(run):
    with RunFile.open(run.path) as file:
        return file.record().id


@pytest.mark.parametrize("killed", ["coordinator", "stdb"])
def test_what_was_acknowledged_survives_a_killed_service_and_an_emptied_redis(cluster, live, here, killed):
    hive.meddle(live)
    cluster.scale(**{killed: 0})
    for node in cluster.nodes:
        node.flushdb()
    cluster.scale(**{killed: 1})
    live.play()
    assert live.wait().digest() == here.digest()
    assert live.interventions().equals(here.interventions())


def test_a_refusal_comes_back_and_the_state_can_be_read_on_the_way(live, tmp_path):
    live.step(2)
    with pytest.raises(dg.InputError, match="can't be 101"):
        live.set_params(gain=101)
    assert dgsim(tmp_path, "set", live.path, "gain=5").stdout == "At interval 2: set gain=5.\n"
    live.step()
    assert (live.intervals, live.agents("Bee").pollen.tolist()) == (3, [7] * 6)
    assert "3 of " in live._repr_html_()


def test_a_proposal_that_is_repeated_across_a_restart_happens_once(cluster, live):
    question = messages.Propose(Proposal("a" * 16, Remove((0,))))
    for _ in range(2):
        with asking(run_id(live)) as ask:
            verdict = eventually(lambda: not isinstance(answer := ask(question), messages.Standing) and answer)
        assert verdict.interval == 0
        cluster.scale(stdb=0)
        cluster.scale(stdb=1)
    assert len(live.interventions()) == 1


def test_workers_tell_the_viewer_the_same_story_and_leave_nothing_behind(cluster, live, here, tmp_path):
    new, store = hive.meddle(live), cluster.settings["DGSIM_STORE"]
    live.play()
    live.wait()
    RedisStore(store, "c" * 16, SCRATCH).put({key_for(b"of a viewer that died", 0): b"of a viewer that died"})
    with watched(tmp_path, "viz", "--dir", cluster.runs, "--port", 0) as (_, viewer):

        def ask(agent, at, status=200):
            body, route = json.dumps({"agent": agent, "at": at}), f"/api/runs/{run_id(live)}/explanations"
            return viewer.json(route, status=status, method="POST", body=body, headers=JSON)

        for agent, at in ((0, 3), (int(new[1]), 10)):
            assert ask(agent, at)["story"] == json.loads(json.dumps(here.explain(agent, at).to_dict()))
        assert "it had been removed" in ask(1, 4, 400)["error"]
    eventually(lambda: all(generation != SCRATCH for _, generation in stored_generations(store)))


def test_a_fork_of_an_interval_that_was_not_kept_is_computed_by_the_workers(cluster, live, here):
    hive.meddle(live)
    live.play()
    assert live.wait().fork(9, {"gain": 2}, cluster=True).digest() == here.fork(9, {"gain": 2}).digest()
    reseeded = live.fork(9, seed=5, paused=True, cluster=True)
    assert reseeded.intervals == 9
    reseeded.play()
    assert reseeded.wait().digest() == here.fork(9, seed=5).digest() != here.digest()
    with asking(run_id(live)) as ask:
        for _ in range(2):
            ask(messages.Fork(7, child := "b" * 16))
    with asking(child) as ask:
        assert hold(ask, Pause()).interval == 7
        ask(messages.Steer(Play()))
        eventually(lambda: ask(messages.Inquire()).status == "done")
    assert dg.open(cluster.runs / f"{child}.dgsim").digest() == here.digest()
