"""Behaviours that are compiled side by side, or loaded from the cache, do and say what they would otherwise."""

import json
import os
import sys
import threading

import pytest

from cli.command import dgsim
from dgsim_worker.rules.compiler import side_by_side

MODEL = """\
import dgsim as dg

class Cell(dg.Agent, spatial=False):
    a: int = 0
    b: int = 0
    c: int = 0

model = dg.Model("cells", space=dg.Plane(9, 9), intervals=1)
model.setup(lambda world, params: world.spawn(Cell, 1))
model.metric("a", dg.Sum(Cell, "a"))
model.metric("b", dg.Sum(Cell, "b"))
model.metric("c", dg.Sum(Cell, "c"))

def down(n):
    if n < 1:
        return 0
    return 1 + further(n - 1)

def further(n):
    if n < 1:
        return 0
    return 10 + down(n - 1)

def say(number):
    print("said", number, (number, 0.5))

@model.behavior(Cell)
def first(me, ctx):
    me.a = 1

@model.behavior(Cell)
def second(me, ctx):
    say(me.id + 7)
    me.b = 2

@model.behavior(Cell)
def third(me, ctx):
    me.c = 3
"""


def run(folder, model, status=0):
    (folder / "cells.py").write_text(model)
    environment = os.environ | {"DGSIM_CACHE": str(folder / "cache")}
    return dgsim(folder, "run", "cells.py", "--force", "--json", status=status, env=environment)


def test_helpers_print_both_when_new_and_from_the_cache(tmp_path):
    for _ in range(2):
        done = run(tmp_path, MODEL)
        assert json.loads(done.stdout)["metrics"] == {"a": 1, "b": 2, "c": 3}
        assert "said 7 (7, 0.5)" in done.stderr
    assert json.loads(done.stdout)["seconds"]["compile"] == 0


def test_helpers_may_call_each_other(tmp_path):
    for _ in range(2):
        done = run(tmp_path, MODEL.replace("me.c = 3", "me.c = down(me.id + 5)"))
        assert json.loads(done.stdout)["metrics"]["c"] == 23


def test_the_first_behaviour_that_does_not_compile_is_the_one_reported(tmp_path):
    broken = MODEL.replace("me.a = 1", "me.a = len(open('a'))").replace("me.c = 3", "me.c = len(open('c')) + me.id")
    message = run(tmp_path, broken, status=2).stderr
    assert "Behaviour first does not compile" in message and "open('a')" in message and "third" not in message


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="It needs Linux and two cores.")
def test_the_command_shares_out_only_what_is_not_in_the_cache(tmp_path):
    model = f"import os\nos.register_at_fork(after_in_parent=lambda: print('forked'))\n{MODEL}"
    assert "forked" in run(tmp_path, model).stderr
    assert "forked" not in run(tmp_path, model).stderr


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setattr(threading, "enumerate", lambda: [threading.current_thread()])


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
def test_two_jobs_run_at_once_and_no_process_is_left(two_cores, tmp_path):
    pipes = os.pipe(), os.pipe()

    def meet(side):
        (tmp_path / str(os.getpid())).touch()
        os.write(pipes[side][1], b".")
        os.read(pipes[1 - side][0], 1)

    side_by_side.attempt([lambda: meet(0), lambda: meet(1)])
    (copy,) = {int(path.name) for path in tmp_path.iterdir()} - {os.getpid()}
    with pytest.raises(ChildProcessError):
        os.waitpid(copy, os.WNOHANG)
    for end in (*pipes[0], *pipes[1]):
        os.close(end)


def test_a_program_with_another_thread_is_not_forked(two_cores, monkeypatch):
    monkeypatch.setattr(threading, "enumerate", lambda: [threading.current_thread(), threading.Thread()])
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("It forked."), raising=False)
    side_by_side.attempt([int, int])
