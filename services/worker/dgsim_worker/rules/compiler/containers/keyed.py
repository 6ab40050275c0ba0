"""Dicts, and the keys of sets. numba casts a key to the type of the others, so that 2.5 finds 2."""

import operator
from typing import Any

from numba.core import cgutils, config, types
from numba.extending import intrinsic

from dgsim_worker.rules.compiler.containers.meanings import Check, Method, chosen, compiled, is_absent, meaning
from dgsim_worker.rules.compiler.containers.widening import cast, holds, joined
from dgsim_worker.rules.compiler.stops import stop

_NUMBER = types.Integer | types.Float | types.Boolean
_SIZE_OF_MEMORY = 4
"""A word of `MemInfo`, in numba's nrt.cpp."""


@intrinsic
def fits(_: Any, value: Any, kind: Any) -> Any:
    """Whether a cast to that type leaves the value equal to what it was."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _fits(context, builder, values[0], value, kind.instance_type)

    return types.boolean(value, kind), write


def _fits(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if isinstance(given, types.Optional) and not isinstance(wanted, types.Optional):
        parts = context.make_helper(builder, given, value)
        return builder.select(parts.valid, _fits(context, builder, parts.data, given.type, wanted), cgutils.false_bit)
    if isinstance(given, types.BaseTuple) and isinstance(wanted, types.BaseTuple):
        result = cgutils.true_bit
        for part in zip(cgutils.unpack_tuple(builder, value), given, wanted, strict=False):
            result = builder.and_(result, _fits(context, builder, *part))
        return result
    wanted = wanted.type if isinstance(wanted, types.Optional) else wanted
    if not (isinstance(given, _NUMBER) and isinstance(wanted, _NUMBER)) or holds(wanted, given):
        return cgutils.true_bit
    if isinstance(given, types.Float) and isinstance(wanted, types.Integer):  # beyond these the cast is undefined
        above = builder.fcmp_ordered(">=", value, value.type(float(wanted.minval)))
        below = builder.fcmp_ordered("<", value, value.type(float(wanted.maxval + 1)))
        value = builder.select(builder.and_(above, below), value, value.type(0.5))
    back = context.cast(builder, context.cast(builder, value, given, wanted), wanted, given)
    return (builder.fcmp_ordered if isinstance(given, types.Float) else builder.icmp_signed)("==", back, value)


@compiled
def exactly(value: Any, kind: Any) -> Any:
    if not fits(value, kind):
        stop(
            "In compiled code a list, dict or set that another function made keeps the type of its first values, and "
            "this value does not fit that. Write 0.0 for 0 where it is made, or pass compiled=False."
        )
    return cast(value, kind)


@meaning("key")
def _key(_: Any, key: Any) -> Any:
    """Python finds a NaN only if it is the very same object, which compiled code can't know."""

    def check(key: Any) -> None:
        if key != key:
            stop("In compiled code NaN can't be a key, or in a set. Test for it, or pass compiled=False.")

    parts = key if isinstance(key, types.BaseTuple) else [key]
    return Check(check) if any(isinstance(part, types.Float) for part in parts) else None


def keeper(key: Any, wanted: Any) -> Any:
    """What makes a key ready to be stored."""
    check = chosen("key", (key,), {})
    verify = compiled(check.function if check else lambda key: None)

    def keep(key: Any) -> Any:
        verify(key)
        return exactly(key, wanted)

    return compiled(keep)


def removal_count(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The address of a word that grows whenever a dict loses keys. Nothing in its table outlasts a rebuild.

    It is the size in the dict's `MemInfo`, which numba reads only when it debugs its memory.
    """
    words = builder.bitcast(context.make_helper(builder, kind, value).meminfo, cgutils.intp_t.as_pointer())
    return cgutils.gep(builder, words, _SIZE_OF_MEMORY)


@intrinsic
def _count_removal(_: Any, items: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = removal_count(context, builder, items, values[0])
        builder.store(builder.add(builder.load(count), cgutils.intp_t(0 if config.DEBUG_NRT else 1)), count)
        return context.get_dummy_value()

    return types.none(items), write


def _key_type(keys: Any, key: Any) -> Any:
    chosen("key", (key,), {})
    return keys.key_type


def _is_keyed(kind: Any) -> bool:
    return isinstance(kind, types.DictType) and kind.is_precise()


@meaning(operator.contains)
def _contains(_: Any, keys: Any, key: Any) -> Any:
    if not _is_keyed(keys) or (kind := _key_type(keys, key)) == types.unliteral(key):
        return None
    return lambda keys, key: fits(key, kind) and cast(key, kind) in keys


@meaning(operator.getitem, operator.delitem)
def _look_up(act: Any, keys: Any, key: Any) -> Any:
    if not _is_keyed(keys):
        return None
    kind, removes = _key_type(keys, key), act is not operator.getitem

    def look_up(keys: Any, key: Any) -> Any:
        if not fits(key, kind):
            raise KeyError
        found = act(keys, cast(key, kind))
        if removes:
            _count_removal(keys)
        return found

    return look_up


@meaning(operator.setitem)
def _store(_: Any, items: Any, key: Any, value: Any) -> Any:
    if not (isinstance(items, types.DictType) and _is_keyed(items)):
        return None
    keep, kind = keeper(key, items.key_type), items.value_type

    def store(items: Any, key: Any, value: Any) -> None:
        items[keep(key)] = exactly(value, kind)

    return store


@meaning(Method(types.DictType, "get"), Method(types.DictType, "pop"))
def _get(method: Method, items: Any, key: Any, default: Any = None, /) -> Any:
    if not _is_keyed(items):
        return None
    kind, removes = _key_type(items, key), method.name == "pop"
    if default is None and removes:
        return _look_up(compiled(lambda items, key: items.pop(key)), items, key)
    if not is_absent(default) and joined(items.value_type, default) is None:
        return None

    def get(items: Any, key: Any, default: Any = None) -> Any:
        if fits(key, kind) and cast(key, kind) in items:
            if removes:
                _count_removal(items)
            return items.pop(cast(key, kind)) if removes else items[cast(key, kind)]
        return default

    return get


@meaning(Method(types.DictType, "popitem"), Method(types.DictType, "clear"))
def _remove(_: Any, items: Any, /) -> Any:
    def count(items: Any) -> None:
        if len(items):
            _count_removal(items)

    return Check(count) if _is_keyed(items) else None


@meaning(Method(types.DictType, "setdefault"))
def _set_default(_: Any, items: Any, key: Any, default: Any, /) -> Any:
    if not _is_keyed(items):
        return None
    keep, kind = keeper(key, items.key_type), items.value_type

    def set_default(items: Any, key: Any, default: Any) -> Any:
        if keep(key) not in items:
            items[keep(key)] = exactly(default, kind)
        return items[keep(key)]

    return set_default


@meaning(Method(types.DictType, "update"))
def _update(_: Any, items: Any, others: Any, /) -> Any:
    if not (_is_keyed(items) and isinstance(others, types.DictType)):
        return None
    store = compiled(_store(None, items, others.key_type, others.value_type))

    def update(items: Any, others: Any) -> None:
        for key, value in others.items():
            store(items, key, value)

    return update
