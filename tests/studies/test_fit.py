"""Fits of a model whose right answers are known."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dgsim as dg
from studies import curve

MODEL = curve.__file__
RANGES = {"a": "0:4", "b": "-2:2"}

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def data(seed=10**6, **params):
    return dg.run(MODEL, seed=seed, params=params).metrics()[["interval", "y"]][1:]


def fit(vary=RANGES, **options):
    return dg.fit(MODEL, vary, **{"threads": 1, "progress": False, **options})


@pytest.fixture(scope="module")
def line():
    return data(a=1.5, b=0.5)


@pytest.fixture(scope="module")
def noisy(line):
    return fit(observed=line, params={"noise": 0.5}, budget=120, seeds=2)


def test_numbers_whole_numbers_truths_and_enums_are_found_together():
    truth = {"a": 2.0, "steps": 3, "flipped": True, "shape": "WAVE"}
    vary = {"a": "0:4", "steps": "0:6", "flipped": [False, True], "shape": "line,wave,ridge"}
    found = fit(vary, observed=data(**truth), budget=200)
    assert found.params == truth | {"a": pytest.approx(2, abs=0.05)}
    assert found.loss < 0.02 and len(found.table) <= 200 and found.posterior is None


def test_a_round_shares_its_seeds_and_the_reported_loss_is_from_fresh_ones(noisy, line):
    table = noisy.table
    assert noisy.params == pytest.approx({"a": 1.5, "b": 0.5}, abs=0.35)
    assert (table[table.stage == "search"].groupby("round").seed.nunique() == 2).all()
    check, earlier = table[table.stage == "check"], table[table.stage != "check"]
    assert check.seed.min() > earlier.seed.max() and set(check.a) == {noisy.params["a"]}
    again = dg.sweep(MODEL, params=noisy.params | {"noise": 0.5}, seed=check.seed.min(), seeds=len(check), series=True)
    means = again.y.to_numpy().reshape(-1, 2, 7)[:, :, 1:].mean(axis=1)
    by_hand = np.sqrt(((means - line.y.to_numpy()) ** 2).mean(axis=1)) / line.y.std(ddof=0)
    assert noisy.loss == pytest.approx(by_hand.mean()) and noisy.loss > table.loss.min()


def test_the_picture_has_the_data_over_the_band_and_a_notebook_shows_it(noisy, line):
    (axes,) = noisy.plot().axes
    seen, median = axes.lines
    assert seen.get_xydata().tolist() == line.to_numpy().tolist()
    assert median.get_ydata()[1:] == pytest.approx(line.y, abs=1)
    assert "data:image/png" in noisy._repr_html_()


def test_the_posterior_is_that_of_the_prior_and_the_data():
    """One value seen with a normal error, under a normal prior: the mean is 1, and the deviation 0.71."""
    seen = pd.DataFrame({"interval": [1], "y": [2.0]})
    options = {"params": {"a": 0, "noise": 1}, "intervals": 1, "method": "abc", "budget": 400, "seed": 400}
    found = fit({"b": stats.norm(0, 1)}, observed=seen, **options)
    b, weights = found.posterior.b, found.posterior.weight
    assert weights.sum() == pytest.approx(1) and found.table.weight.sum() == pytest.approx(1)
    assert (mean := b @ weights) == pytest.approx(1, abs=0.3)
    assert math.sqrt((b - mean) ** 2 @ weights) == pytest.approx(0.71, abs=0.2)
    assert found.table.seed.is_unique and len(found.table) == 400
    assert "90% from" in repr(found) and len(found.plot().axes) == 2


@pytest.mark.parametrize("method", ["optimize", "abc"])
def test_parameters_of_which_only_the_product_counts_get_a_warning(method):
    options = {"params": {"shape": "RIDGE"}, "method": method, "budget": 200}
    with pytest.warns(UserWarning, match="can't tell a and b apart.*lower b"):
        fit({"a": "2:4", "b": "2:4"}, observed=data(a=3, b=3, shape="RIDGE"), **options)


def test_a_best_value_on_a_bound_gets_a_warning(line):
    with pytest.warns(UserWarning, match="best a lies on the upper bound of its range, 1"):
        assert fit({"a": "0:1"}, observed=line, budget=40).params["a"] == pytest.approx(1, abs=0.05)


def test_failed_rejected_and_senseless_runs_are_marked_and_the_search_goes_on():
    def loss(metrics):
        return math.nan if 2.5 < metrics.y[4] < 3.2 else abs(metrics.y[4] - 1.5)

    with pytest.warns(UserWarning) as told:
        found = fit({"a": "0:4"}, loss=loss, accept="y[4] > 0.8", params={"fails_above": 3.2}, budget=70)
    assert [re.sub(r"\d+", "N", str(each.message))[:19] for each in told] == [
        "Some candidates cou",
        "N of N runs failed,",
    ]
    table = found.table
    assert found.params["a"] == pytest.approx(1.5, abs=0.1)
    assert table.accepted.equals(table.a.between(0.8, 3.2)) and table.error.notna().equals(table.a > 3.2)
    assert table.loss.notna().equals(table.a.between(0.8, 2.5))


def test_the_table_is_not_written_over_the_data(line, tmp_path):
    line.to_csv(path := tmp_path / "seen.csv", index=False)
    with pytest.raises(dg.InputError, match="--observed and --out both name"):
        fit(observed=path, out=path, force=True, budget=12)
    assert list(pd.read_csv(path)) == ["interval", "y"]


def test_a_run_that_stopped_keeps_its_last_values_with_nothing_logged():
    seen = []
    fit({"flipped": [False, True]}, loss=lambda m: seen.append(m) or 0, params={"stops_at": 1}, budget=12)
    assert seen[0].y.tolist() == [0, -2, -1, 0, 1, 1, 1] and seen[0].strokes.tolist() == [0, 1, 1, 1, 1, 0, 0]
    assert seen[0].both.equals(seen[0].y + seen[0].strokes) and seen[0].time[6] == 6 * curve.DAY_S


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"a": "0:11"}}, "a go beyond its limits.* can't be 11"),
        ({"vary": {"steps": "-1:4"}}, "steps go beyond its limits"),
        ({"vary": {"noise": stats.norm(1, 1)}}, "noise go beyond its limits.*truncnorm"),
        ({"vary": {"shape": "line,wiggle"}}, "can't be wiggle"),
        ({"vary": {"a": [1]}}, "two or more different values"),
        ({"vary": {"flipped": stats.uniform()}}, "List its values"),
        ({"vary": {"a": (0, 4)}}, 'Write "0:4" for the range, or "0,4" for just'),
        ({"vary": {"steps": [0, 5]}}, 'Write "0:5" for the range'),
        ({"vary": {}}, "Name a parameter"),
        ({"params": {"nose": 1}}, "Did you mean 'noise'"),
        ({"params": {"noise": -1}}, "noise can't be -1"),
        ({"params": {"a": 1}}, "both varied and set"),
        ({"loss": None}, "something to come close to"),
        ({"loss": lambda m: math.nan}, "The loss is nan at a="),
        ({"loss": None, "observed": pd.DataFrame({"interval": [1], "nobody": [1]})}, "model's nobody is NaN"),
        ({"loss": lambda m: m.y}, "one number.*whole column"),
        ({"loss": lambda m: m.why}, "(?s)`loss` failed.*why.*test_fit.py"),
        ({"loss": "why.max()"}, "'why' is not defined"),
        ({"loss": "y.max() ^ 2"}, r"(?s)Can't work out 'y.max\(\) \^ 2'.*\*\* 2"),
        ({"accept": "not strokes.max()"}, "True or False"),
        ({"accept": "y > 1"}, "True or False"),
        ({"accept": "y.max() > 99", "budget": 20}, "None of the first .* was accepted"),
        ({"params": {"fails_above": -1}}, "(?s)first runs all failed.*out of ink"),
        ({"method": "abc", "seeds": 2}, "Drop --seeds"),
        ({"method": "ABC"}, "Did you mean 'abc'"),
        ({"budget": 20, "seeds": 2}, "at least 24"),
    ],
)
def test_a_mistake_is_told_before_the_budget_is_spent(options, message, tmp_path):
    (gate := tmp_path / "gate").touch()
    with pytest.raises(dg.Error, match=message):
        fit(**{"loss": "y.max()", **options, "params": {"gate": str(gate), **options.get("params", {})}})
    assert not (log := tmp_path / "gate.log").exists() or len(log.read_text()) <= 16
