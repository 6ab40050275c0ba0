"""No space: every kind of field and metric, the queries by key, claims, the other effects, and events."""

import datetime
import enum

import numpy as np

import dgsim as dg


class Params(dg.Params):
    buyers: int = 17
    tax: float = dg.Param(0.1, ge=0, description="Of each price")
    poor: float = 30.0
    weights: tuple[float, float] = (0.3, 0.7)
    enough: int = 10**6
    breaks_at: int = -1


class Mood(enum.IntEnum):
    CALM = 1
    KEEN = 2
    SORE = 5


class Stall(dg.Agent):
    name: str
    till: float
    stock: np.int16 = 3
    is_open: bool = True
    patron: dg.Ref["Buyer"]
    tip: np.float32


class Buyer(dg.Agent):
    cash: float = 40.0
    mood: Mood
    stall: dg.Ref["Stall"]
    mate: dg.Ref["Buyer"]
    club: np.int8
    visits: np.uint16
    notes: int
    taste: dg.Vector = dg.zeros(3)


class Dealer(Buyer):
    licence: np.int32 = 70_000


START = datetime.datetime(2024, 3, 9, 22, 30, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))

model = dg.Model("market", dt=1800, params=Params, start=START, intervals=8)
model.metric("buyers", dg.Count(Buyer))
model.metric("keen", dg.Count(Buyer, where="mood == KEEN and not cash < params.poor"))
model.metric("fish", dg.Sum(Stall, "till", where="name == 'Fish' or name == 'Épices'"))
model.metric("stock", dg.Sum(Stall, "stock"))
model.metric("mean_cash", dg.Mean(Buyer, "cash"))
model.metric("least", dg.Min(Dealer, "cash"))
model.metric("most", dg.Max(Buyer, "visits", where="mate != NOBODY"))
model.metric("sales", dg.Logged("sale"))
model.metric("share", "keen / buyers + params.tax")
model.stop_when("buyers >= params.enough")
model.show(Buyer, color="mood")
model.chart("delivery")
model.gauge("stock", color="teal")


def noted(notes, others):
    """Tells apart any two answers to a query, and their orders."""
    for other in others:
        notes = (notes * 31 + other.id % 1_000_003 + 1) % 1_000_000_007
    return (notes * 31 + len(others)) % 1_000_000_007


@model.setup
def setup(world, params):
    stalls = world.spawn(Stall, 4, name=["Fish", "Épices", "=Nuts", ""], stock=[3, 1, 2, 5])
    i = np.arange(params.buyers)
    world.spawn(Buyer, len(i), cash=20 + i * 7 % 11 * 3.1, stall=stalls[i % 4], club=i % 4 - 1)
    dealers = world.spawn(Dealer, 3, stall=stalls[:3], club=1, mood=Mood.KEEN, taste=[0.5, -0.25, 1.0])
    world.set(dealers[:1], stall=dg.NOBODY)
    world.schedule(deliver, [0.0, 900.0, 1800.0, 4000.5], to=stalls, value=[1.0, 2.0, 3.0, 4.0])


@model.behavior(
    Buyer,
    sees=(
        dg.Via("stall", where="is_open"),
        dg.Via("mate", where="cash > me.cash"),
        dg.Same(Buyer, "club", where="mood != me.mood"),
        dg.Same(Buyer, "stall", order_by="cash", k=2, where="cash > params.poor"),
        dg.Sample(Buyer, k=2, where="mate == NOBODY"),
        dg.All(Dealer, where="cash >= me.cash"),
    ),
)
def shop(me, stalls, richer, club, queue, singles, dealers, ctx):
    me.notes = noted(noted(noted(noted(noted(me.notes, richer), club), queue), singles), dealers)
    if me.mate == dg.NOBODY and len(singles) and ctx.rng.random() < 0.4:
        other = singles.pick()
        ctx.claim(me, other)
        me.mate = other.id
        ctx.set(other, mate=me.id, mood=Mood.KEEN)
        ctx.log("match", to=other)
    elif stalls:
        price = ctx.rng.uniform(1, 4) * (1 + ctx.params.tax)
        ctx.claim(stalls[0], priority=me.visits % 2, slots=max(min(stalls[0].stock, 3), 0))
        me.cash -= price
        me.visits += 1
        me.taste[ctx.rng.integers(3)] += price * ctx.params.weights[1]
        ctx.add(me.stall, till=price, stock=-1)
        ctx.set(stalls[0], patron=me.id, tip=price / 7)
        ctx.log("sale", to=me.stall, value=price)
        ctx.schedule(regret, price * 700, value=price)


@model.behavior(Stall, where="till > 0", sees=dg.Members(Buyer, "stall", where="cash < me.till * 4"), stage=1, every=2)
def settle(me, regulars, ctx):
    if ctx.interval == ctx.params.breaks_at:
        raise ValueError("the till is jammed")
    for regular in regulars:
        ctx.add(regular, cash=me.till / ctx.metrics.buyers, notes=ctx.hour + 24 * ctx.weekday)
    ctx.add(me, till=-0.3)
    me.till *= 0.9
    if len(regulars) > 2:
        ctx.remove(regulars[-1])
        ctx.schedule(regret, 0.0, to=regulars[-1])
        ctx.schedule(regret, 10.0, to=regulars[0], value=3.0)
    else:
        ctx.spawn(Dealer, stall=me.id, cash=me.till + 25, club=len(regulars))


@model.behavior(Dealer, stage=1, every=3, offset=1)
def branch(me, ctx):
    me.cash /= 2
    ctx.spawn(me, mate=dg.NOBODY, licence=me.licence + 1)
    me.licence -= 100
    if me.visits > 1:
        ctx.remove(me.mate)
        ctx.remove(me)


@model.event(Stall, label="Deliver")
def deliver(me, ctx):
    ctx.add(me, stock=int(ctx.value))
    ctx.set(me, is_open=ctx.rng.random() < 0.8)
    ctx.log("delivery", value=me.stock + ctx.hour / 100)
    ctx.schedule(deliver, ctx.rng.uniform(500, 3000), value=ctx.rng.integers(1, 4))
    if me.patron != dg.NOBODY:
        ctx.schedule(regret, 1.0, to=me.patron, value=0.5)
        ctx.add(me.patron, cash=0.1)
        ctx.set(me.patron, mood=Mood.CALM)
    if ctx.value == 4:
        ctx.spawn(Buyer, stall=me.id, cash=ctx.time / 100)


@model.event(Buyer, on_spawn=True)
def regret(me, ctx):
    me.notes = (me.notes * 31 + ctx.sender % 1_000_003 + int(ctx.time)) % 1_000_000_007
    if ctx.value > 2.5:
        me.mood = Mood.SORE
        ctx.log("regret", to=ctx.sender, value=ctx.value)
        ctx.schedule(regret, 0.0, value=ctx.value / 2)
        if me.cash < 20:
            ctx.remove(me)
