"""The grammar of `where=`, `stop_when` and derived metrics.

Text is parsed to a syntax tree, and only the node kinds listed here become terms. Nothing is evaluated as Python.
The engine compiles the terms of a `where=`; everything else has numpy work them out.
"""

import ast
from collections.abc import Collection, Mapping
from typing import Any, NoReturn

import numpy as np

from dgsim_shared import maths
from dgsim_shared.errors import InputError, suggest
from dgsim_shared.records.clock import DATES, NEEDS_START, Clock, members_of
from dgsim_shared.records.spec import NOBODY, AgentType, Field, Spec

MAX_LENGTH = 2000
MAX_DEPTH = 100
OF_LINK = "link."
"""In a term, a link's field is one of "theirs", with this before its name."""

Values = Mapping[str, Any]
Term = tuple[Any, ...]
"""("constant", value), ("theirs", field), ("mine", field), ("clock", member), or a numpy function's name and terms."""
LEAVES = ("constant", "theirs", "mine", "clock")

_ARITHMETIC: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "true_divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "float_power",
}
_COMPARISONS: dict[type, str] = {
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}
_WORDS = {"NOBODY": NOBODY, "true": True, "false": False}


class UnknownNameError(InputError):
    """A condition has a word that means nothing for its subject."""

    word = ""


