"""A value keeps its meaning, or is refused, on every road into a run."""

import datetime
import math
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import dgsim as dg
from dgsim.running.launch import Execution, start_run
from dgsim.watcher import Watcher


class Params(dg.Params):
    rate: float = 1.0
    count: int = 1
    is_wet: bool = False
    rates: tuple[float, ...] = ()
    counts: tuple[int, ...] = ()
    span: datetime.timedelta = datetime.timedelta()


class Plot(dg.Agent):
    depth: float = 0.0
    trees: int = 0
    is_wet: bool = False
    owner: dg.Ref["Plot"] = dg.NOBODY
    name: str = ""
    soil: dg.Vector = dg.zeros(2)


def plots(setup, **options):
    model = dg.Model("plots", **{"space": dg.Plane(9, 9), "params": Params} | options)

    @model.event(Plot)
    def flood(me, ctx):
        ctx.log("flood", value=ctx.value)

    model.setup(lambda world, params: setup(world, flood))
    return model


def by_spawning(**fields):
    return dg.run(plots(lambda world, _: world.spawn(Plot, 2, **fields)), 0, compiled=False)


def by_setting(**fields):
    return dg.run(plots(lambda world, _: world.set(world.spawn(Plot, 2), **fields)), 0, compiled=False)


def by_intervening(**fields):
    live = dg.start(plots(lambda world, _: world.spawn(Plot, 2)), intervals=1, compiled=False, paused=True)
    try:
        live.set([0, 1], **fields)
    finally:
        live.play()
    return live.wait()


roads = pytest.mark.parametrize("road", [by_spawning, by_setting, by_intervening])
GAPS = [
    np.ma.masked_equal([1, -9999], -9999),
    np.ma.masked_equal([1.0, -9999.0], -9999.0),
    np.ma.array([True, True], mask=[False, True]),
    [1, np.ma.masked],
    [1, None],
    [1, math.nan],
    [1, pd.NA],
    pd.array([1, None], dtype="Int64"),
    pd.Series([True, None], dtype="boolean"),
    pd.Series([1, pd.NaT], dtype=object),
]


@roads
def test_what_is_missing_is_nan_in_a_float_field(road):
    for values in GAPS:
        np.testing.assert_equal(road(depth=values).agents(Plot).depth.tolist(), [1, math.nan])
    assert road(depth=np.ma.masked).agents(Plot).depth.isna().all()
    rows = np.ma.masked_equal([[1, -9999], [3, 4]], -9999)
    for values in (rows, list(rows), [[1, None], [3, 4]]):
        np.testing.assert_equal(road(soil=values).agents(Plot).filter(like="soil").to_numpy(), [[1, math.nan], [3, 4]])


@roads
@pytest.mark.parametrize("field", ["trees", "is_wet", "owner", "x"])
def test_what_is_missing_is_refused_in_any_other_field(road, field):
    for values in (*GAPS, math.nan, np.ma.masked):
        with pytest.raises(dg.InputError, match=f"{field} can't be nan"):
            road(**{field: values})


@roads
def test_a_masked_label_is_refused_and_a_mask_that_hides_nothing_changes_nothing(road):
    with pytest.raises(dg.InputError, match="name can't be nan"):
        road(name=np.ma.array(["a", "hidden"], mask=[False, True]))
    made = road(trees=np.ma.array([2**62 + 1, 3], mask=False), is_wet=[0.0, 2.0]).agents(Plot)
    assert made.trees.tolist() == [2**62 + 1, 3] and made.is_wet.tolist() == [False, True]


@roads
@pytest.mark.parametrize("kind", ["m8[ns]", "m8[s]", "M8[ns]", "M8[D]"])
def test_a_time_is_never_taken_for_its_bare_count(road, kind):
    for values in (np.array([1, 2], kind), np.array([1, "NaT"], kind), list(np.array([1, 2], kind))):
        with pytest.raises(dg.InputError, match=r"takes a number"):
            road(depth=values)


def test_a_loaded_table_follows_the_same_rules():
    def loaded(**columns):
        table = pd.DataFrame({"x": [1, 2], "y": [1, 2]} | columns)
        return dg.run(plots(lambda world, _: world.load(Plot, table)), 0, compiled=False).agents(Plot)

    with pytest.warns(UserWarning, match="read as NaN"):
        assert loaded(depth=GAPS[0]).depth.isna().tolist() == [False, True]
    for columns in ({"trees": GAPS[0]}, {"is_wet": [1.0, math.nan]}, {"depth": np.array([1, 2], "m8[ns]")}):
        with pytest.raises(dg.InputError, match=f"column '{next(iter(columns))}'"):
            loaded(**columns)


def test_parameters_follow_the_same_rules(tmp_path):
    model = plots(lambda world, _: None)
    given = {"rate": np.ma.masked, "rates": GAPS[0], "span": np.timedelta64(5 * 10**9, "ns")}
    taken = dg.run(model, 0, params=given, compiled=False).params()
    np.testing.assert_equal([taken[name] for name in given], [math.nan, [1, math.nan], "PT5S"])
    for name, value in [
        ("is_wet", math.nan),
        ("is_wet", np.ma.masked),
        ("count", np.ma.array(3, mask=True)),
        ("counts", GAPS[0]),
        ("rate", np.timedelta64(5, "ns")),
        ("rates", [np.datetime64(5, "ns")]),
    ]:
        with pytest.raises(dg.InputError, match=f"Parameter {name} can't be"):
            dg.run(model, 0, params={name: value}, compiled=False)
    (scenario := tmp_path / "wet.toml").write_text("is_wet = nan")
    with pytest.raises(dg.InputError, match="Parameter is_wet can't be nan"):
        start_run(model, tmp_path / "run.dgsim", {}, 0, False, Execution(compiled=False), Watcher(), scenario)


