import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

import dgsim as dg
from dgsim_stdb.export import tracks as trajectories
from dgsim_stdb.export.selection import Selection, export
from dgsim_stdb.reading import queries
from dgsim_stdb.runfile.file import RunFile


class Ship(dg.Agent):
    name: str
    cargo: float
    fid: int
    afloat: bool = True


class Owner(dg.Agent, spatial=False):
    cargo: float


@pytest.fixture(scope="module")
def run():
    model = dg.Model("ships", space=dg.Earth())
    model.metric("cargo", dg.Sum(Ship, "cargo"))
    model.show(Owner)

    @model.setup
    def setup(world, params):
        lon, lat, cargo = world.rng.uniform([[170], [-10], [0]], [[190], [10], [1e-7]], (3, 400))
        names = ["=1+1", 'Å "b", c', *["x"] * 398]
        world.spawn(Ship, 400, lon=lon, lat=lat, cargo=cargo, name=names, fid=2**52 + np.arange(400) % 2)
        world.spawn(Owner, 1, cargo=np.nan)

    @model.behavior(Ship, compiled=False)
    def sail(me, ctx):
        me.lon += 1
        if me.id == 0:
            ctx.log("sank", value=0.1)
            ctx.remove(me)

    return dg.run(model, 3, chunk_size=20)


def exported(run, out, **choices):
    with RunFile.open(run.path) as file:
        rows = export(file, out, Selection(**choices), False, lambda *_: None)
    frame = (
        gpd.read_parquet(out)
        if "parquet" in out.suffix
        else pyogrio.read_dataframe(out, AUTODETECT_TYPE="YES")
        if out.suffix == ".csv"
        else pyogrio.read_dataframe(out)
    )
    assert len(frame) == rows
    return frame


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".parquet", ".geoparquet", ".csv"])
def test_agents_open_again_with_the_same_values(run, tmp_path, suffix):
    frame = exported(run, tmp_path / f"all{suffix}", first=0, last=3)
    for interval in range(4):
        ships = run.agents(Ship, at=interval)
        if suffix == ".csv":
            ships["name"] = ships.name.replace("=1+1", "'=1+1")
        found = frame[(frame.interval == interval) & (frame["type"] == "Ship")]
        assert found[ships.columns].to_numpy().tolist() == ships.to_numpy().tolist()
        if suffix != ".csv":
            np.testing.assert_array_equal(found.get_coordinates(), ships[["lon", "lat"]])
    if suffix != ".csv":
        assert frame.crs.equals("EPSG:4326", ignore_axis_order=True)
        assert frame[frame["type"] == "Owner"].geometry.isna().tolist() == [True] * 4


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".parquet", ".csv"])
def test_tracks_are_lines_that_go_the_short_way(run, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(trajectories, "PART_ROWS", 500)
    tracks = exported(run, tmp_path / f"tracks{suffix}", what="tracks").set_index("id").sort_index()
    assert tracks.index.tolist() == list(range(400)) and tracks["last"].tolist() == [0] + [3] * 399
    np.testing.assert_allclose(shapely.length(tracks.geometry.values), [0] + [3] * 399, atol=1e-9)
    starts = shapely.get_coordinates(shapely.get_point(tracks.geometry.values, 0))
    np.testing.assert_allclose(starts, run.agents(Ship, at=0)[["lon", "lat"]], rtol=0, atol=1e-13)
    assert [path.name for path in tmp_path.iterdir()] == [f"tracks{suffix}"]


def test_the_log_the_metrics_and_nobody(run, tmp_path):
    assert exported(run, tmp_path / "log.geojson", what="log").geometry.x.tolist() == run.log().lon.tolist()
    pd.testing.assert_frame_equal(exported(run, tmp_path / "metrics.gpkg", what="metrics"), run.metrics())
    for what in ("agents", "tracks"):
        assert "id" in exported(run, tmp_path / f"{what}.gpkg", what=what, where="cargo < 0")


@pytest.mark.parametrize(
    ("name", "choices", "message"),
    [
        ("a.geojson", {"what": "metrics"}, "GeoJSON holds places on Earth"),
        ("a.gpkg", {"what": "tracks", "type": "Owner"}, "Only agents with a position"),
        ("a.gpkg", {"where": "crago > 1"}, "Did you mean 'cargo'"),
        ("a.tif", {}, "world.cells"),
    ],
)
def test_a_refused_export_leaves_nothing(run, tmp_path, name, choices, message):
    with pytest.raises(dg.InputError, match=message):
        exported(run, tmp_path / name, **choices)
    assert not list(tmp_path.iterdir())


def test_within_matches_shapely_and_reads_only_the_chunks_it_touches(run, monkeypatch):
    ring, ships = shapely.Point(180, 0).buffer(4).difference(shapely.Point(180, 0).buffer(1)), run.agents(Ship, at=0)
    expected = ships[shapely.intersects_xy(ring, ships.lon % 360, ships.lat)].id.tolist()
    read, original = set(), queries.read_columns

    def spy(store, chunks, fields):
        read.update(chunk.columns["id"] for chunk in chunks)
        return original(store, chunks, fields)

    monkeypatch.setattr(queries, "read_columns", spy)
    found = run.agents(Ship, at=0, within=ring, geo=True)
    assert found.id.tolist() == expected and len(expected) > 20 and 0 < len(read) < 14
    assert found.crs == "EPSG:4326" and found.geometry.x.tolist() == found.lon.tolist()
    projected = gpd.GeoSeries([shapely.box(171, -5, 179, 5)], crs=4326).to_crs(3857)
    assert run.agents(Ship, within=projected).equals(run.agents(Ship, bbox=(171, -5, 179, 5)))
    with pytest.raises(dg.InputError, match="takes longitude and latitude"):
        run.agents(Ship, within=projected[0])
