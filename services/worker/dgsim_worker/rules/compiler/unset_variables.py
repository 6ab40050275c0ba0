"""Stops at the use of a variable that has no value, where numba would go on with zeros.

Only a variable that some path leaves unset gets a flag, and only a use that such a path reaches tests it.
"""

from collections.abc import Callable
from typing import Any

from numba.core import ir, ir_utils, lowering, types
from numba.extending import intrinsic

from dgsim_worker.rules.compiler import stops
from dgsim_worker.rules.compiler.passes import called_by, held, operation_of, read_by


@intrinsic
def deleted(_: Any, value: Any) -> Any:
    """Stands for `del`."""
    return types.none(value), lambda context, builder, signature, values: context.get_dummy_value()


@intrinsic
def _check_set(_: Any, flag: Any, name: Any) -> Any:
    return types.none(types.boolean, name), lambda context, builder, signature, values: context.get_dummy_value()


class UnsetLower(lowering.Lower):
    def lower_inst(self, step: Any) -> None:
        if called_by(self.func_ir, step) is _check_set:
            flag, name = step.value.args[0], self.func_ir.get_definition(step.value.args[1]).value
            message = f"`{name}` has no value here. Write a line before this that gives it one in every case."
            stops.stop_if(self, self.builder.not_(self._cast_var(flag, types.boolean)), message)
        super().lower_inst(step)


def guard(function: Any, is_watched: Callable[[str], bool]) -> None:
    """`is_watched` takes the name of one of the user's variables."""
    function._definitions = ir_utils.build_definitions(function.blocks)
    names = {name for name in function._definitions if name[0] != "$" and is_watched(name)}
    first = min(function.blocks)
    unset, waiting, doubts = {first: set(names)}, [first], dict[int, set[str]]()
    closures = {
        id(function.get_definition(made.closure))
        for block in function.blocks.values()
        for made in block.find_exprs("make_function")
        if made.closure
    }
    while waiting:
        block, now = function.blocks[waiting[-1]], set(unset[waiting.pop()])
        for step in block.body:
            if id(getattr(step, "value", None)) not in closures and (
                used := now & {each.name for each in read_by(step)}
            ):
                doubts[id(step)] = used
            if isinstance(step, ir.Assign):
                now.discard(step.target.name)
                now |= names & _deleted_by(function, step)
        for onward in block.terminator.get_targets():
            if onward not in unset or not now <= unset[onward]:
                unset[onward] = now | unset.get(onward, set())
                waiting.append(onward)
    if doubts:
        _add_flags(function, doubts)


def _deleted_by(function: Any, step: Any) -> set[str]:
    is_del = operation_of(step.value) == "call" and called_by(function, step) is deleted
    return {step.value.args[0].name} if is_del else set()


def _add_flags(function: Any, doubts: dict[int, set[str]]) -> None:
    entry = function.blocks[min(function.blocks)]
    flags = {name: entry.scope.redefine("is_set", entry.loc) for name in sorted(set().union(*doubts.values()))}
    for block in function.blocks.values():
        body, block.body = block.body, []
        if block is entry:
            block.body = [ir.Assign(ir.Const(False, block.loc), flag, block.loc) for flag in flags.values()]
        for step in body:
            at = step.loc
            for name in sorted(doubts.get(id(step), ())):
                given = [flags[name], held(block, ir.Const(name.partition(".")[0], at), at)]
                held(block, ir.Expr.call(held(block, ir.Global("check", _check_set, at), at), given, (), at), at)
            block.append(step)
            if isinstance(step, ir.Assign):
                for name in flags.keys() & {step.target.name, *_deleted_by(function, step)}:
                    block.append(ir.Assign(ir.Const(name == step.target.name, at), flags[name], at))
    function._definitions = ir_utils.build_definitions(function.blocks)
