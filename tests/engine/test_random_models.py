"""Random small models, bit for bit against the sequential implementation.

A model is a random choice of the behaviours below, with random queries, conditions, stages and periods. None of those
is compiled in, so each behaviour compiles once. In place of `ctx.rng` they hash a `tag` that is unique to each agent.
"""

import collections
import enum
from types import SimpleNamespace

import numpy as np
import pytest

import dgsim as dg
from engine.sequential import ConflictError, Rule, World
from engine.splitting import run_split
from worker.search import brute_force

INTERVALS = 5


class Mood(enum.IntEnum):
    CALM = 0
    WILD = 1


class Params(dg.Params):
    salt: int = 0
    crowd: int = 30


class Animal(dg.Agent):
    tag: int = 0
    mark: int = 0
    mood: Mood = Mood.CALM
    wealth: float = 0.5
    energy: int = 3
    herd: np.int8 = 0
    bid: float = 0.0
    rung: int = 0
    friend: dg.Ref["Animal"] = dg.NOBODY
    taste: dg.Vector = dg.zeros(2)


class Wolf(Animal):
    kills: int = 7


class Bond(dg.Link):
    source: dg.Ref["Animal"] = dg.NOBODY
    target: dg.Ref["Animal"] = dg.NOBODY
    tag: int = 0
    mark: int = 0
    trust: float = 0.5
    taste: dg.Vector = dg.zeros(2)


class Vow(Bond):
    years: int = 1


CLASSES = (Animal, Wolf, Bond, Vow)


def hashed(me, ctx, purpose):
    number = (me.tag * 1_000_003 + ctx.interval * 7919 + ctx.params.salt * 104_729 + purpose) % 1_099_511_627_689
    return (number * 999_983 + (number >> 17)) % 1_099_511_627_689


def wander(me, ctx):
    me.move(hashed(me, ctx, 1) % 7 - 3, hashed(me, ctx, 2) % 5 - 2)
    if hashed(me, ctx, 3) % 4 == 0 and ctx.metrics.alive < ctx.params.crowd:
        ctx.spawn(Wolf, tag=hashed(me, ctx, 4), friend=me, taste=(me.x, 1.5))


def give(me, seen, ctx):
    for other in seen:
        ctx.add(other, wealth=10.0 ** (hashed(me, ctx, 5) % 3 * 8) * (other.dx - 0.3), energy=1)
        ctx.add(other, wealth=0.1, taste=me.taste)
    ctx.add(me.friend, wealth=-1e16)
    ctx.add(me, wealth=1e16)


def hunt(me, seen, ctx):
    if len(seen):
        prey = seen[hashed(me, ctx, 6) % len(seen)]
        me.energy += prey.energy
        ctx.log("ate", to=prey, value=me.energy)
        ctx.claim(prey, priority=hashed(me, ctx, 7), slots=1 + me.tag % 2)
        ctx.add(me.friend, energy=2)
        if hashed(me, ctx, 8) % 3 == 0:
            ctx.remove(prey)


def pair(me, ctx):
    ctx.claim(me, me.friend, priority=-hashed(me, ctx, 9))
    me.mood = Mood.WILD if me.mood == Mood.CALM else Mood.CALM
    ctx.set(me.friend, mark=hashed(me, ctx, 10), wealth=me.wealth / 3, herd=me.tag % 3)
    if ctx.metrics.alive < ctx.params.crowd:
        ctx.spawn(me, tag=hashed(me, ctx, 11))
    ctx.log("paired", to=me.friend)


def preach(me, seen, ctx):
    me.wealth = me.wealth / 2 + len(seen)
    for other in seen:
        if (other.tag + hashed(me, ctx, 12)) % 2:
            ctx.set(other, mark=hashed(me, ctx, 13), wealth=me.wealth, herd=me.herd)


