"""Enums by name, dates beside times, and stored layers, in Python and in exports."""

import enum
from datetime import UTC, datetime, timedelta, timezone

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine

import dgsim as dg
from promises.observing import dgsim
from viz.client import viewing


class Health(enum.IntEnum):
    WELL = 0
    ILL = 5


class Color(enum.IntEnum):
    RED = 0


class Person(dg.Agent):
    state: Health


class Flag(dg.Agent):
    state: Color


class Params(dg.Params):
    start: datetime | None = datetime(2025, 10, 26, 2)


DATES = ["2025-10-26 02:00:00+03:00", "2025-10-26 03:00:00+03:00", "2025-10-26 03:00:00+02:00"]
ROAD, BEND = shapely.LineString([(25, 60), (25.1, 60), (25.1, 60.1)]), shapely.box(25, 60, 26, 61)
BANDS = np.arange(12.0).reshape(2, 2, 3)


def town(**options):
    model = dg.Model("town", dg.Earth(), timedelta(hours=1), Params, lambda p: p.start, 2, **options)

    @model.setup
    def setup(world, params):
        world.spawn(Person, 2, lon=25, lat=60)
        world.spawn(Flag, lon=25, lat=60)

    @model.behavior(Person, where="id == 1")
    def fall_ill(me, ctx):
        me.state = Health.ILL
        ctx.log("ill")

    model.metric("flags", dg.Count(Flag))
    return model


@pytest.fixture(scope="module")
def run():
    model = town(timezone="Europe/Helsinki")
    model.metric("people", dg.Count(Person, by="state"))
    model.raster("depth", (BANDS, (25, 60, 28, 62)), times=[0, 7200])
    model.polygons("districts", geopandas.GeoDataFrame({"name": ["Bend"]}, geometry=[BEND], crs=4326))
    model.network("roads", geopandas.GeoDataFrame({"lanes": [2]}, geometry=[ROAD], crs=4326))
    model.table("buses", {"line": ["A", "B"], "leaves": ["2025-10-26 02:30", "2025-10-26 04:00"]})
    model.array("trips", [[1, 2], [3, 4]])
    return dg.run(model, compiled=False)


def test_python_reads_names_and_dates(run):
    people, track = run.agents(Person, where="state == ILL", readable=True), run.track(1, readable=True)
    assert (people.state.tolist(), people.date.astype(str).tolist()) == (["ILL"], DATES[2:])
    assert (track.state.tolist(), track.date.astype(str).tolist()) == (["WELL", "ILL", "ILL"], DATES)
    assert list(run.metrics(readable=True)) == ["interval", "time", "date", "flags", "people"]
    assert run.metrics(by="state", readable=True).state.tolist() == ["WELL", "ILL"] * 3
    assert run.log(readable=True).date.astype(str).tolist() == DATES[:2]
    assert run.agents(Flag, geo=True, readable=True).state.tolist() == ["RED"]
    assert run.agents(Flag, where="id < 0", readable=True).empty


@pytest.mark.parametrize("suffix", ["csv", "parquet", "gpkg", "geojson"])
def test_an_export_has_them_too(run, tmp_path, suffix):
    def exported(what):
        out = tmp_path / f"{what}.{suffix}"
        assert dgsim("export", run.path, out, "--readable", "--what", what, "--from", 0)[0] == 0
        return {"csv": pd.read_csv, "parquet": pd.read_parquet}.get(suffix, geopandas.read_file)(out)

    def instants(dates):
        assert all(pd.Timestamp(date).tzinfo for date in dates), "or a GIS would take UTC for local time"
        return pd.to_datetime(dates, utc=True).tolist()

    agents, tracks = exported("agents"), exported("tracks")
    assert agents.state.tolist() == ["WELL", "WELL", "RED", *["WELL", "ILL", "RED"] * 2]
    assert instants(agents.date[::3]) == instants(DATES)
    assert instants([tracks.first_date[0], tracks.last_date[0]]) == instants(DATES[::2])
    assert instants(exported("log").date) == instants(DATES[:2])
    assert suffix != "csv" or exported("metrics").date.tolist() == DATES


def test_dates_follow_the_start_that_was_in_force():
    plain = dg.run(town(), compiled=False)
    fork = plain.fork(1, params={"start": datetime(2000, 1, 1)})
    assert fork.metrics(readable=True).date.dt.strftime("%Y %H").tolist() == ["2025 02", "2025 03", "2000 02"]
    assert fork.log(readable=True).date.dt.strftime("%Y %H").tolist() == ["2025 02", "2000 01"]
    start = datetime(2025, 1, 1, tzinfo=timezone(timedelta(hours=-9, minutes=-30)))
    dates = dg.run(town(), params={"start": start}, compiled=False).metrics(readable=True).date
    assert (dates[0].hour, dates[1]) == (0, datetime(2025, 1, 1, 10, 30, tzinfo=UTC))


def test_a_model_without_a_start_has_names_and_no_dates():
    track = dg.run(town(), params={"start": None}, compiled=False).track(1, readable=True)
    assert track.state.tolist() == ["WELL", "ILL", "ILL"] and "date" not in track


def test_the_page_is_told_when_the_clocks_change_and_only_of_layers_that_it_can_draw(run):
    with viewing(run.path) as viewer:
        told = viewer.json("")
    assert (told["start"], told["clock_changes"][0]) == ("2025-10-26T02:00:00+03:00", [7200, -3600])
    assert [layer["name"] for layer in told["layers"]] == ["depth", "districts", "roads"]


def test_each_kind_of_layer_comes_back(run):
    cells, transform, crs = run.layer("depth")
    assert (cells.tolist(), transform, crs.to_epsg()) == (BANDS.tolist(), Affine(1, 0, 25, 0, -1, 62), 4326)
    districts, roads = run.layer("districts"), run.layer("roads")
    assert districts.name.tolist() == ["Bend"] and districts.geometry[0].equals(BEND) and districts.crs == crs
    assert roads[["start", "end", "reverse", "lanes"]].to_numpy().tolist() == [[0, 1, 1, 2], [1, 0, 0, 2]]
    assert [line.coords[0] for line in roads.geometry] == [(25, 60), (25.1, 60.1)]
    assert roads["length"].tolist() == pytest.approx(roads.to_crs(3067).length.tolist(), rel=2e-3)
    assert run.layer("buses").to_dict("list") == {"line": ["A", "B"], "leaves": [1800, 10_800]}
    assert run.layer("trips").tolist() == [[1, 2], [3, 4]]
    with pytest.raises(dg.InputError, match="Did you mean 'trips'"):
        run.layer("trip")
