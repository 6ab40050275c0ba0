"""A sweep's runs share what they can, and none can tell."""

import gc

import pandas as pd
import pytest

import dgsim as dg
from dgsim.running.launch import Execution
from dgsim.sweeps import unfiled_run
from dgsim.sweeps.design import Design
from dgsim.sweeps.plan import Plan
from dgsim.sweeps.results import Results
from dgsim.sweeps.sweeping import swept
from dgsim.watcher import Watcher
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.stores.memory_store import MemoryStore
from sweeps import drift

MODEL = """
import functools, itertools, random
import numpy as np
import dgsim as dg

print("loaded")

class Params(dg.Params):
    push: float = 0.0
    marks: list[int] = [0]

class Mote(dg.Agent):
    height: float

model = dg.Model("motes", params=Params, intervals=2)
{top}

@model.setup
def setup(world, params):
    {change}
    world.spawn(Mote, 2, height={value})

@model.behavior(Mote)
def rise(me, ctx):
    me.height += ctx.rng.random()
"""


def written(folder, top="", change="pass", value="0"):
    (folder / "beside.py").write_text("count = 0")
    (path := folder / "motes.py").write_text(MODEL.format(top=top, change=change, value=value))
    return path


def alone(model, seeds, **options):
    return [dg.run(model, seed=seed, **options).digest() for seed in range(seeds)]


def test_a_file_is_run_once_and_no_run_gets_a_file(tmp_path, capsys, monkeypatch):
    path = written(tmp_path, "TABLE = {'a': [np.arange(3)]}", value="TABLE['a'][0][1] + world.rng.random()")
    expected = alone(path, 3)
    capsys.readouterr()
    monkeypatch.delattr(RunFile, "create")
    assert list(dg.sweep(path, {"push": [0, 1]}, seeds=3, threads=2).digest) == expected * 2
    assert capsys.readouterr().out == "loaded\n"


@pytest.mark.filterwarnings("ignore:Setup uses")
@pytest.mark.parametrize(
    ("top", "change", "value"),
    [
        ("n = 0", "global n; n += 1", "n"),
        ("", "globals()['n'] = globals().get('n', 0) + 1", "n"),
        ("held = {'a': ([],)}", "held['a'][0].append(1)", "len(held['a'][0])"),
        ("a, b = [1, 1, 1], []", "b.append(a.pop())", "len(a)"),
        ("held = set()", "held.add(len(held))", "len(held)"),
        ("held = np.zeros(2)", "held[1] += 1", "held[1]"),
        ("class Box: n = 0", "Box.n += 1", "Box.n"),
        ("class Box: pass", "Box.n = getattr(Box, 'n', 0) + 1", "Box.n"),
        ("class Box: n = 0\nbox = Box()", "box.n += 1", "box.n"),
        ("class Box: __slots__ = 'n',\nbox = Box(); box.n = 0", "box.n += 1", "box.n"),
        ("import types; Box = types.new_class('Box'); Box.n = 0", "Box.n += 1", "Box.n"),
        ("def f(held=[]): held.append(1); return len(held)", "pass", "f()"),
        ("def f(): pass\nf.n = 0", "f.n += 1", "f.n"),
        ("def f(n):\n def g():\n  nonlocal n; n += 1; return n\n return g\ng = f(0)", "pass", "g()"),
        ("add = [].append", "add(1)", "len(add.__self__)"),
        ("counter = itertools.count()", "pass", "next(counter)"),
        ("once = functools.cache(lambda: [])", "once().append(1)", "len(once())"),
        ("rng = np.random.default_rng(1)", "pass", "rng.random()"),
        ("np.random.seed(1)", "pass", "np.random.random()"),
        ("random.seed(1)", "pass", "random.random()"),
        ("import beside", "beside.count += 1", "beside.count"),
        ("", "import beside; beside.count += 1", "beside.count"),
        ("", "params.marks.append(1)", "len(params.marks)"),
        ("held = []", "held.extend([1] * (world.rng.random() < 0.6))", "len(held)"),
    ],
)
def test_no_run_meets_what_another_setup_changed(tmp_path, top, change, value):
    path = written(tmp_path, top, change, value)
    assert list(dg.sweep(path, seeds=4, threads=2).digest) == alone(path, 4)


def test_nor_what_a_setup_changed_before_it_failed(tmp_path):
    path = written(tmp_path, "held = []", "if world.rng.random() < 0.6: held.append(1); 1 / 0", "len(held)")
    with pytest.warns(UserWarning, match="3 of 5 runs failed"):
        assert dg.sweep(path, seeds=5).digest[4] == dg.run(path, seed=4).digest()


@pytest.mark.filterwarnings("ignore:Behaviour rise changes")
def test_nor_what_an_interpreted_behaviour_changed(tmp_path):
    path = written(tmp_path, "held = []")
    path.write_text(path.read_text() + "    held.append(1)\n    me.height += len(held)\n")
    assert list(dg.sweep(path, seeds=4, threads=2, jobs=2, compiled=False).digest) == alone(path, 4, compiled=False)


def test_each_setup_is_refused_that_changes_what_a_behaviour_reads(tmp_path):
    path = written(tmp_path, "STEP = 1", "global STEP; STEP = 1 + (world.rng.random() < 0.6)")
    path.write_text(path.read_text() + "    me.height += STEP\n")
    with pytest.warns(UserWarning, match="3 of 5 runs failed.*Setup changed a global that behaviour rise reads"):
        assert dg.sweep(path, seeds=5).digest[4] == dg.run(path, seed=4).digest()


