"""Keeps tags for the first items of a list of mixed kinds, such as `[0] * 3` into which floats are added.

They lie beside the variables of the function that made the list. Any use that might move an item, or give the list
another name, makes them void, and its items are then known only by their values.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir as llvm
from numba.core import cgutils, ir, types
from numba.cpython import listobj

from dgsim_worker.rules.compiler.passes import definition, operation_of, read_by
from dgsim_worker.rules.compiler.scalars.contents import Path
from dgsim_worker.rules.compiler.scalars.inference import number_type
from dgsim_worker.rules.compiler.scalars.plans import Kind
from dgsim_worker.rules.compiler.scalars.tags import TAG, TagLower, may_be, tag_of

_KEPT = 64
_WORD = llvm.IntType(64)


class _Tags(NamedTuple):
    """For the latest of the lists that one step makes. A tag of 0 is unknown."""

    owner: Any
    items: Any


class ItemTagLower(TagLower):
    def init(self) -> None:
        super().init()
        self._lists: dict[Any, _Tags] = {}
        self._next: dict[str, Any] = {}
        """The tag of what an iterator has just given, by the variable that holds that."""
        self._taken: Any = None

    def lower_inst(self, step: Any) -> None:
        value: Any = step.value if isinstance(step, ir.Assign) else None
        if operation_of(value) == "iternext":
            self._before_next(step)
        elif self._is_indexed(value):
            self._taken = self._read(value.value, self._place_in(value.value, _index_of(value)))
        elif operation_of(value) == "pair_first" and value.value.name in self._next:
            self._taken = self.builder.load(self._next[value.value.name])
        elif not (isinstance(step, ir.Del) or self._is_indexed(step) or self._leaves_items_in_place(step)):
            for site in (site for each in read_by(step) for site in self.flow.mixed_lists(each)):
                self.builder.store(_WORD(0), self._tags(site).owner)
        super().lower_inst(step)
        self._taken = None
        if self._is_indexed(step):
            self._write(step.target, step.target, self._place_in(step.target, _index_of(step)), self.tag(step.value))
        elif operation_of(value) == "call" and (receiver := self._appended_to(value)):
            size = self._list(value.func, self.typeof(receiver.name)).size
            self._write(receiver, value.func, self.builder.sub(size, _WORD(1)), self.tag(value.args[0]))
        elif operation_of(value) in ("build_list", "binop"):
            self._begin(step.target, value)

    def items_may_be(self, variable: Any, choose: Callable[[list[Kind]], list[Kind]]) -> Any:
        """False if it is a list with an item that is known to be of none of the chosen kinds."""
        if not self._is_mixed(variable):
            return cgutils.true_bit
        b, kinds = self.builder, choose(self.flow.item_kinds(variable))
        answer = cgutils.alloca_once_value(b, cgutils.true_bit)
        with cgutils.for_range(b, self._list(variable).size) as loop:
            tag = self._read(variable, loop.index)
            b.store(b.and_(b.load(answer), b.or_(cgutils.is_null(b, tag), may_be(b, tag, *kinds))), answer)
        return b.load(answer)

    def _passed_tag(self, step: Any, path: Path, result: Any) -> Any:
        by_value = super()._passed_tag(step, path, result)
        if self._taken is None:
            return by_value
        return self.builder.select(cgutils.is_null(self.builder, self._taken), by_value, self._taken)

    def _begin(self, variable: Any, made: Any) -> None:
        if not self._is_mixed(variable):
            return
        b, tags, new = self.builder, self._tags(self.flow.mixed_lists(variable)[0]), self._list(variable)
        b.store(b.ptrtoint(new.meminfo, _WORD), tags.owner)
        cgutils.memset(b, tags.items, _WORD(_KEPT * TAG.width // 8), 0)
        if made.op == "build_list":
            for place, item in enumerate(made.items[:_KEPT]):
                b.store(self.tag(item), b.gep(tags.items, [_WORD(place)]))
        elif made.fn is operator.mul and len(kinds := self.flow.item_kinds(made.lhs)) == 1:
            count = b.select(b.icmp_signed("<", new.size, _WORD(_KEPT)), new.size, _WORD(_KEPT))
            with cgutils.for_range(b, count) as loop:
                b.store(tag_of(kinds), b.gep(tags.items, [loop.index]))

    def _before_next(self, step: Any) -> None:
        iterator = step.value.value
        made = definition(self.func_ir, iterator)
        if operation_of(made) == "getiter" and self._is_mixed(made.value):
            state = listobj.ListIterInstance(
                self.context, self.builder, self.typeof(iterator.name), self.loadvar(iterator.name)
            )
            tag = self._read(made.value, state.index, state._iter.meminfo)
            self._next[step.target.name] = cgutils.alloca_once_value(self.builder, tag)

    def _read(self, variable: Any, place: Any, memory: Any = None) -> Any:
        """If the variable may hold lists from several steps, an old address may by now be another's."""
        tag = cgutils.alloca_once_value(self.builder, TAG(0))
        if len(self.flow.of(variable)) == 1:
            tags = self._tags(self.flow.mixed_lists(variable)[0])
            with self.builder.if_then(self._is_kept(tags, memory or self._list(variable).meminfo, place)):
                self.builder.store(self.builder.load(self.builder.gep(tags.items, [place])), tag)
        return self.builder.load(tag)

    def _write(self, variable: Any, holder: Any, place: Any, tag: Any) -> None:
        memory = self._list(holder, self.typeof(variable.name)).meminfo
        for tags in map(self._tags, self.flow.mixed_lists(variable)):
            with self.builder.if_then(self._is_kept(tags, memory, place)):
                self.builder.store(tag, self.builder.gep(tags.items, [place]))

    def _is_kept(self, tags: _Tags, memory: Any, place: Any) -> Any:
        b = self.builder
        is_owner = b.icmp_unsigned("==", b.load(tags.owner), b.ptrtoint(memory, _WORD))
        return b.and_(is_owner, b.icmp_unsigned("<", place, _WORD(_KEPT)))

    def _tags(self, site: Any) -> _Tags:
        if site not in self._lists:
            self._lists[site] = _Tags(
                cgutils.alloca_once(self.builder, _WORD), cgutils.alloca_once(self.builder, TAG, _KEPT)
            )
        return self._lists[site]

    def _list(self, variable: Any, kind: Any = None) -> Any:
        kind = kind or self.typeof(variable.name)
        return listobj.ListInstance(self.context, self.builder, kind, self.loadvar(variable.name))

    def _place_in(self, variable: Any, index: Any) -> Any:
        return self._list(variable).fix_index(self._cast_var(index, types.intp))

    def _is_mixed(self, variable: Any) -> bool:
        kind = self.typeof(variable.name)
        return bool(isinstance(kind, types.List) and number_type(kind.dtype) and self.flow.mixed_lists(variable))

    def _is_indexed(self, access: Any) -> bool:
        """Whether it is a read or a store of one item of such a list."""
        is_store = isinstance(access, ir.SetItem | ir.StaticSetItem)
        if not (is_store or operation_of(access) in ("getitem", "static_getitem")) or not _index_of(access):
            return False
        is_place = isinstance(self.typeof(_index_of(access).name), types.Integer)
        return is_place and self._is_mixed(access.target if is_store else access.value)

    def _appended_to(self, call: Any) -> Any:
        method = definition(self.func_ir, call.func)
        is_append = operation_of(method) == "getattr" and method.attr == "append" and len(call.args) == 1
        return method.value if is_append and self._is_mixed(method.value) else None

    def _leaves_items_in_place(self, step: Any) -> bool:
        if not isinstance(step, ir.Assign):
            return isinstance(step, ir.Print)
        if operation_of(step.value) == "getattr":
            return bool(step.value.attr == "append" and self._is_mixed(step.value.value))
        is_read = isinstance(step.value, ir.Var) or operation_of(step.value) in ("getiter", "exhaust_iter", "binop")
        return is_read or self.flow.only_reads(step.target)


def _index_of(access: Any) -> Any:
    is_static = isinstance(access, ir.StaticSetItem) or operation_of(access) == "static_getitem"
    return access.index_var if is_static else access.index
