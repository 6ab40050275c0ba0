"""Every road from a compiled behaviour to maths leads to ours, or else puts the machine into the fingerprint."""

import cmath
import ctypes
import ctypes.util
import functools
import math
import operator

import numba
import numpy as np
import pytest

import dgsim as dg
from dgsim_shared import maths
from dgsim_stdb.runfile.file import RunFile
from dgsim_worker.fingerprint import engine_version

PORTABLE = f"{engine_version()}, compiled"
VALUES = np.random.default_rng(5).uniform(0.05, 0.95, 3000)


class Probe(dg.Agent):
    a: float
    out: dg.Vector = dg.zeros(40)


def computed(behavior, values=VALUES, compiled=True):
    """What each agent stores for its value, and the run's fingerprint."""
    model = dg.Model("probes", intervals=1)
    model.setup(lambda world, params: world.spawn(Probe, len(values), a=values))
    model.behavior(Probe, compiled=compiled)(behavior)
    run = dg.run(model)
    with RunFile.open(run.path) as file:
        ((_, fingerprint),) = file.record().fingerprints
    return run.agents(Probe).filter(like="out").to_numpy(), fingerprint


def store(out, values):
    for place in range(len(values)):
        out[place] = values[place]


def check(behavior, wanted, values=VALUES):
    found, fingerprint = computed(behavior, values)
    expected = np.array([wanted(value) for value in values.tolist()], float)
    np.testing.assert_array_equal(found[:, : expected.shape[1]], expected)
    assert fingerprint == PORTABLE


def test_the_functions_of_math():
    def every(me, ctx):
        a = me.a
        store(me.out, (
            math.sin(a), math.cos(a), math.tan(a), math.asin(a), math.acos(a), math.atan(a), math.sinh(a), math.cosh(a),
            math.tanh(a), math.asinh(a), math.atanh(a), math.exp(a), math.exp2(a), math.expm1(a), math.log(a),
            math.log2(a), math.log10(a), math.log1p(a), math.erf(a), math.erfc(a), math.gamma(a), math.lgamma(a),
            math.acosh(1 + a), math.atan2(a, 0.3), math.hypot(a, 0.3), math.pow(a, 0.3),
        ))  # fmt: skip

    names = "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp exp2 expm1 log log2 log10 log1p erf erfc gamma"
    single = [getattr(maths, name) for name in (*names.split(), "lgamma")]
    paired = maths.atan2, maths.hypot, maths.pow
    check(every, lambda a: [*(f(a) for f in single), maths.acosh(1 + a), *(f(a, 0.3) for f in paired)])


def test_llvm_neither_folds_constants_nor_swaps_one_function_for_another():
    def powers(me, ctx):
        a, row = me.a, np.array([me.a])
        store(me.out, (2.0**a, 8.0**a, 10.0**a, a**0.5, a**2.0, a**-1.0, pow(a, 1 / 3), (8.0**row)[0], math.sinh(0.9)))

    exponents = 0.5, 2.0, -1.0, 1 / 3
    check(
        powers,
        lambda a: [
            *(maths.pow(base, a) for base in (2.0, 8.0, 10.0)),
            *(maths.pow(a, exponent) for exponent in exponents),
            *(maths.pow(8.0, a), maths.sinh(0.9)),
        ],
    )


@numba.njit(fastmath=True)
def hasty(a):
    return math.exp(a) * 3.0 / 7.0 + a * a


@numba.vectorize(fastmath=True)
def hasty_for_each(a):
    return math.log(a) * 3.0 / 7.0 + a * a


def test_numpy_on_numbers_and_arrays_of_either_width_and_helpers_with_fastmath():
    def ufuncs(me, ctx):
        a, row = me.a, np.full(9, me.a)
        narrow = row.astype(np.float32)
        store(me.out, (
            np.tanh(a), np.cbrt(-a), np.exp2(row)[8], np.arctan2(row, 0.3)[0], np.power(row, 0.3)[3],
            np.float64(np.sin(narrow)[0]), np.float64(np.power(narrow, narrow)[0]), hasty(a), hasty_for_each(row)[0],
        ))  # fmt: skip

    def wanted(a):
        narrow = float(np.float32(a))
        wide = maths.tanh(a), maths.cbrt(-a), maths.exp2(a), maths.atan2(a, 0.3), maths.pow(a, 0.3)
        narrowed = np.float32(maths.sin(narrow)), np.float32(maths.pow(narrow, narrow))
        return *wide, *narrowed, maths.exp(a) * 3.0 / 7.0 + a * a, maths.log(a) * 3.0 / 7.0 + a * a

    check(ufuncs, wanted)


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_a_float_that_no_integer_holds_is_not_left_to_the_processor():
    def cut(me, ctx):
        row = np.full(9, me.a)
        me.out[0], me.out[1] = row.astype(np.int64)[0], row.astype(np.int32)[0]

    assert computed(cut, np.array([-1.5, 300.5]))[0][:, :2].tolist() == [[-1, -1], [300, 300]]
    for value in (math.nan, 1e19, 1e10):
        with pytest.raises(dg.RunError, match="NaN, or does not fit"):
            computed(cut, np.array([value]))


