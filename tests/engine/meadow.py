"""What the pond lacks: edges, queries without a reach, and claims that hang on rivals far beyond a border.

Nothing is due in every second interval.
"""

import dgsim as dg


class Hive(dg.Agent):
    honey: float
    clan: int


class Bee(dg.Agent):
    load: float
    stings: int
    clan: int
    hive: dg.Ref[Hive]


class Flower(dg.Agent):
    nectar: float = 1.0
    last: dg.Ref[Bee]


def meadow():
    model = dg.Model("meadow", space=dg.Grid(120, 90))
    model.metric("stung", dg.Count(Bee, where="stings > 0"))
    model.metric("fullest", dg.Max(Bee, "load"))
    model.metric("unheard_of", dg.Mean(Bee, "load", where="clan > 9"))
    model.metric("sips", dg.Logged("sip"))

    @model.setup
    def setup(world, p):
        def spots(n):
            return {"x": world.rng.integers(0, 120, n), "y": world.rng.integers(0, 90, n)}

        world.spawn(Hive, 12, **spots(12), clan=world.rng.integers(0, 3, 12))
        world.spawn(Bee, 4000, **spots(4000), clan=world.rng.integers(0, 3, 4000), hive=world.rng.integers(0, 12, 4000))
        world.spawn(Flower, 3000, **spots(3000))

    @model.behavior(Bee, every=2, sees=(dg.Nearest(Flower, k=2, within=2), dg.Adjacent(Bee)))
    def sip(me, flowers, bees, ctx):
        for flower in flowers:
            ctx.claim(flower, priority=me.clan, slots=2)
            ctx.add(flower, nectar=-0.1 * flower.nectar)
            ctx.set(flower, last=me.id)
            ctx.log("sip", to=flower, value=me.load)
            me.load += flower.nectar
        for bee in bees:
            ctx.add(bee, stings=1)

    @model.behavior(Flower, every=2, where="nectar < 0.9")
    def wilt(me, ctx):
        ctx.claim(me, priority=1)
        if ctx.rng.random() < 0.2:
            ctx.remove(me)

    hives = dg.Nearest(Hive), dg.Sample(Hive, k=2), dg.Via("hive"), dg.Same(Hive, "clan"), dg.All(Hive)

    @model.behavior(Bee, stage=1, every=2, sees=hives)
    def fly(me, closest, some, home, kin, every, ctx):
        for hive in closest:
            me.hive = hive.id
            ctx.log("saw", to=hive)
        for hive in some:
            me.load = 0.9 * me.load + hive.honey
        for hive in home:
            me.load += hive.x
        for hive in kin:
            me.load = 0.9 * me.load + hive.y
        me.load += len(every) + ctx.metrics.stung + ctx.metrics.sips
        me.x, me.y = min(max(me.x + ctx.rng.integers(-3, 4), 0), 119), min(max(me.y + ctx.rng.integers(-3, 4), 0), 89)

    @model.behavior(Hive, stage=1, every=2)
    def swarm(me, ctx):
        me.honey += ctx.rng.random()
        me.x, me.y = ctx.rng.integers(0, 120), ctx.rng.integers(0, 90)

    return model
