"""What plain CPython makes of a snippet. Nothing of the engine takes part but its maths, which is tested apart."""

import ast
import copy
import enum
import math
import numbers
import operator
import types
import warnings
from typing import Any, NamedTuple

import numpy as np

from dgsim_shared import maths


class Outcome(NamedTuple):
    """A call that raised has no fields and no log."""

    fields: dict[str, Any] | None = None
    log: tuple[tuple[str, int, float], ...] = ()
    error: str = ""


class BeyondLimits(BaseException):
    """A whole number has left 64 bits, so that compiled code owes no particular answer."""


class Oracle:
    def __init__(self, source: str, kinds: dict[str, str]) -> None:
        """`kinds` has each field's: float, int, bool or vector."""
        self._kinds = kinds
        self.met_long_integer = False
        """Whether the last call met a whole number that a float can't hold exactly."""
        self._names: dict[str, Any] = {"__name__": __name__, "_watched": self._watched, "_power": power}
        exec(compile(ast.fix_missing_locations(_Watch().visit(ast.parse(source))), "<oracle>", "exec"), self._names)
        self._names |= {"math": MATH, "pow": power}

    def call(self, function: str, row: dict[str, Any]) -> Outcome:
        me, log, self.met_long_integer = _Agent(self._kinds, row), [], False
        context = types.SimpleNamespace(
            params=self._names["Params"](),
            interval=0,
            rng=_Certainties(),
            log=lambda kind, to=None, value=0.0: log.append((_text(kind), _id(to), _stored("float", value))),
        )
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                self._names[function](me, context)
        except Exception as error:
            return Outcome(error=f"{type(error).__name__}: {error}")
        return Outcome({name: np.asarray(getattr(me, name)).tolist() for name in self._kinds}, tuple(log))

    def _watched(self, value: Any) -> Any:
        if isinstance(value, int | np.integer) and abs(int(value)) > 2**53:
            self.met_long_integer = True
            if isinstance(value, int) and not -(2**63) <= value < 2**63:
                raise BeyondLimits
        return value


def _with_our_value(name: str) -> Any:
    def function(*given: Any) -> float:
        getattr(math, name)(*given)  # only to raise
        if name == "log" and len(given) == 2:
            return function(given[0]) / function(given[1])
        return getattr(maths, name)(*map(float, given))

    return function


MATH = types.SimpleNamespace(**vars(math) | {name: _with_our_value(name) for name in maths.__all__})


def power(base: Any, exponent: Any, *modulus: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and abs(base) > 1 and exponent > 64 and not modulus:
        raise BeyondLimits
    kind = type(result := pow(base, exponent, *modulus))
    return (
        kind(maths.pow(float(kind(base)), float(kind(exponent)))) if issubclass(kind, float | np.floating) else result
    )


class _Watch(ast.NodeTransformer):
    """Shows each result to `_watched`, and has `_power` take powers."""

    def visit_BinOp(self, node: Any) -> Any:
        node = self.generic_visit(node)
        return _call("_watched", _call("_power", node.left, node.right) if isinstance(node.op, ast.Pow) else node)

    def visit_Call(self, node: Any) -> Any:
        return _call("_watched", self.generic_visit(node))

    visit_UnaryOp = visit_Call

    def visit_AugAssign(self, node: Any) -> Any:
        node = self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        value = ast.Name(node.target.id, ast.Load())
        if isinstance(node.op, ast.Pow):
            node = ast.Assign([node.target], _call("_power", value, node.value))
        return [node, ast.Expr(_call("_watched", value))]

    def visit_match_case(self, node: Any) -> Any:
        node.body = self.generic_visit(ast.Module(node.body, [])).body
        return node


def _call(name: str, *arguments: Any) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _Agent:
    def __init__(self, kinds: dict[str, str], row: dict[str, Any]) -> None:
        vars(self).update(copy.deepcopy(row), _kinds=kinds)
        vars(self).update({name: np.array(row[name], float) for name in kinds if kinds[name] == "vector"})

    def __setattr__(self, name: str, value: Any) -> None:
        if self._kinds[name] != "vector":
            value = _stored(self._kinds[name], value)
        elif value is not getattr(self, name):
            value = np.array(value, float)
            if value.shape != getattr(self, name).shape:
                raise ValueError("A vector keeps its length.")
        vars(self)[name] = value


def _stored(kind: str, value: Any) -> Any:
    if not isinstance(value, numbers.Real | np.bool_ | enum.IntEnum):
        raise TypeError(f"{value!r} is no number.")
    if kind == "int" and (value != int(value) or not -(2**63) <= int(value) < 2**63):
        raise ValueError(f"{value!r} is no whole number of 64 bits.")
    return {"int": int, "float": float, "bool": bool}[kind](value)


def _text(kind: Any) -> str:
    return operator.concat("", kind)


def _id(target: Any) -> int:
    return -1 if target is None else target.id if isinstance(target, _Agent) else _stored("int", target)


class _Certainties:
    """The draws whose result is certain, which is enough to show where each argument went."""

    def normal(self, loc: Any = 0.0, scale: Any = 1.0) -> float:
        assert scale == 0
        return _stored("float", loc) + 0.0

    def integers(self, low: Any, high: Any = None, *, endpoint: Any = False) -> int:
        low, high = (0, low) if high is None else (low, high)
        (only,) = range(_stored("int", low), _stored("int", high) + endpoint)
        return only
