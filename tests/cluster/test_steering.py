"""Commands outlast the stdb service, and wait for nobody's run file."""

import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from cluster.foragers import HELD_AT, Foragers, assert_ends_well
from cluster.harness import eventually
from dgsim.cluster.client import asking
from dgsim.steering.requests import hold
from dgsim_shared.cluster.messages import Inquire, Propose, Standing, Steer
from dgsim_shared.records.interventions import Proposal, Remove
from dgsim_shared.records.steering import Abort, Pace, Pause, Play, Step
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.sqlite import LOCK_TIMEOUT_S
from dgsim_stdb.service.hosting import Host


def submitted(cluster, foragers, *arguments):
    client = foragers.submit(*arguments)
    eventually(lambda: "paused" in foragers.said() or client.poll() is not None)
    return client, cluster.runs / f"{foragers.record().id}.dgsim"


def record_in(path):
    with RunFile.open(path) as file:
        return file.record()


def lock(path):
    """The stdb service's next write waits for this, as its next command would for a very large interval."""
    connection = sqlite3.connect(path, isolation_level=None, timeout=60)
    connection.execute("BEGIN IMMEDIATE")
    return closing(connection)


@pytest.mark.parametrize("fate", ["terminated", "killed with Redis", "killed before it could write"])
def test_a_pause_and_a_pace_outlast_the_stdb_service(cluster, foragers, embedded, fate):
    client, path = submitted(cluster, foragers, "--paused", "--keep-every", "100")
    with asking(path.stem) as ask:
        hold(ask, Step(2))
        if fate == "killed before it could write":
            with lock(path):
                ask(Steer(Pace(50)))
                cluster.scale(stdb=0)
        elif fate == "terminated":
            ask(Steer(Pace(50)))
            assert cluster.terminate("stdb").wait() == 0
        else:
            ask(Steer(Pace(50)))
            eventually(lambda: record_in(path).steering.pace)
            cluster.scale(stdb=0)
            for node in cluster.nodes:
                node.flushdb()
        cluster.scale(stdb=1)
        eventually(lambda: (standing := ask(Inquire())).is_held or standing.status != "running")
        standing = ask(Inquire())
        assert (standing.status, standing.interval, standing.steering.pace) == ("running", 2, 50)
        ask(Steer(Play()))
    assert_ends_well(client, cluster, foragers, embedded)


def test_a_command_that_only_redis_has_is_read_before_strays_are_cleared(cluster, foragers, embedded):
    client, path = submitted(cluster, foragers, "--paused")
    with asking(path.stem) as ask:
        with lock(path):
            ask(Steer(Pace(50)))
            cluster.scale(stdb=0)
        host = Host(cluster.runs, cluster.settings["DGSIM_STORE"], mock.Mock(), slow_lanes := mock.Mock())
        host.recover()
        host.tick()
        for call in slow_lanes.add.call_args_list:
            call.args[1]()
        assert host.standing(path.stem).steering.pace == 50
        host.suspend()
        cluster.scale(stdb=1)
        ask(Steer(Play()))
    assert_ends_well(client, cluster, foragers, embedded)


def test_a_run_that_has_ended_is_resumed_unpaused(cluster, foragers, embedded):
    client, path = submitted(cluster, foragers, "--paused", "--pace", "0.01")
    with asking(path.stem) as ask:
        ask(Steer(Abort()))
    client.wait()
    assert_ends_well(foragers.command("resume", foragers.out, "--cluster"), cluster, foragers, embedded)


def test_while_one_run_is_archived_it_answers_and_another_goes_from_start_to_end(cluster, foragers, embedded, tmp_path):
    client, path = submitted(cluster, foragers, "--paused")
    (tmp_path / "other").mkdir()
    with asking(path.stem, LOCK_TIMEOUT_S / 2) as ask, closing(Foragers(tmp_path / "other")) as other:
        with lock(path):
            ask(Steer(Step(HELD_AT)))
            eventually(lambda: ask(Steer(Pace(None))).interval == HELD_AT)
            assert ask(Steer(Pause())).steering.hold_at == HELD_AT
            assert isinstance(ask(Propose(Proposal("c" * 16, Remove((10**6,))))), Standing)
            assert other.run().digest() == embedded.digest()
            assert not ask(Inquire()).is_held
        assert hold(ask, Pause()).interval == HELD_AT
        ask(Steer(Play()))
    assert_ends_well(client, cluster, foragers, embedded)
