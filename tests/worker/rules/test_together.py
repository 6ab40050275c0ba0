"""A `together` behaviour does what each agent's own call would, however the world is held."""

import enum

import numpy as np
import pytest

import dgsim as dg
from engine.splitting import run_split

pytestmark = pytest.mark.filterwarnings("ignore:Behaviour .* changes kept")


class Params(dg.Params):
    people: int = 40


class Mood(enum.IntEnum):
    CALM = 0
    WILD = 5


class Person(dg.Agent):
    money: float = 1.0
    age: int
    small: np.int8
    single: np.float32
    awake: bool
    mood: Mood
    name: str
    friend: dg.Ref["Person"]
    taste: dg.Vector = dg.zeros(2)


class Nurse(Person):
    shifts: int = 3


class Shop(dg.Agent, spatial=False):
    price: float


def town(space=dg.Plane(10, 10, wrap=True)):  # noqa: B008
    model = dg.Model("town", space=space, params=Params)

    @model.setup
    def setup(world, params):
        rng, n = world.rng, params.people // 2
        for kind in (Nurse, Person):
            ids = world.spawn(kind, n, x=rng.integers(0, 10, n), y=rng.integers(0, 10, n), age=rng.integers(0, 9, n))
            world.set(ids, money=rng.normal(0, 1, n), friend=rng.integers(-1, 2 * n, n), taste=rng.random((n, 2)))
        world.spawn(Shop, 3, price=[2.5, 0.0, 1.5])

    return model


def with_every_effect(together):
    model = town()

    @model.event(Person)
    def ring(me, ctx):
        ctx.log("rang", to=ctx.sender, value=ctx.value)

    def each(me, shops, ctx):
        me.money = me.money / 2 + shops[-1].price + len(shops)
        me.age += 1
        me.x += 3.5
        me.single, me.awake, me.name = me.money, me.age % 2 == 0, f"n{me.age % 3}"
        me.taste[1] = me.id
        if me.awake:
            me.mood = Mood.WILD
            ctx.add(me.friend, money=me.money * 1e16, taste=me.taste, small=1)
            ctx.log("met", to=me.friend, value=me.money)
        ctx.set(me.friend, name=me.name, taste=(1, 2))
        ctx.add(shops[0].id, price=0.1)
        if me.id % 3 == 0:
            ctx.cancel(ring)
        ctx.schedule(ring, me.age / 2, value=me.money)
        ctx.schedule(ring, 0.5, to=me.friend)
        ctx.log(me.name, to=me)
        if me.age == 4:
            ctx.spawn(me, age=me.id % 3, name="new")
            ctx.spawn(Nurse, friend=me, shifts=2.0)
        if me.age == 7:
            ctx.remove(me)

    def all_at_once(people, shops, ctx):
        assert (np.diff(people.id) > 0).all()
        people.money = people.money / 2 + shops.price[-1] + len(shops)
        people.age += 1
        people.x += 3.5
        people.single, people.awake[:] = people.money, people.age % 2 == 0
        people.name = [f"n{age % 3}" for age in people.age]
        people.taste[:, 1] = people.id
        people.mood[people.awake] = Mood.WILD
        ctx.add(people.friend, money=people.money * 1e16, taste=people.taste, small=1, mask=people.awake)
        ctx.log("met", to=people.friend, value=people.money, mask=people.awake)
        ctx.set(people.friend, name=people.name, taste=(1, 2))
        ctx.add(shops.id[0], price=0.1)
        ctx.cancel(ring, mask=people.id % 3 == 0)
        ctx.schedule(ring, people.age / 2, value=people.money)
        ctx.schedule(ring, np.timedelta64(500, "ms"), to=people.friend)
        ctx.log(people.name, to=people)
        ctx.spawn(people, age=people.id % 3, name="new", mask=people.age == 4)
        ctx.spawn(Nurse, friend=people, shifts=np.where(people.age == 4, 2.0, np.nan), mask=people.age == 4)
        ctx.remove(people, mask=people.age == 7)

    function = all_at_once if together else each
    function.__name__ = "live"
    sees = dg.All(Shop, where="price > 0")
    model.behavior(Person, sees, "id % 5 != 1", compiled=False, together=together)(function)

    @model.behavior(Person, where="id % 5 == 1", compiled=False)
    def also(me, ctx):
        me.money += 1

    return model


def assert_same(run, expected):
    assert (run.intervals, run.digest()) == (expected.intervals, expected.digest())
    assert run.log().equals(expected.log())


def test_every_assignment_and_effect_counts_as_each_agents_own():
    expected, model = dg.run(with_every_effect(False), 5, compiled=False), with_every_effect(True)
    assert set(expected.log().kind) == {"met", "rang", "n0", "n1", "n2"} and len(expected.agents(Person)) > 40
    assert_same(dg.run(model, 5, compiled=False), expected)
    assert_same(dg.run(model, 5, compiled=False, threads=2, chunk_size=16), expected)
    assert_same(run_split(model, 7, intervals=5, compiled=False), expected)


