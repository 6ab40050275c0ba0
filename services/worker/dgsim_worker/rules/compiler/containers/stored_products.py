"""Gives a zero its sign in `me.out = -a.sum()`, where `a` holds integers and is made of a list that may be empty.

numpy then makes floats. So a product that is only stored is computed as a float too, for the stores that take one.
"""

from typing import Any

import numpy as np
from numba.core import ir, types

from dgsim_worker.rules.compiler.containers import doubt_checks as checks
from dgsim_worker.rules.compiler.containers.typed_blocks import TypedBlock
from dgsim_worker.rules.compiler.containers.uses import Uses
from dgsim_worker.rules.compiler.handles import ASSIGN, Handle
from dgsim_worker.rules.compiler.passes import operation_of
from dgsim_worker.rules.compiler.scalars.plans import Writer


class StoredProducts:
    def __init__(self, state: Any, steps: Uses) -> None:
        self._state, self._steps = state, steps
        self._floats: dict[str, tuple[Any, Any]] = {}
        """By a product's variable: its value as a float, and whether numpy's is a float."""

    def follow(self, block: TypedBlock, step: Any, doubts: list[Any]) -> bool:
        """Before an operation. False if it is no such product, and so its doubts are still to be checked."""
        given = self._steps.operation(step.value)[1]
        doubts = [*doubts, *(self._floats[each.name][1] for each in given if each.name in self._floats)]
        if not (doubts and self._is_stored_product(step)):
            return False
        flag = block.held(block.written(checks.any_of, doubts, step.loc), types.boolean)
        factors = [self._floats.get(each.name, [each])[0] for each in given]
        product = block.held(block.written(_product, [flag, *factors], step.loc), types.float64)
        self._floats[step.target.name] = product, flag
        return True

    def store(self, block: TypedBlock, step: Any) -> None:
        """Before any step. If it stores such a product among floats, it is given the float."""
        value, kind = self._stored_by(step) if self._floats else (None, None)
        if not (value and value.name in self._floats and isinstance(kind, types.Float | types.Complex)):
            return
        real = block.held(block.written(_chosen, [*self._floats[value.name], value], step.loc), types.float64)
        signatures = self._state.calltypes
        if not isinstance(step, ir.Assign):
            step.value, old = real, signatures.pop(step)
            signatures[step] = old.replace(args=(*old.args[:2], types.float64))
            return
        call = step.value
        if call.kws:
            call.kws = [(name, real if name == "value" else each) for name, each in call.kws]
        else:
            call.args = [*call.args[:-1], real]
        given, named = (
            tuple(block.kinds[each.name] for each in call.args),
            {n: block.kinds[v.name] for n, v in call.kws},
        )
        del signatures[call]
        signatures[call] = block.kinds[call.func.name].get_call_type(self._state.typingctx, given, named)

    def _is_stored_product(self, step: Any) -> bool:
        if not (self._steps.is_product(step) and self._state.typemap[step.target.name] == types.int64):
            return False
        return all(
            getattr(self._stored_by(use)[0], "name", None) == step.target.name or self._is_stored_product(use)
            for use in self._steps.uses[step.target.name]
        )

    def _stored_by(self, step: Any) -> tuple[Any, Any]:
        """What the step puts into an array, a field or the log, and the type that holds it there."""
        if isinstance(step, ir.SetItem | ir.StaticSetItem) and isinstance(
            array := self._steps.kind(step.target), types.Array
        ):
            return step.value, array.dtype
        is_call = isinstance(step, ir.Assign) and operation_of(step.value) == "call" and not step.value.vararg
        if not (is_call and isinstance(getattr(called := self._steps.kind(step.value.func), "this", None), Handle)):
            return None, None
        if called.method == "log":
            return dict(step.value.kws).get("value", step.value.args[2] if step.value.args[2:] else None), types.float64
        if called.method.startswith(ASSIGN) and (field := called.this.subject.type.fields.get(called.method[1:])):
            return step.value.args[0], types.float64 if np.dtype(field.dtype).kind == "f" else types.int64
        return None, None


def _product(lower: Any, flag: Any, *factors: Any) -> Any:
    """A zero has no sign unless the flag is set."""
    w = Writer(lower)
    return w.with_zeros(checks.product_of(lower, factors), w.b.not_(lower.loadvar(flag.name)), 0.0)


def _chosen(lower: Any, product: Any, flag: Any, whole: Any) -> Any:
    exact = Writer(lower).cast(lower.loadvar(whole.name), types.int64, types.float64)
    return lower.builder.select(lower.loadvar(flag.name), lower.loadvar(product.name), exact)
