"""numba's inference of types, with the table of `meanings` applied to each operation as its types become known."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import compiler_machinery, errors, ir, ir_utils, typed_passes, typeinfer, types

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler import number_typing
from dgsim_worker.rules.compiler.containers import set_tables, stand_ins

# isort: split
# Sets come next, so that no other chooser has numba compare those in a list.
from dgsim_worker.rules.compiler.containers import sets  # noqa: F401

# isort: split
# Importing these fills the table. Stand-ins came first, so that no other chooser takes one for what holds it.
from dgsim_worker.rules.compiler.containers import (  # noqa: F401
    backwards,
    elementwise,
    indexing,
    keyed,
    making,
    ordering,
    rearranging,
    reductions,
    sequences,
    set_loops,
)
from dgsim_worker.rules.compiler.containers.meanings import CONTAINERS, Check, Method, chosen, compiled, has_meaning
from dgsim_worker.rules.compiler.containers.widening import Widening, converter, narrower_sources
from dgsim_worker.rules.compiler.handles import MARK, present

_KEEPS_ITS_TYPE = (
    "This list or set is given values of a wider type than those that it was made with, such as floats after whole "
    "numbers. Write 0.0 for 0 where it is made."
)
_PYTHONS = frozenset({False})
_TAKE_NONE = (operator.eq, operator.ne, operator.is_, operator.is_not, operator.not_, bool, isinstance)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class Infer(typed_passes.NopythonTypeInference):
    _name = "dgsim_infer"

    def run_pass(self, state: Any) -> bool:
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        widening = Widening(state.func_ir)
        try:
            self._infer(state, widening)
        except errors.TypingError:
            if not widening.origins:
                raise
            self._infer(state, Widening(state.func_ir, is_allowed=False))  # each store is then checked as it happens
        owners = number_typing.owners_in(state.func_ir)
        for block in state.func_ir.blocks.values():
            _Substitution(state, block, owners).apply()
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True

    def _infer(self, state: Any, widening: Widening) -> None:
        while True:
            warnings = errors.WarningsFixer(errors.NumbaWarning)
            inferer = _Inferer(state.typingctx, state.func_ir, warnings, widening.origins)
            stack = state.typingctx.callstack.register(state.targetctx.target, inferer, state.func_id, state.args)
            with stack, warnings:
                for place, (name, kind) in enumerate(zip(state.func_ir.arg_names, state.args, strict=True)):
                    inferer.seed_argument(name, place, kind)
                if state.return_type is not None:
                    inferer.seed_return(state.return_type)
                inferer.build_constraint()
                failures = inferer.propagate(raise_errors=False)
                if widening.revise(inferer):
                    continue
                if failures:
                    inferer.propagate()
                state.typemap, state.return_type, state.calltypes = inferer.unify()
                state.typing_errors = None
                return


class _Inferer(typeinfer.TypeInferer):
    def __init__(self, context: Any, function: Any, warnings: Any, origins: dict[str, Any]) -> None:
        super().__init__(context, function, warnings)
        self._origins, self._sliced = origins, dict[str, str]()

    def copy(self, skip_recursion: bool = False) -> Any:
        other = super().copy(skip_recursion)
        other.__class__, other._origins, other._sliced = _Inferer, self._origins, self._sliced
        return other

    def build_constraint(self) -> None:
        self._operations = number_typing.operations_in(self.func_ir)
        super().build_constraint()
        self._owners, self._operands = number_typing.owners_in(self.func_ir), list[Any]()
        self.constraints.constraints = [_Watched(each) for each in self.constraints.constraints]

    def add_type(self, name: str, kind: Any, loc: Any, unless_locked: bool = False) -> None:
        if name in self._sliced and isinstance(self.typevars[self._sliced[name]].type, stand_ins.Listed):
            kind = stand_ins.listed(kind)
        super().add_type(name, self._origins.get(name, kind), loc, unless_locked)

    def typeof_global(self, step: Any, target: Any, found: Any) -> None:
        super().typeof_global(step, target, found)
        variable = self.typevars[target.name]
        variable.type = stand_ins.marked(variable.type, found.value)

    def typeof_expr(self, step: Any, target: Any, value: Any) -> None:
        if value.op == "static_getitem" and isinstance(value.index, slice):
            self._sliced[target.name] = value.value.name
        if operation := self._operations.get(value):
            return self.typeof_intrinsic_call(step, target, operation, *number_typing.operands_of(value))
        super().typeof_expr(step, target, value)

    def typeof_setitem(self, step: Any) -> None:
        self._store(step, super().typeof_setitem)

    def typeof_static_setitem(self, step: Any) -> None:
        self._store(step, super().typeof_static_setitem)

    def typeof_delitem(self, step: Any) -> None:
        self._store(step, super().typeof_delitem)

    def _store(self, step: Any, constrain: Any) -> None:
        constrain(step)
        self.constraints.constraints[-1] = _Store(step, self.constraints.constraints[-1])

    def resolve_call(self, called: Any, given: Any, keywords: Any) -> Any:
        if isinstance(called, number_typing.Operation):
            return called.planned(self.context, given) or self.resolve_call(
                self.context.resolve_value_type(called.function), given, keywords
            )
        fields = called.instance_class._fields if isinstance(called, types.NamedTupleClass) else ()
        if len(given) + len(keywords) < len(fields):  # `rewriting` fills in defaults only where it can count
            raise errors.TypingError(f"{MARK}This named tuple must be given all of ({', '.join(fields)}).{MARK}")
        operation, receiver = _operation_of(called)
        if not has_meaning(operation):
            return super().resolve_call(called, given, keywords)
        owners = [_PYTHONS] * len(receiver) + [self._owners.get(each.name, _PYTHONS) for each in self._operands]
        answer, kinds = _answer(operation, (*receiver, *given), keywords, owners)
        if answer is None or isinstance(answer, Check):
            given = [stand_ins.plain(kind) for kind in given] if stand_ins.is_numpy(operation, given) else given
            return super().resolve_call(called, tuple(given), keywords)
        return _signature(self.context, answer, kinds, keywords)


class _Watched:
    """A constraint that tells the inferer which variables it is about."""

    def __init__(self, constraint: Any) -> None:
        self._constraint, self.loc = constraint, constraint.loc

    def __call__(self, inferer: Any) -> None:
        inferer._operands = getattr(self._constraint, "args", ())
        self._constraint(inferer)


class _Store:
    """numba's constraint for a store or a `del`, but for one that is replaced, which numba might refuse."""

    def __init__(self, step: Any, constraint: Any) -> None:
        self._step, self._constraint, self.loc = step, constraint, step.loc

    def __call__(self, inferer: Any) -> None:
        operation, variables = _store_of(self._step)
        kinds = tuple(inferer.typevars[variable.name].type for variable in variables)
        if None not in kinds and all(kind.is_precise() for kind in kinds):
            answer, kinds = _answer(operation, kinds, {})
            if not (answer is None or isinstance(answer, Check)):
                self._constraint.signature = _signature(inferer.context, answer, kinds, {})
                return
        self._constraint(inferer)


