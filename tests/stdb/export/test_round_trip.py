"""Whatever is exported, in any format and any space, loads again to the same values and places."""

import enum
import json
import warnings

import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from hypothesis import example, given, settings
from hypothesis import strategies as st

import dgsim as dg
from dgsim_stdb.export.selection import Selection, export
from dgsim_stdb.geodata.features import parts_of
from dgsim_stdb.geodata.sources import read_rows
from dgsim_stdb.runfile.file import RunFile
from stdb.geodata.places import in_setup, layer, loaded

pytestmark = [pytest.mark.filterwarnings(f"ignore:{said}") for said in (".*read as NaN", "GeoJSON has no", ".*clamped")]
seeded = settings(max_examples=5, deadline=None, derandomize=True, database=None, phases=["explicit", "generate"])

TABLES = [".csv", ".parquet", ".geoparquet", ".gpkg", ".geojson"]
SPACES = {
    "earth": (dg.Earth(), {"lon": st.floats(-180, 180), "lat": st.floats(-90, 90), "alt": st.floats(-1e4, 1e7)}),
    "plane": (dg.Plane(1e6, 2), {"x": st.floats(0, 1e6), "y": st.floats(0, 2)}),
    "torus": (dg.Plane(3, 5, wrap=True), {"x": st.floats(0, 2.999), "y": st.floats(0, 4.999)}),
    "grid": (dg.Grid(7, 4000), {"x": st.integers(0, 6), "y": st.integers(0, 3999)}),
    "none": (None, {}),
}


class Mood(enum.IntEnum):
    LOW = -1
    HIGH = 4


class Thing(dg.Agent):
    """Some names are those of columns that exports add, or that `world.load` looks for."""

    time: float
    north: float
    long: int
    type: str
    geometry: str
    fid: bool
    mood: Mood = Mood.LOW
    friend: dg.Ref["Thing"]
    q: dg.Vector = dg.zeros(2)


ODD_TEXTS = ["=1+1", "'=1", "''-", "'a", "007", "1,5", "2.0", "NA", "null", "true", '"', "a\r\nb;c", "\U0001f600\ufffd"]
ODD_TEXTS += ["2020/01/02", "2020-01-02T03:04:05Z", "3:04:05", "[1,2]", '{"a":1}', "POINT (1 2)", "lon", "", "1e400"]
# Readers drop the spaces around a text, and GDAL ends one at a NUL.
TEXTS = st.sampled_from(ODD_TEXTS) | st.text(" \t\n\r\x01'\"\\,;|.=-+@%01eaÅ长\u2028")
FIELDS = dict.fromkeys(["time", "north"], st.floats()) | dict.fromkeys(["type", "geometry"], TEXTS.map(str.strip))
FIELDS |= {"long": st.integers(-(2**63), 2**63 - 1), "fid": st.booleans(), "mood": st.sampled_from(Mood)}
FIELDS |= {"friend": st.sampled_from([dg.NOBODY, 0]), "q": st.tuples(st.floats(), st.floats())}


def written(run, out, **choices):
    with RunFile.open(run.path) as file:
        export(file, out, Selection(**choices), False, lambda *_: None)
    return out


def run_of(space, things, kind=Thing):
    model = dg.Model("things", space=space)
    columns = {name: [thing[name] for thing in things] for name in things[0]}
    model.show(kind)
    model.setup(lambda world, _: world.spawn(kind, len(things), **columns))
    return dg.run(model, 0)


def formats_in(name):
    return TABLES if name == "earth" else [".csv", ".parquet", ".gpkg", *[".geoparquet"] * (name != "none")]


def check_agents(name, things, folder):
    run = run_of(space := SPACES[name][0], things)
    for suffix in formats_in(name):
        expected = run.agents(Thing).replace([np.inf, -np.inf], np.nan) if suffix == ".geojson" else run.agents(Thing)
        found = loaded(Thing, written(run, folder / f"things{suffix}"), space)
        pd.testing.assert_frame_equal(found, expected, check_exact=True, obj=suffix)


@pytest.mark.parametrize("name", SPACES)
@seeded
@given(st.data())
def test_agents(tmp_path_factory, name, data):
    things = data.draw(st.lists(st.fixed_dictionaries(FIELDS | SPACES[name][1]), min_size=1, max_size=6))
    check_agents(name, things, tmp_path_factory.mktemp("agents"))


def test_a_column_of_odd_texts_that_are_all_alike(tmp_path):
    """GDAL gives a column a type by what all its cells look like."""
    names = [f"text{number}" for number in range(len(ODD_TEXTS))]
    kind = type("Texts", (dg.Agent,), {"__annotations__": dict.fromkeys(names, str) | {"share": float}})
    run = run_of(dg.Earth(), [dict(zip(names, ODD_TEXTS, strict=True)) | {"share": 1.234}], kind)
    for suffix in TABLES:
        found = loaded(kind, written(run, tmp_path / f"texts{suffix}"))
        assert found.loc[0, [*names, "share"]].tolist() == [*ODD_TEXTS, 1.234], suffix


class Walker(dg.Agent):
    pass


class Record(dg.Agent):
    interval: int
    kind: str
    value: float


class Measure(dg.Agent, spatial=False):
    interval: int
    time: float
    far: float


