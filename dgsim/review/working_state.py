"""Tells a model's inputs from what rightly differs between processes: a cache, a counter, the time of its import."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any

from dgsim.review.syntax import Syntax
from dgsim_shared.modeling.bytecode_references import code_in, names_in, steps_of
from dgsim_shared.records.spec import Source
from dgsim_worker.rules.global_hashes import Reads

Path = tuple[str, ...]
"""A variable and the attributes that follow it, without any indexes."""

_CHANGE_THEIR_OWNER = {
    *("append", "appendleft", "extend", "extendleft", "insert", "add", "update", "subtract", "setdefault", "put"),
    *("pop", "popleft", "popitem", "remove", "discard", "clear", "sort", "reverse", "rotate", "move_to_end", "fill"),
    *("add_node", "add_edge", "remove_node", "remove_edge", "difference_update", "intersection_update"),
}
_CHANGE_THEIR_FIRST = {"heappush", "heappop", "heapreplace", "heappushpop", "insort", "shuffle", "copyto", "setattr"}
_GIVE_A_PART = {"get", "setdefault", "values", "items", "reshape", "ravel", "view"}
_OF_THE_PROCESS = {
    *("time", "time_ns", "perf_counter", "perf_counter_ns", "monotonic", "process_time", "today", "utcnow", "ctime"),
    *("getpid", "gethostname", "node", "getuser", "cpu_count", "isatty", "uuid1", "uuid4"),
}
_STORES = {"STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE", "STORE_GLOBAL", "STORE_DEREF"}


def input_hashes(
    compiled: Sequence[FunctionType], interpreted: Sequence[FunctionType], source: Source | None
) -> dict[str, str]:
    """Of the data that the rules read and don't change. Only interpreted ones can change any."""
    if not interpreted:
        return Reads(compiled).hashes
    reads = Reads(interpreted)
    names, attributes = _changed(reads)
    if varying := _of_the_process(source.files.values() if source else ()):
        tables = {name for (name, _), value in reads.roots.items() if getattr(value, "shape", ())}
        names |= varying - tables - Reads(compiled).hashes.keys()

    def is_input(name: str) -> bool:
        return name not in names and name.partition(".")[2] not in attributes

    return Reads([*compiled, *interpreted], is_input).hashes


def _changed(reads: Reads) -> tuple[set[str], set[str]]:
    """The names that the functions may change, and the attributes that methods may change in their own objects."""
    syntaxes = [Syntax(function) for function in reads.functions]
    paths = {syntax: set(_changes_in(syntax)) for syntax in syntaxes}
    while sum(_spread(syntax, paths) for syntax in syntaxes):
        pass
    names, attributes, values = set[str](), set[str](), list[Any]()
    for syntax, found in paths.items():
        code, outside = syntax.function.__code__, _outside(syntax)
        for root, *rest in found:
            if root in ("self", "cls") and code.co_name not in ("__init__", "__post_init__"):
                attributes.update(rest[:1])
            elif root in outside:
                is_whole = not rest or hasattr(outside[root], "shape") or hasattr(outside[root], "_adj")
                names.update([root] if is_whole else [f"{root}.{part}" for part in rest])
                names.update(rest if isinstance(outside[root], ModuleType) else ())
                values += [outside[root]] if is_whole and not _is_fixed(outside[root]) else []
    names.update(name for (name, _), value in reads.roots.items() if any(value is each for each in values))
    return names, attributes


def _is_fixed(value: Any) -> bool:
    return isinstance(value, int | float | str | bytes | tuple | None)


def _outside(syntax: Syntax) -> dict[str, Any]:
    """With the arguments that have defaults, and the globals that it assigns."""
    function, code = syntax.function, syntax.function.__code__
    defaults = zip(reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False)
    return dict.fromkeys(_rebound(function)) | dict(defaults) | (function.__kwdefaults__ or {}) | syntax.outside


def _rebound(function: FunctionType) -> list[str]:
    steps, enclosed = [step for code in code_in(function) for step in steps_of(code)], function.__code__.co_freevars
    return [
        s.argval for s in steps if s.opname == "STORE_GLOBAL" or (s.opname == "STORE_DEREF" and s.argval in enclosed)
    ]


