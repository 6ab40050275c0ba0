"""What someone from Mesa or NetLogo writes on the first day, and sound models that look like it."""

import re

import pytest

import dgsim as dg

MODEL = """\
import datetime, enum, math, random, time
import numpy as np
import dgsim as dg

class Params(dg.Params):
    speed: float = 1.0

class Job(enum.IntEnum):
    IDLE = 0
    BUSY = 1

class Ant(dg.Agent):
    food: float
    job: Job
    name: str
    pal: dg.Ref["Ant"]
    TOTAL = 0

    def eat(self, amount):
        self.food += amount

COUNT, SEEN, GRID, CACHE, TABLE, RNG = 0, [], np.zeros(2), {{}}, None, np.random.default_rng(1)
model = dg.Model("ants", space=dg.Earth(), params=Params)
{top}
@model.setup
def setup(world, params):
    {setup}

@model.behavior(Ant, sees={sees})
def step({arguments}):
    {step}
"""
USUAL = {
    "top": "",
    "setup": "world.spawn(Ant, 3, lon=[25, 25.0001, 25.1], lat=60)",
    "sees": "dg.Near(Ant, 30)",
    "arguments": "me, near, ctx",
    "step": "pass",
}
HELPER = "def tally():\n    SEEN.append(1) #!"
CLOSURE = (
    "def counter():\n    n = 0\n    def up():\n        nonlocal n\n        n += 1 #!\n    return up\nup = counter()"
)

# "#!" marks the line to be named, if that is not the only one given.
REFUSED = [
    ("me.food = random.random()", "Draw from ctx.rng"),
    ("me.food = np.random.rand()", "Draw from ctx.rng"),
    ("me.food = RNG.random()", "Draw from ctx.rng"),
    ("me.food = np.random.default_rng().random()", "Draw from ctx.rng"),
    ("me.food = ctx.random.random()", "Draw from ctx.rng"),
    ("me.pal = ctx.rng.choice(near)", ".pick()"),
    ("self.food = 1", "the first argument, `me`"),
    ("me.food = params.speed", "Write ctx.params"),
    ("me.food = Params.speed", "Write ctx.params.speed"),
    ("me.food = model.params.speed", "reads ctx.params"),
    ("me.food = ctx.params['speed']", "with a dot"),
    ("world.spawn(Ant)", "Only setup"),
    ("Ant()", "ctx.spawn(Ant)"),
    ("me.remove()", "ctx.remove(me)"),
    ("me.pos = (1, 2)", "position is lon and lat"),
    ("me.eat(1)", "make it a function"),
    ("me.food = me.TOTAL", "top of the file"),
    ("for other in near: other.food += 1", "ctx.add(other, food=...)"),
    ("for other in near: me.food = other", "not an agent"),
    ("for other in near[:2]: pass", "k="),
    ("me.pal = None", "dg.NOBODY"),
    ("if me.pal is None: me.food = 1", "dg.NOBODY"),
    ("if not me.pal: me.food = 1", "me.pal != dg.NOBODY"),
    ("me.food = me.pal.food", 'dg.Via("pal")'),
    ("me.food = sum(other.job == 'BUSY' for other in near)", "Job.BUSY"),
    ({"arguments": "me, ctx, near", "line": "@model.behavior"}, "(me, seen, ctx), in that order"),
    ({"arguments": "me, near", "line": "@model.behavior"}, "(me, seen, ctx)"),
    ({"sees": "dg.Near(Ant, Params.speed)"}, "lambda p: p.speed"),
    ({"sees": "dg.Near(Ant, 30, where=lambda ant: ant.food > 1)"}, "A condition on agents is text"),
    ({"top": "@model.behaviour(Ant) #!\ndef rest(me, ctx): pass"}, "Did you mean 'behavior'?"),
    ({"top": "model.step()"}, "dg.run(model)"),
    ({"top": "class Bee(Ant): #!\n    def __init__(self): self.food = 1"}, "Declare fields in the class"),
    ({"top": "class A(Ant):\n    q: dg.Vector = dg.zeros(2)\nclass B(A): #!\n    q = dg.zeros(3)"}, "keep the length"),
    ({"setup": "world.spawn(Ant, n=5)"}, "spawn(Type, 100)"),
    ({"setup": "world.spawn(Ant, 5, x=25, y=60)"}, "position is lon and lat"),
    ({"setup": "world.spawn(Ant, 5, lon=37.8, lat=-122.4)"}, "swapped"),
    ({"setup": "world.spawn(Ant, 5, lon=385_000, lat=6_672_000)"}, "crs="),
]
REFUSED_IF_COMPILED = [
    ("me.food = time.time()", "ctx.time"),
    ("me.food = datetime.datetime.now().hour", "ctx.hour"),
    ("global COUNT; COUNT += 1", "changes COUNT"),
    ("SEEN.append(me.id)", "changes SEEN"),
    ("GRID[0] = me.food", "changes GRID"),
    ("CACHE[me.job] = CACHE.get(me.job, 0) + 1", "changes CACHE"),
    ({"top": "IDS = iter(range(99))", "step": "me.food = next(IDS) #!"}, "changes IDS"),
    ({"top": "BY_JOB = [[], []]", "step": "BY_JOB[me.job].append(me.id) #!"}, "changes BY_JOB"),
    ("Ant.TOTAL += 1", "changes Ant.TOTAL"),
    ({"top": HELPER, "step": "tally()"}, "changes SEEN"),
    ({"top": CLOSURE, "step": "up()"}, "changes n"),
]
NOT_COMPILED = [
    ("import math", "top of the file"),
    ("me.food = Ant.TOTAL", "top of the file"),
    ("me.food = np.sum([other.food for other in near], axis=0)", "np.array"),
]
CROWD = "world.spawn(Ant, 200_000, lon=world.rng.uniform(25, 25.1, 200_000), lat=60)"
WARNED = [
    ("return me.food + 1", "Assign it to a field"),
    ("for turn in {5, 300, 8}: me.food = turn", "sorted"),
    ("me.move(0.0001, -0.0001)", "takes metres"),
    ("me.lon += 100", "me.move"),
    ({"sees": "dg.Near(Ant, 0.001)"}, "in metres, and not in degrees"),
    ({"sees": "dg.Near(Ant, 30_000)", "setup": CROWD}, "about 200,000 Ant agents in each"),
    ({"top": "def rest(me, ctx): pass"}, "Put @model.behavior(Type)"),
    ({"top": "def populate(world, params): pass"}, "Put @model.setup"),
    ({"top": "class Bee(Ant):\n    def step(self): pass #!"}, "@model.behavior(Bee)"),
    ({"setup": "world.spawn(Ant, 3, lon=np.random.rand(3))"}, "world.rng"),
]
SOUND = [
    "if me.id not in CACHE: CACHE[me.id] = 1",
    "global TABLE\n    if TABLE is None: TABLE = np.ones(3)",
    "try: me.food = CACHE[0]\n    except KeyError: CACHE[0] = 1",
    "SEEN = []; SEEN.append(1); GRID = np.zeros(2); GRID[0] = np.add(1, 2); ctx.add(me, food=1)",
    "n = 0\n    def up():\n        nonlocal n\n        n += 1\n        return n\n    up()",
    "me.food = np.random.default_rng(me.id).random() + random.Random(me.id).random()",
    "if me.food: return ctx.remove(me)\n    return False",
    "me.food = me.name == 'Z' or me.job in {Job.BUSY} or me.pal != dg.NOBODY",
    "for job in sorted({other.job for other in near}): me.move(0.001, ctx.dt)",
    "for other in near: pass\n    other = datetime.date(2020, 1, 1); me.food = other.day + Ant.TOTAL",
    {"sees": "dg.Near(Ant, 0.01)", "setup": "world.spawn(Ant, 4, lon=[25, 25, 26, 26])"},
    {"sees": "dg.Near(Ant, 0.3)", "setup": "world.spawn(Ant, 2, lon=[25, 25.001])"},
    {"setup": CROWD},
    {"sees": "dg.Near(Ant, 30_000, where='job == BUSY')", "setup": CROWD},
    {"top": "def rest(me, ctx): return me.food\nif False: model.behavior(Ant)(rest)"},
    {"setup": "np.random.seed(1); world.spawn(Ant, 3, lon=np.random.rand(3), lat=RNG.random(3))"},
]


