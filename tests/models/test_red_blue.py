import numpy as np
import pyproj
import pytest
import rasterio
from affine import Affine

import dgsim as dg
from surroundings import real_data

GEOD = pyproj.Geod(ellps="WGS84")
UTM = "EPSG:32633"


def terrain_file(path, cells, crs=UTM, west=500_000, north=3_000_000, size=20):
    transform = Affine(size, 0, west, 0, -size, north)
    with rasterio.open(path, "w", "GTiff", *cells.shape[::-1], 1, crs, transform, "float64", -9999) as file:
        file.write(cells, 1)
    return path


def fight(intervals, execution=None, **params):
    return dg.run("red-blue", intervals=intervals, params=params, **execution or {})


def both_sides_lose(run):
    counts = run.metrics()[["red", "blue"]]
    return (counts.iloc[-1] < counts.iloc[0]).all()


@pytest.fixture(scope="module")
def battle():
    return fight(90, agents=180)


def test_the_default_armies_are_equal_and_of_three_types():
    run = fight(0)
    assert [len(run.agents(kind)) for kind in ("Tank", "Infantry", "Truck")] == [342, 570, 114]
    assert run.metrics()[["red", "blue"]].to_numpy().tolist() == [[513, 513]]


@pytest.mark.parametrize("agents", [2, 5, 19, 1001])
def test_any_number_of_agents_is_met_exactly(agents):
    units = fight(1, agents=agents).agents("Unit")
    assert np.bincount(units.side).tolist() == [(agents + 1) // 2, agents // 2]


def test_both_sides_lose_units_and_trucks_serve_them(battle):
    assert both_sides_lose(battle)
    assert set(battle.log().kind) == {"fire", "destroyed", "resupply", "repair", "succession"}


def test_the_log_accounts_for_all_health_and_every_loss(battle):
    log, first, last = battle.log(), battle.agents("Unit", at=0).set_index("id"), battle.agents("Unit").set_index("id")
    shots, repairs = log[log.kind == "fire"], log[log.kind == "repair"]
    health = first.health.sub(shots.groupby("to").value.sum(), fill_value=0)
    health = health.add(repairs.groupby("agent").value.sum(), fill_value=0)
    np.testing.assert_allclose(health[health > 0], last.health)
    assert sorted(log[log.kind == "destroyed"].agent) == list(health.index[health <= 0])
    assert (first.side[shots.agent].to_numpy() != first.side[shots.to].to_numpy()).all()


def test_no_platoon_is_leaderless_while_a_member_lives():
    run = fight(90, agents=108, firepower=5)
    for at in range(91):
        units, platoons = (run.agents(kind, at=at).set_index("id") for kind in ("Unit", "Platoon"))
        assert set(platoons.index) == set(units.platoon)
        assert units.platoon[platoons.leader].tolist() == platoons.index.tolist()
        assert units.leader.tolist() == platoons.leader[units.platoon].tolist()
    assert 0 < len(platoons) < 12 and (run.log().kind == "succession").sum() > 3


def test_word_of_an_enemy_goes_up_and_an_order_comes_down_to_leaders_who_saw_nothing(battle):
    first = next(at for at in range(90) if len(battle.agents("Unit", at=at, where="target != NOBODY")))
    seen, ordered = (battle.agents("Unit", at=at).set_index("id") for at in (first, first + 3))
    company = battle.agents("Platoon", at=first).set_index("id").company[seen.platoon].set_axis(seen.index)
    alerted = company.isin(company[seen.target >= 0]) & (seen.leader == seen.index)
    assert (battle.agents("Unit", at=first + 2).objective == dg.NOBODY).all()
    assert ordered.index[ordered.objective >= 0].equals(seen.index[alerted])
    assert ordered.objective[alerted].isin(seen.target).all() and (seen.target[alerted] == dg.NOBODY).any()


@pytest.mark.parametrize(("degrees", "share"), [(0, 1), (15, 1 / 2), (30, 1 / 5)])
def test_slope_slows_movement(tmp_path, degrees, share):
    ramp = np.tile(np.arange(200) * 20 * np.tan(np.radians(degrees)), (200, 1))
    run = fight(1, agents=2, terrain=terrain_file(tmp_path / "ramp.tif", ramp))
    before, after = run.agents("Tank", at=0), run.agents("Tank")
    moved_m = GEOD.inv(before.lon, before.lat, after.lon, after.lat)[2]
    np.testing.assert_allclose(moved_m, before.speed * 5 * share, rtol=0.005)


def test_no_shot_crosses_a_ridge(tmp_path):
    crossings = {}
    for height in (0, 60):
        cells = np.zeros((200, 200))
        cells[:, 99:101] = height
        run = fight(50, agents=90, terrain=terrain_file(tmp_path / f"{height}.tif", cells))
        shots = run.log().query("kind == 'fire'")
        east = pyproj.Proj(UTM)(shots[["lon", "to_lon"]].to_numpy(), shots[["lat", "to_lat"]].to_numpy())[0] - 502_000
        crossings[height] = ((east.min(axis=1) < -20) & (east.max(axis=1) > 20)).sum()
    assert crossings[0] > 50
    assert crossings[60] == 0


@pytest.mark.parametrize(
    ("crs", "west", "north", "size"),
    [(UTM, 500_000, 3e6, 2), ("EPSG:4326", 179.5, -16, 0.01), ("EPSG:3031", -2500, 2500, 50)],
    ids=["tiny", "antimeridian", "pole"],
)
def test_the_battle_fits_any_raster_and_stays_on_known_ground(tmp_path, crs, west, north, size):
    cells = np.zeros((100, 100))
    cells[46:54, 46:54] = cells[:45, :40] = -9999
    run = fight(80, agents=90, terrain=terrain_file(tmp_path / "holed.tif", cells, crs, west, north, size))
    assert both_sides_lose(run)
    for at in range(0, 81, 20):
        units = run.agents("Unit", at=at)
        x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(units.lon, units.lat)
        column, row = ((x - west) % 360 if crs == "EPSG:4326" else x - west) // size, (north - y) // size
        assert np.minimum(column, row).min() >= 0
        assert (cells[row.astype(int), column.astype(int)] == 0).all()


def test_the_sides_meet_in_a_real_desert():
    run = fight(200, execution={"keep_every": 200}, terrain=real_data("mongon_desert_dem.tif"))
    assert run.intervals == 200
    assert both_sides_lose(run)
