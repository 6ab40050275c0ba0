"""Hashes the data that rules read from outside themselves, so that a run never goes on with other inputs.

Code is not hashed, as it is stored with the run. A name is that of a global, an enclosed variable or an argument with
a default. An attribute of what such a name holds, however deep, is `name.attribute`.
"""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import BuiltinMethodType, FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any, cast

import numpy as np
import xxhash

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.agents import Agent, annotations_of
from dgsim_shared.modeling.bytecode_references import helper, names_in, references, undecorated
from dgsim_shared.modeling.error_lines import Place, is_library, place_of
from dgsim_worker.rules.compiler import decorated
from dgsim_worker.rules.plain_data import contents

_READ_ALL = {"getattr", "vars", "__dict__", "asdict", "astuple", "model_dump"}
_MAKERS = {"__init__", "__post_init__", "__new__"}
_NOT_BY_SYNTAX = {*_MAKERS, "__repr__", "__eq__", "__hash__", "__init_subclass__", "__annotate_func__"}
"""Other special methods may run without being named."""


def check_globals(
    rules: Iterable[FunctionType], recorded: Mapping[str, str], live: Iterable[FunctionType] | None = None
) -> None:
    """Refuse data that is not as recorded. `live` are the only rules that will read it again, if not all."""
    if not recorded:
        return
    reads = Reads(rules, recorded.__contains__)
    changed = [name for name, now in reads.hashes.items() if now != recorded[name]]
    if changed and live is not None:
        changed = [name for name in Reads(live, recorded.__contains__).hashes if name in changed]
    if changed:
        others = f" So {'has' if len(changed) == 2 else 'have'} {', '.join(changed[1:6])}." if changed[1:] else ""
        raise InputError(
            f"{changed[0]}, which the model's rules read, has another value here than when the run began.{others} If "
            "it comes from a file, put back the file as it was, or start a new run. To have data stored with a run and "
            "sent to its workers, declare it as a layer or a parameter, or load it into agents in setup.\n"
            f"{reads.places[changed[0].partition('.')[0]]}"
        )


