"""Compiles each of `plain_routines` to stand in for one of numba's C functions, and links it where that is called."""

import functools
from typing import Any

from llvmlite import binding, ir
from numba.core import types
from numba.extending import intrinsic

from dgsim_worker.kernels.jit import kernel
from dgsim_worker.kernels.maths.libraries import outside_functions
from dgsim_worker.kernels.maths.machine_code import call_inline
from dgsim_worker.kernels.maths.redirection import PREFIX
from dgsim_worker.rules.compiler import plain_routines

ROUTINES = {
    "numba_xxdot": (plain_routines.dot, "kcn***"),
    "numba_xxnrm2": (plain_routines.norm, "kn*nr"),
    "numba_xxgemv": (plain_routines.matrix_by_vector, "kcnn**n***"),
    "numba_xxgemm": (plain_routines.matrix_by_matrix, "kccnnn**n*n**n"),
    "numba_xxgetrf": (plain_routines.factorize, "knn*np"),
    "numba_ez_xxgetri": (plain_routines.invert, "kn*np"),
    "numba_xgesv": (plain_routines.solve, "knn*np*n"),
    "numba_xxpotrf": (plain_routines.cholesky, "kcn*n"),
    "numba_cpow": (plain_routines.complex_power, "ZZZ"),
    "numba_cpowf": (plain_routines.complex_power, "CCC"),
}
"""With a letter for each argument: `k` is the one that names the type of the numbers, and `_type_of` has the others."""

_KINDS = {"s": types.float32, "c": types.complex64, "z": types.complex128, "d": types.float64}


def link_routines(module: Any) -> None:
    called = sorted(ROUTINES.keys() & outside_functions(module))
    for function in module.functions if called else ():
        if function.linkage == binding.Linkage.linkonce_odr:  # else the linker takes numba's own copy, with its BLAS
            function.linkage = binding.Linkage.internal
    for symbol in called:
        holder = holder_of(symbol)
        holder.compile(())
        module.get_function(symbol).name = PREFIX + symbol
        module.link_in(holder.overloads[()].library._get_module_for_linking(), preserve=True)
        linked = module.get_function(PREFIX + symbol)
        linked.linkage, linked.name = binding.Linkage.internal, f"{PREFIX}linked"  # a caller may link it in again


@functools.cache
def holder_of(symbol: str) -> Any:
    """A kernel that does nothing, and whose library has the routine."""

    @intrinsic
    def define(_: Any) -> Any:
        return types.none(), lambda context, builder, *_: _define(context, builder.module, symbol)

    def hold() -> None:
        define()

    hold.__qualname__ = f"hold_{symbol}"
    return kernel(hold)


def _define(context: Any, module: Any, symbol: str) -> Any:
    routine, letters = ROUTINES[symbol]
    takes = [context.get_value_type(_type_of(letter, types.float64)) for letter in letters]
    gives = ir.IntType(32) if letters[0] == "k" else ir.VoidType()
    entry = ir.Function(module, ir.FunctionType(gives, takes), PREFIX + symbol)
    builder = ir.IRBuilder(entry.append_basic_block())

    def call(number: Any, first: int) -> Any:
        kinds = tuple(_type_of(letter, number) for letter in letters[first:])
        given = zip(entry.args[first:], map(context.get_value_type, kinds), strict=True)
        return call_inline(context, builder, routine, kinds, [builder.bitcast(*each) for each in given])

    if letters[0] == "k":
        for letter, number in _KINDS.items():
            with builder.if_then(builder.icmp_signed("==", entry.args[0], takes[0](ord(letter)))):
                builder.ret(builder.trunc(call(number, 1), gives))
        builder.ret(gives(-1))
    else:
        call(types.float64, 0)
        builder.ret_void()
    return context.get_dummy_value()


def _type_of(letter: str, number: Any) -> Any:
    from numba.np.linalg import F_INT_nbtype

    pointed_at = {"*": number, "r": getattr(number, "underlying_float", number), "p": F_INT_nbtype}
    pointed_at |= {"Z": types.complex128, "C": types.complex64}
    return types.CPointer(pointed_at[letter]) if letter in pointed_at else types.intp if letter == "n" else types.int8
