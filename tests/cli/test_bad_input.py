import os
import resource
import socket

import pytest

import dgsim as dg
from cli.command import MODEL, dgsim, line_of, summary


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "walk.py").write_text(MODEL)
    return tmp_path


def assert_explained(done, *facts):
    assert all(fact in done.stderr for fact in facts), done.stderr
    assert len(done.stderr.splitlines()) <= 10, done.stderr


@pytest.mark.parametrize(
    ("command", "fact"),
    [
        ("run walk.py --set wakers=3", "Did you mean 'walkers'"),
        ("run walk.py --set walkers=0", "greater than or equal to 1"),
        ("run walk.py --set walkers", "NAME=VALUE"),
        ("run walk.py --intervals -1", "intervals"),
        ("run walk.py --threads 0", "threads"),
        ("run walk.py --keep-every 0", "keep"),
        ("run walk.py --chunk-size 0", "chunk"),
        ("run walk.py --seed x", "--seed"),
        ("run walk.py --out no/a.dgsim", "no folder"),
        ("run wlak.py", "wlak.py"),
        ("run redblue", "red-blue"),
        ("run red-blue --set terrain=no.tif", "no.tif"),
        ("resume a.dgsim", "There is no file a.dgsim"),
        ("resume walk.py", "not a run file"),
        ("info walk.py --json", "not a run file"),
        ("verify .", "is a folder"),
        ("export walk.py a.csv", "not a run file"),
        ("export a.dgsim a.csv --at 1 --to 2", "either --at"),
        ("export a.dgsim a.csv --bbox 1,2,x,4", "four numbers"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing_behind(folder, command, fact):
    done = dgsim(folder, *command.split(), status=2)
    assert_explained(done, fact)
    assert done.stdout == ""
    assert set(os.listdir(folder)) - {"__pycache__"} == {"walk.py"}


@pytest.mark.parametrize(
    ("sound", "broken", "fact"),
    [
        ("class Walker(dg.Agent):", "class Walker(dg.Agent)", "SyntaxError"),
        ("import os,", "import no_such_package,", "no_such_package"),
        ("n = params.walkers", "n = 1 // 0", "ZeroDivisionError"),
        ("me.met += len(near)", "me.met += len(os.getcwd())", "compiled=False"),
    ],
)
def test_a_model_that_does_not_import_set_up_or_compile_gets_its_own_line(folder, sound, broken, fact):
    (folder / "walk.py").write_text(MODEL.replace(sound, broken))
    assert_explained(dgsim(folder, "run", "walk.py", status=2), "walk.py", str(line_of(sound)), broken, fact)
    assert list(folder.glob("*dgsim*")) == []


@pytest.mark.parametrize("mode", ["--compile", "--no-compile"])
def test_a_behaviour_that_raises_leaves_the_run_readable_to_its_last_interval(folder, mode):
    done = dgsim(folder, "run", "walk.py", mode, "--set", "fail_at=3", "--keep-every", 5, "--json", status=1)
    assert_explained(done, "walk.py", str(line_of("tripped")), "tripped", "7", "interval 3")
    assert '"status": "failed", "intervals": 3' in done.stdout
    assert "tripped" in dgsim(folder, "info", "walk.dgsim").stdout
    assert len(dg.open(folder / "walk.dgsim").agents("Walker", at=3)) == 20


def limited_to(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def test_a_full_disk_loses_no_kept_interval(folder):
    command = ["run", "walk.py", "--set", "walkers=2000", "--intervals", 150]
    unbroken = summary(folder, *command, "--out", "whole.dgsim")
    full = dgsim(folder, *command, status=1, **limited_to(2_000_000))
    assert_explained(full, "disk is full", "dgsim resume walk.dgsim")
    dgsim(folder, "verify", "walk.dgsim")
    assert summary(folder, "resume", "walk.dgsim")["digest"] == unbroken["digest"]

    assert_explained(dgsim(folder, *command, "--out", "a.dgsim", status=1, **limited_to(100_000)), "disk is full")
    for name in ("a.csv", "a.parquet"):
        done = dgsim(folder, "export", "walk.dgsim", name, "--from", 0, status=1, **limited_to(100_000))
        assert_explained(done, "disk is full")
    assert set(os.listdir(folder)) - {"__pycache__"} == {"walk.py", "walk.dgsim", "whole.dgsim"}


@pytest.mark.parametrize("command", ["run walk.py --cluster", "info 0123456789abcdef", "resume 0123456789abcdef"])
def test_an_unreachable_broker_is_named_without_its_password(folder, command):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        settings = {"BROKER": f"amqp://me:hunter2@{address}", "STORE": f"redis://{address}", "SECRET": "s" * 32}
        environment = {**os.environ, **{f"DGSIM_{name}": value for name, value in settings.items()}}
        done = dgsim(folder, *command.split(), status=1, env=environment)
    assert_explained(done, address)
    assert "hunter2" not in done.stderr
    assert list(folder.glob("*dgsim*")) == []
