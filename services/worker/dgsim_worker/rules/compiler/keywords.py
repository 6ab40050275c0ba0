"""Puts the keywords of a call of a builtin in their places, as numba and our passes know only those."""

from typing import Any

from numba.core import ir, ir_utils

from dgsim_worker.rules.compiler.passes import called_by, constant

_PARAMETERS = (
    (enumerate, ("iterable", "start")),
    (round, ("number", "ndigits")),
    (pow, ("base", "exp", "mod")),
    (complex, ("real", "imag")),
    (str, ("object",)),
)


def place(function: Any) -> None:
    function._definitions = ir_utils.build_definitions(function.blocks)
    for step in (step for block in function.blocks.values() for step in block.find_insts(ir.Assign)):
        called, call = called_by(function, step), step.value
        if called is zip:
            call.kws = [(name, each) for name, each in call.kws if name != "strict" or constant(function, each)]
        elif (names := next((names for each, names in _PARAMETERS if called is each), None)) and not call.vararg:
            keywords = dict(call.kws)
            following = names[len(call.args) :][: len(keywords)]
            if set(following) == set(keywords):
                call.args, call.kws = [*call.args, *map(keywords.get, following)], ()
