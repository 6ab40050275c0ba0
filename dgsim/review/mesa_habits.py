"""Finds what a rule would mean in Mesa or NetLogo, and does not mean here."""

import ast
import builtins
import dis
from collections.abc import Iterator, Mapping

from dgsim.review.findings import Finding
from dgsim.review.syntax import Syntax, root_of
from dgsim_shared.modeling.agents import Agent
from dgsim_shared.modeling.bytecode_references import code_in, helper
from dgsim_shared.modeling.model import Model
from dgsim_shared.modeling.params import Params
from dgsim_shared.records.spec import Behavior, Field, Spec

_INSTEAD = {
    "self": "The agent is the first argument, `me`.",
    "params": "Write ctx.params.",
    "world": "Only setup has it. A behaviour has `ctx`, and sees others through `sees=`.",
    "ctx": "Pass it to this function as an argument.",
    "me": "Pass it to this function as an argument.",
}
_LEAST_STEP_M = 0.01
_LONGEST_STEP_DEGREES = 5


def in_names(syntax: Syntax, compiled: bool) -> Iterator[Finding]:
    """Interpreted code may define a global as it goes, or never come to the line."""
    for step in (step for code in code_in(syntax.function) for step in dis.get_instructions(code)):
        name, line = step.argval, (step.positions and step.positions.lineno) or 0
        is_missing = step.opname == "LOAD_GLOBAL" and not (
            name in syntax.function.__globals__ or name in vars(builtins)
        )
        if is_missing and (compiled or name in _INSTEAD):
            yield Finding(f"uses `{name}`, which is not defined. {_INSTEAD.get(name, '')}".strip(), line)
        elif step.opname == "IMPORT_NAME" and compiled:
            yield Finding("has an import inside it, which does not compile. Move that to the top of the file.", line)
    for node in syntax.nodes:
        if isinstance(node, ast.Attribute):
            owner, text = syntax.value(node.value), ast.unparse(node)
            if isinstance(owner, Model) and node.attr != "name":
                yield Finding(f"uses {text}. A rule reads ctx.params and ctx.metrics, and not the model.", node.lineno)
            elif isinstance(owner, type) and issubclass(owner, Params) and node.attr in owner.model_fields:
                yield Finding(f"uses {text}, which has no value. Write ctx.params.{node.attr}.", node.lineno)


def in_result(syntax: Syntax) -> Iterator[Finding]:
    """`return` with a constant, an effect or a helper's call is only a way out."""
    inner = {part for node in syntax.nodes if isinstance(node, ast.FunctionDef) for part in ast.walk(node)}
    for node in syntax.nodes:
        if isinstance(node, ast.Return) and node.value and node not in inner:
            calls = [part.func for part in ast.walk(node.value) if isinstance(part, ast.Call)]
            if not (isinstance(node.value, ast.Constant) or any(_may_act(syntax, called) for called in calls)):
                yield Finding(
                    "returns a value, which nothing reads. Assign it to a field of `me`.", node.lineno, "never"
                )


def _may_act(syntax: Syntax, called: ast.expr) -> bool:
    match called:
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id=name)) if name not in syntax.outside:
            return name not in vars(builtins)
    return helper(syntax.value(called), syntax.function) is not None


