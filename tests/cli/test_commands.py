import contextlib
import json
import os
import pty
import re
import subprocess
import sys

import pandas as pd
import pytest

import dgsim as dg
from cli.command import MODEL, dgsim, started, summary
from stdb.fake_run import altered
from surroundings import REPOSITORY

PAGE = (REPOSITORY / "docs" / "command-line.md").read_text(encoding="utf-8")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "walk.py").write_text(MODEL)
    return tmp_path


def test_help_imports_nothing_heavy(folder):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "dgsim", "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "pydantic", "pandas", "pyarrow", "pika", "redis"}
    commands = {"run", "resume", "info", "verify", "export", "models", "up", "coordinator", "worker", "stdb"}
    assert commands <= set(done.stdout.split())
    assert dgsim(folder, "--version").stdout == f"dgsim {dg.__version__}\n"


def test_json_is_all_that_reaches_stdout_and_agrees_with_the_file(folder):
    done = dgsim(folder, "run", "walk.py", "--set", "mood=noisy", "--set", "walkers=300", "--seed", 3, "--json")
    printed, run = json.loads(done.stdout), dg.open(folder / "walk.dgsim")
    assert printed == summary(folder, "info", "walk.dgsim")
    assert list(printed.pop("seconds")) == ["setup", "compile", "run"]
    assert printed == {
        "run": "walk.dgsim",
        "status": "done",
        "intervals": 6,
        "time": 3.0,
        "digest": run.digest(),
        "agents": {"Walker": 300},
        "metrics": {"met": run.agents("Walker").met.sum(), "nobody": None},
    }
    assert "from print\nfrom CWarning: Mind [bold]the gap\n" in done.stderr
    assert "\x1b" not in done.stderr


def test_a_repeated_command_overwrites_nothing(folder):
    command = ["run", "walk.py", "--no-compile"]
    with started(folder, *command) as first, started(folder, *command, "--seed", 1) as second:
        outputs = [process.communicate()[0] for process in (first, second)]
    runs = [dg.open(folder / output.partition(":")[0]) for output in outputs]
    assert {path.name for path in folder.glob("*dgsim*")} == {"walk.dgsim", "walk-2.dgsim"}
    assert all(run.digest() in output for run, output in zip(runs, outputs, strict=True))
    assert runs[0].digest() != runs[1].digest()

    refusal = dgsim(folder, *command, "--out", "walk.dgsim", "--json", status=2)
    assert "--force" in refusal.stderr
    assert refusal.stdout == ""
    dgsim(folder, *command, "--out", "walk.dgsim", "--force", "--set", "walkers=0", status=2)
    assert dg.open(folder / "walk.dgsim").intervals == 6
    assert summary(folder, *command, "--out", "walk.dgsim", "--force", "--intervals", 2)["intervals"] == 2


def test_reading_a_run_never_runs_its_code(folder):
    (folder / "walk.py").write_text(f"{MODEL}\npathlib.Path('ran').touch()\n")
    dgsim(folder, "run", "walk.py", "--no-compile", "--keep-every", 4, "--set", "mood=\x1b[2J[/red]")
    (folder / "ran").unlink()
    (folder / "walk.py").unlink()
    run = dg.open(folder / "walk.dgsim")

    page = dgsim(folder, "info", "walk.dgsim").stdout
    assert all(fact in page for fact in (run.digest(), "3 states kept: 0, 4, 6", r"mood='\x1b[2J[/red]'", "Walker 20"))
    assert run.digest() in dgsim(folder, "verify", "walk.dgsim").stdout
    dgsim(folder, "export", "walk.dgsim", "a.csv", "--at", 4, "--where", "id > 2", "--bbox", "-5,0,10,20")
    assert list(pd.read_csv(folder / "a.csv").id) == list(run.agents("Walker", at=4).query("id > 2 and x <= 10").id)
    assert (
        "3 rows" in dgsim(folder, "export", "walk.dgsim", "a.parquet", "--what", "log", "--from", 1, "--to", 3).stdout
    )
    assert list(pd.read_parquet(folder / "a.parquet").time) == [0.5, 1.0, 1.5]
    assert not (folder / "ran").exists()

    resumed = dgsim(folder, "resume", "walk.dgsim", "--intervals", 9)
    assert "runs the model's code" in resumed.stderr
    assert (folder / "ran").exists()
    assert list(run.track(0).interval) == [0, 4, 6, 8, 9]

    altered(run.path, "DELETE FROM versions WHERE interval = 5")
    assert "Interval 5" in dgsim(folder, "verify", "walk.dgsim", status=1).stderr


