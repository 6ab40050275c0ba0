"""Smaller versions of a snippet, among which the harness looks for one that still shows a difference."""

import ast
import copy
from collections.abc import Iterator
from typing import Any


def smaller(source: str) -> list[str]:
    """Each lacks some statements, or has a part of a statement or an expression in place of the whole."""
    tree, found = ast.parse(source), set[str]()
    for node in list(ast.walk(tree)):
        for name, value in ast.iter_fields(node):
            for other in _replacements(value):
                setattr(node, name, other)
                found.add(ast.unparse(tree))
            setattr(node, name, value)
    return sorted((each for each in found if len(each) < len(source) and _is_sound(each)), key=lambda s: (len(s), s))


def _replacements(value: Any) -> Iterator[Any]:
    if isinstance(value, ast.expr):
        yield from (part for part in ast.iter_child_nodes(value) if _is_value(part) and _may_replace(value, part))
    elif isinstance(value, list):
        for place, item in enumerate(value):
            if isinstance(item, ast.stmt):
                yield from (value[place:], value[: place + 1], [item])
                for inner in ([], getattr(item, "body", []), getattr(item, "orelse", [])):
                    yield value[:place] + copy.copy(inner) + value[place + 1 :]
            else:
                yield from ([*value[:place], other, *value[place + 1 :]] for other in _replacements(item))


def _is_value(node: ast.AST) -> bool:
    return isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store)


def _may_replace(whole: ast.expr, part: Any) -> bool:
    return not isinstance(whole, ast.Attribute) and part is not getattr(whole, "func", None)


def _is_sound(source: str) -> bool:
    """A `while` might no longer end if its test or its first step were gone, so those must begin by counting."""
    try:
        compile(source, "<snippet>", "exec")
    except SyntaxError:
        return False
    loops = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.While)]
    return "def case(" in source and all(map(_counts, loops))


def _counts(loop: ast.While) -> bool:
    first = loop.body[0]
    return isinstance(first, ast.AugAssign) and ast.unparse(loop.test).startswith(f"{ast.unparse(first.target)} < ")
