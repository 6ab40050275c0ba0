"""Why?, for the chosen agent."""

from playwright.sync_api import expect

import dgsim as dg
from browser.orbit import command
from explaining import pasture

WOLF = "#ff00ff"


def test_why_tells_the_interval_that_led_here_and_leads_on_to_a_rival(tab, tmp_path):
    (tmp_path / "pasture.py").write_text(f'{pasture.SOURCE}\nmodel.show(Wolf, color="{WOLF}", size=12)')
    dg.run(tmp_path / "pasture.py", out=tmp_path / "a.dgsim", compiled=False)
    why = tab.panel("Why")
    with command(tmp_path, "replay", "a.dgsim", "--allow-fork", "--no-browser", "--port", 0) as url:
        tab.open(f"{url}&at=1")
        tab.settle(1)
        tab.click(tab.look().spots(WOLF)[-1])
        tab.press("Why?")
        expect(why.get_by_role("heading")).to_have_text("Wolf 1, from interval 0 to 1")
        expect(why).to_contain_text("claimed Sheep 3 (priority 1) and lost to Wolf 0 (priority 2)")
        why.get_by_role("button", name="Sheep 3").first.click()
        expect(why).to_contain_text("name = '<b>Dolly'")
        why.get_by_role("button", name="Wolf 0").first.click()
        expect(tab.panel("Agent").get_by_role("heading")).to_have_text("Wolf 0")
        tab.press("The interval after")
        expect(why.get_by_role("heading")).to_have_text("Wolf 0, from interval 1 to 2")
        tab.page.keyboard.press("Escape")
        expect(why).to_be_hidden()
        expect(tab.panel("Agent")).to_be_visible()
        tab.page.close()
