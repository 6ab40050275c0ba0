"""Random models as the text of their files, over every space, field, query, effect, claim, event and metric.

They use public names only, so any release can run them. To compare many with the last release:

    PYTHONPATH=tests python -m engine.random_model_text FOLDER 200
    python scripts/compare_release.py --no-compile --may-fail --reuse FOLDER/*.py

A model has a few dozen agents, and `--set scale=10` gives it ten times as many, which for some is a hundred times the
work. One with a planted fault may fail. Numbers stay small and often tie, so that a random condition usually holds for
some agents and not for others. Seeds from 5000 on give models with what the release cannot run: links,
cancels, `together` and `by=`.
"""

import argparse
import random
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from engine.random_populations import cancels, grouped_metrics, together

FAULT = "# a planted fault"
FIRST_LINKED = 5000
LABELS = ("", "a", "ab", "b", "B", "é", "z")


class Field(NamedTuple):
    kind: str
    declared: str
    first: str
    """Setup's values for `n` agents."""


FIELDS = {
    "energy": Field("float", "float = 1.5", "rng.normal(1, 2, n)"),
    "count": Field("int", "int = 2", "rng.integers(-3, 6, n)"),
    "herd": Field("int", "np.int8", "rng.integers(-1, 4, n)"),
    "friend": Field("ref", 'dg.Ref["Animal"]', "some(animals, n)"),
    "score": Field("float", "float", "rng.choice([np.nan, -np.inf, np.inf, -0.0, 0.0, 1.0, 1.0, 2.5, -2.0], n)"),
    "wealth": Field("float", "float = 0.1", "rng.normal(0, 1, n) * 10.0 ** rng.choice([-300, -8, 0, 0, 16], n)"),
    "single": Field("float", "np.float32 = 0.1", "rng.integers(-10, 30, n) / 10"),
    "half": Field("float", "np.float16 = 0.3", "rng.integers(-10, 30, n) / 10"),
    "big": Field("int", "int", "rng.choice([0, 1, 2**53, 2**53 + 1, -(2**53) - 1, 2**62], n)"),
    "short": Field("int", "np.int16 = -1", "rng.integers(-3, 6, n)"),
    "word": Field("int", "np.int32", "rng.integers(-3, 6, n)"),
    "byte": Field("int", "np.uint8 = 3", "rng.choice([0, 1, 2, 3, 200], n)"),
    "ushort": Field("int", "np.uint16", "rng.choice([0, 1, 2, 3, 60_000], n)"),
    "uword": Field("int", "np.uint32", "rng.choice([0, 1, 2, 3, 2**32 - 9999], n)"),
    "awake": Field("bool", "bool = True", "rng.random(n) < 0.6"),
    "mood": Field("enum", "Mood", "rng.choice(list(Mood), n)"),
    "rank": Field("enum", "Rank", "rng.choice(list(Rank), n)"),
    "club": Field("ref", 'dg.Ref["Club"]', "some(clubs, n)"),
    "stranger": Field("ref", 'dg.Ref["Animal"]', "some(everyone, n)"),
    "taste": Field("vector", "dg.Vector = dg.zeros(3)", "rng.random((n, 3))"),
    "name": Field("label", 'str = "ab"', f"rng.choice({list(LABELS)}, n)"),
}
CORE = ["energy", "count", "herd", "friend"]
"""Every type has these, so they are all that is changed through `stranger`, which names an agent of any type."""
MEMBERS = {"mood": ("Mood.CALM", "Mood.WILD", "Mood.LOST"), "rank": ("Rank.LOW", "Rank.HIGH")}
NUMBERS = ("float", "int", "bool", "enum")

HEAD = """\
import enum

import numpy as np

import dgsim as dg


class Params(dg.Params):
    scale: int = 1
    limit: int = 2
    share: float = 0.5
    word: str = "b"


class Mood(enum.IntEnum):
    CALM = 0
    WILD = 1
    LOST = -1


class Rank(enum.IntEnum):
    LOW = 2
    HIGH = 1000
"""
SETUP = """\
@model.setup
def setup(world, params):
    rng = world.rng

    def some(ids, n):
        return rng.choice([*ids[::2], *ids[:3], *[dg.NOBODY] * (1 + len(ids) // 10), 10**9], n)

    def places(n):
        x, y = rng.uniform({x[0]}, {x[1]}, n), rng.uniform({y[0]}, {y[1]}, n)
        on_line, clumped = rng.random((2, n)) < [[{on_line}], [{clumped}]]
        x = np.where(on_line, rng.choice(np.linspace({x[0]}, {x[1]}, 5), n), x)
        y = np.where(on_line, rng.choice(np.linspace({y[0]}, {y[1]}, 5), n), y)
        x, y = np.where(clumped, {spot[0]}, x), np.where(clumped, {spot[1]}, y)
        return {result}
"""


