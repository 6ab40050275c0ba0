"""A model in which all that happens is local: fish that school, compete for weed, bite each other and jump."""

import numpy as np

import dgsim as dg

SPACES = {
    "torus": dg.Plane(400, 300, wrap=True),
    "grid": dg.Grid(200, 150, wrap=True),
    "earth": dg.Earth(),
}


class Params(dg.Params):
    fish: int = 3000
    reach: float = 4.0
    greed: float = 0.5
    crowding: float = 1.0
    fails_at: int = -1
    calls_home_at: int = -1
    least: int = 0
    latitude: float = 0.0


class Fish(dg.Agent):
    food: float
    bites: np.int32
    name: str = "fish"
    mood: dg.Vector = dg.zeros(2)
    mother: dg.Ref["Fish"]


class Pike(Fish):
    pass


class Weed(dg.Agent):
    growth: float
    eater: dg.Ref[Fish]


class Moon(dg.Agent, spatial=False):
    phase: float


def pond(kind):
    space = SPACES[kind]
    model = dg.Model("pond", space=space, params=Params)
    model.metric("fish", dg.Count(Fish))
    model.metric("food", dg.Mean(Fish, "food"))
    model.metric("bitten", dg.Count(Fish, where="bites > 0 and name != 'pike 1'"))
    model.metric("meals", dg.Logged("meal"))
    model.stop_when(lambda p: f"fish < {p.least}")

    @model.setup
    def setup(world, p):
        def spots(n):
            u, v = world.rng.random((2, n)) ** p.crowding
            if kind == "earth":  # across the 180th meridian, or all round a pole
                width = 360 if p.latitude > 89 else 0.004
                return {"lon": (u * width - width / 2) % 360 - 180, "lat": p.latitude - 0.002 * v}
            whole = np.floor if kind == "grid" else np.abs
            return {"x": whole(u * space.width), "y": whole(v * space.height)}

        world.spawn(Fish, p.fish, **spots(p.fish), food=world.rng.random(p.fish), mother=0)
        world.spawn(Pike, 200, **spots(200), name=[f"pike {n % 7}" for n in range(200)])
        world.spawn(Weed, p.fish // 2, **spots(p.fish // 2))
        world.spawn(Moon, 3)

    @model.behavior(Fish, sees=(dg.Near(Fish, lambda p: p.reach), dg.Nearest(Weed, within=3)))
    def feed(me, school, weeds, ctx):
        for other in school:
            me.food = 0.9 * me.food + 0.1 * other.food  # the order of neighbours matters
            me.mood[0] += other.mood[1] + other.dx
        if len(school) and ctx.rng.random() < ctx.params.greed:
            prey = school.pick()
            ctx.claim(prey)
            ctx.add(prey, bites=1, food=-0.25 * me.food)
            if prey.bites > 2:
                ctx.remove(prey)
            for weed in weeds:
                ctx.set(weed, eater=me.id)
                ctx.log("meal", to=weed, value=me.food)

    @model.behavior(Fish, stage=1)
    def swim(me, ctx):
        if ctx.interval == ctx.params.fails_at:
            me.food = 1 / (me.id - 7)
        if ctx.interval == ctx.params.calls_home_at:
            ctx.add(me.mother, bites=1)
        leap = 60 if ctx.rng.random() < 0.02 else 2
        me.move(ctx.rng.integers(-leap, leap + 1), ctx.rng.integers(-leap, leap + 1))
        me.mood[1] = ctx.metrics.food

    @model.behavior(Weed, stage=2, every=2, where="id % 3 > 0", sees=dg.Near(Pike, 6))
    def grow(me, pikes, ctx):
        me.growth += len(pikes)

    @model.behavior(Moon, stage=2)
    def turn(me, ctx):
        me.phase += ctx.rng.random()

    return model


model = pond("torus")
