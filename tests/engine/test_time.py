"""Layers with times, dates and conditions on the clock, held to zoneinfo and pandas, however a run is computed."""

import contextlib
import shutil
import sqlite3
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine

import dgsim as dg
from dgsim_shared.records.tasks import AdvanceTile, Behave
from dgsim_worker.patch.stretch import Stretch
from engine.splitting import run_split
from engine.test_tiles import assert_same, in_tiles, of_kind
from promises.observing import dgsim

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SPRING = Path(__file__).with_name("spring.py")
HELSINKI, START = ZoneInfo("Europe/Helsinki"), datetime(2024, 3, 30, 20, tzinfo=UTC)
BANDS, BAND_TIMES = np.random.default_rng(0).random((5, 2, 4)), [-79_200, 6000, 18_000, 30_000, 108_000]
WEATHER = {-3600: (1.5, 1), 3000: (2.25, 0), 19_800: (0.0, 2), 90_000: (7.0, 3), 111_600: (0.5, 4)}
TRIPS = np.random.default_rng(1).integers(0, 99, (24, 3, 2))
X, Y = np.random.default_rng(2).random((2, 24)) * [[4], [2]]
DEPART, HOME = np.arange(24) * 4200, np.arange(24) % 3


def local(seconds):
    return (START + timedelta(seconds=float(seconds))).astimezone(HELSINKI)


def in_force(times, time):
    return max(place for place, each in enumerate(times) if each <= time)


def write_sources(folder, written="%Y-%m-%d %H:%M"):
    folder.mkdir()
    shape = {"count": 5, "height": 2, "width": 4, "dtype": "float64", "transform": Affine(1, 0, 0, 0, -1, 2)}
    with rasterio.open(folder / "depth.tif", "w", **shape) as file:
        file.write(BANDS)
    weather = [(local(time).strftime(written), *values) for time, values in WEATHER.items()]
    pd.DataFrame(weather, columns=["when", "rain", "gusts"]).to_csv(folder / "weather.csv", index=False)
    walkers = {"x": X, "y": Y, "home": HOME, "depart": [local(time).strftime(written) for time in DEPART]}
    pd.DataFrame(walkers).to_csv(folder / "walkers.csv", index=False)
    np.save(folder / "trips.npy", TRIPS)
    return {"folder": str(folder)}


@pytest.fixture(scope="module")
def params(tmp_path_factory):
    return write_sources(tmp_path_factory.mktemp("spring") / "sources")


@pytest.fixture(scope="module")
def whole(params):
    return dg.run(SPRING, params=params, threads=1)


def test_rules_and_conditions_read_what_is_in_force(whole):
    rushes, seen, metrics = 0, 0, whole.metrics()
    is_near = (np.hypot(X - X[:, None], Y - Y[:, None]) <= 1.5) & ~np.eye(24, dtype=bool)
    for interval in range(36):
        now, walkers = local(time := interval * 3000), whole.agents("Walker", at=interval + 1)
        band, (rain, gusts) = BANDS[in_force(BAND_TIMES, time)], list(WEATHER.values())[in_force(WEATHER, time)]
        assert walkers.depth.tolist() == band[1 - Y.astype(int), X.astype(int)].tolist()
        assert walkers.level[0] == pytest.approx(band[:, 1:3].mean())
        assert set(walkers.rain) == {rain + 0.5 * gusts}
        assert walkers.trips.tolist() == (TRIPS[now.hour, HOME, 1] + TRIPS[0, HOME].sum(axis=1) * 3 + 24).tolist()
        assert set(walkers.clock) == {int(f"{now:%Y%m%d%H}{now.weekday()}")}
        if now.hour in (4, 7, 8) or now.day == 1:
            rushes, seen = rushes + 1, (is_near & (time >= DEPART) & (HOME[:, None] + interval % 2 != HOME)).sum(axis=1)
        assert (walkers.rushes == rushes).all() and (walkers.out_near == seen).all()
        nightly = (now.hour not in (4, 5)) * (interval > HOME).sum()
        assert metrics.loc[interval, ["out", "nightly", "hour"]].tolist() == [(time >= DEPART).sum(), nightly, now.hour]
    assert walkers.depart.tolist() == DEPART.tolist() and rushes > 5