@pytest.mark.parametrize("name", ["earth", "plane", "torus", "grid"])
@settings(seeded, max_examples=2)
@given(st.data())
def test_tracks_the_log_and_the_metrics(tmp_path_factory, name, data):
    (space, position), folder = SPACES[name], tmp_path_factory.mktemp("history")
    axes, value = list(position)[:2], data.draw(st.floats(allow_infinity=False))
    starts = {axis: data.draw(st.lists(position[axis], min_size=3, max_size=3)) for axis in axes}
    model = dg.Model("walk", space=space, dt=0.1)
    model.metric("far", dg.Mean(Walker, axes[1]))
    model.setup(lambda world, _: world.spawn(Walker, 3, **starts))

    @model.behavior(Walker, compiled=False)
    def walk(me, ctx):
        ctx.log("step", value=value)
        me.move(1, 1)

    run = dg.run(model, 2)
    places = np.stack([run.agents(Walker, at=interval)[axes] for interval in range(3)], axis=1).reshape(-1, 2)
    periods = {"earth": [360, np.inf], "torus": [3, 5]}.get(name, [np.inf] * 2)
    for suffix in formats_in(name):
        lines, _ = parts_of(read_rows("Tracks", written(run, folder / f"t{suffix}", what="tracks"), None, "lines"), 1)
        off = np.abs(shapely.get_coordinates(lines) - places)
        assert ((off == 0) | np.isclose(off, periods, rtol=1e-15) | np.isclose(off / 2, periods)).all(), suffix
        columns = ["interval", "kind", "value", *axes]
        log = loaded(Record, written(run, folder / f"log{suffix}", what="log"), space)[columns]
        pd.testing.assert_frame_equal(log, run.log()[columns], check_exact=True, check_dtype=False, obj=suffix)
        if "geo" not in suffix:
            metrics = loaded(Measure, written(run, folder / f"metrics{suffix}", what="metrics"), space)
            pd.testing.assert_frame_equal(metrics.drop(columns="id"), run.metrics(), check_exact=True, obj=suffix)


class Patch(dg.Agent):
    fuel: float


RASTERS = {
    "plane": (dg.Plane(2, 2), None, None),
    "wide torus": (dg.Plane(30, 1, wrap=True), None, None),
    "placed on a plane": (dg.Plane(9, 9), (1, 2, 4, 8), None),
    "grid": (dg.Grid(2, 2), None, None),
    "degrees": (dg.Earth(), (179, -1, 181, 1), None),
    "degrees, south up": (dg.Earth(), Affine.identity(), None),
    "projected": (dg.Earth(), Affine(8, 6, 500_000, 6, -8, 6_000_000), "EPSG:32635"),
}


@pytest.mark.parametrize("name", RASTERS)
@settings(seeded, max_examples=2)
@given(st.lists(st.floats(allow_infinity=False), min_size=3, max_size=3))
@example([2, 3, 4])
def test_cells(tmp_path_factory, name, others):
    (space, place, crs), values = RASTERS[name], np.reshape([1.0, *others], (2, 2))
    model = dg.Model("land", space=space)
    model.raster("fuel", values if place is None else (values, place), crs)
    model.show(Patch)
    model.setup(lambda world, _: world.cells(Patch, "fuel"))
    path = written(run := dg.run(model, 0), tmp_path_factory.mktemp("cells") / "fuel.tif")
    cells = run.agents(Patch).drop(columns="id")
    assert layer("raster", path, space).at(*cells.iloc[:, :2].T.values).tolist() == cells.fuel.tolist()
    again = in_setup(lambda w: (w.cells(Patch, "fuel"), w.agents(Patch))[1], space, [Patch], fuel=("raster", path))
    assert sorted(again.drop(columns="id").values.tolist()) == sorted(cells.values.tolist())


def test_what_a_format_cannot_hold_gets_a_warning(tmp_path):
    class Plot(dg.Agent):
        north: int

    model = dg.Model("land", space=dg.Earth())
    model.raster("ground", (np.ones((1, 1)), (0, 0, 1, 1)))
    model.show(Plot), model.show(Thing)

    @model.setup
    def setup(world, params):
        world.set(world.cells(Plot, "ground"), north=2**53 + 1)
        world.spawn(Thing, 2, time=[np.inf, 1], north=np.nan)

    run = dg.run(model, 0)
    with pytest.warns(UserWarning, match="GeoJSON has no infinity, so it is null in 'time'. To keep"):
        features = json.loads(written(run, tmp_path / "a.geojson", type="Thing").read_bytes())["features"]
    assert [(each["properties"]["time"], each["properties"]["north"]) for each in features] == [(None, None), (1, None)]
    for name in ("a.tif", "both.gpkg"):
        with pytest.warns(UserWarning, match="'north' has whole numbers that lose their last digits"):
            written(run, tmp_path / name)


@pytest.mark.parametrize("suffix", TABLES)
def test_a_folder_whose_name_looks_like_a_url(tmp_path, suffix):
    (folder := tmp_path / "new!a").mkdir()
    with warnings.catch_warnings(action="error"):
        path = written(run_of(dg.Earth(), [{"lon": 1, "lat": 2}], Walker), folder / f"a{suffix}")
    assert list(folder.iterdir()) == [path] and loaded(Walker, path)[["lon", "lat"]].values.tolist() == [[1, 2]]
