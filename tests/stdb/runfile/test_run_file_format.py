"""A reader written from docs/run-file.md alone, with none of dgsim's code."""

import contextlib
import re
import sqlite3
import struct

import xxhash
import zstandard
from msgspec.msgpack import decode

from stdb.fake_run import FakeRun, state_at
from surroundings import REPOSITORY

PAGE = (REPOSITORY / "docs" / "run-file.md").read_text(encoding="utf-8")
CODES = {"<f8": "d", "<f4": "f", "<i8": "q", "<i4": "i", "|i1": "b", "|b1": "?"}


class Reader:
    def __init__(self, database):
        self.database = database
        assert database.execute("PRAGMA application_id").fetchone() == (0x4447534D,)
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        (self.run,) = self.records("run")
        self.spec = decode(self.blob(self.run["spec"]))
        self.versions = self.records("versions ORDER BY interval")

    def records(self, table):
        rows = self.database.execute(f"SELECT record, checksum FROM {table}").fetchall()
        assert all(xxhash.xxh3_128_hexdigest(record) == checksum for record, checksum in rows)
        return [decode(record) for record, _ in rows]

    def blob(self, key):
        stride, data = self.database.execute("SELECT stride, data FROM blobs WHERE key = ?", (key,)).fetchone()
        if stride:
            shuffled = zstandard.decompress(data)
            n = len(shuffled) // stride
            data = bytes(shuffled[j * n + i] for i in range(n) for j in range(stride))
        assert key.endswith("-" + xxhash.xxh3_128_hexdigest(data))
        return data

    def agents(self, version):
        for name, chunks in decode(self.blob(version["manifest"]))["chunks"].items():
            fields = self.spec["types"][name]["fields"].values()
            for chunk in chunks:
                columns = [rows(self.blob(chunk["columns"][f["name"]]), f["dtype"], f["width"] or 1) for f in fields]
                yield from ((name, [value for cell in row for value in cell]) for row in zip(*columns, strict=True))


def rows(data, dtype, width=1):
    if dtype in ("O", "|O"):
        return [(label,) for label in decode(data)]
    return list(struct.iter_unpack(f"<{width}{CODES[dtype]}", data))


def words(value):
    if isinstance(value, str):
        return divmod(xxhash.xxh3_128_intdigest(value.encode()), 2**64)
    if isinstance(value, float):
        return struct.unpack("<Q", struct.pack("<d", value)) if value == value else (0x7FF8000000000000,)
    return (value % 2**64,)


@contextlib.contextmanager
def reading(tmp_path):
    path = FakeRun(tmp_path / "a.dgsim", keep_every=2, chunk_size=30).advance(5).finish()
    with contextlib.closing(sqlite3.connect(path)) as database:
        yield Reader(database)


def test_states_and_digests_are_as_the_page_says(tmp_path):
    page = {"xxhash": xxhash}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], page)
    with reading(tmp_path) as reader:
        assert {0, 1, 8} <= {stride for (stride,) in reader.database.execute("SELECT stride FROM blobs")}
        kept = [version for version in reader.versions if version["manifest"]]
        assert [version["interval"] for version in kept] == [0, 2, 4, 5]
        for version in kept:
            agents = list(reader.agents(version))
            wolves = state_at(version["interval"])["Wolf"]
            assert [tuple(row[:2]) for name, row in agents if name == "Wolf"] == list(
                zip(wolves["id"], wolves["lon"], strict=True)
            )
            total = sum(page["agent_hash"](name, [w for value in row for w in words(value)]) for name, row in agents)
            assert f"{total % 2**128:032x}" == version["digest"]


def test_the_log_is_as_the_page_says(tmp_path):
    with reading(tmp_path) as reader:
        (key,) = reader.versions[3]["log"]
        table = {name: rows(data, dtype) for name, (dtype, _, data) in decode(reader.blob(key)).items()}
    assert [table["kinds"][kind] for (kind,) in table["kind"]] == [("=howl",), ("bite",)]
    assert table["value"] == [(3 / 7,), (1.0,)]
    assert all(f"`{name}`" in PAGE for name in table)


def test_the_page_names_every_key(tmp_path):
    with reading(tmp_path) as reader:
        manifest = decode(reader.blob(reader.versions[0]["manifest"]))
    spec, wolf = reader.spec, reader.spec["types"]["Wolf"]
    records = [reader.run, reader.run["options"], reader.versions[0], manifest, manifest["chunks"]["Wolf"][0]]
    records += [spec, spec["space"], spec["layers"]["dem"], spec["metrics"][0], wolf, wolf["fields"]["q"]]
    assert [key for record in records for key in record if f"`{key}`" not in PAGE] == []