def test_every_way_of_computing_gives_one_answer(whole, params, monkeypatch):
    assert_same(dg.run(SPRING, params=params, compiled=False), whole)
    assert_same(run_split(SPRING, 8, params=params, threads=2), whole)
    with in_tiles(0.3) as steps:
        assert_same(dg.run(SPRING, params=params, threads=2, keep_every=100), whole)
    assert of_kind(steps, AdvanceTile) and not of_kind(steps, Behave)
    stretches, run = [], Stretch.run
    monkeypatch.setattr(Stretch, "run", lambda self, inputs, _: stretches.append(len(inputs)) or run(self, inputs, 60))
    monkeypatch.setattr("dgsim_worker.steps.advance.MOMENT_S", 60)
    assert_same(dg.run(SPRING, params=params, threads=1, keep_every=100), whole)
    assert max(stretches) > 30


def test_a_cluster_gives_it_too(whole, params, cluster):
    assert_same(dg.run(SPRING, params=params, cluster=True, chunk_size=12, keep_every=100), whole)


def test_day_first_dates_give_the_same_run_which_goes_on_without_its_sources(whole, tmp_path):
    half = dg.run(SPRING, 11, params=write_sources(tmp_path / "sources", "%d/%m/%Y %H:%M"), out=tmp_path / "half.dgsim")
    shutil.rmtree(tmp_path / "sources")
    assert_same(half.fork(4, intervals=36), whole)
    assert dgsim("resume", half.path, "--intervals", 36)[0] == dgsim("verify", half.path)[0] == 0
    assert_same(half, whole)


def test_a_run_that_passes_the_last_time_keeps_that_value_and_warns_once(whole):
    with pytest.warns(UserWarning, match="passes the last time of") as caught:
        longer = whole.fork(intervals=45)
    assert [str(each.message).split("'")[1] for each in caught] == ["flood", "weather"]
    assert longer.metrics().rain.iloc[-1] == 0.5 + 0.5 * 4
    assert longer.agents("Walker").depth.tolist() == BANDS[-1, 1 - Y.astype(int), X.astype(int)].tolist()


def test_a_sweep_warns_of_that_once(params):
    with pytest.warns(UserWarning, match="passes the last time of raster 'flood'") as caught:
        dg.sweep(SPRING, {}, seeds=3, intervals=38, params=params, jobs=1)
    assert len(caught) == 1


def test_the_start_can_not_change_once_a_date_has_been_used(whole):
    with pytest.raises(dg.InputError, match=r"start can't change .* dates have been counted"):
        whole.fork(3, params={"start": "2024-03-29T00:00"})
    assert whole.fork(0, params={"rush": [22]}, intervals=8).agents("Walker").rushes[0] == 2


@pytest.mark.parametrize(
    ("timezone", "declare", "format"),
    [
        (None, lambda model: model.raster("flood", BANDS, band=2), 1),
        (None, lambda model: model.raster("flood", BANDS, times=BAND_TIMES), 2),
        (None, lambda model: model.table("weather", {"rain": [1]}), 2),
        (None, lambda model: model.array("trips", TRIPS), 2),
        ("UTC", lambda model: None, 2),
    ],
)
def test_only_what_the_last_release_would_misread_is_in_format_2(timezone, declare, format):
    declare(model := dg.Model("formats", dg.Plane(4, 2), start=datetime(2024, 3, 30, 22), timezone=timezone))
    run = dg.run(model, 0)
    with contextlib.closing(sqlite3.connect(run.path)) as file:
        assert file.execute("PRAGMA user_version").fetchone() == (format,)


def test_a_stored_run_is_asked_at_its_intervals_time(whole):
    assert whole.agents("Walker", at=7, where="depart <= ctx.time and home in (0, 2)").id.tolist() == [0, 2, 3, 5]


class Gauge(dg.Agent):
    depart: float = 0.0
    seen: int = 0


