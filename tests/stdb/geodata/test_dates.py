"""Dates as programs and spreadsheets write them, in tables, rasters and arrays, and all that is refused."""

import datetime
import re
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine
from scipy.io import netcdf_file

import dgsim as dg
from dgsim_shared.modeling.dates import Dates
from dgsim_shared.modeling.spec_building import describe
from dgsim_shared.records.clock import Clock, date_of
from dgsim_shared.records.spec import Space
from dgsim_stdb.geodata.data_layers import read_array, read_table
from dgsim_stdb.geodata.raster_files import read_raster

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

START = datetime.datetime(2026, 4, 3)
MOMENTS = [START, START + datetime.timedelta(hours=13, minutes=5), datetime.datetime(2026, 4, 13, 0, 30)]
SECONDS = [0, 47_100, 865_800]
PLANE, STACK = Space("plane", 3, 2), np.arange(18.0).reshape(3, 2, 3)


def spec_of(start=START, timezone="Europe/Helsinki", dt=1):
    return describe(dg.Model("m", start=start, timezone=timezone, dt=dt), dg.Params(), 0)


def times_in(source, **options):
    return read_table("rain", source, "when", None, None, Dates(spec_of(**options)))["times"].tolist()


@pytest.fixture
def saved(tmp_path):
    def save(*cells):
        (path := tmp_path / "rain.csv").write_text("when;mm\n" + "".join(f"{cell};1\n" for cell in cells), "utf-8")
        return path

    return save


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S.000",
        "%Y-%m-%d %H:%M+03:00",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M:%S\u202f%p",
        "%d.%m.%Y %H.%M",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y %I:%M %p",
    ],
)
def test_each_way_of_writing_dates_gives_the_same_times(saved, form):
    assert times_in(saved(*(moment.strftime(form) for moment in MOMENTS))) == SECONDS


def test_so_do_the_dates_of_pandas_and_python():
    index = pd.DatetimeIndex(MOMENTS, name="when")
    for column in (index, index.tz_localize("Etc/GMT-3"), index - START, pd.Series(MOMENTS, dtype=object), SECONDS):
        assert times_in({"when": column}) == SECONDS
    assert times_in(pd.Series([1, 2, 3], index, name="mm")) == SECONDS


def test_dots_put_the_day_first_and_times_of_day_count_from_midnight(saved):
    assert times_in(saved("3.4.2026", "4.4.2026")) == [0, 86_400]
    assert times_in(saved("0:00", "08:15:30", "25:10:00")) == [0, 29_730, 90_600]


@pytest.mark.parametrize(
    ("cells", "options", "row", "advice"),
    [
        (["03/04/2026", "04/04/2026"], {}, 2, "could be 2026-04-03, day first, or 2026-03-04, month first"),
        (["13/01/2026", "01/14/2026"], {}, 3, "is not written day first, as other rows are"),
        (["2026-03-04", "13/04/2026"], {}, 3, "is not written year first"),
        (["2026-02-28", "2026-02-30"], {}, 3, "no day of the calendar"),
        (["13/04/59"], {}, 2, "no year of four digits"),
        (["2026-04-03", "soon"], {}, 3, "is not a date"),
        (["2026-04", "2026-05"], {}, 2, "is not a date. Write dates year first"),
        (["0", "600", "soon"], {}, 4, "is not a number"),
        (["2026-04-03 25:00"], {}, 2, "hour above 24"),
        (["2026-04-03", "2026-04-05", "2026-04-04"], {}, 4, "out of order, as it follows 2026-04-05. .*sort"),
        (["2026-04-03", "2026-04-04", "2026-04-04 00:00"], {}, 4, "repeated. Keep one"),
        (["2026-04-03", "", "2026-04-04"], {}, 3, "missing. Fill"),
        (["46115", "46116"], {}, 2, "If that number stands for a date"),
        (["2026-04-03 00:01"], {}, 2, "no value when the run begins"),
        (["2026-03-29 02:00", "2026-03-29 03:00"], {}, 3, "clocks go forward"),
        (["2026-04-03", "2026-10-25 03:30"], {}, 3, r"comes twice.*03:30:00\+03:00 for the first"),
        (["2026-04-03"], {"start": None, "timezone": None}, 2, "start="),
        (["2026-04-03 00:00Z"], {"timezone": None}, 2, "timezone="),
        (["0:00", "7:00"], {"start": MOMENTS[1]}, 2, "time of day or a length of time"),
    ],
)
def test_a_time_that_is_unclear_is_refused_with_its_row(saved, cells, options, row, advice):
    with pytest.raises(dg.InputError, match=rf"rain.csv\), row {row}\b.*{advice}"):
        times_in(saved(*cells), **options)


