"""Turns `sum`, `min`, `max`, `any` and `all` of a generator expression, which numba lacks, into the loop it stands for.

The generator's body is inlined where it is consumed, and each `yield` becomes a step that updates the result.
"""

import operator
from collections.abc import Callable
from typing import Any

from numba.core import imputils, inline_closurecall, ir, ir_utils, postproc, types
from numba.extending import intrinsic, register_jitable

from dgsim_worker.rules.compiler.handles import present
from dgsim_worker.rules.compiler.passes import called_by, definition, operation_of


@intrinsic
def _unwrapped(_: Any, value: Any) -> Any:
    """An optional value that is known to be there. numba casts an argument to the signature's type."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return imputils.impl_ret_borrowed(context, builder, signature.return_type, values[0])

    return None if value == types.none else (present(value)(present(value)), write)


@register_jitable
def lower(best: Any, value: Any) -> Any:
    if best is None:
        return value
    return value if value < _unwrapped(best) else _unwrapped(best)


@register_jitable
def higher(best: Any, value: Any) -> Any:
    if best is None:
        return value
    return value if value > _unwrapped(best) else _unwrapped(best)


@register_jitable
def _check_found(best: Any) -> None:
    if best is None:
        raise ValueError("The sequence is empty. Give min() or max() a default=.")


@register_jitable
def _found_or(best: Any, default: Any) -> Any:
    return default if best is None else _unwrapped(best)


CHOOSERS = (_unwrapped, lower, higher, _found_or)
"""Each gives one of its arguments, and the first of two that are equal."""

_FOLDS: dict[Any, tuple[Any, Callable[..., Any]]] = {
    sum: (0, operator.add),
    min: (None, lower),
    max: (None, higher),
    any: (False, bool),
    all: (True, bool),
}
"""The result before the first value, and the step."""


def fold_all(function: Any) -> None:
    if not (_next_fold(function) or _next_sum(function)):
        return
    while found := _next_fold(function):
        _inline(function, *found)
    while adding := _next_sum(function):
        _inline_sum(function, *adding)
    ir_utils.remove_dels(function.blocks)
    function.blocks = ir_utils.rename_labels(function.blocks)
    function._definitions = ir_utils.build_definitions(function.blocks)
    postproc.PostProcessor(function).run()


def _sum(iterable: Any, start: Any = 0) -> Any:
    for item in iterable:
        start = start + item
    return start


def _next_sum(function: Any) -> tuple[Any, Any] | None:
    function._definitions = ir_utils.build_definitions(function.blocks)
    steps = ((block, step) for block in function.blocks.values() for step in block.body)
    return next(((block, step) for block, step in steps if called_by(function, step) is sum), None)


def _inline_sum(function: Any, block: Any, step: Any) -> None:
    """Any other `sum` is written out too, so that its total has the kind that it has in Python."""
    bodies, _ = inline_closurecall.inline_closure_call(function, {}, block, block.body.index(step), _sum)
    for each in (each for body in bodies.values() for each in body.body):
        each.loc = step.loc
        if operation_of(getattr(each, "value", None)):
            each.value.loc = step.loc


def _next_fold(function: Any) -> tuple[Any, Any, Any, Any] | None:
    """A block, its step that folds, the builtin that this calls, and the step that makes the generator."""
    function._definitions = ir_utils.build_definitions(function.blocks)
    steps = [(block, step) for block in function.blocks.values() for step in block.find_insts(ir.Assign)]
    calls = {id(step.value): step for _, step in steps if operation_of(step.value) == "call" and step.target.is_temp}
    for block, step in steps:
        if operation_of(step.value) != "call" or not step.value.args or not step.value.args[0].is_temp:
            continue
        if not (making := calls.get(id(definition(function, step.value.args[0])))):
            continue
        called, made = (definition(function, each.value.func) for each in (step, making))
        fold = next((fold for fold in _FOLDS if isinstance(called, ir.Global) and called.value is fold), None)
        more = ["start"] * (len(step.value.args) - 1) + [name for name, _ in step.value.kws]
        is_known = not more or (fold, *more) in ((sum, "start"), (min, "default"), (max, "default"))
        if fold and is_known and operation_of(made) == "make_function" and made.code.co_name == "<genexpr>":
            return block, step, fold, making
    return None


def _inline(function: Any, block: Any, step: Any, fold: Any, making: Any) -> None:
    place, scope, first = step.loc, block.scope, _FOLDS[fold][0]
    result, more = scope.redefine("folded", place), [*step.value.args[1:], *dict(step.value.kws).values()]
    start, ending = more[0] if fold is sum and more else ir.Const(first, place), list[Any]()
    if first is not None:
        step.value = result
    elif more:
        step.value = _call(ending, result, _found_or, result, *more)
    else:
        _call(ending, result, _check_found, result)
        step.value = _call(ending, result, _unwrapped, result)
    at, looping = block.body.index(step), ir.Assign(making.value, scope.make_temp(place), place)
    block.body[at:at] = [ir.Assign(start, result, place), looping, *ending]
    made = function.get_definition(making.value.func)
    bodies, _ = inline_closurecall.inline_closure_call(function, function.func_id.func.__globals__, block, at + 1, made)
    steps = [(label, each) for label, other in function.blocks.items() for each in other.find_insts(ir.Assign)]
    after = next(label for label, each in steps if each is step)
    for _, each in steps:  # numba would try to compile the generator's function, though nothing calls it now
        if each is making or each.value is made:
            each.value = ir.Const(None, place)
    for body in bodies.values():
        for yielding in [each for each in body.find_insts(ir.Assign) if isinstance(each.value, ir.Yield)]:
            _replace_yield(function, body, yielding, fold, result, after)


def _replace_yield(function: Any, body: Any, yielding: Any, fold: Any, result: Any, after: int) -> None:
    """Cut the block at the yield, so that `any` and `all` can leave for the block `after` the loop."""
    place, value, combine = yielding.loc, yielding.value.value, _FOLDS[fold][1]
    at, onward, rest = body.body.index(yielding), ir_utils.next_label(), ir.Block(body.scope, place)
    body.body, rest.body, function.blocks[onward] = body.body[:at], body.body[at:], rest
    yielding.value = ir.Const(None, place)
    combined = _call(body.body, result, combine, *([value] if combine is bool else [result, value]))
    ways = {any: (after, onward), all: (onward, after)}.get(fold)
    leaving = ir.Branch(combined, *ways, place) if ways else ir.Jump(onward, place)
    body.body += [ir.Assign(combined, result, place), leaving]


def _call(steps: list[Any], near: Any, called: Callable[..., Any], *arguments: Any) -> Any:
    """Append a call to the steps, and give the variable with its result. That takes its scope and line from `near`."""
    name, result = near.scope.make_temp(near.loc), near.scope.make_temp(near.loc)
    steps.append(ir.Assign(ir.Global(called.__name__, called, near.loc), name, near.loc))
    steps.append(ir.Assign(ir.Expr.call(name, list(arguments), (), near.loc), result, near.loc))
    return result
