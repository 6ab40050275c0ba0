"""The list of runs tells them apart, says what is wrong with each, and holds still."""

import os
import re
import time

import pytest
from playwright.sync_api import expect

import dgsim as dg
from cli.command import MODEL
from dgsim_shared.errors import RunError
from dgsim_stdb.runfile.file import RunFile
from viz.client import viewing


class Folder:
    """As the stdb service keeps one."""

    def __init__(self, path):
        self.path, self._model = path / "runs", path / "walk.py"
        self.path.mkdir()
        self._model.write_text(MODEL)

    def add(self, seed=0, **params):
        out = self.path / "new"
        try:
            dg.run(self._model, params=params, seed=seed, out=out, compiled=False)
        except RunError:
            assert "fail_at" in params
        with RunFile.open(out) as file:
            run_id = file.record().id
        return out.rename(self.path / f"{run_id}.dgsim")


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture
def rows(tab, folder):
    with viewing(folder.path, cluster=True) as viewer:
        tab.open(f"http://127.0.0.1:{viewer.port}/")
        yield tab.page.get_by_role("navigation").get_by_role("link")
        tab.page.close()


def amend(path, **changes):
    with RunFile.open(path, writable=True) as file:
        file.update(**changes)


def test_runs_of_one_model_are_told_apart_and_say_why_they_failed_or_that_they_stalled(tab, folder, rows):
    expect(tab.page.locator("code")).to_have_text("dgsim run MODEL --cluster")
    stalled = folder.add(seed=2**63 - 1)
    amend(stalled, status="running")
    os.utime(stalled, (time.time() - 600,) * 2)
    folder.add(seed=1, walkers=30, mood="<b>wary</b>")
    folder.add(seed=1, fail_at=2)
    expect(rows.locator(".status")).to_have_text(["failed", "done", "waiting"])
    expect(rows.locator("b")).to_have_text(["walk"] * 3)
    expect(rows.locator("small:first-of-type")).to_have_text(
        ["seed 1 · fail_at=2", "seed 1 · walkers=30 · mood=<b>wary</b>", f"seed {2**63 - 1}"]
    )
    expect(rows).to_contain_text([re.compile(rf"started .*{time.localtime().tm_year}.*:\d\d:\d\d")] * 3)
    expect(rows.locator(".reason")).to_contain_text(["tripped", "No interval has ended for 10 minutes."])
    tab.page.set_viewport_size({"width": 360, "height": 700})
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360


def test_rows_keep_their_order_the_focus_and_a_click_while_they_change(tab, folder, rows):
    older, _ = folder.add(seed=1), folder.add(seed=2)
    expect(rows).to_contain_text(["seed 2", "seed 1"])
    rows.last.focus()
    amend(older, status="stopped")
    folder.add(seed=3)
    expect(rows).to_contain_text(["seed 3", "seed 2", re.compile("seed 1.*stopped")])
    expect(rows.last).to_be_focused()

    rows.last.hover()
    tab.page.mouse.down()
    amend(older, status="done")
    folder.add(seed=4)
    for _ in range(2):  # the second is asked for once the first has been dealt with
        with tab.page.expect_response("**/api/runs"):
            pass
    tab.page.mouse.up()
    expect(tab.page).to_have_url(re.compile(f"run={older.stem}"))
    tab.settle()


def test_a_damaged_file_is_listed_as_damaged_and_a_deleted_one_is_not(tab, folder, rows):
    cut, emptied, deleted, _ = (folder.add(seed) for seed in range(4))
    expect(rows).to_have_count(4)
    whole = cut.read_bytes()
    cut.write_bytes(whole[: len(whole) // 2 + 1])
    emptied.write_bytes(b"")
    deleted.unlink()
    expect(rows).to_contain_text(["seed 3"])
    files = tab.panel("Damaged or unreadable").get_by_role("article")
    expect(files).to_have_count(2)
    expect(files.filter(has_text=cut.name)).to_contain_text("is damaged or cut short")
    expect(files.filter(has_text=emptied.name)).to_contain_text("is not a run file. dgsim run writes")
    cut.write_bytes(whole)
    expect(rows).to_contain_text(["seed 3", "seed 0"])
