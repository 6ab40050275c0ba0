"""An observed table as people save it, and what is refused in one."""

import math
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import dgsim as dg
from dgsim.studies.observations import Observations
from dgsim.studies.series import Series
from dgsim_shared.modeling.spec_building import describe
from studies import curve

SPEC = describe(curve.model, curve.Params(), 0)
METRICS = ["y", "in_bed"]
VALUES = {"y": [1.5, math.nan], "in_bed": [1200, 7]}
DATES = pd.to_datetime(["2026-01-11", "2026-01-14"])


def read(source, tmp_path):
    if isinstance(source, str):
        (path := tmp_path / "seen.csv").write_bytes(source.encode())
        source = path
    observed = Observations(source, METRICS)
    return observed.intervals(SPEC, 6).tolist(), observed.columns


@pytest.mark.parametrize(
    "source",
    [
        "interval,y,in_bed\n1,1.5,1200\n4,,7\n",
        ",time,y,in_bed,\n0,86400,1.5,1200,\n1,345600,NA,7,\n2,999,,,\n",
        "\ufeffBoys in bed, 2026\r\n\r\nDate;Y;In bed\r\n11.1.2026;1,5;1.200\r\n14.1.2026;;7\r\n",
        'date\ty\tin_bed\n1/11/2026\t1.5\t"1,200"\n1/14/2026\t\t7\n',
        "Date,interval,y,in_bed\n11 Jan 2026,1,1.5,1200\n14 Jan 2026,4,,7\n",
        pd.DataFrame(VALUES, DATES),
        pd.DataFrame(VALUES, pd.Index([1, 4], name="interval")),
    ],
)
def test_every_spelling_gives_the_same_data(source, tmp_path):
    np.testing.assert_equal(read(source, tmp_path), ([1, 4], VALUES))


def test_so_does_a_spreadsheet(tmp_path):
    pd.DataFrame({"Date": DATES, **VALUES}).to_excel(path := tmp_path / "seen.xlsx", startrow=2, index=False)
    np.testing.assert_equal(read(path, tmp_path), ([1, 4], VALUES))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("interval,in_bd\n1,2", "column 'in_bd'.*no such metric.*Did you mean 'in_bed'"),
        ("day,y\n1,2", "does not say when"),
        ("interval,y,Y\n1,2,3", "two columns for 'y'"),
        ("interval,y\n1,2\n9,3", "row 3: interval '9' is beyond the run.*--intervals 9"),
        ("time,y\n100,2", "row 2: time '100' falls between two intervals"),
        ("date,y\n2026-01-09,2", "before the run begins"),
        ("date,y\n1/11/2026,2", "could be"),
        ("date,y\n3,2", "is not a date"),
        ("interval,time,y\n1,0,2", "not the same moment"),
        ("interval,y\n,2", "row 2: interval '' is not a time"),
        ("interval,y\n1,many", "'many' is not a number"),
        ("interval,y\n1,inf", "infinite"),
        ("interval,y\n1,", "no values to fit"),
    ],
)
def test_a_mistake_is_named_with_its_row(text, message, tmp_path):
    with pytest.raises(dg.InputError, match=message):
        read(text, tmp_path)


def test_each_column_counts_in_its_own_scale():
    table = pd.DataFrame({"interval": [0, 1, 2], "spread": [1, 5, None], "level": -0.1, "none": 0})
    runs = [Series({name: np.full(3, value) for name in table.columns}, 1.0, 2) for value in (2.0, 4.0)]
    errors = Observations(table, table.columns[1:]).errors(runs, np.arange(3))
    assert errors == pytest.approx({"spread": 2 / 2, "level": 3.1 / 0.1, "none": 3})


def test_a_fit_to_dates_is_drawn_on_dates():
    seen = pd.DataFrame({"date": DATES, "y": [-2, 1]})
    found = dg.fit(curve.__file__, {"shape": "line,wave"}, observed=seen, budget=12, progress=False)
    assert (found.params, found.loss) == ({"shape": "LINE"}, 0)
    assert found.plot().axes[0].lines[0].get_xdata()[1] == np.datetime64(datetime(2026, 1, 14))
