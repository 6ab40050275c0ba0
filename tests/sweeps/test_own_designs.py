"""A sweep over a table of points, with columns of the user's own, and with its runs kept."""

import json

import numpy as np
import pandas as pd
import pytest

import dgsim as dg
from cli.command import dgsim
from sweeps import drift

MODEL = drift.__file__
POINTS = pd.DataFrame(
    {"push": [0.5, -1.25], "motes": [2, 1200], "wind": list(drift.Wind), "weights": [(1, 2), (0.5, 3)], "note": "007"}
)


@pytest.fixture(scope="module")
def expected():
    return dg.sweep(MODEL, POINTS, seeds=2)


def test_each_row_is_run_with_every_seed(expected):
    assert expected[["motes", "seed"]].values.tolist() == [[2, 0], [2, 1], [1200, 0], [1200, 1]]
    assert expected.digest[3] == dg.run(MODEL, seed=1, params=POINTS.to_dict("records")[1]).digest()


def test_a_repeated_row_gets_the_next_seeds():
    assert list(dg.sweep(MODEL, pd.DataFrame({"push": [1, 2, 1]}), seeds=2, seed=5).seed) == [5, 6, 5, 6, 7, 8]


@pytest.mark.parametrize(
    "text",
    [
        ',push,motes,wind,weights,note\n0,0.5,2,0,"(1, 2)",007\n1,-1.25,1200,1,"(0.5, 3)",007\n',
        "\ufeffMine\r\n\r\nPush;Motes;Wind;Weights;Note\r\n0,5;2;calm;(1,2);007\r\n-1,25;1.200;Gale;[0.5,3];007\r\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_table(expected, tmp_path, text):
    (path := tmp_path / "design.csv").write_bytes(text.encode())
    pd.testing.assert_frame_equal(dg.sweep(MODEL, path, seeds=2), expected)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"psuh": [1]}, {}, "no such parameter.*Did you mean 'push'"),
        ({"push": [1, np.nan]}, {}, "row 1: column 'push' has no value"),
        ({"push": [1, 11]}, {}, "row 1: Parameter push can't be 11"),
        ({"push": []}, {}, "is empty"),
        ({"push": [1]}, {"samples": 2}, "lists its own points"),
        ({"push": [1]}, {"params": {"push": 2}}, "both varied and set"),
        ({"push": [1]}, {"measure": lambda run: 3}, "must return a dict"),
        ({"push": [1]}, {"measure": lambda run: {"all": run.metrics().height}}, "(?s)gave .* for 'all'"),
        ({"push": [1]}, {"keep": MODEL}, "is a file"),
        ({"push": [1]}, {"keep_every": 2}, "kept or measured"),
    ],
)
def test_a_mistake_is_named(columns, options, message):
    with pytest.raises(dg.InputError, match=message):
        dg.sweep(MODEL, pd.DataFrame(columns), **options)


def test_a_measure_adds_columns_and_its_failure_is_one_runs_error():
    def measure(run):
        heights = run.agents("Mote", at=1).height
        return {"second": heights[1], "motes": len(heights), "half": [1, 1.5][len(heights) % 2], "wind": drift.Wind(1)}

    with pytest.warns(UserWarning, match="1 of 3 runs failed.*The measure failed. KeyError"):
        table = dg.sweep(MODEL, {"motes": [1, 2, 3]}, measure=measure, threads=2)
    assert table.second[2] == dg.run(MODEL).agents("Mote", at=1).height[1]
    assert table[["motes__", "half", "wind_"]][1:].values.tolist() == [[2, 1.0, "GALE"], [3, 1.5, "GALE"]]
    assert list(table.digest) == list(dg.sweep(MODEL, {"motes": [1, 2, 3]}).digest)


def test_kept_runs_are_whole_and_are_not_overwritten_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "design.csv").write_text("fail_at,note\n-1,\n1,\n-1,boom\n")
    done = dgsim(tmp_path, "sweep", MODEL, "--design=design.csv", "--keep=runs", "--out=t.csv", "--json", status=1)
    assert json.loads(done.stdout) == {"table": "t.csv", "runs": 3, "failed": 2}
    table = pd.read_csv("t.csv")
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["run-0.dgsim", "run-1.dgsim"]
    assert dg.open(table.file[0]).fork(1).digest() == table.digest[0]
    assert dg.open(table.file[1]).status == "failed" and pd.isna(table.file[2])
    with pytest.raises(dg.InputError, match=r"run-0\.dgsim already exists"):
        dg.sweep(MODEL, keep="runs", seed=4)
    assert dg.open(dg.sweep(MODEL, keep="runs", seed=4, force=True).file[0]).seed == 4
