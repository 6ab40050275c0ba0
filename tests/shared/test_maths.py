"""Our own maths against mpmath's, and against what C99 says of special values. MATHS_CASES=50000 looks harder."""

import itertools
import math
import os
import random
import runpy
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import scipy.special

from dgsim_shared import maths
from dgsim_shared.maths import tables
from shared.maths_cases import SPECIAL, arguments_of, around

CASES = int(os.environ.get("MATHS_CASES", 150))
EXACT = {
    "exp2": lambda x: mp.power(2, x),
    "log2": lambda x: mp.log(x, 2),
    "pow": mp.power,
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "lgamma": lambda x: mp.log(abs(mp.gamma(x))),
    "erfc": lambda x: mp.erfc(max(min(x, 40), -40)),
}
C99 = {
    "pow": np.float_power,
    "erf": scipy.special.erf,
    "erfc": scipy.special.erfc,
    "gamma": lambda x: math.nan if x < 0 and x == np.floor(x) else scipy.special.gamma(x),
    "lgamma": lambda x: math.inf if math.isinf(x) else scipy.special.gammaln(x) if abs(x) > 1e-300 else -np.log(abs(x)),
}


def ulps_off(name, arguments):
    found = getattr(maths, name)(*arguments)
    with mp.workprec(200):
        exact = (EXACT.get(name) or getattr(mp, name))(*map(mp.mpf, arguments))
        if abs(exact) >= mp.ldexp(1 - mp.ldexp(1, -54), 1024):
            return 0.0 if found == math.copysign(math.inf, mp.sign(exact)) else math.inf
        return float(abs(found - exact) / mp.ldexp(1, max(mp.frexp(exact)[1] - 53, -1074) if exact else -1074))


@pytest.mark.parametrize("name", maths.__all__)
def test_a_function_is_within_one_unit_in_the_last_place(name):
    worst = max((ulps_off(name, each), each) for each in arguments_of(name, CASES) if not _is_nan_or_pole(name, each))
    print(name, worst)
    assert worst[0] < 0.8


def _is_nan_or_pole(name, arguments):
    found = getattr(maths, name)(*arguments)
    assert not math.isnan(found) or math.isnan(_c99(name, arguments))
    return math.isnan(found) or (name == "lgamma" and arguments[0] <= 0 and arguments[0].is_integer())


def _c99(name, arguments):
    with np.errstate(all="ignore"):
        return float((C99.get(name) or getattr(np, name))(*arguments))


@pytest.mark.parametrize("name", maths.__all__)
def test_special_values_give_what_c99_says(name):
    for arguments in itertools.product(SPECIAL, repeat=getattr(maths, name).__code__.co_argcount):
        found, wanted = getattr(maths, name)(*arguments), _c99(name, arguments)
        assert type(found) is float
        if math.isfinite(wanted) and wanted:
            assert found == pytest.approx(wanted, rel=1e-13, abs=1e-323), arguments
        else:
            assert repr(found) == repr(wanted), arguments


def test_lgamma_keeps_its_precision_beside_each_zero():
    for zero in tables.LGAMMA_ZEROS[:, 0].tolist():
        for x in around(zero, 6) + [zero + side * 1.5**-n for n in range(3, 90) for side in (-1, 1)]:
            assert (x <= 0 and x.is_integer()) or ulps_off("lgamma", [x]) < 0.8, x


def test_a_result_that_a_float_can_hold_is_exact():
    draw = random.Random(1)
    for n in range(1, 23):
        assert (maths.pow(10.0, n), maths.log10(10.0**n), maths.gamma(n + 1.0)) == (10**n, n, math.factorial(n))
    for n in range(-1074, 1024):
        assert maths.exp2(n) == maths.pow(2.0, n) == math.ldexp(1, n)
        assert maths.log2(math.ldexp(1, n)) == n
    for n in (float(draw.randrange(1, 200_000)) for _ in range(500)):
        assert (maths.pow(-n, 3.0), maths.cbrt(-n * n * n), maths.hypot(3 * n, 4 * n)) == (-n * n * n, -n, 5 * n)


def test_the_tables_are_what_their_script_derives():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/derive_maths_tables.py"))
    assert script["source"]() == Path(tables.__file__).read_text()
