"""Keeps tags for the first items of a list of mixed kinds, such as `[0] * 3` into which floats are added.

They lie beside the variables of the function that made the list. Any use that might move an item, or give the list
another name, makes them void, and its items are then known only by their values.
"""

import contextlib
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from llvmlite import ir as llvm
from numba.core import cgutils, ir, types
from numba.cpython import listobj

from dgsim_worker.rules.compiler.passes import definition, operation_of, read_by
from dgsim_worker.rules.compiler.scalars.contents import Path
from dgsim_worker.rules.compiler.scalars.inference import number_type
from dgsim_worker.rules.compiler.scalars.plans import Kind, Writer
from dgsim_worker.rules.compiler.scalars.tags import TAG, TagLower, may_be, tag_of

_KEPT = 64
"""One more tag has the kinds of all the zeros among the later items, as it is a zero's sign that most often shows."""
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
        self._choices: Any = None
        """The list of which the step takes the least or the greatest."""

    def lower_inst(self, step: Any) -> None:
        value: Any = step.value if isinstance(step, ir.Assign) else None
        if operation_of(value) == "iternext":
            self._before_next(step)
        elif self._is_indexed(value):
            self._taken = self._read(value.value, self._place_in(value.value, _index_of(value)))
        elif operation_of(value) == "pair_first" and value.value.name in self._next:
            self._taken = self.builder.load(self._next[value.value.name])
        elif self._is_extreme(step):
            self._choices = value.args[0]
        elif not (isinstance(step, ir.Del) or self._is_indexed(step) or self._leaves_items_in_place(step)):
            for site in (site for each in read_by(step) for site in self.flow.mixed_lists(each)):
                self.builder.store(_WORD(0), self._tags(site).owner)
        super().lower_inst(step)
        self._taken = self._choices = None
        if self._is_indexed(step):
            self._write(step.target, step.target, self._place_in(step.target, _index_of(step)), step.value)
        elif operation_of(value) == "call" and (receiver := self._appended_to(value)):
            size = self._list(value.func, self.typeof(receiver.name)).size
            self._write(receiver, value.func, self.builder.sub(size, _WORD(1)), value.args[0])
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
        taken = self._tag_of_first(self._choices, step.target, result) if self._choices else self._taken
        if taken is None:
            return by_value
        taken = self.builder.and_(taken, by_value)
        return self.builder.select(cgutils.is_null(self.builder, taken), by_value, taken)

    def _tag_of_first(self, variable: Any, target: Any, result: Any) -> Any:
        """That of the first item that equals the result, which is the one that `min` and `max` keep."""
        b, w, items = self.builder, Writer(self), self._list(variable)
        wanted, tag = w.cast(result, self.typeof(target.name), items.dtype), cgutils.alloca_once_value(b, TAG(0))
        with cgutils.for_range(b, items.size) as loop, b.if_then(b.not_(w.differ(items.getitem(loop.index), wanted))):
            b.store(self._read(variable, loop.index), tag)
            loop.do_break()
        return b.load(tag)

    def _begin(self, variable: Any, made: Any) -> None:
        if not self._is_mixed(variable):
            return
        b, tags, new = self.builder, self._tags(self.flow.mixed_lists(variable)[0]), self._list(variable)
        b.store(b.ptrtoint(new.meminfo, _WORD), tags.owner)
        cgutils.memset(b, tags.items, _WORD(_KEPT * TAG.width // 8), 0)
        is_long = b.icmp_signed(">", new.size, _WORD(_KEPT))
        b.store(b.select(is_long, tag_of(self.flow.item_kinds(variable)), TAG(0)), b.gep(tags.items, [_WORD(_KEPT)]))
        if made.op == "build_list":
            for place, item in enumerate(made.items[:_KEPT]):
                b.store(self.tag(item), b.gep(tags.items, [_WORD(place)]))
        elif made.fn is operator.mul and len(kinds := self.flow.item_kinds(made.lhs)) == 1:
            count = b.select(b.icmp_signed("<", new.size, _WORD(_KEPT + 1)), new.size, _WORD(_KEPT + 1))
            with cgutils.for_range(b, count) as loop:
                b.store(tag_of(kinds), b.gep(tags.items, [loop.index]))

    def _before_next(self, step: Any) -> None:
        iterator = step.value.value
        made = definition(self.func_ir, iterator)
        if operation_of(made) == "getiter" and self._is_mixed(made.value):
            state = listobj.ListIterInstance(
                self.context, self.builder, self.typeof(iterator.name), self.loadvar(iterator.name)
            )
            tag = self._read(made.value, state.index, state)
            self._next[step.target.name] = cgutils.alloca_once_value(self.builder, tag)

    def _read(self, variable: Any, place: Any, iterator: Any = None) -> Any:
        """If the variable may hold lists from several steps, an old address may by now be another's."""
        b, tag = self.builder, cgutils.alloca_once_value(self.builder, TAG(0))
        if len(self.flow.of(variable)) == 1:
            tags, items = self._tags(self.flow.mixed_lists(variable)[0]), iterator or self._list(variable)
            with self._tag_at(tags, items, (iterator._iter if iterator else items).meminfo, place) as address:
                b.store(b.load(address), tag)
        return b.load(tag)

    def _write(self, variable: Any, holder: Any, place: Any, item: Any) -> None:
        b, items, tag = self.builder, self._list(holder, self.typeof(variable.name)), self.tag(item)
        for tags in map(self._tags, self.flow.mixed_lists(variable)):
            with self._tag_at(tags, items, items.meminfo, place) as address:
                is_own = b.icmp_unsigned("<", place, _WORD(_KEPT))
                b.store(b.select(is_own, tag, b.or_(b.load(address), tag)), address)

    @contextlib.contextmanager
    def _tag_at(self, tags: _Tags, items: Any, memory: Any, place: Any) -> Iterator[Any]:
        """The address of the item's tag, in a branch that is taken only if it has one."""
        b = self.builder
        is_owner = b.icmp_unsigned("==", b.load(tags.owner), b.ptrtoint(memory, _WORD))
        is_own = b.icmp_unsigned("<", place, _WORD(_KEPT))
        has_tag = cgutils.alloca_once_value(b, is_own)
        with cgutils.if_unlikely(b, b.and_(b.not_(is_own), b.icmp_unsigned("<", place, items.size))):
            b.store(cgutils.is_scalar_zero(b, items.getitem(place)), has_tag)
        with b.if_then(b.and_(is_owner, b.load(has_tag))):
            yield b.gep(tags.items, [b.select(is_own, place, _WORD(_KEPT))])

    def _tags(self, site: Any) -> _Tags:
        if site not in self._lists:
            self._lists[site] = _Tags(
                cgutils.alloca_once(self.builder, _WORD), cgutils.alloca_once(self.builder, TAG, _KEPT + 1)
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

    def _is_extreme(self, step: Any) -> bool:
        """Whether it is `min` or `max` of such a list, with no key."""
        if not (isinstance(step, ir.Assign) and operation_of(call := step.value) == "call"):
            return False
        is_of_one = len(call.args) == 1 and not (call.kws or call.vararg) and self._is_mixed(call.args[0])
        return is_of_one and self.flow.called_for(step.target) in (min, max)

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