class Space(NamedTuple):
    declared: str
    axes: tuple[str, ...] = ()
    x: tuple[float, float] = (0, 1)
    y: tuple[float, float] = (0, 1)
    step: float = 1
    """A distance at which agents have a few neighbours."""
    is_grid: bool = False


class Type(NamedTuple):
    name: str
    base: str | None
    fields: list[str]
    is_spatial: bool
    agents: int
    ends: tuple[str, ...] = ()
    """Of a link: the types of its source and its target."""

    def having(self, *kinds):
        return [name for name in self.fields if FIELDS[name].kind in kinds]


class Dice(random.Random):
    def one_of(self, *choices):
        return self.choice(choices)

    def chance(self, share):
        return self.random() < share

    def some_of(self, choices, least, most):
        return self.sample(choices, min(self.randint(least, most), len(choices)))


def random_space(dice):
    width, height, wrap = dice.one_of(1, 2, 5, 8, 12, 40), dice.one_of(1, 3, 6, 9, 9), dice.chance(0.5)
    match dice.one_of(None, "Plane", "Plane", "Plane", "Grid", "Grid", "Grid", "Earth", "Earth", "Earth"):
        case "Grid":
            return Space(
                f"dg.Grid({width}, {height}, wrap={wrap})", ("x", "y"), (0, width - 1), (0, height - 1), 1, True
            )
        case "Plane":
            unit = dice.one_of(1, 1, 0.3, 1000.1)
            width, height = width * unit, height * unit
            return Space(f"dg.Plane({width}, {height}, wrap={wrap})", ("x", "y"), (0, width), (0, height), unit)
        case "Earth":
            where = dice.one_of(
                ((24.9, 24.92), (60.15, 60.16), 150),
                ((179.99, 180.01), (-0.01, 0.01), 300),
                ((179, 181), (70, 71), 12_000),
                ((-180, 180), (89.99, 90), 250),
                ((-180, 180), (-90, -88), 50_000),
                ((-180, 180), (-90, 90), 2_500_000),
            )
            return Space("dg.Earth()", ("lon", "lat"), *where)
    return Space("None")


def random_types(dice, space):
    def new(name, agents, base=None, is_spatial=True):
        had = base.fields if base else CORE
        more = dice.some_of([name for name in FIELDS if name not in had], *((0, 3) if base else (2, 12)))
        return Type(name, base and base.name, had + more, is_spatial and bool(space.axes), agents)

    animal = new("Animal", dice.one_of(0, 8, 20, 20, 35, 60))
    wolf = new("Wolf", dice.one_of(0, 1, 7, 15) if animal.agents else 20, animal)
    types = [animal, wolf, new("Club", dice.one_of(1, 3, 6), is_spatial=False)]
    types += [new("Plant", dice.one_of(0, 2, 15, 30, 30))] * dice.chance(0.7)
    types += [new("Cub", dice.one_of(0, 4), wolf)] * dice.chance(0.3)
    return {kind.name: kind for kind in types}


def random_links(dice, types):
    def new(name, ends, base=None):
        had = base.fields if base else CORE
        more = dice.some_of([name for name in FIELDS if name not in had], 0, 5)
        agents = dice.one_of(0, 5, 40, 90) * all(types[end].agents > 0 for end in ends)
        return Type(name, base and base.name, had + more, False, agents, ends)

    bond = new("Bond", (dice.one_of("Animal", "Animal", "Wolf"),) * 2)
    links = [bond, new("Due", tuple(dice.sample(["Animal", "Wolf", "Club"], 2)))]
    return {kind.name: kind for kind in links + [new("Vow", bond.ends, bond)] * dice.chance(0.4)}


