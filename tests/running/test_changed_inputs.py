"""A run does not go on with other data than it began with, and goes on whatever else differs."""

import importlib
import sys
import warnings

import numpy as np
import pytest

import dgsim as dg
from dgsim.running.launch import Execution, resume_run
from dgsim.running.recomputing import recompute_run
from dgsim.setup.creation import Template
from dgsim.watcher import Watcher
from dgsim_shared.modeling.model_source import collect_source, load_source
from dgsim_stdb.runfile.file import RunFile
from dgsim_worker.rules.global_hashes import check_globals

MODEL = """\
import collections, dataclasses, enum, functools, heapq, logging, os, pathlib, sys, threading, time, types
import numba, numpy as np, dgsim as dg

def read():
    return float(pathlib.Path(__file__).with_name("rate.txt").read_text())

class Params(dg.Params):
    scale: float = 1.0

class Cell(dg.Agent):
    level: float = 0.0

model = dg.Model("cells", intervals=2, params=Params)
model.setup(lambda world, params: world.spawn(Cell, 2))

{top}

@model.{kind}
def grow(me, ctx):
    {body}
"""


@pytest.fixture
def write(tmp_path):
    def write(top, body, kind="behavior(Cell)"):
        (tmp_path / "rate.txt").write_text("1")
        (path := tmp_path / f"cells_{tmp_path.name[-12:]}.py").write_text(MODEL.format(top=top, body=body, kind=kind))
        return path

    return write


def edit(path, rate="2"):
    path.with_name("rate.txt").write_text(rate)


def recompute(run):
    with RunFile.open(run.path) as file:
        recompute_run(file, Watcher())


def resume(run):
    resume_run(run.path, Execution(until=4), Watcher())


@pytest.mark.parametrize("kind", ["behavior(Cell)", "event(Cell, on_spawn=True)"])
def test_a_changed_file_is_refused_on_every_road_until_it_is_back(write, compiled, kind, tmp_path):
    path = write("RATES = np.array([read()])", "me.level += RATES[0]", kind)
    run = dg.run(path, compiled=compiled)
    stored = run.path.read_bytes()
    edit(path)
    for road in (resume, recompute, lambda run: run.fork(1, out=tmp_path / "fork.dgsim")):
        with pytest.raises(dg.InputError, match=r"(?s)^RATES, which .* as a layer.*me\.level \+= RATES\[0\]"):
            road(run)
    assert run.path.read_bytes() == stored and not (tmp_path / "fork.dgsim").exists()
    edit(path, "1.0")
    resume(run)
    recompute(run)
    assert run.digest() == dg.run(path, 4, compiled=compiled).digest()


def test_a_run_that_was_stored_without_hashes_resumes(write, monkeypatch):
    monkeypatch.setattr(Template, "_hash_globals", lambda _: {})
    run = dg.run(path := write("RATE = read()", "me.level += RATE"), compiled=False)
    edit(path)
    resume(run)
    assert run.agents("Cell").level.tolist() == [6, 6]


INPUTS = [
    ("D = {'a': [0, (read(),)]}", "D['a']", "D"),
    ("S = {'a', 'b', read()}", "1.0 in S", "S"),
    ("D = collections.defaultdict(lambda: 0.5, a=read())", "D[me.id]", "D"),
    ("A = np.ma.masked_equal([1.0, 2.0], read())", "A.count()", "A"),
    ("A = np.array([('a', read())], [('name', 'U3'), ('rate', 'f8')])", "A['rate']", "A"),
    ("import pandas as pd; T = pd.DataFrame({'name': ['a'], 'rate': [read()]})", "T.rate[0]", "T"),
    ("import shapely; P = shapely.Point(read(), 0)", "P.x", "P"),
    ("import networkx as nx; G = nx.Graph([(0, 1, {'weight': read()})])", "G[0][1]", "G"),
    ("from scipy.interpolate import CubicSpline; F = CubicSpline([0, 1], [0, read()])", "F(0.5)", "F"),
    ("from scipy import sparse; M = sparse.csr_array([[0, read()]])", "M[0, 1]", "M"),
    ("E = enum.Enum('E', {'A': read()})", "E.A.value", "E.A"),
    ("class Config:\n rate = read()", "Config.rate", "Config.rate"),
    ("C = types.SimpleNamespace(inner=types.SimpleNamespace(rate=read()))", "C.inner.rate", "C.rate"),
    ("@dataclasses.dataclass(slots=True)\nclass Kind:\n rate: float\nK = [Kind(read())]", "K[0].rate", "K.rate"),
    ("class T:\n def __init__(self): self._x = read()\n def __call__(self): return self._x\nF = T()", "F()", "F._x"),
    ("R = read()\nclass T:\n @property\n def rate(self): return R\nO = T()", "O.rate", "R"),
    ("def make(table):\n return lambda: table\nf = make(read())", "f()", "table"),
    ("def f(*, rate=read()): return rate", "f()", "rate"),
    ("f = functools.partial(max, read())", "f(0)", "f"),
    ("get = {'a': read()}.get", "get('a')", "get"),
    ("R = read()\n@functools.cache\ndef f(): return R", "f()", "R"),
    ("R = read()\n@numba.vectorize\ndef f(x): return x * R", "f", "R"),
    ("R = [read()]\ndef f():\n row = list(R)\n row[0] += 1", "f()", "R"),
    ("R, SEEN = read(), {}\ndef f():\n if 0 not in SEEN:\n  SEEN[0] = R", "f()", "R"),
]


