"""Finds what would make a run's answer vary: outside randomness, the machine's clock, and state outside the agents."""

import ast
import collections
import datetime
import os
import random
import secrets
import time
import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np

from dgsim.review.findings import Finding
from dgsim.review.syntax import Syntax, root_of
from dgsim_shared.modeling.bytecode_references import references

_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_SEEDABLE = (random.Random, np.random.RandomState, np.random.default_rng)
_ENTROPY = (os.urandom, uuid.uuid4, secrets.randbelow, secrets.token_hex, secrets.token_bytes)
_CLOCKS = (
    time.time, time.time_ns, time.monotonic, time.perf_counter, time.localtime, datetime.datetime.now,
    datetime.datetime.today, datetime.date.today,
)  # fmt: skip
_CONTAINERS = (list, dict, set, collections.deque, np.ndarray)
_CHANGERS = {"append", "extend", "insert", "add", "update", "pop", "remove", "discard", "clear", "sort", "fill"}
_VARYING = "whose numbers would differ from run to run"


def in_rule(syntax: Syntax) -> Iterator[Finding]:
    for name, line in _draws(syntax):
        yield Finding(f"uses {name}, {_VARYING} and from worker to worker. Draw from ctx.rng.", line)
    for node in syntax.nodes:
        match node:
            case ast.Call(func=called) if _is_among(syntax.value(called), _CLOCKS):
                text = f"reads this machine's clock with {ast.unparse(called)}. The model's is ctx.time and ctx.hour."
                yield Finding(text, node.lineno, "compiled")
            case ast.For(iter=items) if _is_set(syntax, items):
                text = "loops over a set, whose order can vary between processes. Use a tuple, or sorted(...)."
                yield Finding(text, node.lineno, "never")
    for name, line in _changes(syntax):
        yield Finding(
            f"changes {name}, which is outside the agents, so other workers and a resumed run would never see it. "
            "Keep state in a field, count with model.metric, or record with ctx.log.",
            line,
            "compiled",
        )


def in_setup(syntax: Syntax) -> Iterator[Finding]:
    """Whoever seeds a generator, or keeps one of their own, has thought about it."""
    draws = [(name, line) for name, line in _draws(syntax) if not isinstance(syntax.outside.get(name), _GENERATORS)]
    if not any(name.endswith("seed") for name, _ in draws):
        for name, line in draws[:1]:
            yield Finding(f"uses {name}, {_VARYING} whatever the seed. Draw from world.rng.", line, "never")


def _draws(syntax: Syntax) -> Iterator[tuple[str, int]]:
    for path, value, line in references(syntax.function):
        if _is_random(value):
            yield ".".join(path), line
    for node in syntax.nodes:
        if isinstance(node, ast.Call):
            called = syntax.value(node.func)
            if _is_random(called) or (_is_among(called, _SEEDABLE) and not (node.args or node.keywords)):
                yield ast.unparse(node.func), node.lineno


def _is_random(value: Any) -> bool:
    is_seeding = value is np.random.seed
    return is_seeding or isinstance(getattr(value, "__self__", value), _GENERATORS) or _is_among(value, _ENTROPY)


def _is_among(value: Any, functions: tuple[Any, ...]) -> bool:
    return callable(value) and value in functions


def _is_set(syntax: Syntax, node: ast.expr) -> bool:
    match node:
        case ast.Set() | ast.SetComp() | ast.Call(func=ast.Name(id="set" | "frozenset")):
            return True
    return isinstance(found := syntax.value(node), set | frozenset) and any(isinstance(item, str) for item in found)


def _changes(syntax: Syntax) -> Iterator[tuple[str, int]]:
    """Filling a cache is no change of state. It shows by a plain assignment, after a look at what is there."""
    enclosed = syntax.function.__code__.co_freevars
    declared = {name for node in syntax.nodes if isinstance(node, ast.Global) for name in node.names}
    declared |= {name for n in syntax.nodes if isinstance(n, ast.Nonlocal) for name in n.names if name in enclosed}
    amended = [node.target for node in syntax.nodes if isinstance(node, ast.AugAssign)]
    statements = [node.value for node in syntax.nodes if isinstance(node, ast.Expr)]
    caches = {root_of(part) for node in syntax.nodes for part in _looked_at(node)}
    for node in syntax.nodes:
        match node:
            case ast.Call(func=ast.Name(id="next"), args=[owner]) if isinstance(syntax.value(owner), Iterator):
                yield ast.unparse(owner), node.lineno
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _CHANGERS:
                held = owner.value if isinstance(owner, ast.Subscript) and node in statements else owner
                if isinstance(syntax.value(held), _CONTAINERS):
                    yield ast.unparse(held), node.lineno
            case ast.expr() if root_of(node) in caches and node not in amended:
                pass
            case ast.Name(id=name, ctx=ast.Store()) if name in declared:
                yield name, node.lineno
            case ast.Attribute(ctx=ast.Store()) if root_of(node) in syntax.outside:
                yield ast.unparse(node), node.lineno
            case ast.Subscript(value=owner, ctx=ast.Store() | ast.Del()) if root_of(node) in syntax.outside:
                yield ast.unparse(owner), node.lineno


def _looked_at(node: ast.AST) -> list[ast.AST]:
    match node:
        case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot()]):
            return [left]
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[container]):
            return [container]
        case ast.Assign(value=ast.Call(func=ast.Attribute(value=owner, attr="get"))):
            return [owner]
        case ast.Try(body=body):
            return [part for step in body for part in ast.walk(step) if isinstance(part, ast.Subscript)]
    return []
