import pandas as pd
import pytest


def check(names):
    assert names["fit"].params == pytest.approx({"beta": 1.67, "gamma": 0.44}, rel=0.15)
    assert names["shares"].ST["gamma"] > names["shares"].ST["beta"] > 0.05
    assert pd.read_csv("abc.csv").weight.sum() == pytest.approx(1)
