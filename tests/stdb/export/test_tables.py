import csv
import os
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dgsim as dg
from dgsim_stdb.export import table_formats
from dgsim_stdb.export.selection import Selection, export
from dgsim_stdb.runfile.file import RunFile
from stdb.fake_run import LABELS, FakeRun, altered


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return dg.open(FakeRun(tmp_path_factory.mktemp("runs") / "a.dgsim", keep_every=2).advance(7).finish())


def exported(run, out, force=False, **selection):
    with RunFile.open(run.path) as file:
        rows = export(file, out, Selection(**selection), force, lambda interval, last: None)
    frame = pd.read_csv(out, float_precision="round_trip") if out.suffix.lower() == ".csv" else pd.read_parquet(out)
    assert len(frame) == rows
    return frame


def test_parquet_holds_what_python_reads(run, tmp_path):
    wolves = exported(run, tmp_path / "a.Parquet", type="Wolf")
    assert wolves.iloc[:, :3].drop_duplicates().values.tolist() == [[7, 420.0, "Wolf"]]
    pd.testing.assert_frame_equal(wolves.iloc[:, 3:-1], run.agents("Wolf"), check_exact=True)
    log = exported(run, tmp_path / "b.parquet", what="log")
    pd.testing.assert_frame_equal(log.drop(columns="geometry"), run.log(), check_exact=True)
    pd.testing.assert_frame_equal(
        exported(run, tmp_path / "c.parquet", what="metrics"), run.metrics(), check_exact=True
    )


def test_every_float_survives_csv(tmp_path):
    values = np.frombuffer(np.random.default_rng(0).bytes(80_000), np.float64)
    values = np.concatenate([values[~np.isnan(values)], [-0.0, 5e-324, np.inf, -np.inf, 0.1 + 0.2]])
    with (tmp_path / "a.csv").open("wb") as stream:
        table_formats.write_csv(stream, [pa.table({"=x": values})], None)
    header, *cells = (tmp_path / "a.csv").read_text().splitlines()
    assert header == "'=x"
    assert np.array([float(cell) for cell in cells]).tobytes() == values.tobytes()


def test_text_in_csv_is_never_a_formula(run, tmp_path):
    exported(run, tmp_path / "a.CSV", type="Animal", where="24 <= id < 32")
    with (tmp_path / "a.CSV").open(newline="", encoding="utf-8") as stream:
        names = [row["name"] for row in csv.DictReader(stream)]
    assert names == [f"'{label}" if label[:1] in ("=", "-", "@") else label for label in LABELS]
    assert set(exported(run, tmp_path / "log.csv", what="log").kind) == {"'=howl", "bite"}


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_with_no_type_all_types_share_one_table(run, tmp_path, name):
    table = exported(run, tmp_path / name)
    assert table.type.value_counts().to_dict() == {"Animal": 40, "Wolf": 13, "Market": 1}
    assert table.id.is_monotonic_increasing
    assert table.price.dropna().tolist() == [0.1 + 0.2]
    assert table.age.notna().tolist() == (table.type == "Wolf").tolist()


def test_with_no_type_a_filter_leaves_out_the_types_that_it_does_not_fit(run, tmp_path):
    assert exported(run, tmp_path / "a.csv", where="age > 100").id.tolist() == [17, 18, 19]
    boxed = exported(run, tmp_path / "b.csv", bbox=(150, -90, -140, 90))
    assert boxed.id.tolist() == run.agents("Animal", bbox=(150, -90, -140, 90)).id.tolist()


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_range_has_its_kept_intervals(run, tmp_path, name):
    table = exported(run, tmp_path / name, type="Wolf", first=1)
    assert table.groupby("interval").size().to_dict() == {2: 18, 4: 16, 6: 14, 7: 13}
    assert table[table.id == 15].lon.tolist() == run.track(15).lon.tolist()[1:]


