"""The cluster page, on a real cluster that is held at a known point."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from browser.orbit import command
from cluster.cable import Cable
from cluster.foragers import HELD_AT, INTERVALS, Foragers

SOME = re.compile("^[1-9]")
MARKUP = "<img src=x>" + "w" * 60


def total(tab, name):
    return tab.page.locator(f"dt:text-is('{name}') + dd data")


def rows(tab, panel):
    return tab.panel(panel).locator("tbody tr")


def test_the_page_follows_a_run_and_its_workers(tab, cluster, tmp_path):
    with closing(Foragers(tmp_path)) as foragers, command(tmp_path, "viz", "--dir", cluster.runs, "--port", 0) as url:
        foragers.path.write_text(foragers.path.read_text().replace('"foragers"', repr(MARKUP)))
        tab.open(url)
        tab.page.get_by_role("link", name="Cluster", exact=True).click()
        tab.status("healthy")
        expect(tab.panel("Runs")).to_contain_text("No run is under way.")
        expect(rows(tab, "Services").locator("th")).to_have_text(["coordinator", "stdb", "viz"])
        expect(total(tab, "Redis memory")).to_contain_text("MiB")

        client, _ = foragers.submit_and_hold()
        card = tab.page.get_by_role("article")
        expect(card.get_by_role("link")).to_have_text(MARKUP)
        expect(card).to_contain_text(f"Interval {HELD_AT} of {INTERVALS}")
        expect(total(tab, "In flight")).to_have_text("1")
        expect(total(tab, "Load")).to_have_text("100%")
        expect(rows(tab, "Workers")).to_contain_text([f":{cluster.processes['worker'][0].pid}100%1 of 1"])
        (seconds,) = (run.seconds for run in cluster.status().runs)
        widths = card.locator(".spent .bar span").evaluate_all("all => all.map((s) => s.getBoundingClientRect().width)")
        whole = card.locator(".spent .bar").bounding_box()["width"]
        assert widths == pytest.approx([whole * part / sum(seconds.values()) for part in seconds.values()], abs=1)
        expect(card.locator(".spent li")).to_contain_text(list(seconds))

        expect(card).to_contain_text(f"for Forager agent 0 in interval {HELD_AT}.", timeout=30_000)
        expect(card.locator("code")).to_have_text(f"dgsim abort {foragers.record().id}")

        tab.page.set_viewport_size({"width": 360, "height": 700})
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 360

        card.get_by_role("link").focus()
        cluster.scale(worker=0)
        tab.status("1 problem")
        expect(tab.page.get_by_role("alert")).to_contain_text("No worker is running")
        expect(total(tab, "Tasks waiting")).not_to_have_text("0")
        expect(rows(tab, "Queues").filter(has_text="dgsim.tasks").locator("td")).to_have_text([SOME, "0", "0"])
        expect(card.get_by_role("link")).to_be_focused()

        cluster.scale(worker=1)
        tab.status("healthy")
        expect(total(tab, "Retries")).not_to_have_text("0")
        foragers.release()
        assert client.wait() == 0
        expect(card).to_have_count(0)
        tab.page.close()


def test_the_page_says_when_the_broker_is_away_and_carries_on(tab, cluster, tmp_path, monkeypatch):
    with closing(Cable(cluster.settings["DGSIM_BROKER"])) as cable:
        monkeypatch.setenv("DGSIM_BROKER", cable.url)
        with command(tmp_path, "viz", "--dir", cluster.runs, "--port", 0) as url:
            tab.open(f"{url}?cluster")
            tab.status("healthy")
            cable.cut()
            tab.status("offline")
            expect(tab.page.get_by_role("alert")).to_contain_text("broker at 127.0.0.1")
            expect(tab.page.get_by_role("alert")).not_to_contain_text(re.compile("`|Error|Errno"))
            cable.mend()
            tab.status("healthy")
            expect(tab.page.get_by_role("alert")).to_have_count(0)
            tab.page.close()
    tab.errors = [error for error in tab.errors if "503" not in error]
