"""Users' programs depend on every name, argument, flag and route in public.txt. Lines and words may only be added."""

import ast
import functools
import inspect
import re
import textwrap
from pathlib import Path

import dgsim as dg
from cli.command import dgsim
from dgsim_stdb.reading.summary import Summary
from dgsim_viz.access_checks import Access
from dgsim_viz.app import create_app
from dgsim_viz.runs import Runs
from dgsim_viz.streams import Streams
from dgsim_worker.layers.network.layer import Network
from dgsim_worker.layers.polygons.layer import Polygons
from dgsim_worker.layers.raster.layer import Raster
from dgsim_worker.rules import vocabulary

PROMISED = Path(__file__).with_name("public.txt").read_text().splitlines()
MADE_BY_DGSIM = (dg.Agent, dg.Context, dg.Seen, dg.Params, dg.World, dg.Run, dg.Fit, Exception)


def arguments(function):
    """In order, and after `*` those that only a keyword gives. A name that no caller can use is `_`."""
    words = []
    for name, each in inspect.signature(function).parameters.items():
        if each.kind is each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if name not in ("self", "b"):
            words.append(
                {each.POSITIONAL_ONLY: "_", each.VAR_POSITIONAL: "*_", each.VAR_KEYWORD: "**_"}.get(each.kind, name)
            )
    return words


def members(owner, cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("dgsim")]
    makers = [
        base.__init__ for base in own if "__init__" in vars(base) and base.__init__.__module__.startswith("dgsim")
    ]
    nodes = [node for maker in makers for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(maker))))]
    targets = [node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
    assigned = {node.attr for node in targets if ast.unparse(node.value) == "self"}
    for name in sorted(assigned | {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}):
        if not name.startswith("_") and name not in ("model_config", "model_fields", "model_computed_fields"):
            member = getattr(cls, name, None)
            yield f"{owner}.{name}", arguments(member) if inspect.isfunction(member) else []


def python_names():
    for prefix, module in (("dg", dg), ("dg.behaviors", dg.behaviors)):
        for name in module.__all__:
            value = getattr(module, name)
            is_made = isinstance(value, type) and not any(base in MADE_BY_DGSIM for base in value.__mro__)
            yield f"{prefix}.{name}", arguments(value) if is_made or inspect.isfunction(value) else []
            if isinstance(value, type) and not hasattr(value, "__dataclass_fields__"):
                yield from members(f"{prefix}.{name}", value)
    owners = {"me": vocabulary.Motion, "ctx": vocabulary.Effects, "ctx.rng": vocabulary.Draws}
    owners |= {"raster": Raster, "polygons": Polygons, "network": Network}
    for owner, cls in owners.items():
        yield from members(owner, cls)


def help_of(*command):
    """The first column of each table that --help prints, by the table's title."""
    tables = re.findall(r"^(\w+):\n((?:  .*\n)+)", dgsim(None, *command, "--help").stdout, re.MULTILINE)
    return {title: re.findall(r"^  (\S+(?: \S+)*)", rows, re.MULTILINE) for title, rows in tables}


def commands():
    main = help_of()
    for name, tables in {"": main, **{name: help_of(name) for name in main["Commands"]}}.items():
        flags = [word for row in tables["Options"] if "--help" not in row for word in row.replace(",", "").split()]
        placed = ["_" for _ in tables.get("Arguments", ())]
        yield f"dgsim {name}".strip(), [*placed, "*", *(word for word in flags if word[0] == "-")]
    yield "--json", ["*", *Summary.__struct_fields__]


def routes():
    for rule in create_app(Runs([]), Streams(), Access(), "").url_map.iter_rules():
        yield from ((f"{method} {rule}", []) for method in sorted(rule.methods - {"HEAD", "OPTIONS"}))


@functools.cache
def lines():
    return [f"{name}: {' '.join(words)}".strip(": ") for name, words in (*python_names(), *commands(), *routes())]


def promises(line):
    """The name, and each argument with its place, unless that does not matter."""
    name, _, words = line.partition(": ")
    placed, _, named = f" {words} ".partition(" * ")
    return {(name,), *((name, *each) for each in enumerate(placed.split())), *((name, word) for word in named.split())}


def beyond(these, those):
    known = set().union(*map(promises, those))
    return [line for line in these if not promises(line) <= known]


def test_nothing_that_was_promised_has_gone():
    assert not beyond(PROMISED, lines()), "Users depend on these. Bring them back, with their arguments in order."


def test_all_that_is_public_is_promised():
    new = "\n".join(beyond(lines(), PROMISED))
    assert not new, f"Make these private, or put them in tests/promises/public.txt and keep them for good:\n{new}"


def test_a_moved_or_lost_argument_breaks_a_promise_and_a_new_one_does_not():
    promised = ["f: a b * c d"]
    assert not beyond(promised, ["f: a b e * g d c"])
    assert all(beyond(promised, [now]) for now in ("f: b a * c d", "f: a b * c", "f: a * b c d", "g: a b * c d"))
