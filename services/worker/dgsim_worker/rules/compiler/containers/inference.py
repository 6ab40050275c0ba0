"""numba's inference of types, with the table of `meanings` applied to each operation as its types become known."""

from typing import Any

from numba.core import compiler_machinery, errors, ir_utils, typed_passes, typeinfer, types

from dgsim_worker.rules.compiler.containers import comprehensions, stand_ins
from dgsim_worker.rules.compiler.containers.doubts import Doubts
from dgsim_worker.rules.compiler.containers.evaluation_order import EvaluationOrder
from dgsim_worker.rules.compiler.containers.lookup import PYTHONS, answer_to, key_of, signature_of, store_of
from dgsim_worker.rules.compiler.containers.meanings import Check, Method, has_meaning
from dgsim_worker.rules.compiler.containers.substitution import Substitution
from dgsim_worker.rules.compiler.containers.view_names import ViewNames
from dgsim_worker.rules.compiler.containers.widening import Widening
from dgsim_worker.rules.compiler.containers.wrapping import wrapping
from dgsim_worker.rules.compiler.handles import MARK
from dgsim_worker.rules.compiler.scalars import inference as number_typing

_NO_KEYWORD = "Write it with no keyword, or pass compiled=False."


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
        Doubts(state).follow()
        comprehensions.hasten(state)
        for block in state.func_ir.blocks.values():
            ViewNames(state, block).give()
            Substitution(state, block, owners).apply()
            EvaluationOrder(state, block).keep()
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

    def return_types_from_partial(self) -> Any:
        """What a recursive call gives. numba would overlook a result that has been declared."""
        declared = [self.typevars[each.name] for each in self._get_return_vars()]
        return next((each.type for each in declared if each.locked), None) or super().return_types_from_partial()

    def build_constraint(self) -> None:
        self._operations = number_typing.operations_in(self.func_ir)
        super().build_constraint()
        self._owners, self._operands = number_typing.owners_in(self.func_ir), list[Any]()
        self.constraints.constraints = [_Watched(each) for each in self.constraints.constraints]

    def add_type(self, name: str, kind: Any, loc: Any, unless_locked: bool = False) -> None:
        if name in self._sliced and isinstance(self.typevars[self._sliced[name]].type, stand_ins.Listed):
            kind = stand_ins.listed(kind)
        if isinstance(kind, types.Set) and isinstance(kind.dtype, types.Literal):  # as numba types `{1}`
            kind = types.Set(types.unliteral(kind.dtype))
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
        operation, receiver = key_of(called)
        with wrapping((*receiver, *given) if stand_ins.is_numpy(operation, given) else ()):
            try:
                return self._resolve(called, given, keywords, operation, receiver)
            except AssertionError:  # numba's way to say that one of its functions takes no keywords
                if not keywords or isinstance(called, types.Dispatcher):
                    raise
                named = " or ".join(f"`{name}=`" for name in keywords)
                raise errors.TypingError(
                    f"{MARK}In compiled code this call can't take {named}. {_NO_KEYWORD}{MARK}"
                ) from None

    def _resolve(self, called: Any, given: Any, keywords: Any, operation: Any, receiver: tuple[Any, ...]) -> Any:
        if operation == Method(types.DictType, "get") and len(given) == 2 and not receiver[0].is_precise():
            return types.unliteral(given[1])(*given)  # until `d[k] = d.get(k, 0) + 1` has told what a new dict holds
        if not has_meaning(operation):
            return super().resolve_call(called, given, keywords)
        owners = [PYTHONS] * len(receiver) + [self._owners.get(each.name, PYTHONS) for each in self._operands]
        answer, kinds = answer_to(operation, (*receiver, *given), keywords, owners)
        if answer is None or isinstance(answer, Check):
            given = [stand_ins.plain(kind) for kind in given] if stand_ins.is_numpy(operation, given) else given
            return super().resolve_call(called, tuple(given), keywords)
        return signature_of(self.context, answer, kinds, keywords)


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
        operation, variables = store_of(self._step)
        kinds = tuple(inferer.typevars[variable.name].type for variable in variables)
        if None not in kinds and all(kind.is_precise() for kind in kinds):
            answer, kinds = answer_to(operation, kinds, {})
            if not (answer is None or isinstance(answer, Check)):
                self._constraint.signature = signature_of(inferer.context, answer, kinds, {})
                return
        self._constraint(inferer)
