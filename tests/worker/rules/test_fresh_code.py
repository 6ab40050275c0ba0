"""No edit is answered with the machine code from before it, and a decorated helper means what it does in Python."""

import importlib
import math
import os
import sys

import numba
import numpy as np
import pytest

import dgsim as dg
from cli.command import dgsim
from dgsim.setup.model_lookup import bundled_models, load_model
from dgsim_worker.kernels.jit import load_compiler
from dgsim_worker.rules.compiler.code_keys import code_key, is_transient, loop_key

HELPERS = """\
import collections, math, numba, numpy as np
from numba.experimental import jitclass
from numba.extending import intrinsic, overload, overload_method, register_jitable

K = NUMBER
PAIR = collections.namedtuple("Pair", "a b")(1, np.full(2000, NUMBER))

@numba.njit(cache=True)
def jitted(x):
    return x * inner(1)

@numba.njit("f8(f8)", cache=True)
def inner(x):
    return x * K

@numba.vectorize(cache=True)
def each(x):
    return x * NUMBER

@numba.vectorize(["f8(f8)"])
def each_declared(x):
    return x * K

@numba.cfunc("f8(f8)")
def callback(x):
    return x * K

@register_jitable
def jitable(x):
    return x * K

def stub(x):
    raise NotImplementedError

@overload(stub)
def choose(x):
    return (lambda x: x * K) if isinstance(x, numba.types.Number) else None
"""
UNCOPIED = """
@numba.guvectorize(["void(f8[:], f8[:])"], "(n)->(n)")
def rows(x, out):
    out[0] = x[0] * K

@jitclass([("x", numba.float64)])
class Box:
    def __init__(self, x):
        self.x = x * K

@numba.njit(locals={"y": numba.int64})
def cut(x):
    y = x * K + 0.5
    return y

@intrinsic
def word(_):
    return numba.int64(), lambda context, builder, signature, values: context.get_constant(numba.int64, K)

@overload(math.fsum)
def fsum(items):
    return lambda items: items[0] * K

@overload_method(numba.types.Float, "scaled")
def scaled(x):
    return lambda x: x * K
"""
MODEL = """\
import math, numpy as np, dgsim as dg
import MODULE as helpers

class Cell(dg.Agent):
    pass

model = dg.Model("cells", intervals=1)
model.setup(lambda world, params: world.spawn(Cell, 1))

def through(module):
    return module.K

def rows():
    out = np.zeros(1)
    helpers.rows(np.ones(1), out)
    return out[0]

@model.behavior(Cell)
def act(me, ctx):
    alias, one = helpers, me.id + 1.0
"""
COPIED_CALLS = [
    *(f"helpers.{name}(one)" for name in ("jitted", "each", "each_declared", "callback", "jitable", "stub")),
    "helpers.each(np.ones(2))[1]",
    "alias.K",
    "alias.jitted(one)",
    "through(helpers)",
    "helpers.PAIR.b[999]",
]
UNCOPIED_CALLS = [
    "rows()",
    "helpers.Box(one).x",
    "helpers.word()",
    "helpers.cut(one)",
    "one.scaled()",
    "math.fsum((one,))",
]


