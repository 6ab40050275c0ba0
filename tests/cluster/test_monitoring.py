import json
import shlex
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

import dgsim as dg
from cli.command import dgsim
from cluster.foragers import HELD_AT, INTERVALS, assert_ends_well
from cluster.harness import eventually, kill, start_again
from dgsim.cluster.private_servers import free_ports


def said(*arguments, status=0):
    done = dgsim(None, *arguments, status=status)
    return done.stdout + done.stderr


def fetch(port, path):
    try:
        with urlopen(f"http://127.0.0.1:{port}{path}") as answer:
            return answer.status, answer.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def samples(port):
    families = text_string_to_metric_families(fetch(port, "/metrics")[1])
    return {sample.name: sample.value for family in families for sample in family.samples}


def test_status_shows_the_run_the_worker_and_the_queue(cluster, foragers, embedded):
    client, pid = foragers.submit_and_hold("--chunk-size", "1")
    eventually(lambda: [run for run in cluster.status().runs if run.interval == HELD_AT and not run.archive_lag])
    status = json.loads(said("status", "--json"))
    (run,), (worker,), tasks = status["runs"], status["workers"], status["queues"][0]
    assert (run["id"], run["model"], run["status"]) == (foragers.record().id, "foragers", "running")
    assert (run["interval"], run["until"], run["tasks_in_flight"], run["retries"]) == (HELD_AT, INTERVALS, 1, 0)
    assert run["seconds"].keys() >= {"behaviours", "effects", "metrics"}
    assert run["tasks_waiting"] >= tasks["depth"]
    assert (tasks["name"], tasks["in_flight"], tasks["consumers"]) == ("dgsim.tasks", 1, 1)
    assert worker["name"].endswith(f":{pid}")
    assert worker["tasks"] > 30 and 0 < worker["load"] <= 1.01
    assert status["store"]["used_bytes"] > 0
    assert status["problems"] == []

    cluster.scale(worker=0)
    eventually(lambda: cluster.status().runs[0].waiting)
    assert cluster.status().queues[0].depth > 0
    report = said("status")
    assert f"Run {run['id']}: waiting for workers" in report
    assert all(part in report for part in (run["id"], "3 of 8", "behaviours", "dgsim.tasks", "No worker is running"))
    cluster.scale(worker=1)
    assert_ends_well(client, cluster, foragers, embedded)
    assert "No run is under way" in said("status")


def test_a_run_is_paused_stepped_played_and_aborted_from_the_command_line(cluster, foragers, embedded):
    def rests_at(interval):
        return [
            (run.status, run.interval, run.tasks_waiting + run.tasks_in_flight) for run in cluster.status().runs
        ] == [("paused", interval, 0)]

    client, _ = foragers.submit_and_hold("--intervals", "1000000")
    assert "pauses" in said("pause")
    foragers.release()
    eventually(lambda: rests_at(HELD_AT + 1))
    said("step", foragers.out)
    eventually(lambda: rests_at(HELD_AT + 2))
    said("play", foragers.record().id)
    eventually(lambda: cluster.status().runs[0].interval > INTERVALS)
    said("abort")
    client.wait()
    assert dg.open(foragers.out).status == "stopped"
    assert dg.open(foragers.out).digest(at=INTERVALS) == embedded.digest()
    assert "it is stopped" in said("play", foragers.out, status=2)
    assert "No run is under way" in said("pause", status=2)


def test_every_service_has_a_health_check_metrics_and_a_log_without_secrets(cluster, redis_server, foragers, embedded):
    ports = dict(zip(("stdb", "coordinator", "worker", "viz"), free_ports(4), strict=True))
    cluster.scale(stdb=0, coordinator=0, worker=0)
    for service in ("stdb", "coordinator", "worker"):
        cluster.add(service, "--monitor", str(ports[service]))
    foragers.command("viz", "--dir", cluster.runs, "--port", "0", "--monitor", f"localhost:{ports['viz']}")
    eventually(lambda: "Ready at" in foragers.said())
    client, _ = foragers.submit_and_hold()
    eventually(lambda: samples(ports["stdb"]).get("dgsim_run_interval") == HELD_AT)
    eventually(lambda: samples(ports["worker"])["dgsim_worker_tasks_in_hand"] == 1)
    assert samples(ports["coordinator"])["dgsim_run_unanswered_tasks"] >= 1
    assert samples(ports["viz"])["process_resident_memory_bytes"] > 0
    assert [fetch(port, "/healthz") for port in ports.values()] == [(200, "ok\n")] * 4

    kill(redis_server)
    answers = [fetch(port, "/healthz") for port in ports.values()]
    start_again(redis_server)
    assert all(status == 503 and "Can't reach Redis" in text for status, text in answers)
    assert_ends_well(client, cluster, foragers, embedded)

    lines = [line for line in cluster.log().splitlines() if foragers.record().id in line]
    records = [dict(pair.split("=", 1) for pair in shlex.split(line)) for line in lines]
    assert any(record["service"] == "stdb" and record["msg"].startswith("The run is done") for record in records)
    passwords = [value.rpartition("@")[0].rpartition(":")[2] or value for value in cluster.settings.values()]
    assert not [word for word in passwords if word in cluster.log() + foragers.said() + str(answers)]


@pytest.mark.parametrize("address", ["http://x:1", "0", "70000", "a:b"])
def test_a_bad_monitor_address_is_refused(cluster, address):
    assert "PORT or HOST:PORT" in said("coordinator", "--monitor", address, status=2)
