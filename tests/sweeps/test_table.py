"""A sweep's table says what single runs say."""

import csv
from pathlib import Path

import pandas as pd
import pytest

import dgsim as dg
from cli.command import dgsim, summary
from sweeps import drift

MODEL = drift.__file__


def test_ten_replicates_differ_and_are_the_same_ten_next_time():
    first = dg.sweep(MODEL, seeds=10, seed=42, threads=1)
    assert list(first.seed) == list(range(42, 52))
    assert first.digest.nunique() == first.height.nunique() == 10
    pd.testing.assert_frame_equal(first, dg.sweep(MODEL, seeds=10, seed=42, threads=3))
    assert first.digest[9] == dg.run(MODEL, seed=51).digest()


def test_a_row_given_to_dgsim_run_has_its_digest(tmp_path):
    (tmp_path / "fixed.toml").write_text("motes = 5\nwind = 0\nnote = 'x'")
    flags = ["--vary", "wind=calm,gale", "--vary", "weights=(1,2),(0.1,3)", "--vary", "push=-1:1", "--samples", 2]
    flags += ["--scenario", "fixed.toml", "--set", "note=a, b", "--seeds", 2, "--intervals", 3, "--out", "t.csv"]
    assert dgsim(tmp_path, "sweep", MODEL, *flags).stdout == "t.csv: 16 runs\n"
    assert {path.name for path in tmp_path.iterdir()} == {"fixed.toml", "t.csv"}
    with (tmp_path / "t.csv").open() as file:
        row = list(csv.DictReader(file))[-1]
    assert (row["run"], row["motes"], row["wind"], row["note"], row["error"]) == ("15", "5", "GALE", "a, b", "")
    settings = [f"--set={name}={row[name]}" for name in drift.Params.model_fields]
    alone = summary(tmp_path, "run", MODEL, *settings, "--seed", row["seed"], "--intervals", row["intervals"])
    assert (alone["digest"], alone["metrics"]) == (row["digest"], {"height": float(row["height"]), "motes": 5})


def test_a_series_has_each_runs_metrics_at_every_interval(tmp_path):
    table = dg.sweep(MODEL, {"push": [0, 2]}, intervals=4, series=True, out=tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(table, pd.read_parquet(tmp_path / "t.parquet"))
    alone = dg.run(MODEL, 4, params={"push": 2}).metrics().rename(columns={"motes": "motes_"})
    pd.testing.assert_frame_equal(table[table.run == 1][alone.columns].reset_index(drop=True), alone)


def test_a_failed_run_is_a_row_with_its_error(tmp_path):
    flags = "--vary", "note=fine,boom", "--vary", "fail_at=-1,1", "--out", "t.parquet"
    said = dgsim(tmp_path, "sweep", MODEL, *flags, status=1).stderr
    assert "3 of 4 runs failed" in said
    table = pd.read_parquet(tmp_path / "t.parquet")
    assert list(table.error.isna()) == list(table.digest.notna()) == list(table.height.notna()) == [1, 0, 0, 0]
    assert "fell" in table.error[1] and table.intervals[1] == 1
    assert "no motes today" in table.error[3] and "drift.py, line" in table.error[3]
    with pytest.warns(UserWarning, match="1 of 1 runs failed"):
        assert list(dg.sweep(MODEL, {"fail_at": [1]}, series=True).interval) == [0, 1]


def test_a_model_that_does_not_compile_makes_no_table(tmp_path):
    (tmp_path / "bad.py").write_text(Path(MODEL).read_text().replace("ctx.rng.random()", "me.hieght"))
    with pytest.raises(dg.InputError, match="hieght"):
        dg.sweep(tmp_path / "bad.py", seeds=50, out=tmp_path / "t.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.py"]


def test_parameters_keep_their_names_then_metrics_then_our_own_columns():
    class Params(dg.Params):
        seed: int = 7
        error: float = 0.5

    model = dg.Model("names", params=Params, intervals=1)
    for name, expression in {"error": "1", "error_": "2", "digest": "3"}.items():
        model.metric(name, expression)
    model.setup(lambda world, params: world.spawn(drift.Mote, 1))
    model.show(drift.Mote)
    row = dg.sweep(model, {"seed": [8]}, seed=9).iloc[0].to_dict()
    assert len(row.pop("digest_")) == 32 and pd.isna(row.pop("error___"))
    ours = {"run": 0, "replicate": 0, "seed_": 9, "intervals": 1}
    assert row == ours | {"seed": 8, "error": 0.5, "error__": 1, "error_": 2, "digest": 3}


def test_a_metric_beyond_a_floats_whole_numbers_is_rounded():
    class Account(dg.Agent):
        cents: int

    model = dg.Model("ledger", intervals=0)
    model.metric("richest", dg.Max(Account, "cents"))
    model.setup(lambda world, params: world.spawn(Account, cents=2**60 + 1))
    assert list(dg.sweep(model).richest) == [2.0**60]
