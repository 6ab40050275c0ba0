"""From bytecode to numba's IR, mended for `:=`, `del`, `try`, unset variables and calls of inner functions."""

import contextlib
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from numba.core import bytecode, cpu, errors, inline_closurecall, interpreter, ir, ir_utils, postproc

from dgsim_shared.modeling.bytecode_references import steps_of
from dgsim_worker.rules.compiler import generators, keywords, unset_variables
from dgsim_worker.rules.compiler.passes import definition, operation_of, refusal, swapped
from dgsim_worker.rules.compiler.set_literals import slots_of
from dgsim_worker.rules.compiler.try_blocks import TryInterpreter, split_attempts

_FALLIBLE = ("binop", "inplace_binop", "unary", "getitem", "static_getitem", "exhaust_iter", "call")
_has_no_side_effect = ir_utils.has_no_side_effect


class _Interpreter(TryInterpreter):
    def interpret(self, code: Any) -> Any:
        self._shared = _reassigned_within(code.func_id.code)
        if code.func_id.code.co_kwonlyargcount and code.func_id.code.co_flags & inspect.CO_VARARGS:
            raise refusal("In compiled code no parameter can follow *arguments. Put it before them.", self.loc)
        function = super().interpret(code)
        saved = {step.argval for step in steps_of(code.func_id.code) if step.opname == "LOAD_FAST_AND_CLEAR"}
        ignored = {*code.co_cellvars, *code.co_freevars, *saved}  # a comprehension may save a variable that is unset
        unset_variables.guard(function, lambda name: name.partition(".")[0] not in ignored)
        with _mended():
            generators.fold_all(function)
        return function

    def _dispatch(self, step: Any, operands: Any) -> None:
        try:
            super()._dispatch(step, operands)
        except NotImplementedError as error:
            raise errors.UnsupportedError(str(error), self.loc) from None

    def op_LOAD_DEREF(self, step: Any, res: str) -> None:
        """numba would read the variable only when the value is used, and an inner function may have set it by then."""
        if (name := self.func_id.code._varname_from_oparg(step.arg)) in self._shared:
            return self.store(ir.Expr.cast(self.get(name), self.loc), res)
        return super().op_LOAD_DEREF(step, res)

    def op_LOAD_CONST(self, step: Any, res: str) -> None:
        super().op_LOAD_CONST(step, res)
        if isinstance(value := self.code_consts[step.arg], frozenset) and (slots := slots_of(value)):
            self.current_block.body[-1].value.slots = [item is not None for item in slots]

    def op_DELETE_FAST(self, step: Any) -> None:
        marker = self.store(ir.Global("deleted", unset_variables.deleted, self.loc), "$deleted", redefine=True)
        self.store(ir.Expr.call(marker, [self.get(self.code_locals[step.arg])], (), self.loc), "$del", redefine=True)

    def _remove_unused_temporaries(self) -> None:
        """numba shortens `$1 = f(); a = $1` to `a = f()`, taking `$1` for spent. After `:=` it is not."""
        block = self.current_block
        targets = {id(step): step.target for step in block.find_insts(ir.Assign)}
        super()._remove_unused_temporaries()
        used = {variable.name for step in block.body for variable in step.list_vars()}
        used.update(self.dfainfo.outgoing_phis.values())
        for step in list(block.find_insts(ir.Assign)):
            if (dropped := targets[id(step)]) is not step.target and dropped.name in used:
                block.insert_after(ir.Assign(step.target, dropped, step.loc), step)
                self.definitions[dropped.name].append(step.target)


def _reassigned_within(code: CodeType) -> set[str]:
    """Those of its variables that an inner function sets, through `nonlocal` or a `:=` in a comprehension."""
    names = set[str]()
    for each in (codes := [code] if code.co_cellvars else []):
        codes += [inner for inner in each.co_consts if isinstance(inner, CodeType)]
        names |= {step.argval for step in steps_of(each) if step.opname == "STORE_DEREF"} & {*each.co_freevars}
    return names & {*code.co_cellvars}


def translated(identity: Any) -> Any:
    """The IR of the function that a `FunctionIdentity` names."""
    return _Interpreter(identity).interpret(bytecode.ByteCode(identity))


@contextlib.contextmanager
def _mended() -> Iterator[None]:
    """numba's inliner, which translates inner functions anew. Its shortcut for `np.array([…])` checks no lengths."""
    with (
        swapped(interpreter, Interpreter=_Interpreter),
        swapped(inline_closurecall, _get_callee_args=_arguments, enable_inline_arraycall=False),
        swapped(ir_utils, has_no_side_effect=_may_be_dropped, remove_dead_extensions={ir.SetItem: _kept}),
    ):
        yield


def inline(function: Any) -> None:
    """Write out the comprehensions and inner functions where they are called."""
    with _mended():
        inline_closurecall.InlineClosureCallPass(function, cpu.ParallelOptions(False), {}, True).run()
    if shared := _reassigned_within(function.func_id.code):
        split_attempts(function, shared)
    if cells := function.func_id.code.co_cellvars:  # only now is it plain where these are used
        unset_variables.guard(function, cells.__contains__)
    keywords.place(function)
    postproc.PostProcessor(function).run()
    ir_utils.fixup_var_define_in_scope(function.blocks)


def flattened(function: FunctionType) -> Any:
    result = translated(bytecode.FunctionIdentity.from_function(function))
    postproc.PostProcessor(result).run()
    inline(result)
    return result


def _may_be_dropped(value: Any, *more: Any) -> bool:
    """Whether a step can go if its result is not used."""
    return operation_of(value) not in _FALLIBLE and _has_no_side_effect(value, *more)


def _kept(store: Any, _: Any, needed: set[str], *__: Any) -> Any:
    """numba drops `row[0] = 1` if `row` is not used again, though it may be a part of something that is."""
    needed.add(store.target.name)
    return store


def _arguments(call: Any, callee: Any, place: Any, function: Any) -> list[Any]:
    """A value for each parameter of an inner function. numba ignores keywords, and counts defaults from the left."""
    if isinstance(callee, FunctionType):  # numba's own, for functools.reduce
        code, defaults = callee.__code__, [ir.Const(value, place) for value in callee.__defaults__ or ()]
    else:
        code, defaults = callee.code, _defaults(callee, function)
    if call.vararg or code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise refusal("An inner function can't take *arguments in compiled code. Move it to the top level.", place)
    names, kind = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], inspect.Parameter.POSITIONAL_OR_KEYWORD
    values = dict(zip(reversed(names[: code.co_argcount]), reversed(defaults), strict=False))
    signature = inspect.Signature([inspect.Parameter(f"_{name}".replace(".", ""), kind) for name in names])
    try:
        given = signature.bind_partial(*call.args, **{f"_{name}": value for name, value in call.kws}).arguments
        return [given.get(key) or values[name] for key, name in zip(signature.parameters, names, strict=True)]
    except (TypeError, KeyError):
        raise refusal(f"{code.co_name}() takes ({', '.join(names)}).", place) from None


def _defaults(made: Any, function: Any) -> list[Any]:
    """As they were when the function was made."""
    if not made.defaults:
        return []
    items = [definition(function, item) for item in function.get_definition(made.defaults).items]
    return [
        ir.Const(item.value, made.loc)
        if isinstance(item, ir.Const)
        else ir.Expr.static_getitem(made.defaults, place, None, made.loc)
        for place, item in enumerate(items)
    ]
