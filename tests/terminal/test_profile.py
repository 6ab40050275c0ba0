"""`--profile`, on a model whose time is known because its rules sleep."""

import pytest

from cli.command import dgsim, summary

MODEL = """\
import time
import dgsim as dg

class Params(dg.Params):
    people: int = 6
    nap_s: float = 0.02

class Person(dg.Agent):
    met: int

model = dg.Model("naps", space=dg.Plane(1, 1), params=Params, intervals=3)

@model.setup
def setup(world, params):
    world.spawn(Person, params.people, x=0.5, y=0.5)

@model.behavior(Person, where="params.nap_s > 0", compiled=False)
def nap(me, ctx):
    time.sleep(ctx.params.nap_s)

@model.behavior(Person, stage=1, sees=dg.Near(Person, 1))
def meet(me, near, ctx):
    me.met += len(near)

@model.event(Person, on_spawn=True)
def wake(me, ctx):
    ctx.schedule(wake, 0.5)
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "naps.py").write_text(MODEL)
    return tmp_path


def assert_accounts_for_the_naps(printed, intervals, threads):
    profile, calls = printed["profile"], 6 * intervals
    nap, meet, wake = (profile["behaviors"][name] for name in ("nap", "meet", "wake"))
    assert sum(profile["seconds"].values()) == pytest.approx(printed["seconds"]["run"])
    assert (nap["calls"], meet["calls"], meet["seen"], wake["calls"]) == (calls, calls, 5 * calls, 2 * calls)
    assert nap["rule"] >= 0.02 * calls / threads
    assert nap["search"] == wake["search"] == 0 < meet["search"]
    assert all(profile["seconds"][part] > 0 for part in ("events", "effects", "store", "archive", "planning"))
    assert profile["bytes"]["written"] >= 8 * calls


def test_a_run_a_resume_and_a_fork_each_account_for_their_own_seconds(folder):
    assert_accounts_for_the_naps(summary(folder, "run", "naps.py", "--profile", "--threads", 1), 3, 1)
    flags = "--profile", "--threads", 2, "--chunk-size", 1
    assert_accounts_for_the_naps(summary(folder, "resume", "naps.dgsim", "--intervals", 5, *flags), 2, 2)
    printed = dgsim(folder, "fork", "naps.dgsim", "--at", 4, "--set", "nap_s=0.4", "--profile").stdout
    assert printed.partition(" s went:\n")[2].startswith("  nap: rule")
    assert "5.0 agents seen a call" in printed
    assert "nap is interpreted" in printed


def test_a_cluster_accounts_for_its_seconds(folder, cluster):
    cluster.scale(worker=2)
    assert_accounts_for_the_naps(summary(folder, "run", "naps.py", "--profile", "--cluster", "--chunk-size", 1), 3, 2)


def test_a_run_of_no_intervals_has_no_calls(folder):
    assert "calls" not in dgsim(folder, "run", "naps.py", "--intervals", 0, "--no-compile", "--profile").stdout
