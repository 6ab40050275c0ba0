"""An agent is drawn where it is. Each answer comes from the screen's pixels and geometry worked out here."""

import http.server
import threading

import numpy as np
import pytest
from playwright.sync_api import expect
from pyproj import Proj

from browser.gltf import dart
from dgsim_shared.modeling.icons import embedded
from dgsim_shared.records.spec import Space
from dgsim_stdb.geodata.raster_files import read_raster

EARTH = Space("earth")
MAGENTA, FALSE, TRUE, LOGGED, RASTER_HIGH = "#ff00ff", "#56b4f5", "#ff9d4d", "#ffdf80", "#d6cf9f"
DOTS = {"Dot": {"color": MAGENTA, "size": 12}}
FLAGGED = {"Dot": {"color": "flag", "size": 12}}


def homography(sources, targets):
    """Any camera's view of flat ground is one of these, and four points fix it."""
    rows = [row for (x, y), (u, v) in zip(sources, targets, strict=True) for row in (
        [x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])]  # fmt: skip
    matrix = np.append(np.linalg.solve(rows, np.ravel(targets)), 1).reshape(3, 3)
    return lambda x, y: (matrix @ [x, y, 1])[:2] / (matrix @ [x, y, 1])[2]


@pytest.mark.parametrize(("lon", "lat"), [(24.9, 60.2), (179.999, -16.8)], ids=["Helsinki", "antimeridian"])
def test_on_earth_an_agent_is_where_pyproj_puts_it(tab, show, lon, lat):
    east, north = np.array([[-400, -300, 300, 400, 170], [-300, 300, 300, -300, -90]])
    lons, lats = Proj(proj="aeqd", lon_0=lon, lat_0=lat)(east, north, inverse=True)
    show(EARTH, [{"id": range(5), "lon": lons, "lat": lats, "flag": east == 170}], shows=FLAGGED)

    sight = tab.look()
    posts = sight.spots(FALSE)
    assert posts[1][1] < posts[0][1] - 200, "north is up, and the agents fill the view"
    assert sight.spot(TRUE) == pytest.approx(
        homography(zip(east[:4], north[:4], strict=True), posts)(170, -90), abs=1.5
    )
    tab.click(sight.spot(TRUE))
    expect(tab.field("lat")).to_have_text(f"{lats[4]:.5f}°")


def test_an_agent_stands_on_the_terrain_at_the_raster_cell_that_it_is_in(tab, show):
    bounds, (rows, columns) = (10.0, 45.0, 10.031, 45.031), np.mgrid[:31, :31]
    hill = 500 + 700 * np.clip(1.5 - np.hypot(rows - 12, columns - 20) / 7, 0, 1)
    mark = np.where((rows == 12) & (columns == 20), 1.0, np.nan)
    mark[30, 0] = 0
    layers = {
        name: read_raster(name, (cells, bounds), None, EARTH) for name, cells in {"terrain": hill, "mark": mark}.items()
    }
    state = {
        "id": range(3),
        "lon": [10.0205, 10.004, 10.027],
        "lat": [45.0185, 45.008, 45.008],
        "flag": [True, False, False],
    }
    show(EARTH, [state], layers, shows=FLAGGED)

    agent = tab.look().spot(TRUE)
    tab.panel("Agents").get_by_label("Dot").uncheck()
    marked = tab.look()
    tab.panel("Layers").get_by_label("mark").uncheck()
    cell = np.argwhere(marked.pixels.sum(axis=-1) - tab.look().pixels.sum(axis=-1) > 60)[:, ::-1] + 0.5
    assert not marked.spots(TRUE)
    # At the hill's foot it would be drawn some 100 pixels lower.
    assert agent == pytest.approx(cell.mean(axis=0), abs=2)


def test_clicking_again_chooses_the_next_agent_on_the_spot(tab, show):
    state = {"id": range(4), "lon": [25.0, 25.0, 25.0, 25.1], "lat": [60.0] * 4, "flag": [True, True, True, False]}
    show(EARTH, [state], shows=FLAGGED)

    spot = tab.look().spot(TRUE)
    for chosen in (2, 1, 0, 2):
        tab.click(spot)
        expect(tab.panel("Agent").get_by_role("heading")).to_have_text(f"Dot {chosen}")


def test_the_far_side_of_the_globe_hides_its_agents(tab, show):
    lon, lat = [-75.0, -25.0, 25.0, 75.0, 150.0, -150.0], [0.0, 30.0, -30.0, 0.0, 10.0, -10.0]
    show(EARTH, [{"id": range(6), "lon": lon, "lat": lat}], shows=DOTS)

    spots = tab.look().spots(MAGENTA)
    assert 2 <= len(spots) <= 4
    for spot in spots:
        tab.click(spot)
        expect(tab.panel("Agent")).to_be_visible()
        tab.press("Close")


def test_a_grid_is_crisp_cells_over_its_raster(tab, show):
    space, soil = Space("grid", 8, 5), np.zeros((5, 8))
    soil[3, 6] = 1
    state = {"id": range(3), "x": [0, 7, 2], "y": [0, 4, 3], "flag": [False, False, True]}
    show(space, [state], {"soil": read_raster("soil", soil, None, space)}, shows={"Dot": {"color": "flag"}})

    sight = tab.look()
    first, last = sight.spots(FALSE)
    cell = (last - first) / (7, 4)
    assert cell[0] == pytest.approx(-cell[1], abs=0.3)
    assert sight.spot(TRUE) == pytest.approx(first + cell * (2, 3), abs=1)
    assert sight.spot(RASTER_HIGH) == pytest.approx(first + cell * (6, 3), abs=1.5)
    for color in (TRUE, RASTER_HIGH):
        rows, columns = np.nonzero(sight.mask(color, within=3))
        assert len(rows) == (np.ptp(rows) + 1) * (np.ptp(columns) + 1) == pytest.approx(cell[0] ** 2, rel=0.06)
    tab.click(sight.spot(TRUE) + cell * 0.4)
    expect(tab.panel("Agent").get_by_role("heading")).to_have_text("Dot 2")


