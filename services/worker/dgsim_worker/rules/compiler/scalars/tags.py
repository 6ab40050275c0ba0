"""Keeps a tag beside each number that may be of several kinds: a bit for each, and nearly always just one.

Tags go with numbers into variables, tuples and helpers, and LLVM drops those that nothing asks for. A collection has
none but what `item_tags` keeps, so an item's tag has every kind in it that can have the item's value.
"""

import copy
import functools
from collections.abc import Iterable
from typing import Any

from llvmlite import ir as llvm
from numba.core import cgutils, ir, lowering, types, typing

from dgsim_worker.rules.compiler.handles import present
from dgsim_worker.rules.compiler.passes import operation_of, read_by
from dgsim_worker.rules.compiler.scalars import contents
from dgsim_worker.rules.compiler.scalars.contents import Doubt, Given, Path
from dgsim_worker.rules.compiler.scalars.flow import Flow
from dgsim_worker.rules.compiler.scalars.inference import kinds_of, number_type
from dgsim_worker.rules.compiler.scalars.plans import BOOL, FLOAT, INT, Kind, Writer
from dgsim_worker.rules.compiler.scalars.programs import Typed
from dgsim_worker.rules.compiler.scalars.routes import Route

TYPED, _COPY = "typed", "copy"
"""Keys of the compiler's metadata."""
TAG = llvm.IntType(32)
_NUMPYS = sorted(map(str, (types.boolean, *types.integer_domain, *types.real_domain)))
_BITS = [BOOL, INT, FLOAT, Kind(types.uint64), *(Kind(getattr(types, name), True) for name in _NUMPYS), Doubt.SIGN]
"""The members of all enums share the next one."""

UNSURE_SIGN = (
    "This zero comes from a collection of both integers and floats, and has a sign only if it was a float. "
    "Write 0.0 for 0 where the collection is filled, or float(...) around what is taken from it."
)


def tag_of(leaves: Iterable[Any]) -> Any:
    return TAG(sum({1 << (_BITS.index(leaf) if leaf in _BITS else len(_BITS)) for leaf in leaves}))


def may_be(b: Any, tag: Any, *leaves: Any) -> Any:
    return cgutils.is_not_null(b, b.and_(tag, tag_of(leaves)))


