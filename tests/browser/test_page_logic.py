"""The page's pure functions, run in Node with no browser."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from surroundings import lacking_program

WEB = Path(__file__).parents[2] / "services" / "viz" / "web"
MODULES = "clocks", "colors", "fork-plan", "format", "nearest", "schema", "selection", "traces"
DAY_S = 86_400


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Gives the value of a script's `return`. The script sees all that the modules export, and its `given`."""
    if not (node := shutil.which("node")):
        lacking_program("node is not on PATH")
    bundle = tmp_path_factory.mktemp("page") / "page.cjs"
    entry = "".join(f'export * from "./src/{name}";' for name in MODULES)
    build = [WEB / "node_modules" / ".bin" / "esbuild", "--bundle", "--format=cjs", f"--outfile={bundle}"]
    subprocess.run(build, input=entry, cwd=WEB, text=True, check=True, capture_output=True)

    def run(script, given=None):
        program = f"""Object.assign(globalThis, require({json.dumps(str(bundle))}));
            (async (given) => {{ {script} }})({json.dumps(given)}).then(JSON.stringify).then(console.log);"""
        return json.loads(
            subprocess.run([node], input=program, encoding="utf-8", stdout=subprocess.PIPE, check=True).stdout
        )

    return run


def test_the_clock_counts_in_the_unit_of_the_models_step(page):
    steps = {365.25 * DAY_S: "60 years", 365 * DAY_S: "60 years", 365.25 * DAY_S / 12: "5 years", 7 * DAY_S: "420 d"}
    steps |= {DAY_S / 2: "30 d 00:00:00", 10: "00:10:00"}
    script = "return given.map((dt) => formatTime({ dt, start: null, space: { kind: 'earth' } }, 60))"
    assert page(script, list(steps)) == list(steps.values())


def test_a_field_is_never_short_of_a_whole_digit_and_its_commas_only_part_numbers(page):
    cases = [
        ("float", "1234.56", "1234.56"),
        ("float", "123456789.125", "123456789.13"),
        ("float", "0.30000000000000004", "0.3"),
        ("float", "-inf", "-inf"),
        ("int", "12345678901234567", "12345678901234567"),
        ("vector", "[1234.56, 2000, nan, 1.23456789e+20]", "[1234.56, 2000, nan, 1.23457e+20]"),
    ]
    assert page("return given.map(([kind, text]) => formatField({ kind }, text))", cases) == [
        shown for *_, shown in cases
    ]


def test_a_typed_list_loses_no_digit(page):
    typed = ['[9007199254740993,-Infinity,0.12345678901234568,true,"inf 12345678901234567"]', "(1, inf)"]
    sent = [["9007199254740993", "-Infinity", 0.12345678901234568, True, "inf 12345678901234567"], "(1, inf)"]
    assert page("return given.map(readLiteral)", typed) == sent


def test_a_fork_is_explained_and_has_a_way_on(page):
    done = {"status": "done", "interval": 57, "kept": [[0, 50, 10], [57, 57, 1]], "stop": "ill == 0"}
    going = done | {"status": "running", "stop": None, "paused": False, "steerable": True}
    entries = [{"interval": interval} for interval in (5, 20, 57)]
    cases = [(done, [], 20), (done, [], 57), (done | {"interval": 0, "kept": [[0, 0, 1]]}, [], 0), (going, entries, 20)]
    plain, ended, stillborn, live = page("return given.map((each) => planFork(...each))", cases)
    assert plain == {"caveats": [], "ways": [{"label": "Fork at 20", "at": 20}]}
    assert "`ill == 0`" in ended["caveats"][0]
    assert [way["at"] for way in ended["ways"]] == [50]
    assert (stillborn["ways"], stillborn["caveats"][-1]) == ([], "Start a new run, with other parameters.")
    assert "the 2 interventions made at 20 or later, 1 still pending" in live["caveats"][0]
    assert [way.get("pausesParent", False) for way in live["ways"]] == [False, True]