class Conditions:
    """The text of conditions on `subject`. With `me`, most of them read the agent that is looking too."""

    def __init__(self, dice, space, subject, me=None):
        self.dice, self.space, self.subject, self.me = dice, space, subject, me

    def condition(self, depth=2):
        dice = self.dice
        if depth and dice.chance(0.35):
            first, second = self.condition(depth - 1), self.condition(depth - 1)
            return dice.one_of(f"({first} and {second})", f"({first} or {second})", f"({first} or not {second})")
        name, sign = dice.choice(self.subject.having(*NUMBERS, "ref", "label")), self.sign()
        kind = FIELDS[name].kind
        if "name" in self.subject.fields and dice.chance(0.15):
            name, kind = "name", "label"
        if self.me and name in self.me.fields and dice.chance(0.5):
            sign = dice.one_of(sign, "==", "!=") if kind != "float" else sign
            return dice.one_of(f"{name} {sign} me.{name}", f"me.{name} {sign} {name}")
        if kind == "label":
            return f"name {sign} {dice.one_of('params.word', *map(repr, LABELS[1:-1]))}"
        if kind == "enum":
            member = dice.choice(MEMBERS[name])
            return f"{name} {dice.one_of('==', '!=', '>=')} {dice.one_of(member, member.partition('.')[2])}"
        if kind == "ref":
            return dice.one_of(
                f"{name} != NOBODY", f"{name} % 2 == 0", f"{name} != me.id" if self.me else f"{name} < id"
            )
        return dice.one_of(
            dice.one_of(name, f"not {name}", f"{name} == true"),
            f"{name} {sign} {self.constant()}",
            f"{self.number(2)} {sign} {self.number(1)}",
            f"{self.number(2)} {sign} {self.constant()}",
            f"{dice.one_of(-2, 0, 0.1)} <= {self.number(1)} < {dice.one_of(2, 3.5, 9007199254740993)}",
            self.on_place() if self.subject.is_spatial else self.number(1),
        )

    def sign(self):
        return self.dice.one_of("<", "<=", ">", ">=", "<", ">", "!=", "==")

    def constant(self):
        return str(self.dice.one_of(0, 1, 1, 2, 3, -2, 0.1, 0.5, 1.5, -0.5, "params.limit", "params.share"))

    def number(self, depth):
        dice = self.dice
        if depth and dice.chance(0.75):
            first, second = self.number(depth - 1), dice.one_of(self.number(depth - 1), self.constant())
            sign = dice.one_of("+", "-", "*", "/", "//", "%", "**", "+", "-", "%", ">")
            return f"{dice.one_of('', '', '', '', '-')}({first} {sign} {second})"
        prefix, owner = ("me.", self.me) if self.me and dice.chance(0.35) else ("", self.subject)
        return dice.choice([*(prefix + name for name in owner.having(*NUMBERS)), f"({prefix}id % 5)"])

    def on_place(self):
        axis, span = self.dice.choice([*zip(self.space.axes, (self.space.x, self.space.y), strict=True)])
        bound = f"me.{axis}" if self.me and self.me.is_spatial else sum(span) / 2
        return f"{axis} {self.dice.one_of('<', '>=')} {bound}"