def test_metrics_and_the_log_can_be_narrowed(run, tmp_path):
    assert exported(run, tmp_path / "a.csv", what="metrics", last=4, where="wolves < 19").interval.tolist() == [2, 3, 4]
    log = exported(run, tmp_path / "b.csv", what="log", first=2, last=4, where="kind == 'bite'", bbox=(2, 0, 3, 0))
    assert log[["interval", "agent"]].values.tolist() == [[2, 21], [4, 21]]


@pytest.mark.parametrize("selection", [{"where": "id < 0"}, {"what": "log", "first": 1, "last": 1}])
def test_an_empty_table_is_a_header_and_no_more(run, tmp_path, selection):
    columns = exported(run, tmp_path / "a.parquet", **selection).columns.drop("geometry")
    exported(run, tmp_path / "a.csv", **selection)
    assert (tmp_path / "a.csv").read_text() == ",".join(columns) + "\n"


@pytest.mark.parametrize(
    ("name", "selection", "cause"),
    [
        ("a.xlsx", {}, "one of .csv, .parquet"),
        ("no/a.csv", {}, "no folder"),
        ("a.csv", {"first": 3, "last": 3}, "nearest kept are 2 and 4"),
        ("a.csv", {"first": 4, "last": 2}, "comes after"),
        ("a.csv", {"last": 99}, "0 to 7"),
        ("a.csv", {"type": "Wlof"}, "Did you mean 'Wolf'"),
        ("a.csv", {"where": "prise > 1"}, "Did you mean 'price'"),
        ("a.csv", {"where": "price == 'high'"}, "^[^\n]*only one is text[^\n]*$"),
        ("a.csv", {"where": "mood == ANGY"}, "^(?s:(?!.*field of Market)).*Did you mean 'ANGRY'"),
        ("a.csv", {"where": "price > energy"}, "is neither a field"),
        ("a.csv", {"what": "log", "type": "Wolf"}, "does not apply"),
        ("a.parquet", {"what": "metrics", "bbox": (0, 0, 1, 1)}, "no position"),
    ],
)
def test_a_bad_request_is_explained_and_writes_nothing(run, tmp_path, name, selection, cause):
    with pytest.raises(dg.InputError, match=cause):
        exported(run, tmp_path / name, **selection)
    assert os.listdir(tmp_path) == []


def test_nothing_is_overwritten_without_force_and_never_the_run(tmp_path):
    run = dg.open(FakeRun(tmp_path / "run.csv").finish())
    (tmp_path / "link.csv").symlink_to(run.path)
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(dg.InputError, match="--force"):
        exported(run, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "mine"
    for name in ("run.csv", "link.csv"):
        with pytest.raises(dg.InputError, match="the run file itself"):
            exported(run, tmp_path / name, force=True)
    assert len(exported(run, tmp_path / "a.csv", force=True)) == 61


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Too many rows to be written in one piece."""
    path = tmp_path_factory.mktemp("runs") / "a.dgsim"
    return dg.open(FakeRun(path, animals=50_000, chunk_size=10_000).advance(3).finish())


def test_a_table_that_is_written_in_pieces_has_every_row_once(large, tmp_path):
    for name in ("a.csv", "a.parquet"):
        table = exported(large, tmp_path / name, type="Animal", first=0)
        assert table.groupby("interval").id.apply(sorted).tolist() == [list(range(at, 50_020)) for at in range(4)]
    assert pq.ParquetFile(tmp_path / "a.parquet").num_row_groups > 1


def test_a_failure_halfway_leaves_the_old_file(large, tmp_path):
    run = dg.open(shutil.copy(large.path, tmp_path))
    altered(run.path, "DELETE FROM blobs WHERE key LIKE '3-%'")
    (tmp_path / "a.parquet").write_text("mine")
    with pytest.raises(dg.InputError, match="damaged"):
        exported(run, tmp_path / "a.parquet", force=True, first=0)
    assert (tmp_path / "a.parquet").read_text() == "mine"
    assert sorted(os.listdir(tmp_path)) == ["a.dgsim", "a.parquet"]