def each(cases):
    return pytest.mark.parametrize(("parts", "fix"), cases, ids=[str(parts)[:50] for parts, _ in cases])


@pytest.fixture
def attempt(tmp_path):
    """Gives a way to run the model with some parts replaced, and the quotation of its faulty line."""

    def prepare(parts):
        parts = {"step": parts} if isinstance(parts, str) else parts
        text = MODEL.format(**USUAL | parts)
        (path := tmp_path / "ants.py").write_text(text)
        mark = "#!" if "#!" in text else parts.get("line", next(iter(parts.values()))).splitlines()[0]
        number, line = [(number, line) for number, line in enumerate(text.splitlines(), 1) if mark in line][-1]
        intervals = 0 if parts.get("setup") == CROWD else 1
        return lambda compiled: dg.run(path, intervals, compiled=compiled), f"{path}, line {number}\n    {line.strip()}"

    return prepare


def assert_tells(message, place, fix):
    assert place in message and fix in message.replace(place, "")
    assert len(message.replace(place, "")) < 330 and not re.search("numba|Traceback|nopython|Tuple", message), message


def assert_refused(attempt, parts, fix, compiled):
    run, place = attempt(parts)
    with pytest.raises(dg.Error) as refusal:
        run(compiled)
    assert_tells(str(refusal.value), place, fix)


def assert_warned(attempt, parts, fix):
    run, place = attempt(parts)
    with pytest.warns(UserWarning) as caught:
        assert run(False).status == "done"
    (warning,) = caught
    assert_tells(str(warning.message), place, fix)


@each(REFUSED)
def test_what_can_never_be_right_is_refused(attempt, parts, fix, compiled):
    assert_refused(attempt, parts, fix, compiled)


@each(REFUSED_IF_COMPILED)
def test_what_would_vary_is_refused_or_in_the_interpreter_warned_of(attempt, parts, fix):
    assert_refused(attempt, parts, fix, True)
    assert_warned(attempt, parts, fix)


@each(NOT_COMPILED)
def test_what_only_the_interpreter_can_do_is_told_how_to_compile(attempt, parts, fix):
    assert_refused(attempt, parts, fix, True)


@each(WARNED)
def test_what_is_seldom_meant_is_warned_of(attempt, parts, fix):
    assert_warned(attempt, parts, fix)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("parts", SOUND, ids=lambda parts: str(parts)[:50])
def test_a_sound_model_raises_no_alarm(attempt, parts):
    assert attempt(parts)[0](False).status == "done"