class Function:
    """The body of one behaviour or handler. `h` is a whole number and `total` a float, both made of what it saw."""

    def __init__(self, model, me, taken, is_handler=False):
        """`taken` has the fields that others of this stage assign."""
        self.model, self.dice, self.me, self.taken, self.is_handler = model, model.dice, me, taken, is_handler
        self.is_compiled, self.assigned = self.dice.chance(0.8), set()
        self.lines = ["h, total = me.id % 101 + ctx.interval, 0.0"]

    def text(self, name, *queries):
        return f"def {name}({', '.join(['me', *queries, 'ctx'])}):\n" + indent(
            "\n".join(filter(None, self.lines)), "    "
        )

    def usable(self, kind):
        return [name for name in kind.fields if name != "name" or not self.is_compiled]

    def whole(self, owners):
        dice, (who, kind) = self.dice, self.dice.choice(owners)
        field = f"{who}.{dice.choice(kind.having('int', 'ref'))} % 7"
        rare = dice.one_of("ctx.rng.poisson(2.0)", "ctx.hour", "ctx.weekday", "ctx.params.limit", "ctx.interval")
        return dice.one_of(field, field, "h % 7", "ctx.rng.integers(6)", rare)

    def real(self, owners):
        dice, (who, kind) = self.dice, self.dice.choice(owners)
        draw = dice.one_of("random()", "uniform(-2, 3)", "normal(1, 2)", "exponential(2.0)", "gamma(2.0)")
        tame = [name for name in kind.having("float") if name != "score" or dice.chance(0.2)]
        return dice.one_of(
            f"{who}.{dice.choice(tame)} * {dice.one_of(0.5, -0.3, 1.0)}",
            f"{who}.taste[1]" if "taste" in kind.fields else "ctx.params.share",
            f"ctx.rng.{draw}",
            f"0.1 * ({self.whole(owners)})",
            dice.one_of("total / 7", "ctx.time / ctx.dt", f"ctx.metrics.{dice.choice(self.model.tame_metrics)} / 9"),
        )

    def test(self, owners):
        who, kind = self.dice.choice(owners)
        return self.dice.one_of(
            "ctx.rng.random() < 0.6",
            f"({self.whole(owners)}) % 2 == 0",
            f"{who}.awake" if "awake" in kind.fields else f"{who}.energy > 0.5",
        )

    def value(self, name, owners):
        dice, kind = self.dice, FIELDS[name].kind
        if (sources := [who for who, owner in owners if name in owner.fields]) and dice.chance(0.25):
            return f"{dice.choice(sources)}.{name}"
        if kind == "ref":
            wanted = "Club" if name == "club" else "Animal"
            fit = [who for who, owner in owners if name == "stranger" or self.model.root(owner) == wanted]
            return dice.choice(
                [*fit, *(f"{who}.id" for who in fit), *(f"{who}.{name}" for who in sources), "dg.NOBODY"]
            )
        if kind == "enum":
            return f"({MEMBERS[name][1]} if {self.test(owners)} else {dice.choice(MEMBERS[name][::2])})"
        if kind == "vector":
            return dice.one_of(f"({self.real(owners)}, 1.5, total)", f"ctx.rng.random(3) * ({self.real(owners)})")
        if kind == "label":
            return f"{LABELS}[h % {len(LABELS)}]"
        if kind == "int":
            return f"({self.whole(owners)}) % 5{' - 1' * (name in ('count', 'herd', 'short', 'word'))}"
        return self.test(owners) if kind == "bool" else f"{self.real(owners)} + {self.real(owners)}"

    def amount(self, name, owners):
        if FIELDS[name].kind == "int":
            return self.dice.one_of("1", "h % 2") if "np.u" in FIELDS[name].declared else "h % 3 - 1"
        if FIELDS[name].kind == "float" and self.dice.chance(0.6 if name == "wealth" else 0.05):
            return "(1e16, 0.1, -1e16, 3.3)[ctx.rng.integers(4)]"  # their sum shows the order of adding
        return self.value(name, owners) if name == "taste" else self.real(owners)

    def given(self, kind, owners, least):
        """The keywords of a set or a spawn."""
        values = [f"{name}={self.value(name, owners)}" for name in self.dice.some_of(self.usable(kind), least, 3)]
        placed = [who for who, owner in owners if owner.is_spatial]
        if self.model.moves(kind) and placed and self.dice.chance(0.2):
            who = self.dice.choice(placed)
            values += [f"{axis}={who}.{axis}" for axis in self.dice.some_of(self.model.space.axes, 1, 2)]
        return values

    def target(self, owners):
        """An agent or a Ref, with the type whose fields it is sure to have."""
        who, kind = self.dice.choice([owners[0], *owners[1:] * 4])
        if self.dice.chance(0.04):
            return "dg.NOBODY", self.model.types["Animal"]
        if self.dice.chance(0.25 if owners[1:] else 0.55):
            name = self.dice.choice(kind.having("ref"))
            named = Type("", None, CORE, False, 0) if name == "stranger" else self.model.named_by(name)
            return f"{who}.{name}", named
        return self.dice.one_of(who, who, who, f"{who}.id"), kind

    def assign(self, owners):
        if not (free := [name for name in self.usable(self.me) if name not in self.taken]):
            return self.log(owners)
        self.assigned.add(name := self.dice.choice(free))
        if name == "taste" and self.dice.chance(0.5):
            return f"me.taste[h % 3] = {self.real(owners)}"
        return f"me.{name} = {self.value(name, owners)}"

    def move(self, owners):
        dice, space = self.dice, self.model.space
        if "position" in self.taken or not self.model.moves(self.me):
            return self.assign(owners)
        self.assigned.add("position")
        (x, y), who = space.axes, [who for who, kind in owners if kind.is_spatial][-1]
        draw = "ctx.rng.integers(-2, 3)" if space.is_grid else f"ctx.rng.normal(0, {space.step})"
        return dice.one_of(
            f"me.move({draw}, {draw})",
            f"me.move((h % 3 - 1) * {space.step}, {space.step * dice.one_of(0, 1, -7)})",
            f"h += me.move_toward({space.x[0]}, {space.y[1]}, {space.step * 2})",
            f"me.{x}, me.{y} = {who}.{x}, {who}.{y}" if who != "me" else f"me.{x} += h % 2 * {dice.one_of(1, -3, 99)}",
            f"me.move_toward({who}.{x}, {who}.{y}, {space.step})\ntotal += me.distance_to({space.x[1]}, {space.y[0]})",
            f"me.alt = {draw}" if x == "lon" else f"me.y = {draw}",
        )

    def add(self, owners):
        who, kind = self.target(owners)
        names = self.dice.some_of([name for name in kind.having("float", "int", "vector") if name != "byte"], 1, 3)
        amounts = [f"{name}={self.amount(name, owners)}" for name in names]
        amounts += [f"{self.model.space.axes[0]}=1"] if self.model.moves(kind) and self.dice.chance(0.1) else []
        return f"ctx.add({who}, {', '.join(amounts)})"

    def set(self, owners):
        who, kind = self.target(owners)
        return f"ctx.set({who}, {', '.join(self.given(kind, owners, 1))})"

    def remove(self, owners):
        return f"if ctx.rng.random() < {self.dice.one_of(0.03, 0.1, 0.25)}:\n    ctx.remove({self.target(owners)[0]})"

    def spawn(self, owners):
        dice, space = self.dice, self.model.space
        born = dice.choice([self.me, *self.model.types.values()])
        if born.name == self.model.cells:
            return self.log(owners)
        born = dice.choice(self.model.links) if self.model.links and dice.chance(0.5) else born
        values = self.given(born, owners, 0)
        for end, wanted in zip(("source", "target"), born.ends, strict=False):
            fit = [who for who, owner in owners if wanted in self.model.lineage(owner)]
            values.append(
                f"{end}={dice.choice([*fit * 3, 'me.friend', 'h % 40', *['me.source'] * bool(self.me.ends)])}"
            )
        if born.is_spatial and not self.me.is_spatial:
            values = [value for value in values if value.partition("=")[0] not in space.axes]
            values += [f"{space.axes[0]}={space.x[1]}", f"{space.axes[1]}={space.y[0]}"]
        what = "me" if born is self.me and dice.chance(0.8) else born.name
        room = f"ctx.metrics.alive < {self.model.crowd} * ctx.params.scale"
        return f"if {room} and ctx.rng.random() < 0.25:\n" + "\n".join(
            [f"    ctx.spawn({', '.join([what, *values])})"] * dice.one_of(1, 1, 1, 2)
        )

    def log(self, owners):
        to = f", to={self.target(owners)[0]}" * self.dice.chance(0.7)
        return f'ctx.log("{self.dice.one_of("met", "ate", "noted")}"{to}, value={self.real(owners)})'

    def schedule(self, owners):
        who, kind = self.target(owners)
        if not (handlers := self.model.handlers_of(kind)):
            return self.log(owners)
        after = self.dice.one_of("ctx.rng.exponential(1.0)", "(h % 3)", "0.5", "1", "ctx.rng.integers(4) / 2")
        to = "" if who == "me" and self.dice.chance(0.7) else f", to={who}"
        call = f"ctx.schedule({self.dice.choice(handlers)}, {after} * ctx.dt{to}, value={self.real(owners)})"
        return f"if ctx.rng.random() < 0.3:\n    {call}"

    def claim(self, owners):
        dice = self.dice
        targets = [self.target(owners)[0] for _ in range(dice.one_of(1, 1, 1, 2, 2, 3))]
        targets += targets[:1] * dice.chance(0.2)
        priority = dice.one_of(None, None, self.whole(owners), "-ctx.rng.random()", "(-0.0, 0.0, np.inf)[h % 3]")
        slots = dice.one_of(None, None, None, 2, 3, "h % 4", "ctx.rng.integers(4)", dice.one_of(0, 1))
        options = [f"{name}={value}" for name, value in (("priority", priority), ("slots", slots)) if value is not None]
        return f"ctx.claim({', '.join(targets + options)})"

    def acts(self, owners, least, most, *, but=()):
        """Some statements. `owners` are the agents at hand, `me` first, each with its type."""
        acts = [self.assign, self.move, self.add, self.set, self.spawn, self.schedule] * 2 + [self.remove, self.log]
        acts += [] if self.is_handler else [self.claim] * 2
        lines = []
        for act in self.dice.some_of([act for act in acts if act not in but], least, most):
            line = act(owners)
            is_guarded = not line.startswith("if ") and self.dice.chance(0.3)
            lines.append(f"if {self.test(owners)}:\n{indent(line, '    ')}" if is_guarded else line)
        return "\n".join(lines)

    def look(self, seen, kind, link=None):
        """Folds what a query found into `h` and `total`, in its order, and acts on some of it."""
        dice, owners = self.dice, [("me", self.me), ("other", kind), *[("other.link", link)] * bool(link)]
        offsets = ["other.dx", "other.dy", "other.distance"] * (kind.is_spatial and self.me.is_spatial)
        self.lines.append(f"h += len({seen})")
        if dice.chance(0.85):
            terms = dice.some_of([*offsets, "other.energy", "other.count / 3"], 1, 3)
            terms += ["other.link.id % 11 * other.link.energy"] * bool(link)
            body = ["h = (h * 31 + other.id % 1009) % 1_000_003", f"total = total * 0.9 + {' + '.join(terms)}"]
            body += [self.acts(owners, 1, 1, but=[self.spawn, self.remove, self.schedule])] if dice.chance(0.35) else []
            self.lines.append(f"for other in {seen}:\n" + indent("\n".join(body), "    "))
        elif dice.chance(0.5):
            self.lines.append(f"h += sum(each.herd == me.herd for each in {seen})")
        if dice.chance(0.65):
            chosen = seen + dice.one_of(".pick()", ".pick()", "[0]", "[-1]", f"[h % len({seen})]")
            self.lines.append(f"if {seen}:\n" + indent(f"other = {chosen}\n{self.acts(owners, 1, 3)}", "    "))

    def finish(self):
        """Ends by leaving `h` and `total` where a digest or the log has them."""
        dice = self.dice
        self.lines.append(self.acts([("me", self.me)], 0, 3))
        if not self.taken & {"count", "energy"} and dice.chance(0.6):
            self.assigned |= {"count", "energy"}
            self.lines.append("me.count, me.energy = h % 9 - 3, me.energy / 2 + total % 3")
        else:
            logged = 'ctx.log("saw", value=h)\nctx.log("summed", value=total)'
            self.lines.append(dice.one_of(logged, "ctx.add(me, count=h % 5 - 2, energy=total % 3 - 1.5)"))

    def plant_fault(self):
        fault = self.dice.one_of(
            'raise ValueError("planted")',
            "total += 1 / (h - h)",
            "ctx.add(me, herd=300)",
            "ctx.set(me, count=0.5 + h)",
            "ctx.spawn(me, herd=200 + h % 2)",
        )
        self.lines.append(f"if ctx.interval >= {self.dice.randint(1, 4)} and h % 3 == 0:\n    {fault}  {FAULT}")


