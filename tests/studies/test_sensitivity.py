"""Indices of functions for which they are known."""

import math
import sys

import numpy as np
import pandas as pd
import pytest

import dgsim as dg
from studies import curve

RANGES = {"a": "0:2", "b": "0:2", "c": "0:2"}


def sensitivity(vary=RANGES, metric="y", **options):
    return dg.sensitivity(curve.__file__, vary, metric, **{"intervals": 1, "threads": 1, "progress": False, **options})


def test_the_ishigami_function_has_its_known_indices():
    found = sensitivity(dict.fromkeys("abc", f"{-math.pi}:{math.pi}"), params={"shape": "ISHIGAMI"}, samples=64)
    assert list(found.columns) == ["S1", "S1_conf", "ST", "ST_conf"] and list(found.index) == ["a", "b", "c"]
    assert (abs(found.S1 - [0.314, 0.442, 0]) < found.S1_conf).all() and (found.S1_conf < 0.4).all()
    assert (abs(found.ST - [0.558, 0.442, 0.244]) < found.ST_conf).all()
    (axes,) = found.plot().axes
    drawn = [label.get_text() for label in axes.get_yticklabels()]
    assert [bar.get_width() for bar in axes.patches] == [*found.S1[drawn], *found.ST[drawn]]
    assert "<table" in found._repr_html_() and "data:image/png" in found._repr_html_()
    assert type(found[["S1"]]) is pd.DataFrame and len(found.runs) == 64 * 5


def test_chance_is_credited_to_no_parameter():
    """The variance is 3 from b, and as much from chance."""
    found = sensitivity({"b": "0:6", "flipped": "false,true"}, params={"noise": math.sqrt(3)}, samples=64)
    assert found.S1["b"] == pytest.approx(0.5, abs=0.17) and found.ST["b"] == pytest.approx(0.5, abs=0.17)
    assert found.ST["flipped"] == 0


def test_morris_gives_the_change_over_each_range_and_leaves_out_samples_that_failed():
    with pytest.warns(UserWarning, match="runs failed|samples are left out") as told:
        found = sensitivity(
            metric=lambda m: m.y[1], method="morris", samples=8, params={"fails_above": 1.5, "noise": 1}
        )
    assert len(told) == 2 and found.runs.value.isna().equals(found.runs.a > 1.5)
    assert list(found.columns) == ["mu_star", "mu_star_conf", "sigma"]
    np.testing.assert_allclose(found, [[4, 0, 0], [2, 0, 0], [0, 0, 0]], atol=1e-9)


def test_a_metric_that_never_varies_has_no_indices():
    with pytest.warns(UserWarning, match="no variation"):
        assert sensitivity({"c": "0:1"}, samples=4).isna().all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "stroke"}, "Did you mean 'strokes'"),
        ({"metric": "nobody"}, "NaN or infinite"),
        ({"params": {"fails_above": -1}}, "(?s)failed.*out of ink"),
        ({"vary": {"a": "0:11"}}, "beyond its limits"),
        ({"method": "sobel"}, "Did you mean 'sobol'"),
        ({"samples": 10**5}, "500,000 runs"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(dg.Error, match=message):
        sensitivity(**{"samples": 4, **options})


def test_a_missing_library_is_named_with_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "SALib", None)
    with pytest.raises(dg.InputError, match=r"needs SALib.*\[study\]"):
        sensitivity()
