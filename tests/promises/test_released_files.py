"""Run files that the release wrote open, verify, export, resume and fork as they did under it."""

import contextlib
import gzip
import json
import re
import sqlite3

import numpy as np
import pytest
import zstandard
from msgspec import msgpack

from promises import observing
from promises.observing import FILES, FORKS, RELEASED, unpack


def expected(name, part):
    return json.loads(gzip.decompress((RELEASED / f"{name}.json.gz").read_bytes()))[part]


@pytest.mark.parametrize("name", FILES)
def test_it_reads_the_same(name, tmp_path):
    assert observing.read(unpack(name, tmp_path)) == expected(name, "read")


@pytest.mark.parametrize("name", FILES)
def test_it_verifies(name, tmp_path):
    assert observing.dgsim("verify", unpack(name, tmp_path))[0] == 0


@pytest.mark.parametrize("name", FILES)
def test_it_exports_the_same_values(name, tmp_path):
    path = unpack(name, tmp_path)
    for export, values in expected(name, "exports").items():
        assert observing.exported(path, export) == values, export


@pytest.mark.parametrize("name", FORKS)
def test_it_resumes_to_the_same_end(name, tmp_path):
    assert observing.resumed(path := unpack(name, tmp_path)) == expected(name, "resume")
    assert observing.dgsim("verify", path)[0] == 0


@pytest.mark.parametrize("name", FORKS)
def test_it_forks_to_the_same_end(name, tmp_path):
    assert observing.forked(unpack(name, tmp_path)) == expected(name, "fork")


SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")
FORMAT = {
    "status": "running done stopped failed",
    "run": "error generation parent profile two-fingerprints",
    "space": "none earth plane grid",
    "spec": "start enums cells stop_when shows charts gauges fixed_params setup_params",
    "source": "0 1 2",
    "type": "extended placeless",
    "field": "float int bool enum ref vector label",
    "dtype": "<f8 <f4 <i8 <i4 <i2 <u2 |i1 |b1 O",
    "query": "near nearest adjacent all sample via members same",
    "metric": "count sum mean min max logged derived",
    "handler": "on_spawn label",
    "layer": "raster polygons network credit goals lattice attribute",
    "version": "unkept beyond-the-end revision log",
    "chunk": "several box calendar tally",
    "action": "params set spawn remove fire",
    "entry": "first_id warning",
    "stride": "0 1 2 4 8 padded",
}


def contents(path):
    """The records and unpacked blobs, read as docs/run-file.md says and with no code of dgsim's."""
    with contextlib.closing(sqlite3.connect(path)) as file:
        tables = {name for (name,) in file.execute("SELECT name FROM sqlite_master")}
        records = [
            [msgpack.decode(row) for (row,) in file.execute(f"SELECT record FROM {table}")] if table in tables else []
            for table in ("run", "versions", "journal")
        ]
        rows = file.execute("SELECT key, stride, data FROM blobs").fetchall()
    blobs = {
        key: np.frombuffer(zstandard.decompress(data), "u1").reshape(stride, -1).T.tobytes() if stride else data
        for key, stride, data in rows
    }
    return *records, blobs, {"padded" if SKIPPABLE_FRAME.search(data) else stride for _, stride, data in rows}


def uses(path):
    """Pairs of a key of FORMAT and what the file has of it."""
    (run,), versions, journal, blobs, strides = contents(path)
    spec = msgpack.decode(blobs[run["spec"]])

    def filled(part, record):
        return [(part, key) for key, value in record.items() if value]

    yield from [("status", run["status"]), ("space", spec["space"]["kind"])]
    yield from filled("run", run | {"two-fingerprints": len(run["fingerprints"]) > 1}) + filled("spec", spec)
    yield "source", str(len(spec["source"]["files"]) if spec["source"] else 0)
    for kind in spec["types"].values():
        yield from filled("type", {"extended": len(kind["covers"]) > 1, "placeless": not kind["spatial"]})
        for field in kind["fields"].values():
            yield from [("field", field["kind"]), ("dtype", field["dtype"])]
    yield from (("query", query["kind"]) for behavior in spec["behaviors"] for query in behavior["queries"])
    yield from (("metric", metric["kind"]) for metric in spec["metrics"])
    for handler in spec["events"]:
        yield from filled("handler", handler)
    for layer in spec["layers"].values():
        table = msgpack.decode(blobs[layer["blob"]])
        lattice = "grid" in table and np.frombuffer(table["grid"][2])[17]
        attribute = any(name.startswith(".") for name in table)
        yield from filled("layer", layer | {layer["kind"]: True, "lattice": lattice, "attribute": attribute})
    for version in versions:
        unkept = not version["manifest"]
        yield from filled("version", version | {"unkept": unkept, "beyond-the-end": unkept and version is versions[-1]})
        for chunks in () if unkept else msgpack.decode(blobs[version["manifest"]])["chunks"].values():
            for chunk in chunks:
                tally = chunk["calendar"] and -1 in np.frombuffer(blobs[chunk["calendar"]], "<i8")[5::7]
                yield from filled("chunk", chunk | {"several": len(chunks) > 1, "tally": tally})
    for entry in journal:
        yield from [("action", entry["action"]["action"]), *filled("entry", entry)]
    yield from (("stride", str(stride)) for stride in strides)


def test_between_them_the_files_use_the_whole_format(tmp_path):
    used = {pair for name in FILES for pair in uses(unpack(name, tmp_path))}
    assert {(part, kind) for part, kinds in FORMAT.items() for kind in kinds.split()} - used == set()


@pytest.mark.parametrize("name", FILES)
def test_it_names_no_folder_of_the_machine_that_wrote_it(name, tmp_path):
    (run,), _, journal, blobs, _ = contents(unpack(name, tmp_path))
    spec = msgpack.decode(blobs[run["spec"]])
    assert spec["source"] is None or spec["source"]["folder"] == "."
    assert re.findall(r"(?<![\w#.])/\w+/\w+", repr([run, spec, journal])) == []


def test_recomputing_it_takes_the_version_that_computed_it(tmp_path, capsys):
    assert observing.dgsim("verify", unpack("earth", tmp_path), "--recompute")[0] == 2
    assert "it took dgsim 0.1.0, numba" in " ".join(capsys.readouterr().err.split())
