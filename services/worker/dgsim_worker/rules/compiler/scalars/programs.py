"""The typed functions of one behaviour, and what one attempt at compiling it learns for the next."""

import copy
import operator
from typing import Any

from numba.core import ir, ir_utils, types

from dgsim_worker.rules.compiler.passes import refusal
from dgsim_worker.rules.compiler.scalars import contents, origins
from dgsim_worker.rules.compiler.scalars.contents import (
    Doubt,
    Given,
)
from dgsim_worker.rules.compiler.scalars.flow import Flow
from dgsim_worker.rules.compiler.scalars.plans import FLOAT


class Typed:
    """One function of the user's, for one set of its arguments' types. Its steps are as the user wrote them."""

    def __init__(self, function: Any, program: "Program") -> None:
        self.function, self.program = function.copy(), program
        for block in self.function.blocks.values():
            block.body = list(map(copy.copy, block.body))
        self.function._definitions = ir_utils.build_definitions(self.function.blocks)
        order = ir_utils.find_topo_order(self.function.blocks)
        self.steps = [step for label in order for step in self.function.blocks[label].body]
        self._flows: dict[Given, Flow] = {}
        self.gives_bools = False
        """Whether it may return an array that holds bools in a wider type."""

    def complete(self, lower: Any) -> None:
        """When its types are known, and its lowering begins."""
        self.description, self.lowered, self.context = lower.fndesc, lower.func_ir, lower.context
        self.metadata = lower.metadata
        marks = {s.value.index: origins.origin_of(s) for s in self.steps if isinstance(getattr(s, "value", 0), ir.Arg)}
        by_types = tuple(
            contents.of_constant(kind.value)
            if isinstance(kind, types.Omitted)
            else contents.untagged(contents.of_type(kind, marks.get(place, origins.PYTHON)))
            for place, kind in enumerate(self.description.argtypes)
        )
        self.key = self.function.func_id.code, by_types
        self.assumed: Given = self.program.unseen.get(self.key, by_types)
        """What its own machine code takes its arguments for."""
        self.is_mapped = self.key in self.program.mapped
        self.program.typed[self.function.func_id.func, self.description.argtypes] = self
        self.own = Flow(self).settled(self.assumed)

    def flow(self, given: Given) -> Flow:
        if given not in self._flows or not self._flows[given].is_whole:
            self._flows[given] = Flow(self).settled(given)
        return self._flows[given]


class MisledError(Exception):
    """A function was compiled for other kinds than it is given. The behaviour must be compiled again."""


class Program:
    """What functions are given by numba's code, which passes no tags, outlasts an attempt."""

    def __init__(self) -> None:
        self.typed: dict[tuple[Any, tuple[Any, ...]], Typed] = {}
        self.unseen: dict[Any, Given] = {}
        self.mapped = set[Any]()
        """Those whose result may be a zero with a sign in doubt, and goes on into a `map`. A key's is only compared."""
        self.results: dict[Any, Any] = {}
        """The types that a recursion's functions turned out to give."""
        self.is_misled = False

    def begin_again(self) -> bool:
        """After a failure: whether another attempt would know more."""
        was_misled, self.is_misled, self.typed = self.is_misled, False, {}
        return was_misled

    def check_result(self, helper: Typed, expected: Any) -> None:
        """numba takes a recursive call to give what the first `return` gives, such as an integer, and never revises."""
        if (kind := helper.description.restype) != expected:
            key = _result_key(helper.function, helper.description.argtypes)
            if key in self.results or {leaf for _, leaf in contents.of_type(kind, origins.PYTHON)} != {FLOAT}:
                raise refusal(f"This recursion gives both {expected} and {kind}. Return one type.", helper.function.loc)
            self.results[key], self.is_misled = kind, True
            raise MisledError

    def result_of(self, function: Any, arguments: tuple[Any, ...]) -> Any:
        return self.results.get(_result_key(function, arguments))

    def check_unseen_calls(self, caller: Flow) -> None:
        for flow, is_mapped in caller.unseen_calls.items():
            helper, given = flow.typed, flow.arguments
            both = zip(given, self.unseen.get(helper.key, given), strict=True)
            self.unseen[helper.key] = tuple(contents.untagged(new | old) for new, old in both)
            self.is_misled |= not all(map(operator.le, map(contents.untagged, given), helper.assumed))
            if is_mapped and not helper.is_mapped and any(leaf is Doubt.SIGN for _, leaf in helper.own.result):
                self.mapped.add(helper.key)
                self.is_misled = True
        if self.is_misled:
            raise MisledError


def _result_key(function: Any, arguments: tuple[Any, ...]) -> Any:
    """It outlasts an attempt, unlike the types of agents and functions."""
    return function.func_id.code, tuple(contents.of_type(kind, origins.PYTHON) for kind in arguments)
