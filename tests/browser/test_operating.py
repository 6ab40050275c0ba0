"""What an operator sees when a service stops or freezes, with a token, and behind a proxy."""

import re
import signal
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import dgsim as dg
from browser.orbit import SOURCE, assert_shows, command
from browser.tls_proxy import PATH, tls_proxy
from cluster.harness import eventually
from viz.client import viewing
from viz.watched import watched

TOKEN, NEW_TOKEN = "correct-horse-battery", "another-horse-entirely"


@pytest.fixture
def live(cluster, tmp_path):
    """A paused run of the cluster's."""
    (tmp_path / "model.py").write_text(SOURCE.replace("orbit", "operated"))  # other tests look for theirs by name
    live = dg.start(tmp_path / "model.py", intervals=6, paused=True, compiled=False, cluster=True)
    yield live
    cluster.scale(stdb=1)
    live.abort()
    eventually(cluster.is_empty)


def give_token(tab, token):
    tab.page.get_by_label("Token").fill(token)
    tab.press("Open")


def forgive(tab, *causes):
    """Chromium logs every request that fails."""
    tab.page.close()
    tab.errors = [error for error in tab.errors if not any(cause in error for cause in causes)]


def test_every_page_says_that_stdb_is_down_or_frozen(tab, cluster, live, tmp_path):
    alert = tab.page.get_by_role("alert")
    with command(tmp_path, "viz", "--dir", cluster.runs, "--port", 0) as url:
        tab.open(url)
        row = tab.page.get_by_role("navigation").get_by_role("link").first
        expect(row).to_contain_text("paused")
        assert cluster.terminate("stdb").wait() == 0
        expect(row.locator(".status")).to_have_text("waiting")
        expect(row.locator(".reason")).to_have_text("No stdb service is running. Start one with dgsim stdb.")

        tab.page.get_by_role("link", name="Cluster", exact=True).click()
        tab.status("1 problem")
        expect(tab.panel("Runs")).to_contain_text("The stdb service is down")
        tab.page.go_back()
        row.click()
        tab.status("waiting")
        expect(alert).to_have_text("No stdb service is running. Start one with dgsim stdb.")
        expect(alert.locator("code")).to_have_text("dgsim stdb")
        tab.settle()

        cluster.scale(stdb=1)
        tab.status("paused")
        (stdb,) = cluster.processes["stdb"]
        stdb.send_signal(signal.SIGSTOP)
        try:
            expect(alert).to_contain_text("The stdb service is silent")
        finally:
            stdb.send_signal(signal.SIGCONT)
        tab.status("paused")
        expect(alert).to_have_count(0)
        tab.page.close()


def test_the_figures_dim_while_the_viewer_is_frozen(tab, cluster, tmp_path):
    with watched(tmp_path, "viz", "--dir", cluster.runs, "--port", 0) as (process, viewer):
        tab.open(f"http://127.0.0.1:{viewer.port}/?cluster")
        tab.status("healthy")
        process.send_signal(signal.SIGSTOP)
        tab.status("offline")
        expect(tab.page.locator(".report")).to_have_css("opacity", "0.4")
        expect(tab.page.get_by_role("alert")).to_contain_text("Lost the server")
        process.send_signal(signal.SIGCONT)
        tab.status("healthy")
        expect(tab.page.locator(".report")).to_have_css("opacity", "1")
        tab.page.close()


def test_a_page_asks_for_the_token_and_for_a_new_one_and_comes_back_to_its_place(tab, tmp_path):
    (tmp_path / "orbit.py").write_text(SOURCE)
    path = dg.run(tmp_path / "orbit.py", intervals=4, compiled=False, out=tmp_path / "orbit.dgsim").path
    with viewing(path, token=TOKEN) as viewer:
        tab.open(f"http://127.0.0.1:{viewer.port}/?at=2")
        give_token(tab, NEW_TOKEN)
        expect(tab.page.get_by_role("alert")).to_contain_text("That token is wrong")
        give_token(tab, f" {TOKEN} ")
        assert_shows(tab, 2)
    with viewing(path, port=viewer.port, token=NEW_TOKEN):
        expect(tab.page.get_by_role("alert")).to_contain_text("out of date")
        give_token(tab, NEW_TOKEN)
        assert_shows(tab, 2)
        assert "horse" not in tab.page.url
        forgive(tab, "401", "net::ERR_")


def test_a_clusters_run_is_steered_and_forked_behind_a_tls_proxy_under_a_path(
    tab, cluster, live, tmp_path, monkeypatch
):
    with tls_proxy(tmp_path) as proxy, ExitStack() as viz:
        monkeypatch.setenv("DGSIM_VIZ", proxy.url)
        monkeypatch.setenv("DGSIM_TOKEN", TOKEN)
        url = viz.enter_context(command(tmp_path, "viz", "--dir", cluster.runs, "--port", 0))
        proxy.viewer_port = urlsplit(url).port
        tab.open(proxy.url)
        give_token(tab, TOKEN)
        tab.page.get_by_role("link", name="Cluster", exact=True).click()
        (cookie,) = tab.page.context.cookies()
        assert (cookie["secure"], cookie["path"]) == (True, PATH.rstrip("/"))
        tab.page.get_by_role("article").get_by_role("link").click()
        tab.status("paused")
        for interval in (1, 2):
            tab.press("Step the run")
            assert_shows(tab, interval)
        tab.page.get_by_label("Limit on the run's pace").select_option("30")
        parent = tab.page.url

        tab.press("Fork at this interval")
        expect(tab.page.locator(".lineage")).to_contain_text(re.compile("Fork of .* at 2"))
        tab.status("paused")
        expect(tab.page.get_by_label("Limit on the run's pace")).to_have_value("30")
        tab.press("Resume the run")
        tab.status("done")
        assert_shows(tab, 6)
        child = re.search("run=(\\w+)", tab.page.url)[1]
        unbroken = dg.run(tmp_path / "model.py", intervals=6, compiled=False)
        assert dg.open(cluster.runs / f"{child}.dgsim").digest() == unbroken.digest()

        tab.open(parent)
        tab.status("paused")
        assert_shows(tab, 2)
        viz.close()
        tab.status("offline")
        expect(tab.page.get_by_role("alert")).to_have_text("Lost the server. Trying again…")
        forgive(tab, "401", "502")
    assert set(proxy.strays) <= {"/favicon.ico"}
