"""Whatever dies in the middle of a task, the run ends as the embedded one does and leaves nothing behind."""

import os
import signal
import time
from contextlib import closing

import pytest

import dgsim as dg
from cluster.foragers import HELD_AT, Foragers, assert_ends_well, assert_same
from cluster.harness import eventually
from dgsim_shared.cluster.messages import TASKS
from dgsim_shared.errors import RunError
from dgsim_stdb.runfile.file import RunFile


def sets(cluster):
    return sum(node.info("commandstats")["cmdstat_set"]["calls"] for node in cluster.nodes)


def status_on(cluster, foragers):
    with RunFile.open(cluster.runs / f"{foragers.record().id}.dgsim") as file:
        return file.record().status


def test_a_killed_workers_task_goes_to_another(cluster, foragers, embedded):
    client, pid = foragers.submit_and_hold()
    (holder,) = cluster.processes["worker"]
    assert holder.pid == pid
    cluster.add("worker")
    holder.kill()
    holder.wait()
    assert_ends_well(client, cluster, foragers, embedded)


def test_sigterm_lets_a_worker_finish_its_task(cluster, foragers, embedded):
    client, _ = foragers.submit_and_hold()
    worker = cluster.terminate("worker")
    foragers.release()
    assert worker.wait() == 0
    # Were the task handed on, the next worker would fail it.
    foragers.fault.touch()
    cluster.scale(worker=1)
    assert_ends_well(client, cluster, foragers, embedded)


def test_a_run_outlives_its_client_and_resumes_by_file_or_id(cluster, foragers, embedded):
    client, _ = foragers.submit_and_hold()
    client.kill()
    run_id = foragers.record().id
    by_id = foragers.command("resume", run_id, "--cluster")
    eventually(lambda: "Resuming" in foragers.said() or by_id.poll() is not None)
    foragers.release()
    assert by_id.wait() == 0, foragers.said()
    assert_same(foragers.folder / f"{run_id}.dgsim", embedded)

    assert dg.open(foragers.out).intervals == 0
    cluster.scale(worker=0)  # so it can only fetch what is already computed
    assert_ends_well(foragers.command("resume", foragers.out, "--cluster"), cluster, foragers, embedded)


def test_a_run_resumes_after_its_client_and_the_coordinator_are_killed(cluster, foragers, embedded):
    client, _ = foragers.submit_and_hold("--keep-every", "2")
    client.kill()
    cluster.scale(coordinator=0)
    cluster.scale(coordinator=1)
    assert_ends_well(foragers.command("resume", foragers.out, "--cluster"), cluster, foragers, embedded)


@pytest.mark.parametrize("service", ["coordinator", "stdb"])
def test_a_client_rides_out_a_killed_service(cluster, foragers, embedded, service):
    client, _ = foragers.submit_and_hold()
    cluster.scale(**{service: 0})
    eventually(lambda: service in foragers.said())
    cluster.scale(**{service: 1})
    assert_ends_well(client, cluster, foragers, embedded)


def test_a_task_that_outlasts_its_run_leaves_no_keys(cluster, foragers):
    client, _ = foragers.submit_and_hold()
    cluster.scale(coordinator=0)
    client.send_signal(signal.SIGINT)
    assert client.wait() == 130, foragers.said()
    assert cluster.keys() == 0
    writes = sets(cluster)
    worker = cluster.terminate("worker")
    foragers.release()
    assert worker.wait() == 0
    assert sets(cluster) > writes
    assert cluster.keys() == 0


def test_ctrl_c_stops_at_an_edge_and_names_the_command_that_resumes(cluster, foragers):
    client, _ = foragers.submit_and_hold("--intervals", "1000000")
    client.send_signal(signal.SIGINT)
    foragers.release()
    assert client.wait() == 130
    assert f"dgsim resume {foragers.out} --cluster" in foragers.said()
    assert foragers.record().status == status_on(cluster, foragers) == "stopped"
    assert dg.open(foragers.out).intervals > HELD_AT
    eventually(cluster.is_empty)


def test_a_run_without_workers_says_so_and_can_be_stopped(cluster, foragers):
    cluster.scale(worker=0)
    client = foragers.submit()
    eventually(lambda: "waiting for workers" in foragers.said())
    assert cluster.broker.load(TASKS).waiting > 0
    client.send_signal(signal.SIGINT)
    assert client.wait() == 130
    assert foragers.record().status == "stopped"
    assert cluster.is_empty()


