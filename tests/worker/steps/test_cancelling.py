import pytest

import dgsim as dg
from engine.splitting import run_split


class Lamp(dg.Agent):
    pass


class Moth(dg.Agent):
    pass


model = dg.Model("timers", dt=10)


@model.setup
def setup(world, params):
    lamps = world.spawn(Lamp, 4)
    for time in (5, 12, 25, 45):
        world.schedule(off, time, to=lamps)
    world.schedule(press, [2, 5.5], to=lamps[:2])
    world.schedule(blink, [3, 30, 31, 32], to=lamps)


@model.event(Lamp)
def press(me, ctx):
    ctx.schedule(off, 4, value=1)
    ctx.cancel(off)
    ctx.schedule(off, 30, value=2)


@model.event(Lamp)
def off(me, ctx):
    ctx.log("off", value=ctx.value)


@model.event(Lamp)
def blink(me, ctx):
    ctx.log("blink")


@model.behavior(Lamp, where="id >= 2", every=100, offset=1)
def reset(me, ctx):
    ctx.claim(me, slots=3 - me.id)
    ctx.schedule(off, 1, value=3)
    ctx.cancel(off)


@model.behavior(Lamp, where="id == 0", every=100, offset=1)
def meddle(me, ctx):
    ctx.schedule(off, 7, to=2, value=4)


def test_a_cancel_drops_only_that_handlers_events_from_before_the_call_and_a_lost_claim_undoes_it(compiled):
    run = dg.run(model, 6, compiled=compiled)
    log = run.log()
    offs = {
        agent: list(zip(its.time, its.value, strict=True)) for agent, its in log[log.kind == "off"].groupby("agent")
    }
    assert offs == {
        0: [(6, 1), (32, 2)],
        1: [(5, 0), (9.5, 1), (35.5, 2)],
        2: [(5, 0), (11, 3), (20, 4)],
        3: [(5, 0), (12, 0), (25, 0), (45, 0)],
    }
    assert log[log.kind == "blink"].time.tolist() == [3, 30, 31, 32]
    split = run_split(model, intervals=6, compiled=compiled)
    assert split.log().equals(log) and all(split.digest(at) == run.digest(at) for at in range(7))


@pytest.mark.parametrize("in_handler", [False, True])
@pytest.mark.parametrize(
    ("wrong", "message"), [("flutter", "flutter is a handler of Moth, and not of Lamp"), ("text", "ctx.cancel take")]
)
def test_a_cancel_of_what_is_not_my_handler_is_refused(in_handler, wrong, message):
    other = dg.Model("wrong")
    other.setup(lambda world, params: world.spawn(Lamp, 1))

    @other.event(Moth)
    def flutter(me, ctx):
        pass

    def drop(me, ctx):
        ctx.cancel(flutter if wrong == "flutter" else "flutter")

    (other.event(Lamp, on_spawn=True) if in_handler else other.behavior(Lamp))(drop)
    with pytest.raises(dg.RunError, match=message):
        dg.run(other, 1, compiled=False)
