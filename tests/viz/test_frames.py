"""A frame, decoded as docs/http.md says, gives back what was stored."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dgsim_shared.records.spec import Space
from stdb.fake_run import state_at

EARTH, TORUS = Space("earth"), Space("plane", 100, 100, wrap=True)


def by_row(table, ids, name):
    return np.array([dict(zip(table["id"], table[name], strict=True)).get(id, np.nan) for id in ids])


def assert_same_place(found, lon, lat, degrees):
    assert_allclose((found[:, 0] - lon + 180) % 360 - 180, 0, atol=degrees)
    assert_allclose(found[:, 1], lat, atol=degrees)


@pytest.mark.parametrize("name", ["Animal", "Wolf"])
def test_agents_are_where_they_are_and_came_from_where_they_were(zoo, name):
    frame = zoo.frame("4?from=2")
    assert (frame["interval"], frame["from"], list(frame.types)) == (4, 2, ["Animal", "Wolf"])
    ids, now, before = frame.types[name]["ids"], state_at(4)[name], state_at(2)[name]
    assert sorted(ids) == sorted(now["id"])
    assert_same_place(frame.positions(name), by_row(now, ids, "lon"), by_row(now, ids, "lat"), 1e-7)
    assert_same_place(frame.earlier_positions(name), by_row(before, ids, "lon"), by_row(before, ids, "lat"), 0.003)


@pytest.mark.parametrize("spacing", [1, 10**9])
def test_motion_follows_ids_through_sorting_births_and_removals(show, spacing):
    rng = np.random.default_rng(0)
    home = rng.uniform(10, 90, (3000, 2))

    def state(numbers, shift):
        numbers = rng.permutation(numbers)
        return {"id": numbers * spacing, "x": home[numbers, 0] + shift, "y": home[numbers, 1] - 2 * shift}, numbers

    (before, _), (now, numbers) = state(np.arange(2800), 0), state(np.arange(200, 3000), 1)
    earlier = show(TORUS, [before, now]).frame("1?from=0").earlier_positions("Dot")
    assert_allclose(earlier, np.where(numbers[:, None] < 2800, home[numbers], np.nan), atol=1e-4)


def test_going_backwards_the_dead_are_newborn(zoo):
    frame = zoo.frame("2?from=4")
    newborn = np.isnan(frame.earlier_positions("Wolf")[:, 0])
    assert sorted(np.array(frame.types["Wolf"]["ids"])[newborn]) == [2, 3]


def test_there_is_no_motion_from_an_interval_that_is_not_there(zoo):
    for since in (3, 99):
        frame = zoo.frame(f"4?from={since}")
        assert (frame["from"], frame.types["Wolf"]["motion"]) == (None, None)


def test_across_the_antimeridian_the_box_and_the_step_are_short(show):
    states = [{"id": [0, 1], "lon": [lon, 179.999], "lat": [0.0, 0.0]} for lon in (179.999, -179.999)]
    frame = show(EARTH, states).frame("1?from=0")
    assert frame["box"][2] < 0.0021
    assert_allclose(frame.positions("Dot")[:, 0], [180.001, 179.999], atol=1e-9, rtol=0)
    assert_allclose(frame.earlier_positions("Dot")[:, 0], [179.999, 179.999], atol=1e-7, rtol=0)


def test_on_a_torus_motion_takes_the_short_way(show):
    frame = show(TORUS, [{"id": [0], "x": [x], "y": [0.0]} for x in (99.0, 1.0)]).frame("1?from=0")
    assert_allclose(frame.earlier_positions("Dot"), [[-1, 0]], atol=1e-6)


def test_the_edges_of_a_plane_and_the_cells_of_a_grid(show):
    plane = show(Space("plane", 8, 4), [{"id": [0, 1], "x": [0.0, 8.0], "y": [4.0, 0.0]}]).frame(0)
    assert_allclose(plane.positions("Dot"), [[0, 4], [8, 0]], atol=1e-8)
    grid = show(Space("grid", 8, 4), [{"id": [0, 1], "x": [0, 7], "y": [3, 0]}]).frame(0)
    assert grid["box"] == [-0.5, -0.5, 8, 4]
    assert_allclose(grid.positions("Dot"), [[0, 3], [7, 0]], atol=1e-8)


def test_a_population_may_vanish_and_come_back(show):
    one = {"id": [0], "lon": [25.0], "lat": [60.0], "age": [3]}
    nobody = {name: np.array(values)[:0] for name, values in one.items()}
    viewer = show(EARTH, [one, nobody, {**one, "id": [1]}])
    assert viewer.frame("1?from=0&color=age").types["Dot"]["count"] == 0
    frame = viewer.frame("2?from=1")
    assert_allclose(frame.positions("Dot"), [[25, 60]])
    assert np.isnan(frame.earlier_positions("Dot")).all()


def test_a_model_without_a_space_draws_nobody_and_its_agents_can_be_read(show):
    frame = show(Space("none"), [{"id": [4], "stock": [20]}]).frame("0?agent=4")
    assert (frame["types"], frame["agent"]["fields"]) == ([], {"id": 4, "stock": 20})


@pytest.mark.parametrize("field", ["energy", "mood", "fed", "age", "id"])
def test_any_number_gives_the_colour(zoo, field):
    frame = zoo.frame(f"4?color={field}")
    expected = by_row(state_at(4)["Wolf"], frame.types["Wolf"]["ids"], field)
    assert_allclose(frame.values("Wolf"), expected, atol=2e-5 if field == "energy" else 0)
    assert frame.types["Wolf"]["color"]["high"] == np.nanmax(expected)
    assert (frame.types["Animal"]["color"] is None) == (field in ("fed", "age"))


def test_extreme_values_keep_their_order(show):
    values = {"huge": [-1.7e308, 0, 1.7e308, np.inf], "none": [np.nan] * 4, "wide": [-(2**63), 0, 2**62, 2**63 - 1]}
    viewer = show(TORUS, [{"id": np.arange(4), "x": np.ones(4), "y": np.ones(4), **values}])
    levels = {name: viewer.frame(f"0?color={name}").array("Dot", "color", "<u2", 1)[:, 0].tolist() for name in values}
    assert levels == {"huge": [0, 32767, 65534, 65535], "none": [65535] * 4, "wide": [0, 32767, 49150, 65534]}


def test_a_show_that_names_fields_brings_their_values(show):
    dots = {"id": [0, 1], "x": [1.0, 2], "y": [1.0, 2], "mass": [2.5, 4], "name": np.array(["<b>", "é"], object)}
    drawn = show(TORUS, [dots], shows={"Dot": {"color": "mass", "size": "mass", "label": "name"}}).frame(0).types["Dot"]
    assert (drawn["color"]["field"], drawn["sizes"], drawn["labels"]) == ("mass", [2.5, 4], ["<b>", "é"])
    drawn = show(TORUS, [dots], shows={"Dot": {"color": {"a": "red"}, "size": 3, "label": "Hi"}}).frame(0).types["Dot"]
    assert (drawn["color"], drawn["sizes"], drawn["labels"]) == (None, None, None)


def test_many_agents_take_sixteen_bytes_each_with_motion_colour_and_height(show):
    rng, count = np.random.default_rng(0), 20_000
    states = [{"id": np.arange(count), **{name: rng.random(count) for name in ("lon", "lat", "alt")}} for _ in "ab"]
    frame = show(EARTH, states).frame("1?from=0&color=lon")
    assert len(frame.data) == 16 * count > frame.size_bytes - 1000
    assert_allclose(frame.values("Dot", "alt"), states[1]["alt"], atol=1e-5)


def test_the_log_leads_up_to_the_interval(zoo):
    assert zoo.frame(6)["log"]["kind"] == []
    log = zoo.frame(7)["log"]
    assert log["counts"] == {"=howl": 1, "bite": 1}
    assert (log["kind"], log["agent"], log["to"], log["to_x"]) == (["=howl", "bite"], [22, 21], [-1, 30], [None, 4.5])


def test_a_common_kind_of_record_does_not_crowd_out_a_rare_one(show):
    records = {"kind": (np.arange(5000) == 1234).astype(int), "agent": np.arange(5000)}
    log = show(TORUS, [{"id": [0], "x": [1.0], "y": [1.0]}], log=(records, ["step", "fall", "unused"])).frame(0)["log"]
    assert log["counts"] == {"fall": 1, "step": 4999}
    assert log["kind"] == ["fall"] + ["step"] * 500
    assert (log["agent"][0], log["agent"][1], log["agent"][-1]) == (1234, 0, 4999)


def test_a_row_is_the_agent_that_is_drawn_in_it(zoo):
    ids = zoo.frame(4).types["Wolf"]["ids"]
    agents = [zoo.json(f"frames/4/Wolf/{row}") for row in range(len(ids))]
    assert_array_equal([agent["id"] for agent in agents], ids)
    agent = agents[ids.index(14)]
    assert agent == zoo.frame("4?agent=14")["agent"]
    expected = {"energy": None, "name": "@x", "q": [14 / 3, 14e300], "fed": False, "age": 84}
    assert expected.items() <= agent["fields"].items()
    assert zoo.frame("4?agent=3")["agent"] is None
