import heapq
import itertools

import numpy as np
import pytest

import dgsim as dg
from dgsim.running.launch import Execution, resume_run
from dgsim.watcher import Watcher
from dgsim_shared.records import tasks
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.verify import find_faults

both_modes = pytest.mark.parametrize("compiled", [True, False])


class Params(dg.Params):
    dt: float = 1.0
    nodes: int = 30


class Node(dg.Agent):
    peer: dg.Ref["Node"]
    trace: int
    poked: int


relay = dg.Model("relay", space=dg.Plane(9, 9), dt=lambda p: p.dt, params=Params)


@relay.setup
def wire(world, params):
    n = params.nodes
    ids = world.spawn(Node, n, x=world.rng.uniform(0, 9, n), peer=(np.arange(n) * 7 + 3) % n)
    world.schedule(ping, ids % 3 / 2, to=ids, value=ids + 1)


@relay.behavior(Node, where="id % 5 == 0", every=2)
def nudge(me, ctx):
    ctx.schedule(ping, 0.5, value=3)


@relay.event(Node)
def ping(me, ctx):
    me.trace = (me.trace * 31 + int(ctx.value) + ctx.sender + me.poked) % 1009
    ctx.log("ping", to=ctx.sender, value=me.trace)
    if me.trace % 2:
        ctx.schedule(ping, me.trace % 3 / 2 + 0.25, value=me.trace % 7)
    if me.trace % 3 == 0:
        ctx.schedule(ping, me.trace % 4 / 2, to=me.peer, value=me.id)
    if me.trace % 5 == 0:
        ctx.add(me.peer, poked=1)
        ctx.add(me, poked=2)
    if me.trace % 23 == 0:
        ctx.remove(me)


def relay_by_hand(n, dt, intervals):
    """One calendar for everyone, and one event at a time."""
    nodes, serial, log = {i: [0, 0] for i in range(n)}, itertools.count(), []
    calendar = sorted((i % 3 / 2, 0.0, -1, next(serial), i, i + 1) for i in range(n))
    for interval in range(intervals):
        start, end, pokes = interval * dt, (interval + 1) * dt, []
        for i in nodes:
            if i % 5 == 0 and interval % 2 == 0:
                heapq.heappush(calendar, (start + 0.5, start, i, next(serial), i, 3))
        while calendar and calendar[0][0] < end:
            time, _, sender, _, i, value = heapq.heappop(calendar)
            if i not in nodes:
                continue
            node, peer = nodes[i], (i * 7 + 3) % n
            trace = node[0] = (node[0] * 31 + value + sender + node[1]) % 1009
            log.append((time, i, sender, trace))
            if trace % 2:
                heapq.heappush(calendar, (time + trace % 3 / 2 + 0.25, time, i, next(serial), i, trace % 7))
            if trace % 3 == 0:
                heapq.heappush(calendar, (max(time + trace % 4 / 2, end), time, i, next(serial), peer, i))
            if trace % 5 == 0:
                pokes.append(peer)
                node[1] += 2
            if trace % 23 == 0:
                del nodes[i]
        for peer in filter(nodes.__contains__, pokes):
            nodes[peer][1] += 1
    return [[i, *node] for i, node in nodes.items()], sorted(log, key=lambda record: record[:2])


@both_modes
@pytest.mark.parametrize("dt", [0.5, 2.0])
def test_events_between_agents_run_as_from_one_calendar_however_the_work_is_split(compiled, dt, monkeypatch):
    nodes, log = relay_by_hand(30, dt, 10)
    assert len(nodes) < 30 and len(log) > 80
    digests = set()
    for small_rows, chunk_size in ((16_384, None), (0, 2)):
        monkeypatch.setattr(tasks, "SMALL_ROWS", small_rows)
        run = dg.run(relay, 10, params={"dt": dt}, compiled=compiled, chunk_size=chunk_size, threads=2)
        assert run.agents(Node)[["id", "trace", "poked"]].to_numpy().tolist() == nodes
        assert list(run.log()[["time", "agent", "to", "value"]].itertuples(index=False, name=None)) == log
        digests.add(run.digest())
    assert len(digests) == 1


class Cell(dg.Agent):
    level: np.float32
    born: float = -1.0