def befriend(me, seen, ctx):
    if len(seen):
        me.friend = seen[-1].id
        me.taste = seen[0].taste * 0.5 + seen[0].distance
    elif hashed(me, ctx, 14) % 4 == 0:
        ctx.remove(me.friend if me.tag % 2 else me.id)
    if hashed(me, ctx, 15) % 40 == 0:
        me.energy = 0


def mingle(me, seen, ctx):
    for place, other in enumerate(seen):
        ctx.log("met", to=other.link, value=other.link.trust + other.link.taste[1] + other.dx + other.energy)
        ctx.add(other.link, trust=0.1 * place)
        if (luck := hashed(me, ctx, 100 + 50 * place)) % 7 == 0:
            ctx.remove(other.link)
        elif luck % 7 == 1 and ctx.metrics.bonds < ctx.params.crowd:
            ctx.spawn(Vow, source=other, target=me.friend, tag=luck, taste=other.taste)
    if hashed(me, ctx, 16) % 5 == 0:
        ctx.spawn(Bond, source=me, target=me.friend, tag=hashed(me, ctx, 17))


def fray(me, ctx):
    me.trust *= 0.9
    ctx.add(me.target, wealth=me.trust)
    if hashed(me, ctx, 18) % 9 == 0:
        ctx.spawn(me, tag=hashed(me, ctx, 19))
        ctx.remove(me.source if me.tag % 2 else me.id)


_handlers = dg.Model("handlers")


@_handlers.event(Animal)
def ring(me, ctx):
    me.rung += 1
    ctx.log("rang", value=ctx.time + ctx.value)


@_handlers.event(Animal)
def snooze(me, ctx):
    ctx.schedule(ring, me.rung % 3 / 2, value=20)
    ctx.cancel(ring)


def remind(me, ctx):
    ctx.schedule(ring, hashed(me, ctx, 31) % 6 / 2, value=10)
    ctx.schedule(snooze, hashed(me, ctx, 32) % 9 / 4)
    ctx.claim(me.friend, priority=hashed(me, ctx, 33))
    if hashed(me, ctx, 34) % 2:
        ctx.cancel(ring)


def auction(us, them, ctx):
    rank = us.wealth.argsort(kind="stable").argsort()
    us.bid = rank + them.energy.sum() / 4
    ctx.add(us.friend, wealth=10.0 ** (rank % 3 * 8) / 3, taste=us.taste, mask=rank % 4 != 0)
    ctx.set(us.id[::-1], mark=hashed(us, ctx, 35), wealth=us.bid, herd=1, mask=rank % 2 == 0)
    ctx.spawn(us, tag=hashed(us, ctx, 36), mask=(rank == 0) & (ctx.metrics.alive < ctx.params.crowd))
    us.bid[rank > 3] -= 0.5
    ctx.log("bid", to=us.friend, value=us.bid)
    ctx.remove(us, mask=rank == 9)
    ctx.schedule(ring, rank % 4 / 2, value=30)
    ctx.cancel(snooze, mask=rank % 3 == 0)


def census(me, ctx):
    ctx.log("tag", value=me.tag)
    ctx.log("mark", value=me.mark)


class Chance:
    """Reads newborns' ids and the winners of lots from a census that follows each stage."""

    def __init__(self, log):
        tags, marks = log[log.kind == "tag"], log[log.kind == "mark"]
        self._ids = dict(zip(tags.value, tags.agent, strict=True))
        assert len(self._ids) == len(set(tags.agent)) == len(set(zip(tags.value, tags.agent, strict=True)))
        self._marks = collections.defaultdict(set)
        for interval, agent, mark in zip(marks.interval, marks.agent, marks.value, strict=True):
            self._marks[interval, agent].add(mark)

    def id_of(self, born):
        return self._ids.get(born["tag"], 2**60 + born["tag"])  # unknown in an interval that failed

    def winner(self, interval, target, sets):
        """If no census saw any of their marks, the target is gone and it does not matter."""
        return next((values for values in sets if values["mark"] in self._marks[interval, target]), sets[0])


