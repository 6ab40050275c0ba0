"""A function's syntax tree, and what its expressions stand for as far as that is known before it runs."""

import ast
import functools
import inspect
import linecache
import sys
from types import FunctionType, ModuleType
from typing import Any

from dgsim_shared.modeling.bytecode_references import code_in, references

UNKNOWN = object()


class Syntax:
    """It has no nodes if the function's text is not to be had, as in the plain REPL."""

    def __init__(self, function: FunctionType) -> None:
        code = function.__code__
        self.function = function
        self.definition = _definitions("".join(linecache.getlines(code.co_filename))).get(code.co_firstlineno)
        if self.definition and self.definition.name != code.co_name:
            self.definition = None
        self.nodes = [node for step in self.definition.body for node in ast.walk(step)] if self.definition else []
        own = {name for inner in code_in(function) for name in (*inner.co_varnames, *inner.co_cellvars)}
        self.outside = {path[0]: _root(function, path[0]) for path, _, _ in references(function) if path[0] not in own}
        """The globals and enclosed variables that it reads, without those that a variable of its own may hide."""
        self._imported: dict[str, Any] = {}
        for node in self.nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._imported |= {alias.asname or alias.name: _imported(node, alias) for alias in node.names}

    def value(self, node: ast.AST) -> Any:
        """Of a name from outside the function, or of a path from one through modules and classes."""
        match node:
            case ast.Name(id=name):
                return self._imported.get(name, self.outside.get(name, UNKNOWN))
            case ast.Attribute(value=owner, attr=name) if isinstance(found := self.value(owner), ModuleType | type):
                return getattr(found, name, UNKNOWN)
        return UNKNOWN


def root_of(node: ast.AST) -> str | None:
    """`a`, of `a.b[c].d`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


@functools.lru_cache(maxsize=64)
def _definitions(text: str) -> dict[int, ast.FunctionDef]:
    """By their first line, which is that of any decorator."""
    try:
        found = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    except SyntaxError:  # the file has been edited since it was imported
        return {}
    return {min([node.lineno, *(each.lineno for each in node.decorator_list)]): node for node in found}


def _root(function: FunctionType, name: str) -> Any:
    if name in function.__code__.co_freevars:
        return inspect.getclosurevars(function).nonlocals[name]
    return function.__globals__[name]


def _imported(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> Any:
    """Nothing is imported for this."""
    if isinstance(node, ast.Import):
        return sys.modules.get(alias.name, UNKNOWN)
    return getattr(sys.modules.get("." * node.level + (node.module or "")), alias.name, UNKNOWN)