@pytest.mark.parametrize("top", ["from,to,mm\n", ",to,mm\n", "Rain by district\n\nfrom,to,mm\n"])
def test_a_tables_header_is_found_whatever_its_cells_say(tmp_path, top):
    (path := tmp_path / "rain.csv").write_text(f"{top}north,east,1\nx,y,2\n")
    table = read_table("rain", path, None, None, None, Dates(spec_of()))
    assert (table[".to"].tolist(), table[".mm"].tolist()) == (["east", "y"], [1, 2])


@pytest.mark.parametrize("form", ["csv", "xlsx", "memory"])
def test_truths_and_numbers_with_gaps_are_numbers_in_every_format(tmp_path, form):
    source = pd.DataFrame({"holiday": [True, False, True], "open": [False, None, True], "mm": [1.5, "N/A", 2]})
    source["code"] = ["007", "8", "9"]
    if form != "memory":
        (source.to_csv if form == "csv" else source.to_excel)(path := tmp_path / f"days.{form}", index=False)
        source = path
    table = read_table("days", source, None, None, None, Dates(spec_of()))
    for column, expected in {".holiday": [1, 0, 1], ".open": [0, np.nan, 1], ".mm": [1.5, np.nan, 2]}.items():
        np.testing.assert_array_equal(table[column], np.array(expected), strict=True)
    assert table[".code"].tolist() == ["007", "8", "9"]


@pytest.mark.parametrize("cells", [["03/04/2026"], ["#DIV/0!", "1.5", "2"]])
def test_another_column_that_is_unclear_stays_text_with_a_warning(cells):
    with pytest.warns(UserWarning, match=r"row 0\b.*column 'checked'.*kept as text"):
        table = read_table("rain", {"checked": cells}, None, None, None, Dates(spec_of()))
    assert table[".checked"].tolist() == cells


@pytest.mark.parametrize("name", ["Europe/Helsinki", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Apia"])
def test_the_clock_and_the_dates_agree_with_zoneinfo(name):
    start, dt = datetime.datetime(2011, 1, 1, tzinfo=datetime.UTC), 1800
    clock, dates = Clock(spec := spec_of(start, name, dt)), Dates(spec)
    edges = [int(change // dt) + step for change in clock.changes[1:40] for step in range(-3, 4)]
    for interval in [*edges, *np.random.default_rng(0).integers(0, 3_000_000, 100).tolist()]:
        now, told = (start + datetime.timedelta(0, interval * dt)).astimezone(ZoneInfo(name)), clock.at(interval)
        assert [told[part] for part in ("year", "month", "day", "hour", "weekday")] == [
            *now.timetuple()[:4],
            now.weekday(),
        ]
        if now.replace(fold=1 - now.fold).utcoffset() == now.utcoffset():
            assert dates.seconds(now.replace(tzinfo=None), str) == interval * dt
        else:
            with pytest.raises(dg.InputError, match="comes twice"):
                dates.seconds(now.replace(tzinfo=None), str)


def test_the_calendar_is_pythons():
    for ordinal in [*range(693_500, 694_100), *range(730_000, 731_700), 1, 3_652_059]:
        assert date_of(ordinal) == datetime.date.fromordinal(ordinal).timetuple()[:3]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"start": None}, "start="),
        ({"timezone": "helsinki"}, "Did you mean 'Europe/Helsinki'"),
        ({"timezone": 2}, "takes a name"),
        ({"start": datetime.datetime(2026, 3, 29, 3, 30)}, "`start`: there is no"),
    ],
)
def test_a_time_zone_that_can_not_be_followed_is_refused(options, advice):
    with pytest.raises(dg.InputError, match=advice):
        spec_of(**options)


def test_the_year_needs_a_start(compiled):
    class Dot(dg.Agent):
        year: int

    model = dg.Model("m")
    model.setup(lambda world, _: world.spawn(Dot))

    @model.behavior(Dot)
    def note(me, ctx):
        me.year = ctx.year

    with pytest.raises(dg.Error, match=r"ctx has no 'year'.*start="):
        dg.run(model, 1, compiled=compiled)


def write_bands(path, bands, descriptions=(), west=0):
    shape = {
        "count": len(bands),
        "height": 2,
        "width": 3,
        "dtype": "float64",
        "transform": Affine(1, 0, west, 0, -1, 2),
    }
    with rasterio.open(path, "w", **shape) as file:
        file.write(bands)
        file.scales = [1, 2, 3][: len(bands)]
        for band, text in enumerate(descriptions, 1):
            file.set_band_description(band, text)
    return path


def write_netcdf(path, units, calendar="standard"):
    with netcdf_file(path, "w") as file:
        for name, values in {"time": [0, 13.5, 48], "lat": [1.5, 0.5], "lon": [0.5, 1.5, 2.5]}.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "d", (name,))[:] = values
            file.variables[name].units = {"time": units, "lat": "degrees_north", "lon": "degrees_east"}[name]
        file.variables["time"].calendar = calendar
        file.createVariable("depth", "d", ("time", "lat", "lon"))[:] = STACK
    return path