@pytest.mark.parametrize(("top", "read", "name"), INPUTS)
def test_data_is_found_wherever_a_rule_reads_it(write, top, read, name):
    run = dg.run(path := write(top, f"_ = {read}"), compiled=False)
    recompute(run)
    edit(path)
    with pytest.raises(dg.InputError, match=f"^{name}, which"):
        resume(run)


NO_INPUTS = [
    ("UNREAD = read()", "pass"),
    ("C = types.SimpleNamespace(rate=1.0, unread=read())", "me.level += C.rate"),
    ("LOG = sys.stderr; LOCK = threading.Lock()", "with LOCK: LOG.write('a')"),
    ("LOG = logging.getLogger(__name__)", "LOG.debug('%s %s %s', __name__, __file__, sys.argv)"),
    ("HERE = os.path.abspath(str(read())); THERE = [pathlib.Path(str(read()))]", "_ = HERE, THERE"),
    ("BEGAN = time.time(); NAME = f'{BEGAN}.log'", "_ = BEGAN, NAME"),
    ("calls = 0", "global calls; calls += 1"),
    ("TABLE = None", "global TABLE\n    if TABLE is None: TABLE = [1]"),
    ("SEEN = {}; ALIAS = SEEN", "SEEN.setdefault(me.id, len(ALIAS))"),
    ("SEEN = []\nnote = lambda x: SEEN.append(x)", "note(1)"),
    ("HEAP = []\ndef push(onto, x): heapq.heappush(onto, x)", "mine = HEAP; push(mine, 1)"),
    ("def f(x, memo={}): memo[x] = 1", "f(me.id)"),
    ("COUNTS = collections.defaultdict(int)", "me.level += COUNTS[me.id]"),
    ("ROOM = np.random.random(2)", "np.add(1.0, np.ones(2), out=ROOM); me.level += ROOM[0]"),
    ("class Stats:\n calls = 0", "Stats.calls += 1"),
    ("class T:\n def __init__(self): self.seen = {}\n def at(self, x): self.seen[x] = 1\nO = [T()]", "O[0].at(1)"),
    ("class T:\n @functools.cached_property\n def late(self): return 1\nO = [T(), T()]", "O[0].late"),
]


@pytest.mark.parametrize(("top", "body"), NO_INPUTS)
def test_what_rightly_differs_between_processes_is_not_refused(write, top, body, monkeypatch):
    """The stored code is loaded afresh, and the run's own was imported and has been run before."""
    monkeypatch.syspath_prepend((path := write(top, body)).parent)
    model = importlib.import_module(path.stem).model
    monkeypatch.setitem(sys.modules, path.stem, sys.modules.pop(path.stem))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        dg.run(model, compiled=False)
        run = dg.run(model, compiled=False)
        edit(path)
        resume(run)
    assert run.intervals == 4


def test_the_hashes_do_not_depend_on_the_order_of_a_set_of_texts(write):
    top = "NAMES = 'a', 'b'\nD = {name: 1 for name in NAMES[:: int(read())]}"
    run = dg.run(path := write(top, "_ = D"), 0, compiled=False)
    edit(path, "-1")
    with RunFile.open(run.path) as file:
        hashes = file.spec().global_hashes
    assert list(hashes) == ["D"]
    check_globals(load_source(collect_source(path))._functions().values(), hashes)


class Params(dg.Params):
    scale: float = 1.0


class Cell(dg.Agent):
    level: float = 0.0


def test_a_fork_of_a_model_without_a_file_keeps_its_data_or_is_refused(compiled):
    model, rates = dg.Model("cells", intervals=2, params=Params), np.ones(1)
    model.setup(lambda world, params: world.spawn(Cell, 1))

    @model.behavior(Cell)
    def grow(me, ctx):
        me.level += rates[0] * ctx.params.scale

    run = dg.run(model, compiled=compiled)
    rates[0] = 5
    if compiled:
        assert run.fork(1, {"scale": 2}).agents(Cell).level.tolist() == [3]
    else:
        with pytest.raises(dg.InputError, match=r"^rates, which"):
            run.fork(1)


def test_an_interrupted_sweep_does_not_go_on_with_other_data(write, tmp_path):
    stop = "def stop(world, params):\n if params.scale == 2: raise KeyboardInterrupt\nmodel._setup = stop"
    path = write(f"RATE = read()\n{stop}", "me.level += RATE")
    options = {"vary": {"scale": [1, 2]}, "out": tmp_path / "table.csv", "compiled": False, "jobs": 1}
    with pytest.raises(KeyboardInterrupt):
        dg.sweep(path, **options)
    edit(path)
    with pytest.raises(dg.InputError, match="an input file"):
        dg.sweep(path, **options)