def gauges(**options):
    model = dg.Model("gauges", dg.Plane(4, 2), start=datetime(2024, 3, 30, 22), timezone="Europe/Helsinki", **options)
    model.setup(lambda world, _: world.spawn(Gauge, 6, x=3.5, y=0.5, depart=[local(time) for time in DEPART[:6]]))
    return model


def test_a_handler_reads_its_own_moment(compiled):
    model = gauges(dt=54_000)
    model.raster("flood", BANDS, times=BAND_TIMES)
    model.table("weather", {"time": list(WEATHER), "rain": [rain for rain, _ in WEATHER.values()]}, time="time")

    @model.event(Gauge, on_spawn=True)
    def read(me, ctx):
        ctx.log("depth", value=ctx.layers.flood.at(me.x, me.y) + ctx.layers.weather.now.rain)
        ctx.log("clock", value=(((ctx.year * 100 + ctx.month) * 100 + ctx.day) * 100 + ctx.hour) * 10 + ctx.weekday)
        ctx.schedule(read, 1500)

    log = dg.run(model, 2, compiled=compiled).log().query("agent == 0")
    times, rains = range(0, 108_000, 1500), [rain for rain, _ in WEATHER.values()]
    depths = [BANDS[in_force(BAND_TIMES, time), 0, 3] + rains[in_force(WEATHER, time)] for time in times]
    assert log.value[log.kind == "depth"].tolist() == depths
    assert log.value[log.kind == "clock"].tolist() == [
        int(f"{now:%Y%m%d%H}{now.weekday()}") for now in map(local, times)
    ]


@pytest.mark.parametrize("run", [dg.run, run_split])
def test_conditions_follow_the_clock_though_no_agent_changes(run):
    model = gauges(dt=3000)

    @model.behavior(Gauge, sees=dg.Sample(Gauge, 9, where="depart <= ctx.time"), where="id == 5")
    def count(me, out, ctx):
        ctx.log("out", value=len(out))

    model.metric("out", dg.Count(Gauge, where="depart <= ctx.time"))
    model.stop_when("ctx.hour == 4")
    done = run(model, compiled=False)
    assert done.metrics().out.tolist() == [1, 1, 2, 3, 3, 4, 5]
    assert done.log().value.tolist() == [1, 1, 2, 3, 3, 4]


class Wire(dg.Link):
    source: dg.Ref["Gauge"]
    target: dg.Ref["Gauge"]


@pytest.mark.parametrize("run", [dg.run, run_split])
def test_links_and_whole_populations_tell_the_time_too(run):
    model = dg.Model("wires", dt=3000)
    model.table("weather", {"time": list(WEATHER), "rain": [rain for rain, _ in WEATHER.values()]}, time="time")
    ring = model.event(Gauge)(lambda me, ctx: ctx.log("ring"))

    @model.setup
    def setup(world, params):
        world.spawn(Gauge, 4, depart=DEPART[:4])
        world.spawn(Wire, 3, source=0, target=[1, 2, 3])

    @model.behavior(Gauge, sees=dg.Linked(Wire, where="depart <= ctx.time"), where="id == 0")
    def count(me, out, ctx):
        ctx.log("out", value=len(out))

    @model.behavior(Gauge, together=True, where="id == ctx.interval")
    def wind(one, ctx):
        ctx.log("rain", value=ctx.layers.weather.now.rain)
        ctx.schedule(ring, timedelta(seconds=5) if ctx.interval % 2 else np.full(len(one), 7, "m8[s]"))

    log = run(model, intervals=4, compiled=False).log().groupby("kind")
    assert log.get_group("out").value.tolist() == [0, 0, 1, 2]
    assert log.get_group("rain").value.tolist() == [1.5, 2.25, 2.25, 2.25]
    assert log.get_group("ring").time.tolist() == [7, 3005, 6007, 9005]


def test_an_interval_is_explained_at_its_own_time(whole):
    told, (before, after) = str(whole.explain(3, 6)), (whole.agents("Walker", at=at).clock[3] for at in (6, 7))
    assert before != after and str(after) in told.replace(",", "")