def raster(source, **options):
    return read_raster("flood", source, None, PLANE, dates=Dates(spec_of()), **options)


def test_a_raster_takes_one_band_or_all_with_their_times(tmp_path):
    path = write_bands(tmp_path / "all.tif", STACK, map(str, MOMENTS))
    files = [write_bands(tmp_path / f"{n}.tif", STACK[[0, n]] * [[[1]], [[(n + 1) / 2]]]) for n in range(3)]
    scaled = STACK * [[[1]], [[2]], [[3]]]
    assert raster(path, band=2)["cells"].tolist() == scaled[1].tolist()
    for source, options in [
        (path, {"times": True}),
        (path, {"times": pd.DatetimeIndex(MOMENTS)}),
        (files, {"times": [str(moment) for moment in MOMENTS], "band": 2}),
        ((scaled, (0, 0, 3, 2)), {"times": np.array(SECONDS)}),
    ]:
        table = raster(source, **options)
        assert (table["bands"].tolist(), table["times"].tolist()) == (scaled.tolist(), SECONDS)


def test_the_time_axis_of_a_netcdf_file_is_in_utc(tmp_path):
    table = raster(write_netcdf(tmp_path / "depth.nc", "hours since 2026-4-2 21:00:0.0"), times=True)
    assert (table["bands"].tolist(), table["times"].tolist()) == (STACK.tolist(), [0, 48_600, 172_800])
    for units, calendar in [("days since 2026-01-01", "360_day"), ("months since 2026-01-01", "standard")]:
        with pytest.raises(dg.InputError, match=r"counts its times as.*times=\[0"):
            raster(write_netcdf(tmp_path / f"{calendar}.nc", units, calendar), times=True)


def test_bands_and_times_that_do_not_fit_are_refused(tmp_path):
    path, other = write_bands(tmp_path / "all.tif", STACK), write_bands(tmp_path / "other.tif", STACK, west=1)
    for source, options, advice in [
        (path, {"times": [0, 1]}, "has 3 bands, and times= has 2. Give one time for each"),
        ([path, path], {"times": [0, 1]}, "has 6 bands.*give band="),
        ([path, other], {"times": [0, 1], "band": 1}, r"other.tif\) has another size, place"),
        ([path, path], {}, "Give each its time"),
        (path, {"times": [0, 2, 1]}, "band 3: the time 1 is out of order"),
        (path, {"times": [0, 0, 1]}, "band 2: the time 0 is repeated"),
        (path, {"times": [1, 2, 3]}, "band 1: .* no value when the run begins"),
        (path, {"times": [0, None, 3]}, "band 2: its time is missing"),
        (path, {"times": ["03/04/2026", "04/04/2026", "05/04/2026"]}, "band 1: '03/04/2026' could be"),
        (path, {"times": True}, "no time axis"),
        (path, {"times": 600}, "takes a list"),
        (path, {"band": 4}, "from 1 to 3, not 4"),
        (path, {"band": 0}, "at least 1"),
        (STACK, {}, "needs band= or times="),
    ]:
        with pytest.raises(dg.InputError, match=advice):
            raster(source, **options)


def test_a_pivots_numbered_zones_are_its_indexes_or_it_is_refused():
    dates, zones = Dates(spec_of()), pd.Series([0, 1, 3])
    with pytest.raises(dg.InputError, match="label 3 would get the index 2"):
        read_array("trips", pivot := pd.crosstab(zones, zones), dates)
    filled = pivot.reindex(index=range(4), columns=range(4), fill_value=0)
    assert read_array("trips", filled, dates)["values"].tolist() == np.diag([1, 1, 0, 1]).tolist()


def test_an_array_keeps_its_kind_of_number_and_refuses_all_else(tmp_path):
    dates, pivoted = Dates(spec_of()), pd.DataFrame({"a": [1, None], "b": [2, 3]}, dtype="Int64")
    for source, expected in [(np.eye(2, dtype=bool),) * 2, (np.uint8([7]), [7]), (pivoted, [[1, 2], [np.nan, 3]])]:
        np.testing.assert_array_equal(read_array("trips", source, dates)["values"], np.array(expected), strict=True)
    assert read_array("trips", MOMENTS, dates)["values"].tolist() == SECONDS
    (table := tmp_path / "trips.csv").write_text("a,b\n1,2\n")
    for source, advice in [
        (table, "model.table"),
        (tmp_path / "none.npy", "there is no file"),
        ([[1, 2], [3]], "one length"),
        (np.array([[1, "two"]], object), "at [0, 1]: 'two' is not a real number"),
        (np.uint64([1, 2**63]), "at [1]: a whole number must fit"),
        ([], "not empty"),
        (5, "It got 5"),
    ]:
        with pytest.raises(dg.InputError, match=re.escape(advice)):
            read_array("trips", source, dates)