def _store_of(step: Any) -> tuple[Any, list[Any]]:
    if isinstance(step, ir.DelItem):
        return operator.delitem, [step.target, step.index]
    return operator.setitem, [step.target, getattr(step, "index_var", step.index), step.value]


def _operation_of(called: Any) -> tuple[Any, tuple[Any, ...]]:
    """Its key in the table, and the receiver's type if it is a method."""
    if isinstance(called, types.BoundFunction):
        key = called.typing_key
        owner = next((kind for kind in CONTAINERS if isinstance(called.this, kind)), None)
        name = key[1] if isinstance(key, tuple) else str(key).rpartition(".")[2]
        return (Method(owner, name), (called.this,)) if owner else (None, ())
    if isinstance(called, types.Function):
        return called.typing_key, ()
    return None if isinstance(called, types.Type) else called, ()


def _answer(
    operation: Any, kinds: tuple[Any, ...], keywords: dict[str, Any], owners: Any = ()
) -> tuple[Any, tuple[Any, ...]]:
    """What the table says, and the types that it was asked about. A container that may be None must then be there."""
    if operation not in _TAKE_NONE:
        kinds = tuple(present(kind) if isinstance(present(kind), CONTAINERS) else kind for kind in kinds)
    if stand_ins.is_numpy(operation, kinds):
        kinds = tuple(map(stand_ins.plain, kinds))
    try:
        return chosen(operation, elementwise.with_owners(operation, kinds, owners), keywords), kinds
    except InputError as error:
        raise errors.TypingError(f"{MARK}{error}{MARK}") from None