def test_a_large_population_is_by_id_and_draws_the_same_however_it_is_held():
    model, kept = town(), []

    @model.behavior(Person, together=True)
    def line_up(people, ctx):
        kept.append((people.age[5:9], people.taste[:, 1], people.age[5:9].copy(), people.taste[:, 1].copy()))
        people.age = np.arange(len(people))
        people.money += ctx.rng.random(len(people))
        ctx.spawn(people, mask=people.age < 100)
        ctx.remove(people, mask=people.age % 1000 == 999)

    options = {"intervals": 3, "params": {"people": 40_000}}
    run = dg.run(model, threads=2, **options)
    assert all((its[0] == its[2]).all() and (its[1] == its[3]).all() for its in kept)  # no later call has their memory
    before, after = (run.agents(Person, at).set_index("id") for at in (2, 3))
    stayers = before.index.intersection(after.index)
    assert after.age[stayers].tolist() == before.index.get_indexer(stayers).tolist()
    gains = [(run.agents(Person, at + 1).money - run.agents(Person, at).money)[:900] for at in (0, 1)]
    assert 0.4 < gains[0].mean() < 0.6 and abs(gains[0].corr(gains[1])) < 0.2
    assert run.digest() == dg.run(model, keep_every=9, **options).digest() == run.fork(1, intervals=3).digest()
    assert (
        run.digest() == dg.run(model, chunk_size=9000, **options).digest() != dg.run(model, seed=1, **options).digest()
    )


def run_with(function, *, where=None, sees=None, space=dg.Plane(10, 10), rival=None, **options):  # noqa: B008
    model = town(space)
    model.behavior(Person, sees, where, together=True)(function)
    if rival:
        model.behavior(Person, compiled=False)(rival)
    return dg.run(model, **{"intervals": 1} | options)


def test_a_value_is_assigned_only_if_its_bits_differ():
    def blank(people, ctx):
        people.single = np.nan if ctx.interval == 0 else -np.nan
        people.money = people.money * 1
        people.taste[people.id == 7, 0] = -0.0 if ctx.interval == 3 else 0.0

    def rival(me, ctx):
        me.money += 1
        if ctx.interval > 0:
            me.taste[1] += 1
        if ctx.interval == 1:
            me.single = np.nan

    with pytest.raises(dg.RunError, match="blank and rival both assign the taste of agent 7 in interval 3"):
        run_with(blank, rival=rival, intervals=5)


def test_positions_stay_in_the_space_and_arrays_that_a_rule_keeps_are_its_own():
    kept = {}

    def push(people, ctx):
        kept.setdefault("x", people.x)
        kept.setdefault("people", people)
        people.x = people.x + 100
        people.age = people.x
        people.x[0] = -5

    run = run_with(push, space=dg.Grid(10, 10), intervals=3)
    assert run.agents(Person).x.tolist() == [0] + [9] * 39 and run.agents(Person).age[0] == 100
    assert kept["x"].tolist() == run.agents(Person, 0).x.tolist()
    with pytest.raises(dg.InputError, match="from an earlier call"):
        kept["people"].money  # noqa: B018


def test_with_nobody_to_call_it_for_it_is_not_called():
    assert run_with(lambda people, ctx: 1 / 0, where="age > 99").status == "done"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("people.age = [1, 2]", "age takes one value for all, or one for each of the 40 agents, and not an array of"),
        ("people.age[:] = [1, 2]", r"from shape \(2,\) into shape \(40,\)"),
        ("people.age = np.where(people.id == 3, np.nan, 1)", "Agent 3: age can't be nan. It takes whole numbers"),
        ("people.age[:] = np.full(40, np.nan)", "age can't be nan. It takes whole numbers"),
        ("people.age[5:][people.id[5:] > 9] = 2.5", "age can't be 2.5. It takes whole numbers: round the value"),
        ("people.awake[:] = np.nan", "awake can't be nan"),
        ("people.mood[0] = 1", r"mood can't be 1. Mood has CALM \(0\), WILD \(5\)"),
        ("people.small += 200", "agent 0 in interval 2: small can't be 200. That does not fit in int8"),
        ("people.x[3] = np.nan", "agent 3 in interval 2: x can't be nan"),
        ("people.money = None", "money can't be None"),
        ("people.name = 3", "name can't be 3. It is a label"),
        ("people.id[0] = 3", "id never changes"),
        ("np.add.at(people.age, [0], np.nan)", "age can't be nan"),
        ("np.multiply.at(people.age, people.id, 0.3)", "It takes whole numbers"),
        ("people.id = 3", "id never changes"),
        ("people.mony = 3", "Did you mean 'money'"),
        ("people.shifts", "Person has no field 'shifts'"),
        ("people.move(1, 1)", "Assign the arrays of the position"),
        ("[each for each in people]", "there are no single agents"),
        ("shops.price[0] = 1", "What dg.All found is read-only"),
        ("shops.price += 1", "What dg.All found is read-only"),
        ("np.add.at(shops.price, [0], 1)", "What dg.All found is read-only. Use ctx.set or ctx.add"),
        ("shops.price = 1", "What dg.All found is read-only"),
        ("ctx.claim(people)", "can't claim"),
        ("ctx.add(shops, price=1)", "Give ctx.add ids of those that dg.All found"),
        ("ctx.add(shops.id, price=1)", "ctx.add takes one target for all, or one for each of the 40 .* mask="),
        ("ctx.add(people, money=[1, 2])", "money takes one value for all, or one for each of the 40"),
        ("ctx.set(people, age=np.full(40, np.nan))", "agent 0 in interval 2: age can't be nan"),
        ("ctx.remove(people.age > 3)", "To choose who acts, give mask="),
        ("ctx.remove(people, mask=people.age)", "mask takes true or false for each agent"),
        ("ctx.remove(people, mask=[True])", "mask takes one value for all, or one for each of the 40"),
        ("ctx.log('a', value='b')", "It takes a number"),
    ],
)
def test_a_mistake_is_named_and_the_intervals_before_it_are_kept(line, message, tmp_path):
    def slip(people, shops, ctx):
        people.money += 1
        if ctx.interval == 2:
            exec(line, {"np": np, "people": people, "shops": shops, "ctx": ctx})

    with pytest.raises(dg.RunError, match=message) as failure:
        run_with(slip, sees=dg.All(Shop), intervals=5, keep_every=9, out=tmp_path / "run.dgsim")
    run = dg.open(tmp_path / "run.dgsim")
    assert "Behaviour slip failed" in str(failure.value) and run.intervals == 2
    assert run.agents(Person).money.equals(run.agents(Person, 0).money + 1 + 1)