@pytest.mark.parametrize(
    ("model", "params"), [("evacuation", {"people": 30}), ("traffic", {"cars": 20}), ("inventory", {})]
)
def test_layers_goals_and_events_are_each_runs_own(model, params):
    table = dg.sweep(model, seeds=3, intervals=5, params=params, threads=2)
    assert list(table.digest) == alone(model, 3, intervals=5, params=params)


@pytest.mark.parametrize("limit", ["UNFILED_S", "UNFILED_AGENTS"])
def test_a_long_run_moves_its_past_to_a_file(monkeypatch, limit):
    monkeypatch.setattr(unfiled_run, "UNFILED_S", 1e9)
    expected, trimmed, trim = dg.sweep(drift.__file__, intervals=2500, series=True), [], MemoryStore.trim
    monkeypatch.setattr(unfiled_run, limit, 0)
    monkeypatch.setattr(MemoryStore, "trim", lambda *arguments: trimmed.append(trim(*arguments)))
    pd.testing.assert_frame_equal(dg.sweep(drift.__file__, intervals=2500, series=True), expected)
    assert trimmed and list(expected.interval) == list(range(2501))


def test_a_run_that_is_stopped_midway_keeps_its_series(tmp_path, monkeypatch):
    class Impatient(Watcher):
        def wants_stop(self):
            return any(interval > 0 for interval in committed)

    def commit_noting(store, *versions):
        commit(store, *versions)
        committed.append(versions[-1].interval)

    committed, commit, out = [], MemoryStore.commit, tmp_path / "t.parquet"
    monkeypatch.setattr(MemoryStore, "commit", commit_noting)
    for patience in ("MOMENT_S", "_WORK_PER_SAVE"):  # or one task would reach the end
        monkeypatch.setattr(f"dgsim_worker.steps.advance.{patience}", 0)
    plan = Plan(drift.__file__, {}, None, Execution(until=2000), Results(series=True))
    plan.add_design(Design({}, None, "lhs", 1, 0))
    with swept(plan, out, None, False, Impatient()) as journal:
        stopped = dg.open(journal.run_file(0))
        assert stopped.status == "stopped" and 1 < len(stopped.metrics()) < 2000
    monkeypatch.undo()
    resumed = dg.sweep(drift.__file__, intervals=2000, series=True, out=out)
    pd.testing.assert_frame_equal(resumed, dg.sweep(drift.__file__, intervals=2000, series=True))


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_sweep_leaves_the_collector_as_it_found_it(is_frozen):
    if is_frozen:
        gc.freeze()
    try:
        dg.sweep(drift.__file__, intervals=1)
        assert bool(gc.get_freeze_count()) == is_frozen
    finally:
        gc.unfreeze()


LAYERED = """
import numpy as np
import dgsim as dg

LEVEL = 1

class Params(dg.Params):
    level: float = 1.0
    push: float = 1.0
    {more}

class Mote(dg.Agent):
    height: float

def levels(p, layers):
    with open("reads.log", "a") as log:
        log.write(".")
    return np.array([{level}])

model = dg.Model("layered", params=Params, intervals=1)
model.array("levels", levels)
model.metric("height", dg.Sum(Mote, "height", where=lambda p: f"height > {{p.push}}"))
model.setup(lambda world, params: world.spawn(Mote, height=params.push))

@model.behavior(Mote)
def rise(me, ctx):
    me.height += ctx.layers.levels[0] * ctx.params.push
"""
HIDDEN = "_level: float = 0.0\n    def model_post_init(self, _): self._level = self.level"
GLOBAL = "def model_post_init(self, _): global LEVEL; LEVEL = int(self.level)"


@pytest.mark.parametrize(
    ("more", "level", "reads"), [("", "p.level", 2), (HIDDEN, "p._level", 4), (GLOBAL, "LEVEL", 3)]
)
def test_a_layer_is_read_again_only_if_a_parameter_may_have_changed_it(tmp_path, monkeypatch, more, level, reads):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "layered.py").write_text(LAYERED.format(more=more, level=level))
    assert list(dg.sweep(path, {"level": [1, 10], "push": [3, 1]}).height) == [6, 2, 33, 11]
    assert len((tmp_path / "reads.log").read_text()) == reads


def test_a_layer_is_read_again_for_a_value_that_only_compares_equal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = LAYERED.format(more="mix: dict[str, int] = {}", level="*p.mix.values()")
    (path := tmp_path / "layered.py").write_text(text)
    assert list(dg.sweep(path, {"mix": [{"a": 1, "b": 10}, {"b": 10, "a": 1}]}).height) == [2, 11]


@pytest.mark.parametrize(("more", "level", "factor"), [("", "p.level", "1"), (GLOBAL, "1", "LEVEL")])
def test_a_worker_shares_layers_and_code_only_among_points_that_agree_on_them(
    cluster, tmp_path, monkeypatch, more, level, factor
):
    monkeypatch.chdir(tmp_path)
    text = LAYERED.format(more=more, level=level).replace("* ctx.params.push", f"* ctx.params.push * {factor}")
    (path := tmp_path / "layered.py").write_text(text)
    assert list(dg.sweep(path, {"level": [1, 10], "push": [3, 1]}, cluster=True, jobs=1).height) == [6, 2, 33, 11]