def cells(setup, **options):
    model = dg.Model("cells", **options)
    model.setup(lambda world, params: setup(world))
    return model


def test_events_scheduled_out_of_order_run_in_order():
    model = cells(lambda world: world.schedule(ring, [20, 5, 15, 8, 10], to=world.spawn(Cell, 1)), dt=7)

    @model.event(Cell)
    def ring(me, ctx):
        ctx.log("ring")

    assert dg.run(model, 3, compiled=False).log().time.tolist() == [5, 8, 10, 15, 20]


@both_modes
def test_a_child_copies_its_parent_at_that_moment_and_starts_in_the_next_interval(compiled):
    model = cells(lambda world: world.schedule(grow, [1, 2, 3], to=world.spawn(Cell, 1)), dt=3600 * 25)

    @model.event(Cell, on_spawn=True)
    def start(me, ctx):
        me.born = ctx.time
        ctx.log("start", to=ctx.sender, value=100 * ctx.weekday + ctx.hour)

    @model.event(Cell)
    def grow(me, ctx):
        me.level += 0.1
        for _ in range(20 if ctx.time == 2 else 0):  # more records than there is room for, so the call is repeated
            ctx.spawn(me)

    run, tenth = dg.run(model, 2, compiled=compiled), np.float32(0.1)
    two_tenths = np.float32(float(tenth) + 0.1)
    assert run.agents(Cell).level.tolist() == [np.float32(float(two_tenths) + 0.1), *[two_tenths] * 20]
    assert run.agents(Cell).born.tolist() == [0, *[3600 * 25] * 20]
    assert run.log()[["to", "value"]].to_numpy().tolist() == [[dg.NOBODY, 0], *[[0, 101]] * 20]


class Stone(dg.Agent):
    pass


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda me, ctx, tick: ctx.schedule(tick, 0), "all happen at time 0"),
        (lambda me, ctx, tick: ctx.schedule(tick, -1), "negative or NaN"),
        (lambda me, ctx, tick: ctx.schedule(tick, np.nan), "negative or NaN"),
        (lambda me, ctx, tick: ctx.schedule(print, 1), "@model.event"),
        (lambda me, ctx, tick: ctx.schedule(tick, 1, to=1), "a handler of Cell, and not of Stone"),
        (lambda me, ctx, tick: ctx.claim(me), "can't claim"),
        (lambda me, ctx, tick: tick(me, ctx), "ctx.schedule(tick, 0)"),
    ],
)
def test_a_mistake_in_a_handler_stops_the_run(mistake, advice):
    model = cells(lambda world: (world.spawn(Cell, 1), world.spawn(Stone, 1)))

    @model.event(Cell, on_spawn=True)
    def tick(me, ctx):
        mistake(me, ctx, tick)

    model.show(Stone)
    with pytest.raises(dg.RunError, match="Handler tick failed for agent 0") as failure:
        dg.run(model, 1, compiled=False)
    assert advice in str(failure.value)
    assert "test_events.py" in str(failure.value)


def test_the_inventory_has_the_means_that_simpy_gives():
    shops = dg.run("inventory", params={"shops": 2000, "dt": 100, "log": False}).agents("Shop")
    for name, mean, deviation in (("sold", 443.0, 20.3), ("lost", 7.05, 3.88), ("orders", 21.89, 1.05)):
        assert shops[name].mean() == pytest.approx(mean, abs=4 * deviation * (2 / 2000) ** 0.5)
        assert shops[name].std() == pytest.approx(deviation, rel=0.1)


def test_the_inventory_is_the_same_whatever_dt_is_and_its_pending_events_survive_a_resume(tmp_path):
    whole = dg.run("inventory", 1, params={"shops": 5, "dt": 100})
    for dt in (0.5, 1):
        run = dg.run("inventory", 30, params={"shops": 5, "dt": dt}, out=tmp_path / f"{dt}.dgsim", keep_every=7)
        resume_run(run.path, Execution(until=int(100 / dt), chunk_size=2), Watcher())
        assert run.digest() == whole.digest()
        assert run.log().drop(columns="interval").equals(whole.log().drop(columns="interval"))
        with RunFile.open(run.path) as file:
            assert find_faults(file, lambda *_: None) == []