def test_complex_numbers():
    def turn(me, ctx):
        z = complex(me.a, 0.3)
        results = cmath.exp(z), cmath.log(z), cmath.sqrt(z), z**0.3, z**z, z**-3, complex(abs(z), cmath.phase(z))
        for place in range(7):
            me.out[2 * place], me.out[2 * place + 1] = results[place].real, results[place].imag

    found, fingerprint = computed(turn, VALUES[:300])
    np.testing.assert_allclose(found, computed(turn, VALUES[:300], compiled=False)[0], 1e-14, 1e-15)
    assert found[:, 0].tolist() == [maths.exp(a) * maths.cos(0.3) for a in VALUES[:300].tolist()]
    assert fingerprint == PORTABLE


MATRIX = np.random.default_rng(2).normal(size=(5, 5))
WEIGHTS = np.random.default_rng(3).normal(size=37)


def in_order(a, b):
    return functools.reduce(operator.add, a * b)


def test_products_add_in_the_order_of_their_terms():
    def multiply(me, ctx):
        long, short, wide = WEIGHTS * me.a, WEIGHTS[:5] * me.a, MATRIX[:3] * me.a
        store(me.out, (
            np.dot(long, WEIGHTS), np.linalg.norm(long), (wide @ short)[2], (short[:3] @ wide)[4],
            (wide @ MATRIX)[2, 1], (MATRIX.T @ wide.T)[1, 2],
        ))  # fmt: skip

    def wanted(a):
        long, short, wide = WEIGHTS * a, WEIGHTS[:5] * a, MATRIX[:3] * a
        vectors = in_order(long, WEIGHTS), math.sqrt(in_order(long, long))
        return (
            *vectors,
            in_order(wide[2], short),
            in_order(short[:3], wide[:, 4]),
            *[in_order(wide[2], MATRIX[:, 1])] * 2,
        )

    check(multiply, wanted, VALUES[:50])


def test_small_systems_are_solved_without_lapack():
    def algebra(me, ctx):
        matrix = MATRIX + me.a * np.eye(5)
        me.out[:25] = np.linalg.inv(matrix).flatten()
        me.out[25:30] = np.linalg.solve(matrix, WEIGHTS[:5])
        me.out[30:35] = np.linalg.cholesky(matrix @ matrix.T)[4]
        me.out[35], me.out[36] = np.linalg.det(matrix), np.linalg.det(np.ones((2, 2)))

    found, fingerprint = computed(algebra, VALUES[:20])
    np.testing.assert_allclose(found, computed(algebra, VALUES[:20], compiled=False)[0], 1e-9, 1e-11)
    assert fingerprint == PORTABLE


C_ARCTANGENT = ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)(("atan2", ctypes.CDLL(ctypes.util.find_library("m"))))


def by_lapack(me, ctx):
    me.out[:5] = np.linalg.eigvalsh(MATRIX @ MATRIX.T * me.a)


def by_address(me, ctx):
    me.out[0] = C_ARCTANGENT(me.a, 0.3)


@pytest.mark.parametrize("behavior", [by_lapack, by_address])
def test_what_still_calls_the_platform_compiles_and_puts_it_in_the_fingerprint(behavior):
    found, fingerprint = computed(behavior, VALUES[:3])
    interpreted, with_python = computed(behavior, VALUES[:3], compiled=False)
    np.testing.assert_allclose(found, interpreted, 1e-9)
    assert with_python.startswith(f"{PORTABLE}, Python ") and f"numpy {np.__version__}, maths " in with_python
    assert fingerprint.startswith(f"{with_python}, scipy ")


def test_a_power_in_a_metric_or_a_condition_is_ours():
    model = dg.Model("probes", intervals=0)
    model.setup(lambda world, params: world.spawn(Probe, 1, a=0.7))
    model.metric("a", dg.Max(Probe, "a"))
    for place, exponent in enumerate(exponents := VALUES[:40].tolist()):
        model.metric(f"power{place}", f"a ** {exponent}")
    model.metric("agrees", dg.Count(Probe, where=f"a ** 0.3 == {maths.pow(0.7, 0.3)}"))
    metrics = dg.run(model).metrics().iloc[0]
    assert metrics.filter(like="power").tolist() == [maths.pow(0.7, exponent) for exponent in exponents]
    assert metrics.agrees == 1


def wave(x):
    return math.sin(40 * x)


def there(n, x):
    if n == 0:
        return math.cos(x)
    return back(n - 1, x)


def back(n, x):
    if n == 0:
        return math.exp(x)
    return there(n - 1, x)


def test_keys_and_functions_that_call_each_other():
    def indirect(me, ctx):
        me.out[0] = wave(sorted([me.a, 0.5], key=wave)[0])
        me.out[1], me.out[2] = back(2, me.a), back(3, me.a)

    check(indirect, lambda a: [min(maths.sin(40 * a), maths.sin(20.0)), maths.exp(a), maths.cos(a)])
