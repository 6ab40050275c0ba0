"""What a notebook is given to show of a run."""

import base64
import gc
import re
import shutil
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest

import dgsim as dg
from dgsim.api import notebook
from viz.client import Viewer

MARKUP = '<b onclick="x">&'


def spiky_run():
    class Needle(dg.Agent):
        level: float

    model = dg.Model(MARKUP, intervals=600)
    model.metric(MARKUP, dg.Max(Needle, "level"))
    model.metric("nobody", dg.Mean(Needle, "level", where="level < 0"))
    model.setup(lambda world, params: world.spawn(Needle, 1))

    @model.behavior(Needle, compiled=False)
    def twitch(me, ctx):
        me.level = 8.0 * (ctx.interval == 299)

    return dg.run(model, keep_every=600)


@pytest.fixture(scope="module")
def run():
    return spiky_run()


def charts(html):
    return [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'base64,([^"]+)"', html)]


def test_a_run_shows_its_summary_and_charts_with_the_users_text_as_text(run):
    html = run._repr_html_()
    assert run.digest() in html and "&lt;b onclick" in html and "<b " not in html
    assert [chart[0].text for chart in charts(html)] == [MARKUP, "nobody"]


def test_a_chart_keeps_a_peak_of_one_interval(run):
    (chart,) = charts(run.plot(MARKUP)._repr_html_())
    left, top, bottom, right = map(float, re.findall(r"[\d.]+", chart[-2].get("d")))
    line = [(float(x), float(y)) for x, y in re.findall(r"[ML]([\d.]+) ([\d.]+)", chart[-1].get("d"))]
    assert [point for point in line if point[1] != bottom] == [((left + right) / 2, top)]
    assert {"0", "8", "interval 600"} <= {label.text for label in chart}
    assert charts(run.plot("nobody")._repr_html_())[0][-1].get("d") == ""
    with pytest.raises(dg.InputError, match="Did you mean 'nobody'"):
        run.plot("nobdy")


def test_the_viewer_can_be_framed_only_by_those_who_know_its_path(run):
    url = urlsplit(re.search('src="([^"]+)"', run.view()._repr_html_())[1])
    viewer = Viewer(url.geturl())
    assert url.hostname == "127.0.0.1" and len(url.path) > 30
    with viewer.open(f"{url.path}api/runs") as response:
        assert response.status == 200 and "Content-Security-Policy" not in response.headers
    for path in ("/", "/api/runs", f"{url.path[:-2]}/api/runs"):
        viewer.ask(path, 404)
    viewer.ask(f"{url.path}api/runs", 403, headers={"Host": "rebound.example"})


def test_a_temporary_run_lasts_until_later_viewers_close_its_own(run, tmp_path):
    temporary = spiky_run()
    path, url = temporary.path, urlsplit(repr(temporary.view()))
    del temporary
    gc.collect()
    assert Viewer(url.geturl()).json(f"{url.path}api/runs")["runs"][0]["name"] == MARKUP
    for later in range(notebook.MAX_VIEWERS):
        dg.open(shutil.copy(run.path, tmp_path / f"{later}.dgsim")).view()
    gc.collect()
    assert not path.exists()