def _changes_in(syntax: Syntax) -> Iterator[Path]:
    yield from ((name,) for name in _rebound(syntax.function))
    if syntax.definition is None:  # a lambda, or a function without its text: if it changes anything, it may be any
        steps = {step.opname for code in code_in(syntax.function) for step in steps_of(code)}
        if steps & _STORES or names_in(syntax.function) & (_CHANGE_THEIR_OWNER | _CHANGE_THEIR_FIRST):
            yield from ((name,) for name, value in _outside(syntax).items() if not _is_fixed(value))
    for node in syntax.nodes:
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                yield from _paths(node)
            case ast.keyword(arg="out", value=changed):
                yield from _paths(changed)
            case ast.Call(args=[changed, *_]) if _name_of(node) in _CHANGE_THEIR_FIRST:
                yield from _paths(changed)
            case ast.Call(func=ast.Attribute(value=changed, attr=method)) if method in _CHANGE_THEIR_OWNER:
                yield from _paths(changed)


def _spread(syntax: Syntax, paths: dict[Syntax, set[Path]]) -> bool:
    """A change through a variable or a helper's argument is one in what that was given. True if it finds more."""
    own = paths[syntax]
    bound: list[tuple[str, ast.expr, set[Path]]] = []
    for node in syntax.nodes:
        match node:
            case ast.Assign(targets=targets, value=given):
                bound += [(name, given, own) for target in targets for name in _variables(target)]
            case ast.NamedExpr(target, given) | ast.For(target, given) | ast.AnnAssign(target, _, ast.expr() as given):
                bound += [(name, given, own) for name in _variables(target)]
            case ast.Call(args=arguments, keywords=keywords):
                for called in (each for each in paths if each.function.__name__ == _name_of(node)):
                    names = [name for name in called.function.__code__.co_varnames if name not in ("self", "cls")]
                    pairs = [*zip(names, arguments, strict=False), *((str(k.arg), k.value) for k in keywords)]
                    bound += [(name, given, paths[called]) for name, given in pairs]
    new = {
        tuple(dict.fromkeys((*start, *path[1:])))
        for name, given, changed in bound
        for path in changed
        if path[0] == name
        for start in _paths(given)
    } - own
    own |= {path for path in new if len(path) < 5}
    return any(len(path) < 5 for path in new)


def _variables(target: ast.expr) -> list[str]:
    parts = target.elts if isinstance(target, ast.Tuple) else [target]
    return [part.id for part in parts if isinstance(part, ast.Name)]


def _paths(node: ast.expr) -> list[Path]:
    """Of whatever the expression may be, or be a part of."""
    match node:
        case ast.Name(id=name):
            return [(name,)]
        case ast.Attribute(value=owner, attr=name):
            return [(*path, name) for path in _paths(owner)]
        case ast.Subscript(value=owner):
            return _paths(owner)
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _GIVE_A_PART:
            return _paths(owner)
        case ast.IfExp(body=one, orelse=other):
            return _paths(one) + _paths(other)
        case ast.Tuple(elts=parts) | ast.BoolOp(values=parts):
            return [path for part in parts for path in _paths(part)]
    return []


def _name_of(call: ast.Call) -> str | None:
    return getattr(call.func, "attr", getattr(call.func, "id", None))


def _of_the_process(files: Iterable[str]) -> set[str]:
    """The globals that are made from the machine's clock, the process's id and the like, or from each other."""
    found = set[str]()

    def varies(node: ast.AST) -> bool:
        if isinstance(node, ast.Call):
            name = _name_of(node)
            is_of_now = name == "now" or ast.unparse(node.func) == "time.strftime"
            return is_of_now or (name in _OF_THE_PROCESS and not node.args)
        return isinstance(node, ast.Name) and node.id in found

    for step in (step for text in files for step in ast.parse(text).body):
        if isinstance(step, ast.Assign | ast.AnnAssign) and step.value and any(map(varies, ast.walk(step.value))):
            targets = step.targets if isinstance(step, ast.Assign) else [step.target]
            found.update(name for target in targets for name in _variables(target))
    return found