def test_models_lists_the_bundled_ones_and_any_models_parameters(folder):
    listed = dict(line.split(maxsplit=1) for line in dgsim(folder, "models").stdout.splitlines())
    assert {"flocking", "red-blue"} <= listed.keys()
    assert re.search(r"walkers +20 +Population \(>= 1\)", dgsim(folder, "models", "walk.py").stdout)


def test_a_terminal_gets_a_bar_and_its_cursor_back(folder, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    with started(folder, "run", "walk.py", "--no-compile", "--set", "mood=noisy", stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while data := terminal.read(4096):
                screen += data
        assert "from print" in process.stdout.read()
    assert b" of 6" in screen
    assert screen.rindex(b"\x1b[?25h") > screen.rindex(b"\x1b[?25l")


@pytest.mark.parametrize("command", ["run", "resume", "export"])
def test_the_manual_has_every_flag(folder, command):
    flags = set(re.findall(r"--[a-z-]+[a-z](?![a-z-])", dgsim(folder, command, "--help").stdout)) - {"--help"}
    assert len(flags) > 5
    assert flags <= set(re.findall(r"--[a-z-]+", PAGE))


def test_a_second_start_compiles_nothing_even_if_a_rule_passes_a_function_on(tmp_path):
    rule = "    me.met += len(near)\n"
    keyed = "    if near and 'a' in {'a', 'b'}:\n        me.speed = min(near, key=lambda other: other.distance).x\n"
    (tmp_path / "keyed.py").write_text(MODEL.replace(rule, rule + keyed))
    first, second = (summary(tmp_path, "run", "keyed.py") for _ in range(2))
    assert (second["seconds"]["compile"], second["digest"]) == (0, first["digest"])


def test_a_start_with_stored_code_imports_no_compiler_and_damaged_code_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("DGSIM_CACHE", str(tmp_path / "cache"))
    raster = "import numpy\nmodel.raster('ground', (numpy.ones((2, 2)), (0, 0, 100, 100)))\n"
    (tmp_path / "walk.py").write_text(MODEL + raster)
    first = summary(tmp_path, "run", "walk.py")
    command = [sys.executable, "-X", "importtime", "-m", "dgsim", "run", "walk.py"]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "dgsim_worker.rules.compiler.build" in imported
    assert not imported & {"dgsim_worker.rules.compiler.pipeline", "pandas", "pyarrow", "pika", "redis"}
    for path in (tmp_path / "cache").rglob("*.nbc"):
        path.write_bytes(b"damaged")
    again = summary(tmp_path, "run", "walk.py")
    assert again["seconds"]["compile"] > 0
    assert again["digest"] == first["digest"]


def test_replay_ends_on_a_ctrl_c_that_does_not_wake_its_main_thread(folder):
    """As one that comes just before a sleep doesn't. Here the thread that opens the browser takes it."""
    dgsim(folder, "run", "walk.py", "--no-compile", "--out", "a.dgsim")
    program = (
        "import signal, time, webbrowser, dgsim.cli\n"
        "webbrowser.open = lambda url: (time.sleep(0.5), signal.raise_signal(signal.SIGINT))\n"
        "dgsim.cli.main()"
    )
    done = subprocess.run([sys.executable, "-c", program, "replay", "a.dgsim"], cwd=folder, timeout=120)
    assert done.returncode in (0, 130)