def test_a_behaviour_that_raises_comes_back_with_its_line_and_its_run_file(cluster, foragers, embedded):
    foragers.fault.touch()
    with pytest.raises(RunError) as on_cluster:
        foragers.run()
    for part in ("a bad berry", "foragers.py", "obey", f"interval {HELD_AT}"):
        assert part in str(on_cluster.value)
    assert foragers.record().status == "failed"
    assert dg.open(foragers.out).digest() == embedded.digest(at=HELD_AT)
    eventually(cluster.is_empty)

    foragers.fault.unlink()
    assert_ends_well(foragers.command("resume", foragers.out, "--cluster"), cluster, foragers, embedded)


def test_a_file_that_was_overwritten_meanwhile_is_left_alone(cluster, foragers):
    client, _ = foragers.submit_and_hold()
    eventually(lambda: "running" in foragers.said())
    digest = foragers.run(intervals=1, seed=5, cluster=False, force=True).digest()
    foragers.release()
    assert client.wait() == 2
    assert "was changed while the cluster ran it" in foragers.said()
    assert dg.open(foragers.out).digest() == digest


def test_a_frozen_workers_task_goes_to_another_and_its_late_answer_does_no_harm(cluster, foragers, embedded):
    client, pid = foragers.submit_and_hold("--pace", "4")
    os.kill(pid, signal.SIGSTOP)
    try:
        cluster.add("worker")
        foragers.release()
        eventually(
            lambda: any(run.interval > HELD_AT and run.retries for run in cluster.status().runs) or client.poll() == 0
        )
    finally:
        os.kill(pid, signal.SIGCONT)
    assert_ends_well(client, cluster, foragers, embedded)


def test_a_standby_takes_over_from_a_frozen_coordinator_which_wakes_up_deposed(cluster, foragers, embedded):
    cluster.scale(coordinator=0)
    leader = cluster.add("coordinator", DGSIM_BROKER=f"{cluster.settings['DGSIM_BROKER']}/?heartbeat=1")
    standby = cluster.add("coordinator")
    client, _ = foragers.submit_and_hold("--pace", "2")
    (before,) = eventually(lambda: cluster.status().runs)
    leader.send_signal(signal.SIGSTOP)
    foragers.release()  # so that the leader wakes up to results, which it will want to commit
    eventually(lambda: any(run.generation > before.generation for run in cluster.status().runs))
    leader.send_signal(signal.SIGCONT)
    assert_ends_well(client, cluster, foragers, embedded)

    def roles():
        return {
            int(s.name.rpartition(":")[2]): s.standby for s in cluster.status().services if s.service == "coordinator"
        }

    eventually(lambda: roles() == {leader.pid: True, standby.pid: False})


def test_a_call_that_holds_the_gil_for_many_heartbeats_is_made_once(cluster, foragers, embedded):
    cluster.scale(worker=0)
    for _ in range(2):
        cluster.add("worker", DGSIM_BROKER=f"{cluster.settings['DGSIM_BROKER']}/?heartbeat=1")
    calls = foragers.folder / "calls"
    foragers.poison.write_text(f"print(1, file=open({str(calls)!r}, 'a')); import ctypes; ctypes.PyDLL(None).sleep(8)")
    assert_ends_well(foragers.submit(), cluster, foragers, embedded)
    assert calls.read_text() == "1\n"


def test_a_task_that_kills_its_process_fails_its_run_and_no_other(cluster, foragers, embedded, tmp_path):
    (other_folder := tmp_path / "other").mkdir()
    with closing(Foragers(other_folder)) as other:
        bystander = other.submit("--pace", "1")
        foragers.poison.write_text("os.abort()")
        with pytest.raises(RunError) as failure:
            foragers.run(chunk_size=1)
        for part in ("3 times", "forage and obey", "Forager agents 0.", f"interval {HELD_AT}", "signal 6"):
            assert part in str(failure.value)
        assert dg.open(foragers.out).digest() == embedded.digest(at=HELD_AT)
        assert_ends_well(bystander, cluster, other, embedded)


def test_a_task_that_takes_whole_workers_down_fails_its_run_too(cluster, foragers):
    foragers.poison.write_text("os.kill(os.getppid(), 9); os._exit(0)")
    client = foragers.submit()
    while client.poll() is None:
        if all(worker.poll() is not None for worker in cluster.processes["worker"]):
            cluster.start("worker")
        time.sleep(0.05)
    assert client.returncode == 1
    for part in ("6 times", "obey", "The worker vanished"):
        assert part in foragers.said()