def _signature(context: Any, function: Any, kinds: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Without literal numbers, for each of which numba would compile the function again."""
    named = {name: stand_ins.unliteral(kind) for name, kind in keywords.items()}
    return types.Dispatcher(compiled(function)).get_call_type(context, tuple(map(stand_ins.unliteral, kinds)), named)


@contextmanager
def _blaming(place: Any) -> Iterator[None]:
    try:
        yield
    except errors.TypingError as error:
        raise errors.TypingError(str(error), loc=place) from None


class _Substitution:
    """Puts the table's answers into a block, whose types are final."""

    def __init__(self, state: Any, block: Any, owners: dict[str, frozenset[bool]]) -> None:
        self._state, self._block, self._kinds, self._owners = state, block, state.typemap, owners

    def apply(self) -> None:
        steps, self._block.body = self._block.body, []
        for step in steps:
            with _blaming(step.loc):
                if isinstance(step, ir.SetItem | ir.StaticSetItem | ir.DelItem):
                    if call := self._replacement(*_store_of(step), step.loc):
                        self._held(call, types.none)
                        continue
                elif isinstance(step, ir.Assign) and isinstance(step.value, ir.Expr):
                    step.value = self._set(step) or self._converted(step, self._expression(step.value) or step.value)
                if isinstance(step, ir.Assign) and narrower_sources(step, self._kinds, self._state.calltypes):
                    raise errors.TypingError(f"{MARK}{_KEEPS_ITS_TYPE}{MARK}")
            self._block.append(step)
        self._keep_order()

    def _expression(self, value: Any) -> Any:
        match None if isinstance(self._state.calltypes.get(value), number_typing.Planned) else value.op:
            case "binop" | "inplace_binop":
                return self._replacement(value.fn, [value.lhs, value.rhs], value.loc)
            case "unary":
                return self._replacement(value.fn, [value.value], value.loc)
            case "getitem":
                return self._replacement(operator.getitem, [value.value, value.index], value.loc)
            case "static_getitem" if value.index_var and self._state.calltypes.get(value):
                return self._replacement(operator.getitem, [value.value, value.index_var], value.loc)
            case "getiter" | "iternext" | "exhaust_iter" | "getattr":
                return self._replacement(value.op, [value.value], value.loc)
            case "build_map":
                for key, _ in value.items:
                    self._replacement("key", [key], value.loc)
            case "call":
                operation, receiver = _operation_of(self._kinds[value.func.name])
                if has_meaning(operation):
                    given = [*(self._receiver(value.func, kind) for kind in receiver), *value.args]
                    return self._replacement(operation, given, value.loc, value.kws, value.vararg)
        return None

    def _set(self, step: Any) -> Any:
        """A new set, which starts empty with the type that its variable ended up with."""
        value, place = step.value, step.loc
        is_call = value.op == "call" and _operation_of(self._kinds[value.func.name])[0] is set
        if not (is_call or value.op == "build_set"):
            return None
        if is_call and value.vararg:
            raise errors.TypingError(f"{MARK}In compiled code `set` takes no *arguments.{MARK}")
        kind, slots = present(self._kinds[step.target.name]), value._kws.get("slots", ())
        made = self._held(self._call(set_tables.new_like, [self._held(ir.Expr.null(place), kind)], place), kind)
        taken = (slot for slot, is_taken in enumerate(slots) if is_taken)
        if len(slots) > set_tables.SMALLEST:
            size = self._held(ir.Const(len(slots), place), types.intp)
            self._held(self._call(set_tables.blank, [made, size], place), types.none)
        for item in value.args if is_call else value.items:
            if slots:
                slot = self._held(ir.Const(next(taken), place), types.intp)
                call = self._call(set_tables.place, [made, slot, self._held(item, kind.dtype)], place)
            else:
                call = self._replacement(Method(types.Set, "update" if is_call else "add"), [made, item], place)
            self._held(call, types.none)
        return made

    def _receiver(self, method: Any, kind: Any) -> Any:
        """A bound method's value is its receiver's."""
        return self._held(self._call(stand_ins.receiver_of, [method], method.loc), kind)

    def _replacement(self, operation: Any, given: list[Any], place: Any, named: Any = (), starred: Any = None) -> Any:
        if not has_meaning(operation):
            return None
        kinds = (*(self._kinds[each.name] for each in given), *(self._kinds[starred.name] if starred else ()))
        keywords = {name: self._kinds[each.name] for name, each in named}
        owners = [self._owners.get(each.name, _PYTHONS) for each in given]
        answer, kinds = _answer(operation, kinds, keywords, owners)
        if answer is None:
            return None
        function = answer.function if isinstance(answer, Check) else answer
        call = ir.Expr.call(self._function(types.Dispatcher(compiled(function)), place), given, named, place, starred)
        self._state.calltypes[call] = _signature(self._state.typingctx, function, kinds, keywords)
        if type(answer) is Check:
            self._held(call, types.none)
            return None
        return call

    def _converted(self, step: Any, value: Any) -> Any:
        """A new collection whose variable was widened, as `list(range(3))` is by a later `a[0] = 0.5`."""
        made: Any = self._state.calltypes.get(value) if step.value.op == "call" else None
        is_copy = made and getattr(self._kinds[step.value.func.name], "typing_key", None) in (list, sorted)
        if not (is_copy and (convert := converter(made.return_type, self._kinds[step.target.name]))):
            return value
        return self._call(compiled(convert), [self._held(value, made.return_type)], step.loc)

    def _keep_order(self) -> None:
        """numba fuses `(a + 1) * f(a)` into one loop, which reads `a` after `f` has changed it. A copy parts them."""
        steps, self._block.body, later = self._block.body, [], set[int]()
        used: dict[str, int] = {}
        effect = len(steps)
        for at, step in reversed(list(enumerate(steps))):
            value = getattr(step, "value", None) if isinstance(step, ir.Assign) else None
            is_array = value is not None and isinstance(self._kinds.get(step.target.name), types.Array)
            if is_array and isinstance(value, ir.Expr) and effect < used.get(step.target.name, 0):
                later.add(at)
            used |= {each.name: at for each in step.list_vars() if each.name not in used}
            if isinstance(step, ir.SetItem | ir.StaticSetItem) or getattr(value, "op", "") in ("call", "inplace_binop"):
                effect = at if self._may_write(step) else effect
        for at, step in enumerate(steps):
            if at in later and step.target.is_temp:
                step.value = self._held(step.value, self._kinds[step.target.name])
            self._block.append(step)

    def _may_write(self, step: Any) -> bool:
        if not (isinstance(step, ir.Assign) and step.value.op == "call"):
            return True
        return not isinstance(self._kinds[step.value.func.name], types.Function) or len(step.value.args) > 1

    def _call(self, function: Any, given: list[Any], place: Any) -> Any:
        kind = self._state.typingctx.resolve_value_type(function)
        call = ir.Expr.call(self._function(kind, place), given, (), place)
        kinds = tuple(self._kinds[each.name] for each in given)
        self._state.calltypes[call] = kind.get_call_type(self._state.typingctx, kinds, {})
        return call

    def _function(self, kind: Any, place: Any) -> Any:
        """A call goes by its function's type. The value would be an address in this process, which can't be cached."""
        return self._held(ir.Expr.null(place), kind)

    def _held(self, value: Any, kind: Any) -> Any:
        variable = self._block.scope.make_temp(value.loc)
        self._kinds[variable.name] = kind
        self._block.append(ir.Assign(value, variable, value.loc))
        return variable
