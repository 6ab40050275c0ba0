"""Works out, before types are known, which of a function's numbers may be numpy's. The types of results depend on it.

Two of numpy's `True` add up to `True`, and Python's to 2. `flow` later follows each number exactly.
"""

import math
import operator
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

import numpy as np
import xxhash
from numba.core import ir, ir_utils, registry

from dgsim_shared.modeling.bytecode_references import code_in, outside_values
from dgsim_worker.rules.compiler import translation
from dgsim_worker.rules.compiler.passes import UNKNOWN, constant, definition, held, operation_of, read_by
from dgsim_worker.rules.compiler.scalars.origins import (
    ANY,
    NOTHING,
    NUMPY,
    PYTHON,
    PYTHON_MEMBERS,
    Marked,
    Origin,
    combined,
    inside,
    items_of,
    of_constant,
    tuple_of,
    union,
    within,
)

_MAKE_PYTHON = (int, float, bool, len, range, any, all, str, repr, ord, hash, isinstance, complex)
_ARITHMETIC = (abs, pow, divmod, *(each for each in vars(operator).values() if callable(each)))
_KEEP_ITEMS = (sorted, reversed, list, tuple, set, dict, iter)
_PLAIN_OPERATORS = (operator.is_, operator.is_not, operator.contains, operator.not_)
_SIZE_PLACES = {"random": 0, "exponential": 1, "poisson": 1, "uniform": 2, "integers": 2, "normal": 2, "gamma": 2}


class Origins:
    """For one behaviour. A helper is compiled apart for each way in which it is given numpy's values."""

    def __init__(self, vectors: Iterable[str], jit: Callable[[FunctionType], Any]) -> None:
        self.vectors, self._jit = frozenset(vectors), jit
        self._given: dict[FunctionType, tuple[Origin, ...]] = {}
        self._copies: dict[tuple[FunctionType, tuple[Origin, ...]], Any] = {}
        self._results: dict[tuple[FunctionType, tuple[Origin, ...]], Origin] = {}

    def mark(self, function: Any) -> None:
        """Mark each assignment in the IR, and point its calls of helpers at the right copies."""
        flow = _Flow(self, function, self._given.get(function.func_id.func, ()))
        for block in function.blocks.values():
            body, block.body = block.body, []
            for step in body:
                if isinstance(step, ir.Assign):
                    if (call := flow.calls.get(id(step.value))) and call[1]:
                        step.value.func = held(block, ir.Global("helper", self._copy(*call), step.loc), step.loc)
                    step.loc = Marked(step.loc, flow.found.get(id(step), PYTHON))
                block.append(step)

    def result(self, helper: FunctionType, given: tuple[Origin, ...]) -> Origin:
        if (helper, given) not in self._results:
            self._results[helper, given] = NOTHING if given or self._meets_numpy(helper) else PYTHON
            if not self._results[helper, given]:
                try:
                    function = translation.flattened(helper)
                except Exception:  # it is reported when the helper is compiled, if ever
                    return PYTHON
                for _ in range(2):  # a recursive call finds the result of the round before
                    self._results[helper, given] = _Flow(self, function, given).result
        return self._results[helper, given]

    def _meets_numpy(self, helper: FunctionType) -> bool:
        for function in (found := [helper]):
            if any(name in self.vectors or name == "rng" for code in code_in(function) for name in code.co_names):
                return True
            for value in outside_values(function):
                if _is_helper(value) and value.py_func not in found:
                    found.append(value.py_func)
                elif isinstance(value, np.ndarray | np.generic) or _is_numpys(value):
                    return True
        return False

    def _copy(self, helper: FunctionType, given: tuple[Origin, ...]) -> Any:
        if (helper, given) not in self._copies:
            copy = FunctionType(helper.__code__, helper.__globals__, None, helper.__defaults__, helper.__closure__)
            vars(copy).update(vars(helper))
            name = xxhash.xxh3_64_hexdigest(repr([sorted(map(repr, origin)) for origin in given]).encode())
            copy.__qualname__ = f"{helper.__qualname__}_{name}"  # the linker joins functions by name
            self._given[copy] = given
            self._copies[helper, given] = self._jit(copy)
        return self._copies[helper, given]