def random_rules(rng, compiled):
    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def kind():
        return Animal if compiled else one_of(Animal, Animal, Wolf)

    def query(in_order):
        where = one_of(None, None, "mood == CALM", "energy >= me.energy", "herd != me.herd or wealth > 1")
        return one_of(
            dg.Nearest(kind(), one_of(1, 3), one_of(None, 4), where=where),
            dg.All(kind(), where=where),
            dg.Via("friend", where=where),
            dg.Members(kind(), "friend", where=where),
            dg.Same(kind(), "herd", one_of(None, "wealth"), one_of(None, 2), where=where),
            *[dg.Near(kind(), 3, where=where)] * (0 if in_order else 3),
        )

    sees = {
        wander: None,
        pair: None,
        give: query(False),
        preach: query(False),
        hunt: query(True),
        befriend: query(True),
    }
    rules, stages = [], one_of([0], [0, 2], [-2, 0, 10])
    for function in rng.permutation(list(sees))[: rng.integers(3, 7)]:
        where = one_of(None, None, None, "mood == WILD", "energy % 3 != 0", "x < 6 and tag % 5 > params.salt % 2")
        every = one_of(1, 1, 1, 2, 3)
        rules.append(Rule(function, kind(), sees[function], where, one_of(*stages), every, int(rng.integers(every))))
    (rng,) = rng.spawn(1)  # so that the choices of links leave all others as they are
    where = one_of(None, "mood == CALM", "link.trust > 0.4 and energy > 1", "link.tag % 3 != me.herd or wealth > 1")
    linked = dg.Linked(Bond if compiled else one_of(Bond, Bond, Vow), one_of("both", "out", "in"), where=where)
    rules += [Rule(mingle, kind(), linked, None, one_of(*stages), one_of(1, 1, 2)), Rule(fray, Bond, stage=stages[0])]
    more = [Rule(auction, kind(), dg.All(kind(), where="mood == CALM"), together=True), Rule(remind, kind())]
    for rule, share in zip(more, rng.spawn(1)[0].random(2), strict=True):
        where = "tag % 3 != 0" if share < 0.2 else None
        rules += [rule._replace(stage=stages[int(share * 100) % len(stages)], where=where)] * bool(share < 0.5)
    return rules + [Rule(census, kind, stage=stage + 1) for stage in stages for kind in (Animal, Bond)]


METRICS = {
    "alive": dg.Count(Animal),
    "bonds": dg.Count(Bond),
    "wild": dg.Count(Wolf, where="mood == WILD"),
    "wealth": dg.Sum(Animal, "wealth"),
    "mean": dg.Mean(Animal, "wealth", where="energy > 4"),
    "least": dg.Min(Wolf, "wealth", where="herd == 1"),
    "most": dg.Max(Animal, "energy"),
    "herds": dg.Count(Animal, where="energy > 3", by="herd"),
    "bids": dg.Mean(Animal, "bid", by="friend"),
    "meals": dg.Logged("ate"),
    "share": "(wild + meals) / (alive + 1)",
}


def random_model(rng, compiled):
    space = (dg.Plane if compiled or rng.random() < 0.5 else dg.Grid)(11, 9, wrap=bool(rng.integers(2)))
    model, n, rules = dg.Model("random", space=space, params=Params), rng.integers(4, 18), random_rules(rng, compiled)
    fields = {
        "x": rng.integers(0, 11, n),
        "y": rng.integers(0, 9, n),
        "tag": rng.integers(0, 2**40, n),
        "mood": rng.integers(0, 2, n),
        "wealth": rng.normal(0, 1, n),
        "herd": rng.integers(-1, 3, n),
        "friend": rng.integers(-1, n, n),
        "taste": rng.random((n, 2)),
    }
    ends = rng.spawn(1)[0].integers(0, n, (2, 2, n))
    batches = list(zip((Animal, Wolf, Animal), np.array_split(np.arange(n), 3), strict=True))

    @model.setup
    def setup(world, params):
        for cls, rows in batches:
            world.spawn(cls, len(rows), **{name: values[rows] for name, values in fields.items()})
        for cls, (sources, targets) in zip((Bond, Vow), ends, strict=True):
            world.spawn(cls, n, source=sources, target=targets, tag=world.rng.integers(0, 2**40, n))

    for function, *declared, together in rules:
        model.behavior(*declared, together=together)(function)
    for handler in (ring, snooze):
        model.event(Animal)(handler.function)
    for name, metric in METRICS.items():
        model.metric(name, metric)
    model.stop_when(stop := f"alive < {rng.integers(1, 4)} or meals > 14 or bonds < 4")
    return model, space, rules, stop