def run_after_writing(folder, number, is_installed, helpers, calls):
    """In a process of its own. The file keeps its size and its time, so numba's own cache would not see the edit."""
    (place := folder / "site-packages" if is_installed else folder).mkdir(exist_ok=True)
    (file := place / "tools.py").write_text(helpers.replace("NUMBER", str(number)))
    os.utime(file, (1e9, 1e9))
    logs = "".join(f"    ctx.log({call!r}, value={call})\n" for call in calls)
    logs += "from dgsim_worker.rules.compiler.code_keys import is_transient, loop_key\n"
    logs += "".join(
        f"assert is_transient(loop_key(lambda one: {call}, None)) == {call in UNCOPIED_CALLS}\n" for call in calls
    )
    (folder / "cells.py").write_text(MODEL.replace("MODULE", "tools") + logs)
    path = os.pathsep.join([str(folder / "site-packages"), os.environ.get("PYTHONPATH", "")])
    settings = {"DGSIM_CACHE": str(folder / "cache"), "PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    dgsim(folder, "run", "cells.py", "--out", "run.dgsim", "--force", env=os.environ | settings)
    assert dg.open(folder / "run.dgsim").log().set_index("kind").value.to_dict() == dict.fromkeys(calls, number)


def test_edits_to_the_helpers_of_an_installed_module_take_effect(tmp_path):
    run_after_writing(tmp_path, 2, True, HELPERS, COPIED_CALLS)
    run_after_writing(tmp_path, 3, True, HELPERS, COPIED_CALLS)
    stored = sorted((tmp_path / "cache").rglob("*.nbc"))
    run_after_writing(tmp_path, 2, True, HELPERS, COPIED_CALLS)
    assert sorted((tmp_path / "cache").rglob("*.nbc")) == stored != []


def test_edits_to_what_only_numba_can_compile_take_effect(tmp_path):
    preamble = HELPERS[: HELPERS.index("@numba.njit")]
    for number in (2, 3):
        run_after_writing(tmp_path, number, False, preamble + UNCOPIED, UNCOPIED_CALLS)


def defined(text, number):
    scope = {"__name__": "mine"}
    exec(f"import collections, enum, math, numba, types, numpy as np\n{text}".replace("NUMBER", str(number)), scope)
    return scope["act"]


@pytest.mark.parametrize(
    "text",
    [
        "@numba.njit('iNUMBER(i8)')\ndef f(x): return x\ndef act(): f(1)",
        "@numba.njit(error_model=('numpy', 'python')[NUMBER == 2])\ndef f(x): return x\ndef act(): f(1)",
        "@numba.vectorize\ndef f(x): return x * NUMBER\ndef act(): f(1)",
        "KIND = numba.types.Integer.from_bitwidth(8 * NUMBER)\ndef act(): KIND(1)",
        "f = {2: np.sin, 4: math.sin}[NUMBER]\ndef act(): f(1)",
        "m = types.ModuleType('m'); m.K = NUMBER\ndef act(held=(m,)): held[0].K",
        "m = types.ModuleType('m'); m.K = NUMBER\ndef act(): getattr(m, 'K')",
        "m = types.ModuleType('m'); m.n = types.ModuleType('n'); m.n.K = NUMBER\ndef act(): a = m; a.n.K",
        "act = (lambda k: lambda: k)(NUMBER)",
        "S = {'a', NUMBER}\ndef act(): S",
        "D = {'a': [1, (NUMBER,)]}\ndef act(): D",
        "L = [NUMBER]; L.append(L)\ndef act(): L",
        "A = np.ones((2, 2), order='C' if NUMBER == 2 else 'F')\ndef act(): A",
        "N = math.copysign(math.nan, NUMBER - 3)\ndef act(): N",
        "class E(enum.Enum):\n A = NUMBER\n __repr__ = lambda self: 'e'\ndef act(): E.A",
        "globals()['min' if NUMBER == 2 else 'max'] = abs\ndef act(): min(1), max(1)",
    ],
)
def test_the_key_follows_what_is_baked_in_and_nothing_else(text):
    first, again, edited = (loop_key(defined(text, number), None) for number in (2, 2, 4))
    assert first == again != edited and not is_transient(first)


@pytest.mark.parametrize("name", bundled_models())
def test_the_bundled_models_can_be_stored_whatever_numba_has_loaded(name):
    load_compiler()
    assert not any(is_transient(loop_key(rule, None)) for rule in load_model(name)._functions().values())


def test_calling_a_helper_from_python_does_not_change_the_key():
    act = defined("@numba.njit\ndef f(x): return x\n@numba.vectorize\ndef g(x): return x\ndef act(): g(f(1))", 0)
    before = code_key(act)
    act()
    assert code_key(act) == before


class Cell(dg.Agent):
    pass


def logged(behavior, compiled=True):
    model = dg.Model("cells")
    model.setup(lambda world, params: world.spawn(Cell, 1))
    model.behavior(Cell)(behavior)
    return dg.run(model, 1, compiled=compiled).log().value.tolist()


@numba.njit("f4(f4, f4)")
def narrow(x, y=0.1):
    return x + y


@numba.njit("i8(i8)")
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@numba.njit("f8(f8[:], i8)", error_model="numpy")
def share(row, place):
    return row[place] / row[0]


@numba.vectorize(["i4(i4, i4)", "f8(f8, f8)"])
def blend(a, b):
    return a / b


@numba.vectorize
def looked_up(place):
    return ROW[place]


ROW = np.array([0.0, 5.0, 7.0])


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_signatures_and_options_keep_their_meaning(compiled):
    def act(me, ctx):
        one = me.id + 1
        ctx.log("a", value=narrow(one / 3, y=0.2) * narrow(one, 0.1))
        ctx.log("b", value=fibonacci(one * 10) + fibonacci(one * 1.5))
        ctx.log("c", value=blend(np.arange(6.0).reshape(2, 3), np.array([1, 2, 4]))[1, 2] + blend(one, 4.0))
        out = np.zeros(2)
        looked_up(np.array([one, 2]), out)
        ctx.log("d", value=out.sum())
        ctx.log("e", value=share(ROW, one * 1.0))
        ctx.log("f", value=blend(one * 1.0, 0.0) - 1 / -blend(0.0, 1.0))

    product = float(np.float32(1 / 3) + np.float32(0.2)) * float(np.float32(1) + np.float32(0.1))
    assert logged(act, compiled) == [product, 56, 1.5, 12, math.inf, math.inf]


def test_a_ufunc_keeps_its_methods():
    total = numba.vectorize(["f8(f8, f8)"])(lambda a, b: a + 2 * b)
    assert logged(lambda me, ctx: ctx.log("a", value=total.reduce(ROW))) == [24]


@pytest.mark.parametrize(
    "act",
    [
        lambda me, ctx: ctx.log("a", value=share(ROW, me.id + 3)),
        lambda me, ctx: ctx.log("a", value=looked_up(np.array([0, me.id + 3]))[0]),
    ],
)
def test_a_decorated_helper_does_not_read_out_of_bounds(act):
    with pytest.raises(dg.RunError, match="out of bounds"):
        logged(act)


def test_a_constant_that_changes_in_this_process_reaches_an_installed_helper(tmp_path, monkeypatch):
    (site := tmp_path / "site-packages").mkdir()
    (site / "installed.py").write_text("import numba\nK = 2\n@numba.njit\ndef scaled(x): return x * K")
    monkeypatch.syspath_prepend(site)
    installed = importlib.import_module("installed")
    del sys.modules["installed"]
    assert installed.scaled(1) == 2
    installed.K = 3
    assert logged(lambda me, ctx: ctx.log("a", value=installed.scaled(1))) == [3]