class _Flow:
    """Follows the origins through one function, until they grow no more."""

    def __init__(self, origins: Origins, function: Any, given: tuple[Origin, ...]) -> None:
        self._origins, self._function, self._given = origins, function, given
        function._definitions = ir_utils.build_definitions(function.blocks)
        self.found: dict[int, Origin] = {}
        self.calls: dict[int, tuple[FunctionType, tuple[Origin, ...]]] = {}
        """By the `id` of each call of a helper."""
        self.result = NOTHING
        self._added: dict[int, Origin] = {}
        """What is put into a container, by the `id` of the expression that made it."""
        self._read = {each.name for block in function.blocks.values() for step in block.body for each in read_by(step)}
        self._once: dict[str, Origin] = {}
        self._now: dict[str, Origin] = {}
        entries: dict[int, dict[str, Origin]] = {min(function.blocks): {}}
        order, before = ir_utils.find_topo_order(function.blocks), None
        while before != (now := (dict(self.found), dict(self._added))):
            before = now
            for label in order:
                self._now = dict(entries.get(label, {}))
                for step in function.blocks[label].body:
                    self._take(step)
                for onward in function.blocks[label].terminator.get_targets():
                    entry = entries.setdefault(onward, {})
                    entry.update({name: origin | entry.get(name, origin) for name, origin in self._now.items()})

    def _of(self, variable: Any) -> Origin:
        return self._now.get(variable.name) or self._once.get(variable.name, NOTHING)

    def _take(self, step: Any) -> None:
        if isinstance(step, ir.Assign):
            origin = self._value(step) | self._added.get(id(step.value), NOTHING) | self.found.get(id(step), NOTHING)
            table = self._once if len(self._function._definitions[step.target.name]) == 1 else self._now
            table[step.target.name] = self.found[id(step)] = origin
        elif isinstance(step, ir.SetItem | ir.StaticSetItem):
            self._add(step.target, self._of(step.value))
        elif isinstance(step, ir.Return):
            self.result |= self._of(step.value)
        if isinstance(step, ir.Assign) and isinstance(step.value, ir.Yield):
            self.result |= within(ANY, self._of(step.value.value))

    def _add(self, container: Any, item: Origin) -> None:
        for name in (names := [container.name]) if self._of(container) != NUMPY else ():
            for made in self._function._definitions[name]:
                if not isinstance(made, ir.Var):
                    self._added[id(made)] = self._added.get(id(made), NOTHING) | within(ANY, item)
                elif made.name not in names:
                    names.append(made.name)

    def _value(self, step: Any) -> Origin:
        value, of = step.value, self._of
        match operation_of(value) or value:
            case ir.Var():
                return of(value)
            case ir.Arg():
                return self._given[value.index] if self._given else PYTHON
            case ir.Const() | ir.Global() | ir.FreeVar():
                return of_constant(value.value)
            case "binop" | "inplace_binop" | "unary" if value.fn not in _PLAIN_OPERATORS:
                return combined([of(value.value)] if value.op == "unary" else [of(value.lhs), of(value.rhs)], value.fn)
            case "cast" | "getiter" | "exhaust_iter" | "pair_first":
                return of(value.value)
            case "iternext":
                return inside(of(value.value))
            case "getitem" | "static_getitem":
                place = value.index if value.op != "getitem" else constant(self._function, value.index)
                if isinstance(place, slice) or (value.op == "getitem" and self._is_slice(value.index)):
                    return items_of(of(value.value))
                return inside(of(value.value), place if type(place) is int and place >= 0 else ANY)
            case "build_tuple":
                return tuple_of([of(item) for item in value.items])
            case "build_list" | "build_set":
                return within(ANY, union(map(of, value.items)))
            case "build_map":
                return within(ANY, union(of(item) for _, item in value.items))
            case "getattr" if (known := constant(self._function, step.target)) is not UNKNOWN:
                return of_constant(known)
            case "getattr" if value.attr in self._origins.vectors:
                return NUMPY
            case "getattr" if value.attr not in PYTHON_MEMBERS:
                return inside(of(value.value), value.attr) or PYTHON
            case "call":
                return self._call(value, step.target.name in self._read)
        return PYTHON

    def _is_slice(self, index: Any) -> bool:
        made = definition(self._function, index)
        return operation_of(made) == "call" and constant(self._function, made.func) is slice

    def _call(self, call: Any, is_read: bool) -> Origin:
        called, given = constant(self._function, call.func), [self._of(each) for each in call.args]
        keywords = {name: self._of(each) for name, each in call.kws}
        spread = self._of(call.vararg) if call.vararg else None
        if _is_helper(called):
            bound = _bound(called.py_func, given, keywords, spread)
            self.calls[id(call)] = called.py_func, bound
            return self._origins.result(called.py_func, bound) if is_read else PYTHON
        given += [inside(spread)] * 2 if spread else []
        if called is not UNKNOWN:
            return _result_of(called, given, keywords)
        method = definition(self._function, call.func)
        if operation_of(method) != "getattr":
            return union([*map(inside, given), PYTHON]) if given else PYTHON
        owner, name = self._of(method.value), method.attr
        if name in _SIZE_PLACES and ("size" in keywords or len(given) > _SIZE_PLACES[name]):
            return NUMPY
        if name in ("append", "add", "insert", "extend", "setdefault") and given and not keywords:
            self._add(method.value, inside(given[-1]) if name == "extend" else given[-1])
        if owner == NUMPY:
            return PYTHON if name in PYTHON_MEMBERS else NUMPY
        if name in ("pop", "get", "setdefault"):
            return union([inside(owner), *given[1:]])
        if name == "items":
            return within(ANY, tuple_of([PYTHON, inside(owner)]))
        return owner if name in ("copy", "values") else PYTHON


