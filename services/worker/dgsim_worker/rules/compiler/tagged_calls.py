"""Takes a number's tag into a helper and out of it, where the number may be Python's or numpy's."""

from typing import Any

import numpy as np
from numba.core import ir
from numba.extending import register_jitable

from dgsim_worker.rules.compiler.passes import held

RESULT = "return"
"""Among the names of the parameters that travel with their tags."""


@register_jitable(forceinline=True)
def tagged(value: Any) -> tuple[Any, Any]:
    """`NumberLower` puts the tag in."""
    return value, np.int32(0)


@register_jitable(forceinline=True)
def untagged(pair: tuple[Any, Any]) -> Any:
    """`NumberLower` takes the tag out."""
    return pair[0]


def through(function: Any, block: Any, variable: Any) -> Any:
    return ir.Expr.call(
        held(block, ir.Global("tags", function, variable.loc), variable.loc), [variable], (), variable.loc
    )


def tag_arguments(block: Any, call: Any, parameters: tuple[str, ...], names: frozenset[str]) -> None:
    def passed(name: str | None, variable: Any) -> Any:
        return held(block, through(tagged, block, variable), call.loc) if name in names else variable

    call.args = [passed(parameters[n] if n < len(parameters) else None, each) for n, each in enumerate(call.args)]
    call.kws = [(name, passed(name, each)) for name, each in call.kws]


def untag(block: Any, step: Any) -> None:
    step.value = through(untagged, block, held(block, step.value, step.loc))