class Condition:
    """A parsed expression over the fields of `subject`, or over the metrics named in `subject`.

    `me` is the caller's type, where `me.x` is allowed, and `link` likewise. `names`, `my_names` and `link_names` tell
    what the expression reads.
    """

    def __init__(
        self,
        text: str,
        spec: Spec,
        subject: AgentType | Collection[str],
        me: AgentType | None = None,
        link: AgentType | None = None,
    ) -> None:
        self.link_names: set[str] = set()
        self._link = link
        self.names: set[str] = set()
        self.my_names: set[str] = set()
        self._text, self._spec, self._subject, self._me = text, spec, subject, me
        if not isinstance(text, str):
            raise InputError(f'A condition is text, such as "health == ILL", not {text!r}.')
        if len(text) > MAX_LENGTH:
            raise InputError(f"A condition may have {MAX_LENGTH} characters, and this one has {len(text)}.")
        try:
            tree = ast.parse(f"({text}\n)", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self._refuse("This is not an expression. Compare with ==, and join with `and`, `or` and `not`.")
        level: list[ast.AST] = [tree]
        for _ in range(MAX_DEPTH + 1):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            self._refuse(f"It nests more than {MAX_DEPTH} deep.")
        self.term = self._number(tree)
        self._clock = Clock(spec) if names_in(self.term, "clock") else None

    def value(self, values: Values, mine: Values | None = None, interval: int | None = None) -> Any:
        """The result for columns or single values, which are 64 bits wide. `ctx` tells the time of `interval`."""
        if self._clock and interval is None:
            self._refuse("`ctx` has no one time here. Use the columns `interval` and `time`.")
        clock = self._clock.at(interval or 0) if self._clock else {}
        with np.errstate(all="ignore"):
            return _value(self.term, {"theirs": values, "mine": mine or {}, "clock": clock})

    def holds(self, rows: int, values: Values, mine: Values | None = None, interval: int | None = None) -> np.ndarray:
        """One boolean for each of `rows` rows."""
        result = np.asarray(self.value(values, mine, interval), dtype=bool)
        return result if result.ndim else np.full(rows, result)

    def _refuse(self, reason: str) -> NoReturn:
        raise InputError(self._message(reason))

    def _message(self, reason: str) -> str:
        return f"In the condition {self._text!r}: {reason}"

    def _number(self, node: ast.expr) -> Term:
        if self._is_text(node):
            self._refuse(f"{ast.unparse(node)} is text, which can only be compared with other text.")
        return self._parse(node)

    def _parse(self, node: ast.expr, beside: Field | None = None) -> Term:
        match node:
            case ast.Constant(value=bool() | int() | float() | str() as value):
                return self._constant(value)
            case ast.Name(id=name) if name in self._known():
                return self._read(name, mine=False)
            case ast.Name(id=name):
                return self._constant(self._word(name, beside))
            case ast.Attribute(value=ast.Name(id="me"), attr=name):
                return self._read(name, mine=True)
            case ast.Attribute(value=ast.Name(id="link"), attr=name) if self._link:
                self.link_names.add(self._scalar(self._link, name))
                return "theirs", OF_LINK + name
            case ast.Attribute(value=ast.Name(id="params"), attr=name):
                return self._constant(self._member("Params", self._spec.params, name))
            case ast.Attribute(value=ast.Name(id="ctx"), attr=name):
                if name in DATES and not self._spec.start:
                    self._refuse(f"ctx has no {name!r}. {NEEDS_START}")
                self._member("In a condition, ctx", members_of(self._spec), name)
                return ("constant", self._spec.dt) if name == "dt" else ("clock", name)
            case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner in self._spec.enums:
                return self._constant(self._member(owner, self._spec.enums[owner], name))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return "logical_not", self._number(operand)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                factor = ast.Constant(-1 if isinstance(sign, ast.USub) else 1)
                return self._parse(ast.BinOp(factor, ast.Mult(), operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)], self._number(left), self._number(right)
            case ast.BoolOp(op=op, values=operands):
                terms = [self._number(operand) for operand in operands]
                return _joined("logical_and" if isinstance(op, ast.And) else "logical_or", terms)
            case ast.Compare(left=left, ops=ops, comparators=rest) if all(type(op) in _COMPARISONS for op in ops):
                pairs = zip([left, *rest], ops, rest, strict=False)
                return _joined("logical_and", [self._compare(a, op, b) for a, op, b in pairs])
            case ast.Compare(left=left, ops=[ast.In() | ast.NotIn() as test], comparators=[choices]):
                return (
                    self._among(left, choices)
                    if isinstance(test, ast.In)
                    else ("logical_not", self._among(left, choices))
                )
        self._refuse(
            f"`{ast.unparse(node)}` is not allowed. Use comparisons, `in`, arithmetic, `and`, `or` and `not` "
            "over names and numbers."
        )

    def _among(self, left: ast.expr, choices: ast.expr) -> Term:
        match choices:
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                pass
            case ast.Attribute(value=ast.Name(id="params"), attr=name) if isinstance(
                listed := self._member("Params", self._spec.params, name), list
            ):
                items = list(map(ast.Constant, listed))
            case _:
                self._refuse(
                    "`in` takes a list in brackets, as in `health in (ILL, DEAD)`, or a parameter that is one."
                )
        if any(isinstance(node, ast.Compare) for node in ast.walk(left)):
            self._refuse("What stands before `in` can't be a comparison.")
        self._parse(left)  # to check it, even if there are no choices
        tests = [self._compare(left, ast.Eq(), item) for item in items]
        return _joined("logical_or", tests) if tests else ("constant", False)

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Term:
        a, b = self._parse(left, self._field(right)), self._parse(right, self._field(left))
        if self._is_text(left) != self._is_text(right):
            self._refuse(
                f"{ast.unparse(left)} and {ast.unparse(right)} can't be compared, as only one is text. "
                "Write a label in quotes, and an enum member without."
            )
        return _COMPARISONS[type(op)], a, b

    def _known(self) -> Collection[str]:
        return self._subject.fields if isinstance(self._subject, AgentType) else self._subject

    def _field(self, node: ast.expr) -> Field | None:
        match node:
            case ast.Name(id=name) if isinstance(self._subject, AgentType):
                return self._subject.fields.get(name)
            case ast.Attribute(value=ast.Name(id="me"), attr=name) if self._me:
                return self._me.fields.get(name)
            case ast.Attribute(value=ast.Name(id="link"), attr=name) if self._link:
                return self._link.fields.get(name)
        return None

    def _is_text(self, node: ast.expr) -> bool:
        match node:
            case ast.Constant(value=value):
                return isinstance(value, str)
            case ast.Attribute(value=ast.Name(id="params"), attr=name):
                return isinstance(self._spec.params.get(name), str)
        return (field := self._field(node)) is not None and field.kind == "label"

    def _constant(self, value: object) -> Term:
        if not isinstance(value, bool | int | float | str):
            self._refuse(f"{value!r} is neither a number nor text.")
        if isinstance(value, int) and abs(value) >= 2**63:
            self._refuse("A whole number must fit in 64 bits.")
        return "constant", value

    def _read(self, name: str, mine: bool) -> Term:
        if mine and self._me is None:
            self._refuse("`me.` is allowed only in the `where` of a query other than Sample.")
        owner = self._me if mine else self._subject
        (self.my_names if mine else self.names).add(self._scalar(owner, name) if isinstance(owner, AgentType) else name)
        return "mine" if mine else "theirs", name

    def _scalar(self, owner: AgentType, name: str) -> str:
        if self._member(owner.name, owner.fields, name).kind == "vector":
            self._refuse(f"{name} is a vector. Keep the number you need in a field of its own.")
        return name

    def _member(self, owner: str, members: Values, name: str) -> Any:
        if name not in members:
            self._refuse(f"{owner} has no {name!r}. {suggest(name, members)}")
        return members[name]

    def _word(self, name: str, beside: Field | None) -> int:
        if beside is not None and name in beside.members:
            return beside.members[name]
        meanings = {enum: members[name] for enum, members in self._spec.enums.items() if name in members}
        if meanings and beside is not None and beside.kind == "enum":
            return self._member(str(beside.to), beside.members, name)
        if len(set(meanings.values())) > 1:
            self._refuse(f"{name} is ambiguous. Write {' or '.join(f'{enum}.{name}' for enum in meanings)}.")
        if meanings:
            return next(iter(meanings.values()))
        if name in _WORDS:
            return _WORDS[name]
        if name in members_of(self._spec) and name not in self._spec.params:
            raise _unknown(
                self._message(f"There is no field or metric {name!r}. Write the clock's as ctx.{name}."), name
            )
        if self._link and name in self._link.fields:
            self._refuse(f"Write the link's field as link.{name}.")
        if name in self._spec.params:
            self._refuse(f"Write the parameter as params.{name}.")
        owner = f"a field of {self._subject.name}" if isinstance(self._subject, AgentType) else "an earlier metric"
        known = [*self._known(), *(member for members in self._spec.enums.values() for member in members)]
        reason = f"{name!r} is neither {owner} nor an enum member. {suggest(name, known)}"
        raise _unknown(self._message(reason), name)


def _unknown(message: str, word: str) -> UnknownNameError:
    error = UnknownNameError(message)
    error.word = word
    return error


def _countable(value: Any) -> Any:
    """Booleans count as 0 and 1, as in Python; numpy would add them with `or`."""
    array = np.asarray(value)
    return array.astype(np.int64) if array.dtype == bool else array


def _joined(function: str, terms: list[Term]) -> Term:
    """As a balanced tree, so that a long condition is no deep one."""
    half = len(terms) // 2
    return (function, _joined(function, terms[:half]), _joined(function, terms[half:])) if half else terms[0]


def _value(term: Term, leaves: Mapping[str, Values]) -> Any:
    name, *parts = term
    if name in LEAVES:
        return parts[0] if name == "constant" else leaves[name][parts[0]]
    operands = [_value(part, leaves) for part in parts]
    if name == "float_power" and not any(map(np.ndim, operands)):  # a metric is stored, so its last bit matters
        return np.float64(maths.pow(*map(float, operands)))
    return getattr(np, name)(*(map(_countable, operands) if name in _ARITHMETIC.values() else operands))


def conjuncts(term: Term) -> list[Term]:
    return [each for part in term[1:] for each in conjuncts(part)] if term[0] == "logical_and" else [term]


def conjunction(terms: list[Term]) -> Term | None:
    return _joined("logical_and", terms) if terms else None


def names_in(term: Term | None, whose: str) -> set[str]:
    if term is None or term[0] in LEAVES:
        return {term[1]} if term and term[0] == whose else set()
    return set().union(*(names_in(part, whose) for part in term[1:]))
