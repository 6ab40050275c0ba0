"""A run file that was written once, in format 2, and what every later dgsim must read in it."""

import contextlib
import gzip
import math
import sqlite3
from pathlib import Path

import pytest

import dgsim as dg
from promises import observing

SLOPE = math.degrees(math.atan(100 * 0.3048 / 111.3195))


@pytest.fixture
def path(tmp_path):
    packed = Path(__file__).with_name("hillside.dgsim.gz")
    (tmp_path / "hillside.dgsim").write_bytes(gzip.decompress(packed.read_bytes()))
    return tmp_path / "hillside.dgsim"


def check(path, limits):
    cars = dg.open(path).agents("Car")
    assert (cars.limit.tolist(), cars.feet.tolist()) == (limits, [100, 100])
    assert cars.slope.tolist() == pytest.approx([SLOPE] * 2)
    assert observing.dgsim("verify", path)[0] == 0
    with contextlib.closing(sqlite3.connect(path)) as file:
        assert file.execute("PRAGMA user_version").fetchone() == (2,)


def test_it_opens_and_verifies(path):
    check(path, [50, 30])


def test_it_resumes_with_its_heights_in_feet_and_its_limits_by_direction(path):
    assert observing.dgsim("resume", path, "--intervals", 2)[0] == 0
    check(path, [30, 50])


def test_so_does_its_fork(path):
    check(dg.open(path).fork(1, intervals=2, out=path.with_name("fork.dgsim")).path, [30, 50])
