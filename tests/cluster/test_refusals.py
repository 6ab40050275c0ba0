"""What a client is told when the cluster is not there, not set up, or does not trust the model."""

import pytest

import dgsim as dg
from cluster.foragers import HELD_AT, assert_ends_well
from cluster.harness import closed_port, eventually
from dgsim.cluster import client
from dgsim.cluster.session import Session
from dgsim.watcher import Watcher
from dgsim_shared.cluster import messages
from dgsim_shared.cluster.broker import Broker
from dgsim_shared.cluster.signing import sign
from dgsim_shared.errors import InputError, RunError
from dgsim_stdb.runfile.file import RunFile

RUN_ID = "0123456789abcdef"


def test_without_settings_a_run_points_at_dgsim_up(foragers):
    assert foragers.submit().wait() == 2
    assert "dgsim up" in foragers.said()
    assert not foragers.out.exists()


def test_an_unreachable_broker_is_named_before_setup_runs(foragers, monkeypatch):
    with closed_port() as port:
        monkeypatch.setenv("DGSIM_BROKER", f"amqp://me:hunter2@127.0.0.1:{port}")
        monkeypatch.setenv("DGSIM_STORE", f"redis://:hunter2@127.0.0.1:{port}")
        monkeypatch.setenv("DGSIM_SECRET", "hunter2")
        assert foragers.submit().wait() == 1
    assert f"Can't reach the broker at 127.0.0.1:{port}: Connection refused" in foragers.said()
    assert "hunter2" not in foragers.said()
    assert "Traceback" not in foragers.said()
    assert not foragers.out.exists()


def test_an_unreachable_store_is_named(cluster, monkeypatch):
    with closed_port() as port:
        monkeypatch.setenv("DGSIM_STORE", f"redis://127.0.0.1:{port}")
        with pytest.raises(RunError, match=f"Can't reach Redis at 127.0.0.1:{port}: Connection refused"):
            client.check_reachable()


@pytest.mark.parametrize("name", ["DGSIM_BROKER", "DGSIM_STORE"])
def test_a_wrong_password_is_reported_and_not_shown(cluster, monkeypatch, name):
    monkeypatch.setenv(name, cluster.settings[name].replace("@", "hunter2@"))
    with pytest.raises(RunError, match=f"refused the .*password. Check {name}") as caught:
        client.check_reachable()
    assert "hunter2" not in str(caught.value)


def test_missing_services_are_named(cluster):
    cluster.scale(coordinator=0, stdb=0)
    with pytest.raises(RunError, match=r"(?s)`dgsim stdb`.*`dgsim coordinator`"):
        client.check_reachable()


def test_a_second_stdb_is_refused(cluster, foragers):
    assert foragers.command("stdb").wait() == 1
    assert "already running" in foragers.said()


@pytest.mark.parametrize(
    ("signer", "message"),
    [
        (lambda source, secret: None, "not signed"),
        (lambda source, secret: sign(source, "another secret"), "does not match its signature"),
    ],
)
def test_workers_run_no_line_of_untrusted_source(cluster, foragers, monkeypatch, signer, message):
    mark = foragers.folder / "imported by"
    with foragers.path.open("a") as model:
        model.write(f"\nprint(os.getppid(), file=open({str(mark)!r}, 'a'), flush=True)\n")
    monkeypatch.setattr(client, "sign", signer)
    with pytest.raises(RunError, match=message):
        foragers.run()
    assert str(cluster.processes["worker"][0].pid) not in mark.read_text().split()
    # Nor would a client fetch it, to sign it in good faith.
    with pytest.raises(RunError, match=message):
        client.fetch(foragers.record().id, foragers.folder / "fetched.dgsim")
    assert not (foragers.folder / "fetched.dgsim").exists()


def test_a_worker_that_reads_other_data_at_import_fails_the_run_by_the_globals_name(cluster, foragers):
    """The first import, which is the client's, leaves another file for the worker's."""
    (bite := foragers.folder / "bite.txt").write_text("0.1")
    (foragers.folder / "appetite.py").write_text(
        f"import pathlib\nFILE = pathlib.Path({str(bite)!r})\nBITE = float(FILE.read_text())\nFILE.write_text('0.2')\n"
    )
    with pytest.raises(dg.Error, match="BITE, which the model's rules read, has another value"):
        foragers.run()


def test_fetch_refuses_bad_ids_unknown_runs_and_existing_files(cluster, tmp_path):
    with pytest.raises(InputError, match="not a run id"):
        client.fetch(f"{RUN_ID}\n", tmp_path / "a.dgsim")
    with pytest.raises(InputError, match=f"no run {RUN_ID}"):
        client.fetch(RUN_ID, tmp_path / "a.dgsim")
    assert not list(tmp_path.iterdir())
    (tmp_path / "a.dgsim").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        client.fetch(RUN_ID, tmp_path / "a.dgsim")


def test_an_upload_that_is_no_run_file_is_rejected_and_removed(cluster, foragers):
    foragers.run(intervals=0, cluster=False)
    with RunFile.open(foragers.out) as file:
        submit = messages.Submit(0, 0, "", file.record().options, None, {})
    with Broker(cluster.settings["DGSIM_BROKER"]) as broker:
        session = Session(broker, RUN_ID, Watcher())
        session.ask(messages.Upload(0, b"a shopping list" * 100))
        with pytest.raises(InputError, match="not a run file"):
            session.ask(submit)
        assert session.ask(messages.Upload(7, b"out of turn")) == messages.Missing()
    assert not list(cluster.runs.glob(".dgsim-*")) + list(cluster.runs.glob(f"{RUN_ID}*"))


def test_a_worker_with_another_maths_library_is_refused_even_after_a_recovery(cluster, foragers, embedded, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import math\nsin = math.sin\nmath.sin = lambda x: math.nextafter(sin(x), 2)\n"
    )
    client, _ = foragers.submit_and_hold()
    eventually(lambda: cluster.status().runs[0].interval == HELD_AT)
    cluster.scale(worker=0, coordinator=0)
    cluster.add("worker", PYTHONPATH=str(tmp_path))
    cluster.scale(coordinator=1)
    foragers.release()
    eventually(lambda: "and a worker has dgsim" in foragers.said())
    assert cluster.status().runs[0].interval == HELD_AT
    cluster.add("worker")
    assert_ends_well(client, cluster, foragers, embedded)
    assert len(foragers.record().fingerprints) == 1
