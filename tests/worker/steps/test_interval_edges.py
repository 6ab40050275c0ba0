"""An event on the edge between two intervals runs in the later one, though floats hold neither time exactly."""

from decimal import Decimal

import numpy as np
import pytest

import dgsim as dg
from dgsim_shared.records.interval_edges import due_before


class Bell(dg.Agent):
    hour: int


def bells(dt, times=()):
    model = dg.Model("bells", dt=dt)

    @model.event(Bell)
    def ring(me, ctx):
        ctx.log("ring", value=ctx.hour)
        if ctx.value:
            ctx.schedule(ring, ctx.value, value=ctx.value)

    model.setup(lambda world, params: world.schedule(ring, to=world.spawn(Bell, 1), **dict(times or {"at": []})))
    return model, ring


@pytest.mark.parametrize("chunk_size", [None, 1])
def test_events_at_tenths_run_in_the_intervals_that_begin_there(compiled, chunk_size):
    times = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
    log = dg.run(bells(0.1, {"at": times})[0], 9, compiled=compiled, chunk_size=chunk_size).log()
    assert log.interval.tolist() == [1, 2, 3, 4, 5, 6, 7, 8] and log.time.tolist() == times


def test_an_event_just_short_of_an_edge_stays_before_it():
    assert dg.run(bells(0.1, {"at": [0.3 - 1e-12]})[0], 4, compiled=False).log().interval.tolist() == [2]
    assert due_before(999, 60.0) > 60_000 - 1e-9


@pytest.mark.parametrize(("dt", "delay", "intervals"), [(0.1, 0.1, 1200), (0.7, 0.7, 300), (1, 0.1, 50)])
def test_a_handler_that_repeats_itself_runs_equally_often_in_each_interval(dt, delay, intervals):
    log = dg.run(bells(dt, {"at": 0, "value": delay})[0], intervals, keep_every=intervals).log()
    assert log.interval.value_counts(sort=False).tolist() == [round(dt / delay)] * intervals


def test_a_behaviour_that_schedules_one_interval_ahead_reaches_the_next():
    model, ring = bells(0.1)
    model.behavior(Bell)(lambda me, ctx: ctx.schedule(ring, ctx.dt))
    assert dg.run(model, 60, compiled=False).log().interval.tolist() == list(range(1, 60))


@pytest.mark.parametrize("text", ["0.1", "0.001", "0.7", "1.1", "60", "1e-9"])
def test_edges_hold_for_late_intervals(text):
    dt = float(text)
    for interval in (base + step for base in (1, 10**3, 10**6, 10**9, 10**12) for step in range(300)):
        for edge in (float(Decimal(text) * interval), interval * dt, (interval - 1) * dt + dt):
            assert edge - dt / 50 < due_before(interval - 1, dt) <= edge < due_before(interval, dt)
    time = 0.0
    for interval in range(10_000):
        assert due_before(interval, dt) <= (time := time + dt) < due_before(interval + 1, dt)


def test_the_hour_turns_on_its_edge(compiled):
    dt = 3600 / 21
    assert 21 * dt < 3600
    model, ring = bells(dt)

    @model.behavior(Bell)
    def look(me, ctx):
        me.hour = ctx.hour
        ctx.schedule(ring, 0)

    run = dg.run(model, 22, compiled=compiled, keep_every=999)
    assert run.agents(Bell).hour[0] == run.log().value.iloc[-1] == 1


def test_a_delay_in_months_is_refused(compiled):
    (model, ring), delay = bells(1), np.timedelta64(5, "M")
    model.behavior(Bell)(lambda me, ctx: ctx.schedule(ring, delay))
    with pytest.raises(dg.Error, match="no fixed length"):
        dg.run(model, 1, compiled=compiled)
