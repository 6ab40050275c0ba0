"""`dgsim up`, as a user runs it: with its own servers, and gone without trace when it is stopped."""

import json
import os
import signal
import stat
import sys
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from cluster.foragers import assert_same
from cluster.harness import eventually
from dgsim.cluster import private_servers
from dgsim_shared.cluster.settings import load_viewer_settings
from viz.client import Viewer

TOKEN_LINE = "DGSIM_TOKEN=correct-horse-battery"

pytestmark = [
    pytest.mark.usefixtures("broker_url", "redis_url"),  # for their skip, where the programs are missing
    pytest.mark.skipif(sys.platform != "linux", reason="finds leftover processes in /proc"),
]


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def up(foragers, scratch):
    started = []

    def start(*arguments):
        started.append(foragers.command("up", *arguments))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.wait()


def processes_in(*folders):
    """Ids and command lines of the processes whose working folder is in one of these, as all that `up` starts is."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(entry / "cwd").startswith(tuple(map(str, folders))):
                found[int(entry.name)] = (entry / "cmdline").read_text().replace("\0", " ")
    return found


def wait_until_ready(process, foragers):
    env = foragers.folder / ".env"
    eventually(lambda: (env.exists() and "DGSIM_BROKER" in env.read_text()) or process.poll() is not None)
    assert process.poll() is None, foragers.said()


def assert_no_trace(foragers, scratch, kept=()):
    eventually(lambda: not processes_in(foragers.folder, scratch), timeout_s=5)
    assert not list(scratch.iterdir())
    assert [line for env in foragers.folder.glob(".env*") for line in env.read_text().splitlines()[1:]] == list(kept)
    assert (foragers.folder / ".env").exists() == bool(kept)
    assert "Traceback" not in foragers.said()


def test_a_cluster_without_workers_gains_one_and_its_runs_outlive_it(up, foragers, scratch, embedded):
    cluster = up("--workers", "0")
    wait_until_ready(cluster, foragers)
    env = foragers.folder / ".env"
    assert stat.S_IMODE(env.stat().st_mode) == 0o600
    settings = [line.partition("=")[2] for line in env.read_text().splitlines()[1:]]
    with urlopen(f"{settings.pop()}api/runs") as answer:
        assert json.load(answer) == {
            "runs": [],
            "damaged": [],
            "cluster": True,
            "basemap": None,
            "forks": True,
            "pair": None,
        }
    commands = " ".join(processes_in(foragers.folder, scratch).values())
    assert "epmd" in commands
    assert "dgsim worker" not in commands

    assert up().wait() == 2
    assert "already running" in foragers.said()

    client = foragers.submit("--intervals", "2")
    eventually(lambda: "waiting for workers" in foragers.said())
    worker = foragers.command("worker")
    assert client.wait() == 0, foragers.said()

    env.write_text(f"{env.read_text()}{TOKEN_LINE}\n")
    cluster.send_signal(signal.SIGINT)
    assert cluster.wait() == 0
    eventually(lambda: "Lost the broker" in foragers.said())
    worker.terminate()
    assert worker.wait() == 0
    assert_no_trace(foragers, scratch, [TOKEN_LINE])
    assert not [value for value in settings if value in foragers.said() + commands]

    cluster = up("--workers", "2")
    wait_until_ready(cluster, foragers)
    Viewer(load_viewer_settings(env).viz).refusal("/api/runs", 401)
    run_id = foragers.record().id
    assert foragers.command("resume", run_id, "--cluster", "--intervals", "8").wait() == 0, foragers.said()
    assert_same(foragers.folder / f"{run_id}.dgsim", embedded)

    workers = [pid for pid, command in processes_in(foragers.folder).items() if "dgsim worker" in command]
    assert len(workers) == 2
    os.kill(workers[0], signal.SIGKILL)
    eventually(lambda: f"`dgsim worker` (pid {workers[0]}) was ended by signal 9" in foragers.said())
    eventually(lambda: sum("dgsim worker" in command for command in processes_in(foragers.folder).values()) == 2)
    cluster.terminate()
    assert cluster.wait() == 0
    assert_no_trace(foragers, scratch, [TOKEN_LINE])
    assert_same(foragers.folder / "runs" / f"{run_id}.dgsim", embedded)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_start_up_leaves_nothing(up, foragers, scratch, number):
    cluster = up()
    eventually(lambda: any("epmd" in command for command in processes_in(scratch).values()))
    cluster.send_signal(number)
    assert cluster.wait() == 0
    assert_no_trace(foragers, scratch)
    assert not (foragers.folder / "runs").exists()


def test_a_server_that_exits_is_reported_with_its_last_words(up, foragers, scratch, tmp_path_factory, monkeypatch):
    programs = tmp_path_factory.mktemp("programs")
    (programs / "rabbitmq-server").write_text("#!/bin/sh\necho bad config\n")
    (programs / "rabbitmq-server").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    assert up().wait() == 1
    assert "exited with status 0.\n  bad config" in foragers.said()
    assert_no_trace(foragers, scratch)


def test_someone_elses_env_file_is_left_alone(up, foragers):
    (foragers.folder / ".env").write_text("TOKEN=mine\n")
    assert up().wait() == 2
    assert "did not write" in foragers.said()
    assert (foragers.folder / ".env").read_text() == "TOKEN=mine\n"


def test_a_missing_program_comes_with_the_way_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with (
        pytest.raises(private_servers.MissingProgramError, match="apt-get install redis-server"),
        private_servers.private_redis(),
    ):
        pass