START = datetime.datetime(2024, 3, 31, 1, 30)
HELSINKI = START.replace(tzinfo=ZoneInfo("Europe/Helsinki"))


def flooded(at, start=START, **more):
    model = plots(lambda world, flood: world.schedule(flood, at, world.spawn(Plot), **more), dt=10**6, start=start)
    return dg.run(model, 1, compiled=False).log()


@pytest.mark.parametrize(
    ("at", "start", "seconds"),
    [
        (np.timedelta64(90, "m"), None, [5400]),
        (np.array([300, 1500], "m8[ms]"), None, [0.3, 1.5]),
        (pd.to_timedelta(["1s", "1 day"]), None, [1, 86_400]),
        ([datetime.timedelta(hours=1), 4000], None, [3600, 4000]),
        ([5, np.timedelta64(1, "h")], None, [5, 3600]),
        (np.datetime64("2024-03-31T02:00"), START, [1800]),
        (np.datetime64("2024-03-31T02:00"), START.replace(tzinfo=datetime.UTC), [1800]),
        (np.datetime64("2024-04"), START, [81_000]),
        (pd.Series(pd.to_datetime(["2024-03-31 01:30:00.25"])).dt.as_unit("ns"), START, [0.25]),
        ([START, datetime.date(2024, 4, 1)], START, [0, 81_000]),
        (datetime.datetime(1500, 1, 2), datetime.date(1500, 1, 1), [86_400]),
        (HELSINKI.replace(hour=4), HELSINKI, [7200]),  # the clocks go forward in between
        (pd.to_datetime(["2024-03-31 00:00Z"]), HELSINKI, [1800]),
    ],
)
def test_an_event_may_be_at_a_span_or_a_date(at, start, seconds):
    assert flooded(at, start).time.tolist() == seconds


@pytest.mark.parametrize(
    ("at", "start", "advice"),
    [
        (np.datetime64("2024-04-01"), None, "start="),
        (np.datetime64("2024-01-01"), START, "the model's start, 2024-03-31T01:30:00, or later"),
        (datetime.timedelta(seconds=-1), START, "0 or more"),
        (np.datetime64("2024-04-01"), HELSINKI, "has no time zone"),
        (HELSINKI, START, "has a time zone"),
        (np.timedelta64(1, "M"), START, "no fixed length"),
        (np.array([1, "NaT"], "m8[ns]"), START, "missing"),
        (pd.NaT, START, "missing"),
        (GAPS[0], START, "missing"),
    ],
)
def test_a_time_that_could_mean_several_or_none_is_refused(at, start, advice):
    with pytest.raises(dg.InputError, match=advice):
        flooded(at, start)


def test_masks_hold_for_the_values_and_ids_of_events():
    np.testing.assert_equal(flooded(1, value=GAPS[0]).value.tolist(), [1, math.nan])
    with pytest.raises(dg.InputError, match="value is a number"):
        flooded(1, value=np.timedelta64(1, "ns"))
    with pytest.raises(dg.InputError, match="id can't be nan"):
        dg.run(plots(lambda world, flood: world.schedule(flood, 1, np.ma.masked_equal(world.spawn(Plot, 2), 1))), 0)


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({"space": dg.Plane(1e308, 1e308)}, r"width must be a number of at most 1e\+150"),
        ({"space": dg.Plane(1, 10**400)}, r"height must be a number of at most 1e\+150"),
        ({"space": dg.Plane(5e-324, 5e-324)}, "of at least 1e-100"),
        ({"space": dg.Plane(1e30, 1)}, r"at most 1e\+18 times"),
        ({"dt": 1e308}, r"at most 1e\+150"),
        ({"dt": np.timedelta64(1, "M")}, "no fixed length"),
    ],
)
def test_a_size_that_the_engine_can_not_take_is_refused_with_the_limit(options, limit):
    with pytest.raises(dg.InputError, match=limit):
        dg.run(plots(lambda world, _: None, **options), 0, compiled=False)


@pytest.mark.parametrize(("width", "height"), [(1e150, 1e150), (1e-100, 1e-100), (1e18, 1), (1, 1e18)])
@pytest.mark.parametrize("wrap", [False, True])
def test_searches_are_right_at_the_limits_for_any_radius(width, height, wrap):
    x, y = np.random.default_rng(1).random((2, 30)) * [[width], [height]]
    dx, dy = abs(x - x[:, None]), abs(y - y[:, None])
    apart = np.hypot(np.minimum(dx, width - dx), np.minimum(dy, height - dy)) if wrap else np.hypot(dx, dy)
    model = plots(lambda world, _: world.spawn(Plot, 30, x=x, y=y), space=dg.Plane(width, height, wrap))

    @model.behavior(Plot, sees=dg.Near(Plot, lambda p: p.rate))
    def count(me, near, ctx):
        me.trees = len(near)

    for radius in (5e-324, max(width, height) / 5, 1.7e308, math.inf):
        run = dg.run(model, 1, params={"rate": radius}, compiled=False)
        assert run.agents(Plot).trees.tolist() == ((apart <= radius).sum(axis=1) - 1).tolist()