def test_a_time_on_an_intervals_edge_is_reached_in_spite_of_rounding():
    model = dg.Model("edges", dt=0.7)
    model.table("steps", {"time": [0, 2.1, 9], "level": [1, 2, 3]}, time="time")
    model.setup(lambda world, _: world.spawn(Gauge))
    model.behavior(Gauge)(lambda me, ctx: ctx.log("level", value=ctx.layers.steps.now.level))
    assert dg.run(model, 4, compiled=False).log().value.tolist() == [1, 1, 1, 2]


PAUSE, BLINK = timedelta(minutes=1, microseconds=5), np.timedelta64(1500, "ms")


def test_a_delay_may_be_a_span(compiled):
    class Params(dg.Params):
        wait: timedelta = timedelta(hours=1)

    model = gauges(dt=timedelta(days=1), params=Params)
    ring = model.event(Gauge)(lambda me, ctx: ctx.log("ring"))

    @model.behavior(Gauge, where="id == 2")
    def wind(me, ctx):
        ctx.schedule(ring, BLINK)
        ctx.schedule(ring, PAUSE)
        ctx.schedule(ring, timedelta(minutes=me.id, milliseconds=1))
        ctx.schedule(ring, ctx.params.wait)

    log = dg.run(model, 1, params={"wait": timedelta(hours=2)}, compiled=compiled).log()
    assert log.time.tolist() == [1.5, 60.000005, 120.001, 7200]


def test_compiled_code_refuses_arithmetic_on_a_timedelta():
    model = gauges()
    ring = model.event(Gauge, compiled=False)(lambda me, ctx: None)
    model.behavior(Gauge)(lambda me, ctx: ctx.schedule(ring, PAUSE * 2))
    with pytest.raises(dg.InputError, match="can only be a delay"):
        dg.run(model, 1)


def test_a_polygons_column_of_dates_fills_its_agents_field():
    model = dg.Model("fields", dg.Plane(4, 2), start=datetime(2024, 3, 30, 22))
    model.polygons("plots", pd.DataFrame({"depart": ["31/03/2024"], "WKT": ["POLYGON ((0 0, 1 0, 1 1, 0 0))"]}))
    model.setup(lambda world, _: world.areas(Gauge, "plots"))
    assert dg.run(model, 0).agents(Gauge).depart.tolist() == [7200]


def test_a_person_may_give_a_field_a_date_or_a_span():
    live = dg.start(gauges(), 2, paused=True, compiled=False)
    live.set([0, 1, 2], depart=["2024-03-31 04:00", datetime(2024, 3, 30, 21, tzinfo=UTC), timedelta(minutes=-1)])
    live.set([3, 4], depart=np.array(["2024-03-30T22:01", "2024-03-30T22:02"], "M8[ns]"))
    with pytest.raises(dg.InputError, match="there is no 2024-03-31 03:30:00 in Europe/Helsinki"):
        live.set(5, depart=datetime(2024, 3, 31, 3, 30))
    with pytest.raises(dg.InputError, match="a date such as"):
        live.spawn(Gauge, depart="03/04/2024")
    live.play()
    assert live.wait().agents(Gauge).depart.tolist() == [18_000, 3600, -60, 60, 120, DEPART[5]]


def test_an_index_outside_an_array_is_told_with_the_agent_and_the_line(compiled):
    class Params(dg.Params):
        zone: int = 0

    model = gauges(params=Params)
    model.array("trips", TRIPS[0])

    @model.behavior(Gauge, where="id == 4")
    def choose(me, ctx):
        me.seen = ctx.layers.trips[1, ctx.params.zone]

    for zone, advice in ((2, "Check it against .shape"), (-1, "-1 means that none was found")):
        told = (
            rf"(?s)agent 4 .*shape \(3, 2\), so index 2 of 2 runs from 0 to 1, and can't be {zone}. {advice}.*me.seen"
        )
        with pytest.raises(dg.RunError, match=told):
            dg.run(model, 1, params={"zone": zone}, compiled=compiled)