class Model:
    def __init__(self, seed):
        self.seed, self.dice = seed, Dice(seed)
        dice = self.dice
        self.space = random_space(dice)
        self.types = random_types(dice, self.space)
        self.links = [*random_links(dice, self.types).values()] if seed >= FIRST_LINKED else []
        self.types |= {kind.name: kind for kind in self.links}
        self.cells = "Plant" if "Plant" in self.types and self.space.axes and dice.chance(0.4) else None
        self.crowd = sum(kind.agents for kind in self.types.values()) + 50
        self.handlers = {f"on_{n}": self.any_type() for n in range(dice.one_of(0, 0, 1, 2, 3))}
        self.tame_metrics = ["alive", "animals", "met"]
        """Those that are never NaN."""

    def any_type(self, is_spatial=False):
        """More often one that has agents."""
        types = [kind for kind in self.types.values() if kind.is_spatial or not is_spatial]
        weights = [8 if kind.name == "Animal" else 3 if kind.agents > 2 else 0.5 for kind in types]
        return self.dice.choices(types, weights)[0]

    def lineage(self, kind):
        return [kind.name, *(self.lineage(self.types[kind.base]) if kind.base else [])]

    def root(self, kind):
        return self.lineage(kind)[-1]

    def named_by(self, field):
        return self.types["Club" if field == "club" else "Animal"]

    def moves(self, kind):
        return kind.is_spatial and kind.name != self.cells

    def handlers_of(self, kind):
        return [name for name, owner in self.handlers.items() if owner.name in self.lineage(kind)]

    def where(self, share, subject, me=None):
        return [f'where="{Conditions(self.dice, self.space, subject, me).condition()}"'] * self.dice.chance(share)

    def linked(self, me, link, side):
        dice, kind = self.dice, self.types[link.ends[1 - side]]
        direction = "both" if link.ends[0] == link.ends[1] and dice.chance(0.6) else ("out", "in")[side]
        terms = [Conditions(dice, self.space, kind, dice.one_of(None, me)).condition()] * dice.chance(0.5)
        terms += [f"link.{dice.choice(link.having(*NUMBERS))} >= {dice.one_of(1, 'count', 'me.herd')}"] * dice.chance(
            0.4
        )
        where = f', where="{dice.one_of(" and ", " and ", " or ").join(terms)}"' * bool(terms)
        return f'dg.Linked({link.name}, "{direction}"{where})', kind, link

    def query(self, me):
        """Its text, the type that it finds, and any that it finds them by."""
        mine = [
            (link, n) for link in self.links for n in (0, 1) if self.root(self.types[link.ends[n]]) == self.root(me)
        ]
        if mine and self.dice.chance(0.7):
            return self.linked(me, *self.dice.choice(mine))
        dice, space, kind = self.dice, self.space, self.any_type()
        names = ["All", "Sample", "Via", "Members", "Same", "Same"] + ["Near", "Near", "Nearest"] * 2 * me.is_spatial
        name = dice.choice(names + ["Adjacent"] * 3 * (me.is_spatial and bool(space.is_grid or self.cells)))
        radius = dice.one_of(0, "np.inf", *(space.step * times for times in (1, 1, 1.5, 2, 2, 3, 7)))
        k = dice.one_of(*[1, 1, 1, 2, 2, 3, 5, 100, "lambda p: p.limit"] * 3, 0)
        if name in ("Near", "Nearest", "Adjacent"):
            kind = self.any_type(is_spatial=True)
        match name:
            case "Near":
                arguments = [str(radius)]
            case "Nearest":
                arguments = [f"k={k}"] + [f"within={radius}"] * dice.chance(0.5)
            case "Adjacent":
                kind = self.types[self.cells] if self.cells and (not space.is_grid or dice.chance(0.7)) else kind
                arguments = [f"diagonal={dice.chance(0.5)}"]
            case "Sample":
                arguments = [f"k={k}"]
            case "Via":
                field = dice.choice(me.having("ref"))
                kind, arguments = self.named_by(field), [f'"{field}"']
            case "Members":
                fit = [f for f in kind.having("ref") if f == "stranger" or self.named_by(f).name == self.root(me)]
                if not fit:
                    return self.query(me)
                arguments = [f'"{dice.choice(fit)}"']
            case "Same":
                keys = [field for field in kind.having("int", "enum", "bool", "ref") if field in me.fields]
                orders = [field for field in kind.having(*NUMBERS, "ref") if field in me.fields]
                orders += ["score"] * 5 * ("score" in orders) + [*space.axes] * (me.is_spatial and kind.is_spatial)
                arguments = [f'"{dice.choice(keys)}"'] + [f'order_by="{dice.choice(orders)}"'] * dice.chance(0.6)
                arguments += [f"k={k}"] * dice.chance(0.6)
            case _:
                arguments = []
        arguments = [kind.name] * (name != "Via") + arguments + self.where(0.55, kind, None if name == "Sample" else me)
        return f"dg.{name}({', '.join(arguments)})", kind

    def classes(self):
        for kind in self.types.values():
            base = kind.base or ("dg.Agent, spatial=False" if kind.name == "Club" else "dg.Agent")
            base = "dg.Link" if kind.ends and not kind.base else base
            own = kind.fields[len(self.types[kind.base].fields) :] if kind.base else kind.fields
            lines = [f"{name}: {FIELDS[name].declared}" for name in own] or ["energy: float = 4.0"]
            lines += [f'{end}: dg.Ref["{to}"]' for end, to in zip(("source", "target"), kind.ends, strict=False)]
            yield f"class {kind.name}({base}):\n" + indent("\n".join(lines), "    ")

    def declarations(self):
        dice, space = self.dice, self.space
        options = f"space={space.declared}, dt={dice.one_of(1, 1, 0.1, 7, 40_000)}, intervals={dice.randint(5, 9)}"
        yield f'model = dg.Model("random-{self.seed}", {options}, params=Params)'
        if self.cells:
            shape = (min(space.y[1] + 1, 5), min(space.x[1] + 1, 6)) if space.is_grid else (5, 6)
            soil = f"np.resize({dice.one_of('[1.0, 0, 3, 2, 2, np.nan, 1]', '[1.0, 0, 3, 2, -1]')}, {shape})"
            edges = (space.x[0], space.y[0], space.x[1], space.y[1])
            yield f'model.raster("soil", {f"({soil}, {edges})" if "lon" in space.axes else soil})'
        roots = [kind.name for kind in self.types.values() if not kind.base]
        metrics = {f"{name.lower()}s": f"dg.Count({name})" for name in roots}
        metrics |= {"alive": f'"{" + ".join(metrics)}"', "met": 'dg.Logged("met")', "ate": 'dg.Logged("ate")'}
        for number in range(dice.randint(2, 8)):
            name, kind = dice.one_of("Count", "Sum", "Mean", "Min", "Max"), dice.choice([*self.types.values()])
            fields = kind.having(*NUMBERS) + kind.having("float") + [*space.axes] * kind.is_spatial
            arguments = [kind.name] + [f'"{dice.choice(fields)}"'] * (name != "Count")
            metrics[f"m{number}"] = f"dg.{name}({', '.join(arguments + self.where(0.6, kind))})"
        for number in range(dice.randint(1, 3)):
            (a, b, c), signs = dice.sample([*metrics], 3), dice.sample(["+", "-", "*", "/", "//", "%", "**", "<"], 2)
            last = dice.one_of(c, c, "params.limit", 0.5)
            metrics[f"d{number}"] = f'"({a} {signs[0]} {b}) {dice.one_of(signs[1], signs[1], "and", "or")} {last}"'
        yield from (f'model.metric("{name}", {metric})' for name, metric in metrics.items())
        if dice.chance(0.3):
            start = sum(kind.agents for kind in self.types.values() if self.root(kind) == "Animal")
            few, many = f"animals < {start * 0.6:g} * params.scale", f"animals > {start + 25} * params.scale"
            yield f'model.stop_when("{dice.one_of(few, many, f"{few} or not (met < 300 and ate < 300)")}")'

    def setup(self):
        dice, space, lines = self.dice, self.space, []
        result = "dict(zip({}, {}))".format(space.axes, "np.rint([x, y]).astype(int)" if space.is_grid else "(x, y)")
        spot = dice.one_of((space.x[0], space.y[1]), (sum(space.x) / 2, sum(space.y) / 2))
        shares = {"on_line": dice.one_of(0, 0.3, 1), "clumped": dice.one_of(0, 0, 0.2, 0.5, 0.95)}
        head = SETUP.format(x=space.x, y=space.y, spot=spot, result=result, **shares)
        for kind in sorted(dice.sample([*self.types.values()], len(self.types)), key=lambda kind: bool(kind.ends)):
            n = f"{kind.agents} * params.scale"
            made = f"world.spawn({kind.name}, {n}{f', **places({n})' * kind.is_spatial})"
            if kind.ends:
                source, target = (f"rng.choice({end.lower()}, {n})" for end in kind.ends)
                made = f"world.spawn({kind.name}, {n}, source={source}, target={target})"
            cells = 'world.cells(Plant, "soil", columns={"energy": "soil"})'
            lines.append(f"{kind.name.lower()} = {cells if kind.name == self.cells else made}")
        animals = [kind.name.lower() for kind in self.types.values() if self.root(kind) == "Animal"]
        lines.append(f"animals, clubs = np.concatenate([{', '.join(animals)}]), club")
        lines.append(f"everyone = np.concatenate([{', '.join(self.types).lower()}])")
        for kind in self.types.values():
            ids = kind.name.lower()
            lines.append(f"if n := len({ids}):")
            lines += [f"    world.set({ids}, {name}={FIELDS[name].first})" for name in kind.fields if dice.chance(0.95)]
            for handler in dice.some_of(self.handlers_of(kind), 1, 2):
                at = dice.one_of("0", "rng.integers(0, 4, n)", "rng.uniform(0, 3, n)")
                lines.append(f"    world.schedule({handler}, {at}, to={ids}, value=rng.random(n))")
            lines += ["    pass"] * lines[-1].endswith(":")
        return f"{head}\n" + indent("\n".join(lines), "    ")

    def behaviors(self):
        dice, taken = self.dice, {}
        stages, count = dice.one_of([0], [0, 1], [0, 1], [-2, 0, 10]), dice.randint(2, 6)
        faulty, dying = (dice.randrange(count) if dice.chance(share) else None for share in (0.07, 0.15))
        for number, name in enumerate(dice.sample(["act", "bide", "call", "dart", "eat", "feud", "give"], count)):
            me, stage, every = self.any_type(), dice.choice(stages), dice.one_of(1, 1, 1, 1, 2, 3)
            function = Function(self, me, taken.setdefault((stage, self.root(me)), set()))
            queries = {f"seen{n}": self.query(me) for n in range(dice.one_of(0, 1, 1, 1, 2, 3))}
            for seen, (_, *found) in queries.items():
                function.look(seen, *found)
            function.finish()
            if number == faulty:
                function.plant_fault()
            if number == dying:
                function.lines.append("if ctx.interval >= 3:\n    ctx.remove(me)")
            function.taken.update(function.assigned)
            options = [me.name, *self.where(0.35, me), f"stage={stage}"]
            options += [f"every={every}, offset={dice.randrange(every)}"] * (every > 1)
            options += [f"sees=({''.join(f'{query}, ' for query, *_ in queries.values())})"] * bool(queries)
            options += ["compiled=False"] * (not function.is_compiled)
            yield f"@model.behavior({', '.join(options)})\n{function.text(name, *queries)}"

    def events(self):
        dice = self.dice
        for name, me in self.handlers.items():
            function = Function(self, me, set(), is_handler=True)
            function.lines.append("h, total = h + ctx.sender % 13, ctx.value + ctx.time / ctx.dt")
            function.lines.append(function.acts([("me", me)], 1, 3, but=[function.schedule]))
            if dice.chance(0.6):  # with those of `finish`, under one new event for each, on average
                after = dice.one_of("ctx.rng.exponential(ctx.dt)", "ctx.dt * (h % 3) / 2")
                function.lines.append(f"if ctx.rng.random() < 0.6:\n    ctx.schedule({name}, {after}, value=total % 2)")
            function.finish()
            if dice.chance(0.02):
                function.plant_fault()
            options = [me.name] + ["on_spawn=True"] * dice.chance(0.5) + ["compiled=False"] * (not function.is_compiled)
            yield f"@model.event({', '.join(options)})\n{function.text(name)}"


def model_text(seed):
    model = Model(seed)
    parts = [HEAD.rstrip(), *model.classes(), "\n".join(model.declarations()), model.setup()]
    parts += [*model.behaviors(), *model.events()]
    if model.links:
        parts += [*grouped_metrics(model), *cancels(model, Function), *together(model)]
    return "\n\n\n".join(parts) + "\n"


def write_model(seed, folder):
    path = Path(folder, f"random_{seed:04}.py")
    path.write_text(model_text(seed), encoding="utf-8")
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for seed in range(options.first, options.first + options.count):
        write_model(seed, options.folder)