def state_of(run, at):
    agents = brute_force.agents_in(run, CLASSES, at)
    for agent in agents.values():
        agent["taste"] = np.array([agent.pop("taste_0"), agent.pop("taste_1")])
    return agents


def outcome(start, model, path, **options):
    try:
        return start(model, intervals=INTERVALS, out=path, **options), None
    except dg.RunError as error:
        return dg.open(path), str(error)


def check_random_model(seed, compiled, folder):
    """Gives a count of the kinds of thing that happened."""
    rng = np.random.default_rng([seed, compiled])
    model, space, rules, stop = random_model(rng, compiled)
    options = {"seed": seed, "params": {"salt": seed}, "compiled": compiled}
    run, error = outcome(dg.run, model, folder / f"{seed}.dgsim", threads=1, **options)
    log, words = run.log(), {**Mood.__members__, "params": SimpleNamespace(salt=seed, crowd=30)}
    world = World(space, state_of(run, 0), rules, METRICS, words, Chance(log))
    for interval in range(1, run.intervals + 1):
        assert not brute_force.holds(stop, world.metrics[-1], words)
        world.advance()
        np.testing.assert_equal(state_of(run, interval), world.agents, f"seed {seed}, interval {interval}")
    assert list(log[["interval", "kind", "agent", "to", "value"]].itertuples(index=False, name=None)) == world.log
    np.testing.assert_equal(run.metrics()[list(METRICS)].astype(float).to_dict("records"), world.metrics)
    for name, by in (("herds", "herd"), ("bids", "friend")):
        expected = [(interval, key, value) for interval, its, key, value in world.groups if its == name]
        np.testing.assert_equal(list(run.metrics(by=by)[["interval", by, name]].itertuples(False, None)), expected)
    if error:
        world.happened["a conflict"] += 1
        assert "hunt" in error and "befriend" in error and "energy" in error, error
        if len({rule.stage for rule in rules}) == 2:  # after an earlier stage, lots that nobody saw could matter
            with pytest.raises(ConflictError):
                world.advance()
    elif run.intervals < INTERVALS:
        world.happened["an early stop"] += 1
        assert brute_force.holds(stop, world.metrics[-1], words)

    options |= {"chunk_size": int(rng.integers(1, 8)), "threads": 1 + seed % 2, "keep_every": 3}
    again, _ = outcome(run_split if seed % 4 else dg.run, model, folder / f"{seed} again.dgsim", **options)
    assert (again.intervals, again.digest(), again.status) == (run.intervals, run.digest(), run.status)
    assert again.log().equals(log) and again.metrics().equals(run.metrics())
    return world.happened


@pytest.mark.parametrize("compiled", [True, False])
def test_random_models_follow_the_rules_of_an_interval(compiled, tmp_path):
    happened = sum((check_random_model(seed, compiled, tmp_path) for seed in range(20)), collections.Counter())
    assert set(happened) == {
        "a birth", "a removal", "a lost claim", "a claim on the dead", "an effect on the dead", "rival sets",
        "a conflict", "an early stop", "a link born loose", "a link that lost an end",
        "a call for all", "a cancelled event",
    }  # fmt: skip
