import contextlib
import random
import sqlite3

import numpy as np
import pytest
from msgspec.structs import replace

from dgsim_shared.errors import InputError
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.blobs import encode_record, key_for
from stdb.fake_run import FakeRun, altered, faults_in


@pytest.fixture
def path(tmp_path):
    return FakeRun(tmp_path / "a.dgsim", keep_every=2, chunk_size=50).advance(5).finish()


def test_damage_to_any_blob_is_found(path):
    sound = path.read_bytes()
    with RunFile.open(path) as file:
        keys = list(file.keys())
    assert len(keys) > 40
    for number, key in enumerate(keys):
        path.write_bytes(sound)
        action = ["DELETE FROM blobs", "UPDATE blobs SET data = substr(data, 2)", "UPDATE blobs SET stride = 3"]
        altered(path, f"{action[number % 3]} WHERE key = '{key}'")
        (fault,) = faults_in(path)
        assert key in fault


def test_an_altered_metric_is_found(path):
    with RunFile.open(path) as file:
        (version,) = file.versions(3, 3)
    record = encode_record(replace(version, metrics={**version.metrics, "wolves": 18}))
    altered(path, f"UPDATE versions SET record = x'{record.hex()}' WHERE interval = 3")
    assert faults_in(path) == ["Interval 3: the record of interval 3 does not match its checksum."]


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("DELETE FROM versions WHERE interval = 3", "lacks 3"),
        ("DELETE FROM versions WHERE interval = 0", "lacks 0"),
        ("DELETE FROM versions WHERE interval = 5", "ends at interval 4, but has blobs of interval 5"),
        ("UPDATE versions SET kept = 0 WHERE interval = 2", "disagrees with its record"),
        ("UPDATE versions SET interval = 1e15 WHERE interval = 5", "lacks 5"),
    ],
)
def test_a_broken_chain_is_found(path, statement, fault):
    altered(path, statement)
    assert fault in faults_in(path)[0]


@pytest.mark.parametrize(
    ("prices", "fault"), [([9.0], "should have the digest"), ([], "have 0 values of price"), (None, "don't fit")]
)
def test_a_wrong_state_with_right_checksums_is_found(path, prices, fault):
    with RunFile.open(path, writable=True) as file:
        manifest = file.manifest(file.reached())
        column = b"odd" if prices is None else np.array(prices).tobytes()
        manifest.chunks["Market"][0].columns["price"] = key_for(column, 5)
        listing = encode_record(manifest)
        file.put({key_for(column, 5): column, key_for(listing, 5): listing})
        file.keep_head(replace(file.reached(), manifest=key_for(listing, 5)))
    (found,) = faults_in(path)
    assert found.startswith("Interval 5")
    assert fault in found


def test_a_wrong_count_is_found(path):
    with RunFile.open(path, writable=True) as file:
        file.keep_head(replace(file.reached(), agents={**file.reached().agents, "Wolf": 99}))
    assert "'Wolf': 99" in faults_in(path)[0]


def test_a_flipped_bit_is_found_or_changes_nothing(path):
    def contents():
        with contextlib.closing(sqlite3.connect(path)) as database:
            rows = [database.execute(f"SELECT * FROM {table}").fetchall() for table in ("run", "versions")]
        with RunFile.open(path) as file:
            return rows, file.get(list(file.keys()))

    sound, before, rng = path.read_bytes(), contents(), random.Random(0)
    found = 0
    for place in rng.sample([place for place, byte in enumerate(sound) if byte], 200):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 1 << rng.randrange(8)]) + sound[place + 1 :])
        try:
            noticed = bool(faults_in(path))
        except InputError:
            noticed = True
        assert noticed or contents() == before, place
        found += noticed
    assert found > 150
