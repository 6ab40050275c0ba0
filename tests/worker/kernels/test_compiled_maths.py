"""The machine code of our maths is its Python to the bit, and no kernel of ours leaves anything to the platform."""

import ctypes
import itertools

import numba
import numpy as np
import pytest

from dgsim_shared.maths import __all__ as NAMES
from dgsim_worker import precompile
from dgsim_worker.kernels import jit, maths, ops
from dgsim_worker.kernels.maths.libraries import depends_on_platform, outside_functions
from shared.maths_cases import SPECIAL, arguments_of


@pytest.mark.parametrize("name", NAMES)
def test_the_machine_code_gives_the_bits_of_the_python(name):
    function = getattr(maths, name)
    count = function.__code__.co_argcount
    address = jit.load_maths().overloads[()].library.get_pointer_to_function(f"dgsim.{name}")
    compiled = ctypes.CFUNCTYPE(*[ctypes.c_double] * (1 + count))(address)
    for arguments in [*arguments_of(name, 150), *itertools.product(SPECIAL, repeat=count)]:
        assert repr(compiled(*arguments)) == repr(function(*arguments)), arguments


def test_our_maths_calls_nothing_but_the_square_root_and_fuses_nothing():
    module = jit.load_maths().overloads[()].library._get_module_for_linking()
    assert {name for name in outside_functions(module) if not name.startswith("llvm.")} <= {"sqrt"}
    assert "llvm.fm" not in str(module)


def test_no_kernel_of_the_engine_depends_on_the_platform():
    for op in ops.ALL_OPS:
        ops.entry_of(op)
    kernels = [*precompile._of_vocabulary(), *precompile._of_layers(), *precompile._of_routines()]
    for kernel, signature in kernels:
        kernel.compile(signature)
    every = [*ops.ALL_OPS, *(kernel for kernel, _ in kernels)]
    assert [each for each in every for found in each.overloads.values() if depends_on_platform(found.library)] == []


def _with_shared_helpers(values):
    return np.cbrt(values), np.logaddexp(values, 0.25), np.abs(values + 0.5j)


@pytest.mark.parametrize("ours_first", [True, False])
def test_ours_and_other_numba_code_keep_their_own_maths_whichever_compiles_first(ours_first, monkeypatch):
    monkeypatch.setattr(numba.core.registry.cpu_target.target_context, "cached_internal_func", {})
    values = np.random.default_rng(0).uniform(0.1, 9, 5000)
    ours, theirs = jit.kernel(_with_shared_helpers), numba.njit(_with_shared_helpers)
    ours._cache = numba.core.caching.NullCache()
    found = {each: each(values) for each in ((ours, theirs) if ours_first else (theirs, ours))}
    assert found[ours][0].tolist() == [maths.cbrt(x) for x in values.tolist()]
    assert found[ours][2].tolist() == [maths.hypot(x, 0.5) for x in values.tolist()]
    assert not depends_on_platform(*(each.library for each in ours.overloads.values()))
    assert "dgsim." not in theirs.inspect_llvm(theirs.signatures[0])
    np.testing.assert_allclose(found[ours], found[theirs], 1e-15)