def test_numpy_works_in_place_on_a_guarded_array_and_freely_on_its_copy():
    def count(people, shops, ctx):
        people.age = 0
        people.awake = people.id < 2
        np.add.at(people.age, [0, 0, 1], [0.5, 0.5, 3.0])
        np.add.at(people.age, people.id[2:3], 7)
        np.add(people.age, 10, out=people.age, where=people.awake)
        np.add.at(prices := shops.price.copy(), [0], 1)
        prices *= 2
        assert prices[0] == 2 * (shops.price[0] + 1) and type(shops.price.sum()) is np.float64

    assert list(run_with(count, sees=dg.All(Shop), intervals=1).agents(Person).age[:4]) == [11, 13, 7, 0]


def test_in_rounds_too_a_mistake_has_its_line():
    def slip(people, ctx):
        people.age = people.friend[:-1]

    with pytest.raises(dg.RunError, match=r"(?s)slip failed in interval 0: age takes.*people.age = people.friend"):
        run_with(slip, chunk_size=8)


@pytest.mark.parametrize(
    ("sees", "message"),
    [
        (dg.Near(Person, 1), "takes only dg.All, and not dg.Near"),
        (dg.All(Shop, where="price < me.money"), "no one `me`"),
    ],
)
def test_a_query_for_one_agent_is_refused(sees, message):
    with pytest.raises(dg.InputError, match=message):
        run_with(lambda people, seen, ctx: None, sees=sees)


def test_a_field_named_mask_is_not_taken_for_the_mask():
    class Patient(dg.Agent):
        mask: bool

    model = dg.Model("ward")
    model.setup(lambda world, params: world.spawn(Patient, 2))
    model.behavior(Patient, together=True)(lambda people, ctx: ctx.spawn(Patient, mask=False))
    with pytest.raises(dg.RunError, match="Rename the field"):
        dg.run(model, 1)


class Cell(dg.Agent):
    plain: float
    added: float
    shared: float
    later: float
    single: np.float32
    kept: float
    named: float
    count: int


def test_arrays_that_last_from_call_to_call_show_every_change_to_their_fields():
    """In rounds none lasts."""
    model, kept = dg.Model("lasting"), []
    model.setup(lambda world, params: world.spawn(Cell, 40_000))

    @model.behavior(Cell, together=True, where="ctx.interval != 3 or id % 2 == 0")
    def grow(cells, ctx):
        for array in kept if ctx.interval else ():
            array[:] = -1
        kept.clear()
        cells.plain = cells.plain + cells.added + cells.shared + cells.later + cells.single + cells.kept + cells.named
        cells.single += 0.1
        cells.kept += 1
        kept.append(cells.kept[::2])
        cells.named = named = cells.named + 1
        named += 100
        cells.count += 1
        ctx.add(cells, added=1, mask=(cells.id == 7) & (ctx.interval % 2 == 0))

    @model.behavior(Cell, where="id == 7", compiled=False)
    def rival(me, ctx):
        me.shared += 1

    @model.behavior(Cell, where="id == 7", compiled=False, stage=1, every=2)
    def follow(me, ctx):
        me.later += 1

    run = dg.run(model, 6)
    assert run.digest() == dg.run(model, 6, chunk_size=40_000).digest()
    assert run.agents(Cell).loc[8, ["kept", "named", "count"]].tolist() == [6, 6, 6]