def _result_of(called: Any, given: list[Origin], keywords: dict[str, Origin]) -> Origin:
    if _is_numpys(called):
        return NUMPY
    if called in _MAKE_PYTHON or getattr(called, "__module__", "") == math.__name__ or not (given or keywords):
        return NOTHING if called in _KEEP_ITEMS else PYTHON
    if fields := getattr(called, "_fields", None):
        return tuple_of([*given, *(keywords.get(name, PYTHON) for name in fields[len(given) :])], fields)
    if called is round:
        return given[0] if len(given) > 1 else PYTHON
    if called in _ARITHMETIC:
        return combined(given, called)
    if called in _KEEP_ITEMS:
        return items_of(union(given[:1]))
    if called is enumerate or called is zip:
        items = [PYTHON, inside(union(given[:1]))] if called is enumerate else list(map(inside, given))
        return within(ANY, tuple_of(items))
    if called is next or (called in (min, max) and len(given) == 1):
        return inside(given[0]) | keywords.get("default", NOTHING)
    return union(given)


def _bound(helper: Any, given: list[Origin], keywords: dict[str, Origin], spread: Origin | None) -> tuple[Origin, ...]:
    """An origin for each parameter, or none if all are Python's."""
    code = helper.__code__
    names = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(reversed(names), map(of_constant, reversed(helper.__defaults__ or ())), strict=False))
    known = defaults | dict(zip(names, given, strict=False)) | keywords
    bound = [(inside(spread, place) if spread else None) or known.get(name, PYTHON) for place, name in enumerate(names)]
    bound += [tuple_of(given[len(names) :])] * (1 + code.co_kwonlyargcount)
    bound = [origin if any(is_numpy for _, is_numpy in origin) else PYTHON for origin in bound]
    return tuple(bound) if set(bound) != {PYTHON} else ()


def _is_helper(value: Any) -> bool:
    return isinstance(value, registry.CPUDispatcher) and hasattr(value.py_func, "original")


def _is_numpys(value: Any) -> bool:
    is_ufunc = isinstance(getattr(value, "ufunc", value), np.ufunc)
    return is_ufunc or str(getattr(value, "__module__", "")).partition(".")[0] == np.__name__