class Agents:
    """The variables of a rule that surely hold an agent, and the mistakes that are made with those."""

    def __init__(self, syntax: Syntax, rule: Behavior, spec: Spec, classes: Mapping[str, type[Agent]]) -> None:
        self._syntax, self._spec, self._classes, self._has_arrays = syntax, spec, classes, rule.together
        me, *others = syntax.function.__code__.co_varnames[: syntax.function.__code__.co_argcount] or [""]
        seen = {name: query.type for name, query in zip(others, rule.queries, strict=False)}
        taken: dict[ast.AST, str | None] = {}
        for node in syntax.nodes:
            match node:
                case (
                    ast.For(target=target, iter=ast.Name(id=source))
                    | ast.comprehension(target=target, iter=ast.Name(id=source))
                    | ast.Assign(targets=[target], value=ast.Subscript(value=ast.Name(id=source)))
                    | ast.Assign(targets=[target], value=ast.Call(func=ast.Attribute(value=ast.Name(id=source))))
                ):
                    taken[target] = seen.get(source)
        held: dict[str, set[str | None]] = {me: {rule.type}}
        for node in syntax.nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                held.setdefault(node.id, set()).add(taken.get(node))
            elif isinstance(node, ast.arg):
                held.setdefault(node.arg, set()).add(None)
        self._types = {name: kind for name, kinds in held.items() if len(kinds) == 1 and (kind := kinds.pop())}

    def findings(self) -> Iterator[Finding]:
        for node in self._syntax.nodes:
            for text in (*self._with_refs(node), *self._with_text(node), *self._with_members(node)):
                yield Finding(text, getattr(node, "lineno", 0))
            if self._spec.space.on_earth:
                yield from (Finding(text, getattr(node, "lineno", 0), "never") for text in self._with_units(node))

    def _with_refs(self, node: ast.AST) -> Iterator[str]:
        match node:
            case (
                ast.Compare(left=ref, comparators=[ast.Constant(value=None)])
                | ast.Assign(targets=[ref], value=ast.Constant(value=None))
            ) if self._is_ref(ref):
                yield f"uses None with {ast.unparse(ref)}. A Ref that names no agent is dg.NOBODY."
            case ast.Attribute(value=ref, attr=name) if self._is_ref(ref) and not hasattr(int, name):
                yield (
                    f"uses {ast.unparse(node)}, but a Ref is only an id. See that agent with "
                    f'sees=dg.Via("{getattr(ref, "attr", "")}"), and change it with ctx.set or ctx.add.'
                )
        for ref in filter(self._is_ref, _tested(node)):
            yield f"takes the id {ast.unparse(ref)} for true or false. Write {ast.unparse(ref)} != dg.NOBODY."

    def _with_text(self, node: ast.AST) -> Iterator[str]:
        match node:
            case ast.Compare(left=left, comparators=[right]) if (field := self._field(left)) and field.kind != "label":
                for item in right.elts if isinstance(right, ast.Tuple | ast.List | ast.Set) else [right]:
                    if isinstance(item, ast.Constant) and isinstance(item.value, str):
                        members = " or ".join(f"{field.to}.{member}" for member in list(field.members)[:4])
                        yield f"compares {ast.unparse(left)} with text. Use {members or 'a number'}."

    def _with_members(self, node: ast.AST) -> Iterator[str]:
        match node:
            case ast.Attribute(value=ast.Name(id=agent), attr=name) if agent in self._types and not self._field(node):
                kind = self._types[agent]
                if callable(member := getattr(self._classes[kind], name, None)) and not name.startswith("_"):
                    yield f"calls a method of {kind}. Agents have only fields, so make it a function: {name}({agent})."
                elif member is not None and not name.startswith("_"):
                    yield (
                        f"uses {agent}.{name}, which is not a field. Give it a type in {kind}, or move a constant to "
                        "the top of the file."
                    )

    def _with_units(self, node: ast.AST) -> Iterator[str]:
        match node:
            case ast.Call(func=ast.Attribute(attr="move") as move, args=[dx, dy]) if root_of(move) in self._types:
                sizes = [_size(dx), _size(dy)]
                if None not in sizes and 0 < max(size or 0 for size in sizes) < _LEAST_STEP_M:
                    yield "moves less than a centimetre. On Earth, move() takes metres and not degrees."
            case ast.AugAssign(target=ast.Attribute(attr="lon" | "lat") as axis, op=ast.Add() | ast.Sub(), value=step):
                if self._field(axis) and (_size(step) or 0) >= _LONGEST_STEP_DEGREES:
                    yield f"changes {ast.unparse(axis)} by {_size(step):g} degrees. For metres, use me.move(dx, dy)."

    def _field(self, node: ast.AST) -> Field | None:
        match node:
            case ast.Attribute(value=ast.Name(id=agent), attr=name) if agent in self._types:
                return self._spec.types[self._types[agent]].fields.get(name)
        return None

    def _is_ref(self, node: ast.AST) -> bool:
        return not self._has_arrays and (field := self._field(node)) is not None and field.kind == "ref"


def _tested(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.If(test=test) | ast.IfExp(test=test) | ast.While(test=test) | ast.UnaryOp(ast.Not(), test):
            return test.values if isinstance(test, ast.BoolOp) else [test]
    return []


def _size(node: ast.expr) -> float | None:
    """Of a number that is written out."""
    match node:
        case ast.Constant(value=int() | float() as size) | ast.UnaryOp(operand=ast.Constant(int() | float() as size)):
            return size
    return None
