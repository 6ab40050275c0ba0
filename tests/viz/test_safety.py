"""Who is answered, and who may steer."""

import re

import pytest

from dgsim_shared.cluster.settings import ViewerSettings, load_viewer_settings
from dgsim_shared.errors import InputError
from dgsim_viz import server
from dgsim_viz.access_checks import Access
from dgsim_viz.app import create_app
from dgsim_viz.runs import Runs
from dgsim_viz.streams import Streams
from viz.client import Viewer, viewing

TOKEN = "correct-horse-battery"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
OBEYED = 409
"""What a command gets once it is let in, since the run has ended."""


@pytest.fixture(scope="module")
def guarded(zoo_file):
    with viewing(zoo_file, token=TOKEN, viz="https://runs.lab.test/") as viewer:
        yield Viewer(f"http://127.0.0.1:{viewer.port}", run="zoo-1")


def test_every_route_needs_the_token(guarded, zoo_file):
    rules = list(create_app(Runs([zoo_file]), Streams(), Access(), "").url_map.iter_rules())
    assert len(rules) > 10
    for rule in rules:
        path, method = re.sub("<.*?>", "0", rule.rule), "POST" if "POST" in rule.methods else "GET"
        for query, headers in (("", {}), ("?token=%C3%A9", {}), ("", {"Authorization": f"Bearer {TOKEN}x"})):
            assert "needs its token" in guarded.refusal(path + query, 401, method=method, headers=headers)
    assert guarded.json("", headers=BEARER)["name"] == "zoo"


def test_the_token_in_an_address_becomes_a_cookie_and_leaves_the_address(guarded):
    with guarded.open(f"/?token={TOKEN}&run=a%26b") as response:
        assert (response.status, response.headers["Location"]) == (302, "./?run=a%26b")
        cookie = response.headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert guarded.json("", headers={"Cookie": cookie.partition(";")[0]})["name"] == "zoo"


def test_off_loopback_a_token_is_made_up(zoo_file, monkeypatch):
    monkeypatch.setattr(server, "is_loopback", lambda address: False)
    with server.serving(Runs([zoo_file]), ViewerSettings(), server.listen(server.LOOPBACK, 0)) as url:
        Viewer(url).refusal("/api/runs", 401)
        assert Viewer(url).json(f"/api/runs?{url.partition('?')[2]}")["runs"]


@pytest.mark.parametrize("host", ["elsewhere.test", "localhost.elsewhere.test", "elsewhere.test@localhost", "[", ""])
def test_without_a_token_only_loopback_names_are_answered(zoo, host):
    assert "only as localhost" in zoo.refusal("/api/runs", 403, headers={"Host": host})
    zoo.steer("abort", 403, {"Host": host, "Origin": f"http://{host}"})


@pytest.mark.parametrize("host", ["localhost:9000", "127.0.0.1", "[::1]:9000"])
def test_a_tunnel_may_change_the_port(zoo, host):
    zoo.steer("pause", OBEYED, {"Host": host, "Origin": f"http://{host}"})


@pytest.mark.parametrize("origin", ["http://elsewhere.test", "null", "http://127.0.0.1:1", ""])
def test_another_origin_may_not_steer(zoo, guarded, origin):
    zoo.steer("abort", 403, {"Origin": origin})
    guarded.steer("abort", 403, {"Origin": origin, **BEARER})


def test_even_with_the_token_only_known_hosts_may_steer(guarded):
    assert b"DGSIM_VIZ" in guarded.steer("abort", 403, {"Host": "elsewhere.test", **BEARER})
    guarded.steer("abort", OBEYED, {"Host": "runs.lab.test", "Origin": "https://runs.lab.test", **BEARER})
    guarded.steer("abort", OBEYED, {"Origin": "https://runs.lab.test", **BEARER})  # a proxy that rewrites Host


def test_a_form_or_a_malformed_command_is_refused(zoo):
    zoo.steer("abort", 415, {"Content-Type": "text/plain"})
    assert b"An action is pause" in zoo.steer("explode", 400)
    for pace in (0, -1, "5", 1e300):
        assert b"pace" in zoo.steer("pace", 400, pace=pace)
    zoo.refusal("control", 400, method="POST", body=b"\xff", headers={"Content-Type": "application/json"})


def test_no_path_leads_out_of_the_page(zoo):
    for path in ("/../app.py", "/%2e%2e/app.py", "/..%2fapp.py"):
        zoo.refusal(path, 404)


@pytest.mark.parametrize(
    ("name", "value"),
    [("TOKEN", "short"), ("TOKEN", "a;b" * 9), ("VIZ", "file:///x"), ("BASEMAP", "https://tiles.invalid/{z}.png")],
)
def test_a_malformed_setting_is_named_and_not_quoted(monkeypatch, name, value):
    monkeypatch.setenv(f"DGSIM_{name}", value)
    with pytest.raises(InputError, match=f"DGSIM_{name}") as caught:
        load_viewer_settings()
    assert value not in str(caught.value)


def test_a_taken_port_is_refused_if_it_was_asked_for_and_avoided_if_not(zoo, zoo_file, monkeypatch):
    with pytest.raises(InputError, match="Address already in use"):
        server.listen(server.LOOPBACK, zoo.port)
    monkeypatch.setattr(server, "DEFAULT_PORT", zoo.port)
    with server.listen(server.LOOPBACK, None) as listener:
        assert listener.getsockname()[1] != zoo.port
