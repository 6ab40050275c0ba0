import json
import shlex
import signal
import time

import pytest

import dgsim as dg
from cli.command import MODEL, dgsim, reached, started, summary, wait_for

FOREVER = 10**9


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "walk.py").write_text(MODEL)
    return tmp_path


def assert_resumes_as_if_unbroken(folder, name, command):
    until = reached(folder / name) + 5
    resumed = summary(folder, *command, "--intervals", until)
    unbroken = dg.run(folder / "walk.py", intervals=until, keep_every=FOREVER)
    assert (resumed["status"], resumed["digest"]) == ("done", unbroken.digest())
    run = dg.open(folder / name)
    assert run.metrics().equals(unbroken.metrics())
    assert run.log().equals(unbroken.log())
    dgsim(folder, "verify", f"./{name}")
    assert [path.name for path in folder.glob("*dgsim*")] == [name]


def quit_at_once(process):
    process.send_signal(signal.SIGINT)
    while "Ctrl-C again" not in process.stderr.readline():
        assert process.poll() is None
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    errors = process.stderr.read()
    assert process.wait() == 130
    assert "Traceback" not in errors
    return errors


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_at_an_edge_and_the_printed_command_resumes(folder, number, status):
    name = "-it's a $run.dgsim"
    with started(folder, "run", "walk.py", "--intervals", FOREVER, "--keep-every", 7, f"--out={name}", "--json") as run:
        wait_for(run, lambda: reached(folder / name) > 0)
        run.send_signal(number)
        out, errors = run.communicate()
    assert run.returncode == status
    assert (json.loads(out)["status"], json.loads(out)["intervals"]) == ("stopped", reached(folder / name))
    program, *command = shlex.split(errors.splitlines()[-1])
    assert program == "dgsim"
    assert_resumes_as_if_unbroken(folder, name, command)


def test_a_killed_run_resumes(folder):
    command = ["run", "walk.py", "--intervals", FOREVER, "--keep-every", 7]
    for _ in range(2):
        before = max(reached(folder / "walk.dgsim"), 0)
        with started(folder, *command) as run:
            wait_for(run, lambda before=before: reached(folder / "walk.dgsim") > before)
        assert run.returncode == -signal.SIGKILL
        assert summary(folder, "info", "walk.dgsim")["seconds"]["run"] > 0
        command = ["resume", "walk.dgsim", "--chunk-size", 3, "--threads", 2]
    assert_resumes_as_if_unbroken(folder, "walk.dgsim", command)


def test_a_second_resume_takes_over_from_the_first(folder):
    with started(folder, "run", "walk.py", "--intervals", FOREVER) as first:
        wait_for(first, lambda: reached(folder / "walk.dgsim") > 0)
        with started(folder, "resume", "walk.dgsim") as second:
            assert "Another process has resumed" in first.communicate()[1]
            second.terminate()
            assert (first.returncode, second.wait()) == (1, 143)
    assert_resumes_as_if_unbroken(folder, "walk.dgsim", ["resume", "walk.dgsim"])


def test_a_second_ctrl_c_quits_a_setup_that_never_ends(folder):
    with started(folder, "run", "walk.py", "--set", "mood=stuck") as run:
        wait_for(run, (folder / "stuck").exists)
        assert "resume" not in quit_at_once(run)
    assert list(folder.glob("*dgsim*")) == []


def test_a_second_ctrl_c_quits_compiled_code_that_never_returns(folder):
    endless = "while ctx.rng.random() >= 0:\n            me.met += 1"
    (folder / "walk.py").write_text(MODEL.replace('raise ValueError("tripped")', endless))
    with started(folder, "run", "walk.py", "--set", "fail_at=0", "--threads", 1) as run:
        wait_for(run, lambda: reached(folder / "walk.dgsim") == 0)
        time.sleep(1)
        assert "dgsim resume walk.dgsim --threads 1" in quit_at_once(run)
    dgsim(folder, "verify", "walk.dgsim")