class TagLower(lowering.Lower):
    """A helper that takes or gives such numbers is lowered again for its caller, with a last parameter for the tags."""

    def init(self) -> None:
        super().init()
        typed: Typed = self.metadata[TYPED]
        self._given: Given | None
        self._copies: dict[tuple[Typed, Given], Any]
        self._given, self._copies, self._root = self.metadata.get(_COPY) or (None, {}, self.fndesc.mangled_name)
        if self._given is None:
            typed.complete(self)
        self.flow: Flow = typed.own if self._given is None else typed.flow(self._given)
        typed.program.check_unseen_calls(self.flow)
        self._slots: dict[tuple[str, Path], Any] = {}
        self._returned: dict[Any, dict[Path, Any]] = {}

    def lower_inst(self, step: Any) -> None:
        if isinstance(step, ir.Return) and self._given is not None:
            for place, path in enumerate(contents.tagged_paths(self.flow.result)):
                self.builder.store(self.tag(step.value, path), self._place(self.fnargs[-1], place))
        elif not self._keeps_signs(step):
            for variable in read_by(step):
                for path in sorted(path for path, leaf in self.flow.of(variable) if leaf is Doubt.SIGN):
                    Writer(self).stop_if(may_be(self.builder, self.tag(variable, path), Doubt.SIGN), UNSURE_SIGN)
        super().lower_inst(step)

    def lower_assign(self, stored: Any, step: Any) -> Any:
        result = super().lower_assign(stored, step)
        for path in contents.tagged_paths(self.flow.of(step.target)) if operation_of(step.value) != "null" else ():
            self.set_tag(step.target, path, self._passed_tag(step, path, result))
        return result

    def kinds(self, variable: Any, path: Path = ()) -> list[Kind]:
        """The flow finds none for a variable that is always None."""
        return contents.kinds_in(self.flow.of(variable), path) or kinds_of(
            number_type(self._part(self.typeof(variable.name), None, path)[0]) or INT.type, frozenset({False})
        )

    def tag(self, variable: Any, path: Path = ()) -> Any:
        if path not in contents.tagged_paths(self.flow.of(variable)):
            return tag_of(contents.kinds_in(self.flow.of(variable), path))
        tag = self.builder.load(self._slot(variable, path))
        if not self.func_ir.is_generator:
            return tag
        by_value = self._tag_by_value(variable, path, self.loadvar(variable.name))
        return self.builder.select(cgutils.is_null(self.builder, tag), by_value, tag)  # a `yield` clears the slots

    def set_tag(self, variable: Any, path: Path, tag: Any) -> None:
        if path in contents.tagged_paths(self.flow.of(variable)):
            self.builder.store(tag, self._slot(variable, path))

    def _slot(self, variable: Any, path: Path) -> Any:
        if (variable.name, path) not in self._slots:
            self._slots[variable.name, path] = cgutils.alloca_once(self.builder, TAG)
        return self._slots[variable.name, path]

    def _keeps_signs(self, step: Any) -> bool:
        """Whether it hands on the doubt about a zero's sign, or else can't show it."""
        if isinstance(step, ir.Return):
            return not self.flow.typed.is_mapped
        if not isinstance(step, ir.Assign):
            return isinstance(step, ir.Del | ir.Branch)
        if isinstance(step.value, ir.Var) or step.target.name in self.flow.routes or self.flow.planned(step):
            return True
        is_test = types.unliteral(self.typeof(step.target.name)) == types.boolean
        return is_test or (operation_of(step.value) == "call" and step.value in self.flow.calls)

    def _passed_tag(self, step: Any, path: Path, result: Any) -> Any:
        return self._known_tag(step, path) or self._tag_by_value(step.target, path, result)

    def _known_tag(self, step: Any, path: Path) -> Any:
        value = step.value
        if isinstance(value, ir.Var):
            return self.tag(value, path) if self.flow.knows(value) else None
        if isinstance(value, ir.Arg) and self._given is not None:
            return self.builder.load(self._place(self.fnargs[-1], _places(self._given).index((value.index, path))))
        if operation_of(value) == "call" and value in self._returned:
            return self._returned[value].get(path)
        return self._routed_tag(self.flow.routes.get(step.target.name, []), path)

    def _routed_tag(self, routes: list[Route], path: Path) -> Any:
        for to, variable, part in routes:
            if path[: len(to)] == to:
                return self.tag(variable, (*part, *path[len(to) :]))
        return None

    def _tag_by_value(self, variable: Any, path: Path, whole: Any) -> Any:
        w, tag = Writer(self), TAG(0)
        kind, value = self._part(self.typeof(variable.name), whole, path)
        if (stored := number_type(kind)) is None:
            return tag
        for each in self.kinds(variable, path):
            back = w.cast(w.cast(value, stored, each.type), each.type, stored)
            is_kept = w.b.not_(w.b.or_(w.differ(back, value), w.differ_in_sign(back, value)))
            tag = w.b.or_(tag, w.b.select(is_kept, tag_of([each]), TAG(0)))
        if (path, Doubt.SIGN) in self.flow.of(variable) and self.func_ir.is_generator:
            tag = w.b.or_(tag, w.b.select(cgutils.is_scalar_zero(w.b, value), tag_of([Doubt.SIGN]), TAG(0)))
        return w.b.select(cgutils.is_null(w.b, tag), tag_of(self.kinds(variable, path)), tag)

    def _part(self, kind: Any, value: Any, path: Path) -> tuple[Any, Any]:
        """The type at the path, and the value if one is given."""
        if isinstance(kind, types.Optional):
            return self._part(present(kind), value and self.context.make_helper(self.builder, kind, value).data, path)
        if not (path and isinstance(kind, types.BaseTuple)):
            return kind, value
        return self._part(kind[path[0]], value and self.builder.extract_value(value, path[0]), path[1:])

    def _lower_call_normal(self, called: Any, call: Any, signature: Any) -> Any:
        return self._call_copy(called, call, signature) or super()._lower_call_normal(called, call, signature)

    def _lower_call_RecursiveCall(self, called: Any, call: Any, signature: Any) -> Any:
        return self._call_copy(called, call, signature) or super()._lower_call_RecursiveCall(called, call, signature)

    def _call_copy(self, called: Any, call: Any, signature: Any) -> Any:
        """None if the helper's own machine code will do. A copy can't reach that of a helper that is being lowered."""
        if call not in self.flow.calls:
            return None
        (helper, parameters), given, b = self.flow.calls[call], self.flow.given_to(call), self.builder
        helper.program.check_result(helper, signature.return_type)
        theirs = helper.flow(given)
        taken, results = _places(given), contents.tagged_paths(theirs.result)
        is_own = given == helper.assumed and helper.own.is_whole == theirs.is_whole and not (taken or results)
        if is_own and not (self._given is not None and isinstance(called, types.RecursiveCall)):
            return None
        tags = cgutils.alloca_once(b, TAG, size=max(len(taken), len(results), 1))
        for place, (parameter, path) in enumerate(taken):
            every = tag_of(contents.kinds_in(given[parameter], path))
            b.store(self._routed_tag(parameters[parameter], path) or every, self._place(tags, place))
        values = self.fold_call_args(called, signature, call.args, call.vararg, call.kws)
        description = self._copy(helper, given)
        with_tags = typing.signature(signature.return_type, *description.argtypes)
        result = self.context.call_internal(b, description, with_tags, [*values, tags])
        self._returned[call] = {path: tag_of([leaf]) for path, leaf in theirs.result if isinstance(leaf, Kind)}
        self._returned[call] |= {path: b.load(self._place(tags, place)) for place, path in enumerate(results)}
        return result

    def _copy(self, helper: Typed, given: Given) -> Any:
        """It joins the library that is being written, so that copies can call each other."""
        if (helper, given) not in self._copies:
            description = self._copies[helper, given] = copy.copy(helper.description)
            description.mangled_name = f"tagged.{len(self._copies)}.{self._root}"
            description.args = (*description.args, ".tags")
            description.argtypes = (*description.argtypes, types.CPointer(types.int32))
            metadata = helper.metadata | {_COPY: (given, self._copies, self._root)}
            type(self)(helper.context, self.library, description, helper.lowered, metadata).lower()
        return self._copies[helper, given]

    def _place(self, tags: Any, place: int) -> Any:
        return self.builder.gep(tags, [TAG(place)])


@functools.lru_cache(256)
def _places(given: Given) -> list[tuple[int, Path]]:
    return [(parameter, path) for parameter, each in enumerate(given) for path in contents.tagged_paths(each)]