def test_the_nearest_agent_may_be_across_an_edge(page):
    script = """
        const data = new Uint8Array(Uint32Array.from([0.01, 0.5, 0.9, 0.5], (share) => share * 2 ** 32).buffer);
        const population = { count: 2, position: { offset: 0 } };
        return given.map(([box, space, x]) => nearestRow({ data, box }, population, space, { x, y: 0 }));
    """
    plane = {"kind": "plane", "width": 100, "height": 100, "wrap": False}
    board, globe = [0, 0, 100, 100], [-180, -90, 360, 180]
    assert page(script, [(board, plane, 99), (board, plane | {"wrap": True}, 99), (globe, {"kind": "earth"}, 179)]) == [
        1,
        0,
        0,
    ]


def test_edits_join_a_step_chart_in_order_and_before_what_is_logged_at_their_time(page):
    trace = {"id": 7, "times": [0, 4, 5], "values": [20, 19, 18]}
    edits = [(2, [7], {"stock": "30"}), (2, [6, 7], {"stock": [1, 31]}), (2, [6], {"stock": 0}), (3, [7], {"sold": 0})]
    entries = [
        {"interval": at, "action": {"action": "set", "agents": ids, "fields": fields}} for at, ids, fields in edits
    ]
    edited = page("return withEdits(given[0], 'stock', given[1], 2)", [trace, entries])
    assert (edited["times"], edited["values"]) == ([0, 4, 4, 4, 5], [20, 30, 31, 19, 18])


def test_a_long_trail_is_filled_in_back_from_the_interval_shown(page):
    script = """
        globalThis.fetch = async (url) => {
          const query = new URL(url, "http://viewer.invalid").searchParams;
          const [from, to] = [Number(query.get("from") ?? 0), Number(query.get("to") ?? 9950)];
          const step = query.has("from") ? 2 : 50;
          const intervals = Array.from({ length: (to - from) / step + 1 }, (_, n) => from + n * step);
          if (intervals.length > 200) throw new Error("The server would have thinned this.");
          return Response.json({ intervals, fields: {} });
        };
        const state = { interval: 9950, kept: [[0, 9950, 2]] };
        let shown = given[0];
        const selection = new Selection("run", 1, () => selection.follow(state, shown, true), console.log);
        const gaps = [];
        for (shown of given) {
          selection.follow(state, shown, true);
          while (selection.fetching) await new Promise(setImmediate);
          const recent = selection.moments.filter(({ interval }) => interval > shown - 2000 && interval <= shown);
          gaps.push([recent.filter(({ follows }) => follows).length, selection.moments.length < 2400]);
        }
        return [gaps, selection.moments[1].follows];
    """
    assert page(script, [9950, 7000, 4000]) == [[[1000, True]] * 3, False]


def test_two_runs_are_matched_by_date_if_both_have_one(page):
    cases = [
        ("2026-03-01T00:00:00", "2026-03-02T06:00:00", 30),
        ("2026-03-01T00:00:00+02:00", "2026-03-01T00:00:00-01:00", 3),
        ("2026-03-01T05:00:00+02:00", "2026-03-01T00:00:00", -5),
        (None, "2026-03-02T06:00:00", 0),
    ]
    script = "return given.map(([a, b]) => matchClocks({ start: a, dt: 3600 }, { start: b, dt: 1800 }))"
    assert page(script, cases) == [{"offset": offset, "stretch": 0.5} for *_, offset in cases]


def test_no_two_members_have_one_colour_or_one_like_a_named_members(page):
    colors = page("return distinct(['#ff5a52', ...Array(29)], ['#56b4f5'])")
    rgb = np.array([list(bytes.fromhex(color[1:])) for color in [*colors, "#56b4f5", "#808080"]])
    assert colors[0] == "#ff5a52"
    assert pdist(rgb).min() > 35