def test_a_record_is_a_line_from_its_agent_to_its_target_until_switched_off(tab, show):
    state = {"id": range(2), "x": [10.0, 90.0], "y": [20.0, 70.0]}
    record = {"kind": np.array([0]), "to": np.array([1])} | {
        name: np.array([value]) for name, value in {"x": 10, "y": 20, "to_x": 90, "to_y": 70}.items()
    }
    show(Space("plane", 100, 100), [state, state], (), (record, ["fire"]), shows=DOTS)

    line = np.argwhere(tab.look().mask(LOGGED, within=110))[:, ::-1] + 0.5
    tab.panel("Logged").get_by_label("fire").uncheck()
    sight = tab.look()
    shooter, target = sight.spots(MAGENTA)
    assert not sight.mask(LOGGED, within=110).any()
    assert np.polyval(np.polyfit(*line.T, 1), [shooter[0], target[0]]) == pytest.approx(
        [shooter[1], target[1]], abs=1.5
    )
    assert [line[:, 0].min(), line[:, 0].max()] == pytest.approx([shooter[0], target[0]], abs=8)


def test_a_trail_across_the_antimeridian_is_short(tab, show):
    states = [
        {"id": range(3), "lon": [179.997, lon, -179.997], "lat": [0.001, 0.0, 0.001]} for lon in (179.999, -179.999)
    ]
    show(EARTH, states, shows=DOTS)
    west, agent, east = tab.look().spots(MAGENTA)

    tab.click(agent)
    expect(tab.panel("Agent").locator(".spark path[d^=M]")).to_have_count(1)
    white = np.argwhere(tab.look().mask("#ffffff", within=90)[:-50])[:, 1]  # above the scale bar
    assert white.min() == pytest.approx(west[0] + (east[0] - west[0]) / 3, abs=3)
    assert white.max() < agent[0] + 25


def test_an_agent_among_too_many_to_list_is_picked_by_its_row(tab, show):
    x, y = np.random.default_rng(1).uniform(0, 40, (2, 3000))
    x[1234], y[1234] = 80, 60
    show(Space("plane", 100, 100), [{"id": np.arange(3000) * 7, "x": x, "y": y, "flag": x > 50}], shows=FLAGGED)

    tab.click(tab.look().spot(TRUE))
    expect(tab.panel("Agent").get_by_role("heading")).to_have_text(f"Dot {1234 * 7}")


def test_a_gltf_model_faces_the_way_that_its_agent_moves(tab, show, tmp_path):
    (tmp_path / "dart.glb").write_bytes(dart())
    states = [{"id": [0], "lon": [10.0 + step], "lat": [step]} for step in (0.0, 1e-4)]
    show(EARTH, states, shows={"Dot": {"icon": embedded(tmp_path / "dart.glb"), "size": 30}})

    sight = tab.look()
    pixels, middle = np.argwhere(sight.mask(MAGENTA))[:, ::-1], sight.spot(MAGENTA)
    point = pixels[np.linalg.norm(pixels - middle, axis=1).argmax()] - middle
    assert middle == pytest.approx(np.array(sight.pixels.shape[1::-1]) / 2, abs=3)
    assert np.degrees(np.arctan2(-point[1], point[0])) == pytest.approx(45, abs=4)


def test_a_basemap_is_fetched_from_the_users_own_server(tab, show):
    with tab.page.context.new_page() as blank:
        blank.set_viewport_size({"width": 256, "height": 256})
        blank.set_content("<body style='background: #00ff00'>")
        tile = blank.screenshot()

    class Tiles(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.end_headers()
            self.wfile.write(tile)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        tab.servers.add(host := f"127.0.0.1:{server.server_port}")
        state = {"id": range(2), "lon": [0.0, 20.0], "lat": [0.0, 10.0]}
        show(EARTH, [state], basemap=f"http://{host}/{{z}}/{{x}}/{{y}}.png", shows=DOTS)
        assert tab.look().mask("#00b300").mean() > 0.9
        server.shutdown()


def test_names_and_labels_stay_text(tab, show):
    markup = "<img src=/x onerror=alert(1)>"
    state = {"id": [0], "x": [20.0], "y": [50.0], "tag": np.array([markup], object)}
    show(
        Space("plane", 100, 100),
        [state],
        name=markup,
        params={markup: markup},
        shows={"Dot": DOTS["Dot"] | {"label": "tag"}},
    )

    sight = tab.look()
    written = np.argwhere(sight.mask("#eef1f5", within=80))[:, ::-1] - sight.spot(MAGENTA)
    assert 5 < written[:, 0].min() < 20 < 150 < written[:, 0].max()
    tab.click(sight.spot(MAGENTA))
    expect(tab.field("tag")).to_have_text(markup)
    expect(tab.page.get_by_role("heading", level=1)).to_have_text(markup)
    expect(tab.page.locator("img:not(.brand img)")).to_have_count(0)