class Reads:
    """What functions read, and their helpers, and the methods that they name. Only names that are wanted count."""

    def __init__(self, functions: Iterable[FunctionType], is_wanted: Callable[[str], bool] = lambda _: True) -> None:
        self._is_wanted, self.functions = is_wanted, list(dict.fromkeys(functions))
        self._attributes = set[str]().union(*map(names_in, self.functions))
        self.places: dict[str, Place] = {}
        """Where each name is first read."""
        while not self._read_all():
            pass

    def _read_all(self) -> bool:
        """False if it passed over an attribute that turned out to be named by code that it found later."""
        self.roots: dict[tuple[str, int], Any] = {}
        """Each value by its name and id."""
        self._passed_over, found = set[str](), dict[str, set[str]]()
        for function in self.functions:
            for name, value, place in _outside(function):
                if (name, id(value)) not in self.roots:
                    self.roots[name, id(value)] = value
                    self.places.setdefault(name, place)
                    for part, digest in self._hashed(name, value, function):
                        found.setdefault(part, set()).add(digest)
        self.hashes = {name: xxhash.xxh3_64_hexdigest(repr(sorted(each)).encode()) for name, each in found.items()}
        return not any(map(self._is_named, self._passed_over))

    def _is_named(self, attribute: str) -> bool:
        return attribute in self._attributes or not self._attributes.isdisjoint(_READ_ALL)

    def _hashed(self, root: str, start: Any, caller: FunctionType) -> Iterator[tuple[str, str]]:
        """A hash for `root`, and one for each attribute below it."""
        texts, met, classes = dict[str, list[str]](), dict[int, int](), set[type]()
        waiting = [(root, start, True)]
        for name, value, is_whole in waiting:
            is_wanted, members = not is_whole or self._is_wanted(name), []
            if type(value) in (str, int, float):
                text, inner = contents(value) or ("", [])
            elif id(value) in met:
                text, inner = f"again {met[id(value)]}", []
            elif (bound := self._follow(value, caller)) is not None:
                waiting += [(name, part, is_whole) for part in bound]
                text, inner, members = "", [], self._members(value)
            elif is_wanted or isinstance(value, type | ModuleType):
                text, inner = contents(value) or ("object" if _is_instance(value) else "", [])
                members = self._members(value)
                if type(value) not in classes:
                    classes.add(type(value))
                    members += self._named(_class_members(type(value)))
            else:
                continue
            if (members or inner) and type(value) not in (tuple, frozenset):  # equal ones may or may not be shared
                met[id(value)] = len(met)
            waiting += [(f"{root}.{attribute}", member, True) for attribute, member in members]
            if is_wanted and (text or not is_whole):
                waiting += [(name, part, False) for part in inner]
                texts.setdefault(name, []).append(f"{text} {len(inner)}")
        for name, parts in texts.items():
            yield name, xxhash.xxh3_128_hexdigest("\n".join(parts).encode())

    def _follow(self, value: Any, caller: FunctionType) -> list[Any] | None:
        """If it is code, note the user's functions in it, and give whatever it is bound to."""
        if not callable(value) and not isinstance(value, property | classmethod | functools.cached_property):
            return None
        match value:
            case MethodType():
                return [value.__func__, value.__self__]
            case BuiltinMethodType():
                return [] if isinstance(value.__self__, ModuleType) else [value.__self__]
            case functools.partial():
                return [value.func, *value.args, *value.keywords.values()]
            case staticmethod() | classmethod():
                return [value.__func__]
            case property():
                return [value.fget]
            case functools.cached_property():
                return [value.func]
            case np.vectorize():
                return [value.pyfunc]
        function = decorated.copied_function(value, caller) or helper(value, caller)
        for found in filter(None, (function, *decorated.choosers_of(value))):
            if found not in self.functions:
                self.functions.append(found)
                self._attributes |= names_in(found)
        if function or isinstance(value, FunctionType) or undecorated(value) is not value:
            return [value.__wrapped__] if not function and "__wrapped__" in vars(value) else []
        return [value.__wrapped__] if isinstance(value, functools._lru_cache_wrapper) else None

    def _members(self, value: Any) -> list[tuple[str, Any]]:
        """Of the user's own module, class, object or function: the attributes that code may read."""
        if isinstance(value, type):
            return self._named(_class_members(value), is_made=True)
        if isinstance(value, ModuleType):
            own = {} if is_library(vars(value)) else vars(value)
            self._passed_over.update(name for name in own if not self._is_named(name))
            return self._named((name, own[name]) for name in sorted(self._attributes & own.keys()))
        if not (_is_instance(value) or isinstance(value, FunctionType)):
            return []
        own = dict(getattr(value, "__dict__", {}))
        for name, member in _class_members(type(value)):
            if isinstance(member, MemberDescriptorType):
                own[name] = getattr(value, name, None)
            elif isinstance(member, functools.cached_property):
                own.pop(name, None)
        return self._named((name, own[name]) for name in sorted(own, key=str))

    def _named(self, members: Iterable[tuple[str, Any]], is_made: bool = False) -> list[tuple[str, Any]]:
        found = []
        for name, member in members:
            if str(name)[:1] == str(name)[-1:] == "_":
                is_run = name not in _NOT_BY_SYNTAX or (is_made and name in _MAKERS)
                found += [(name, member)] if is_run and isinstance(member, FunctionType) else []
            elif self._is_named(name):
                found.append((name, member))
            else:
                self._passed_over.add(name)
        return found


def _outside(function: FunctionType) -> Iterator[tuple[str, Any, Place]]:
    """What Python's own modules hold, such as `sys.argv`, belongs to the process, and what ours do to our version."""
    if str(function.__module__).startswith("dgsim.behaviors."):
        return
    code = function.__code__
    for path, value, line in references(function):
        owner = function.__globals__.get(path[0]) if len(path) > 1 else None
        is_pythons = getattr(owner, "__name__", "").partition(".")[0] in sys.stdlib_module_names
        if not (is_pythons or path[-1].endswith("__")):
            yield path[-1], value, Place(code.co_filename, line)
    defaults = zip(reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False)
    for name, value in (*defaults, *(function.__kwdefaults__ or {}).items()):
        yield name, value, place_of(function)


@functools.lru_cache(256)
def _own_classes(kind: type) -> list[type]:
    modules = {base: sys.modules.get(base.__module__) for base in kind.__mro__}
    return [base for base, module in modules.items() if not (module and is_library(vars(module)))]


def _class_members(kind: type) -> list[tuple[str, Any]]:
    """Without the defaults of an agent's fields, which are stored with the run."""
    left_out = (*annotations_of(kind), "_scope", "_place") if issubclass(kind, Agent) else ()
    return [item for base in _own_classes(kind) for item in vars(base).items() if item[0] not in left_out]


def _is_instance(value: Any) -> bool:
    """Of a class of the user's, or of one that only holds attributes."""
    return isinstance(value, SimpleNamespace) or (
        not isinstance(value, type) and bool(_own_classes(cast(Any, type(value))))
    )
