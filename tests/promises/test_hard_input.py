"""Run files that are cut, foreign or forged get a refusal from every reader, and never a traceback or a long wait."""

import random
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import zstandard
from msgspec import msgpack

import dgsim as dg
from cli.command import dgsim
from dgsim_stdb.runfile.compression import Packer
from promises.forgery import GONE, HARBOR, Forgery
from promises.readers import readers, refusals
from surroundings import TESTS

SEEDS = 100
EVERYONE = set(readers(Path()))


@pytest.fixture
def forgery(tmp_path):
    return Forgery(tmp_path / "a.dgsim")


def spec(forgery):
    return "blobs", forgery.read("run", 1)["spec"]


def manifest(forgery):
    return "blobs", forgery.read("versions", 2)["manifest"]


def layer(forgery, name):
    return "blobs", forgery.read(*spec(forgery))["layers"][name]["blob"]


def bomb(forgery):
    frame = zstandard.ZstdCompressor().compressobj(size=900 * 2**20)
    data = b"".join([*(frame.compress(bytes(2**20)) for _ in range(900)), frame.flush()])
    forgery.execute("UPDATE blobs SET stride = 8, data = ? WHERE key = ?", data, spec(forgery)[1])


def generated_column(forgery):
    forgery.execute("ALTER TABLE versions DROP COLUMN record")
    forgery.execute("ALTER TABLE versions ADD COLUMN record GENERATED ALWAYS AS (zeroblob(999999999))")


def deep_parameter(forgery):
    forgery.change(spec(forgery), ("params", "speed"), "@")
    data = forgery.parts[spec(forgery)].replace(msgpack.encode("@"), b"\x91" * 100_000 + b"\0")
    forgery.write(spec(forgery), data)


def repeated_chunk(forgery):
    chunks = forgery.read(*manifest(forgery))["chunks"]["Boat"]
    forgery.change(manifest(forgery), ("chunks", "Boat"), chunks * 500)
    forgery.change(("versions", 2), ("agents", "Boat"), 1000)


def count(forgery, rows):
    forgery.change(manifest(forgery), ("chunks", "Boat", 0, "rows"), rows)
    forgery.change(("versions", 2), ("agents", "Boat"), rows)


BOAT = ("types", "Boat", "fields")
UNREADABLE = {
    "empty": (lambda f: f.path.write_bytes(b""), "not a run file"),
    "a picture": (lambda f: f.path.write_bytes(b"\x89PNG" + bytes(999)), "not a run file"),
    "another database": (lambda f: f.execute("PRAGMA application_id = 7"), "not a run file"),
    "a later format": (lambda f: f.execute("PRAGMA user_version = 3"), "format 3.*Upgrade"),
    "cut at a page": (lambda f: f.path.write_bytes(HARBOR[: 2 * 65536]), "cut short"),
    "cut within a page": (lambda f: f.path.write_bytes(HARBOR[:-9]), "cut short"),
    "an altered record": (lambda f: f.execute("UPDATE run SET record = x'80'"), "checksum"),
    "a bomb": (bomb, "claims to hold 943718400 bytes"),
    "a generated column": (generated_column, "tables are not those"),
    "deep nesting": (deep_parameter, "Spec can't be read"),
    "an absurd type": (lambda f: f.change(spec(f), (*BOAT, "sailed", "dtype"), "(999999999,)f8"), "'Boat' is not well"),
    "an absurd width": (lambda f: f.change(spec(f), (*BOAT, "soundings", "width"), 2**40), "'Boat' is not well"),
    "no position": (lambda f: f.change(spec(f), (*BOAT, "lon"), GONE), "'Boat' is not well"),
    "a lost metric": (lambda f: f.change(("versions", 4), ("metrics", "rung"), GONE), "metrics of interval 4"),
    "endless options": (lambda f: f.change(("run", 1), ("options", "keep_every"), 0), "out of range"),
}
PARTLY_READABLE = {
    "a huge count": (lambda f: count(f, 2**50), "absurd size", {"tracks.parquet", "track", "replay", "fork"}),
    "a false count": (lambda f: count(f, 2**24), "have 2 values of id", {"agents.csv", "track", "replay", "fork"}),
    "a repeated chunk": (repeated_chunk, "repeats a chunk", {"agents.csv", "replay", "fork"}),
    "an absurd shape": (
        lambda f: f.change(layer(f, "depth"), ("cells", 1), [2**40, 2**40]),
        "don't fit its shape",
        {"cells.tif", "replay", "fork"},
    ),
    "a node off the network": (
        lambda f: f.change(layer(f, "lanes"), ("piece_nodes", 2), np.full(6, 2**31 - 1, "<i4").tobytes()),
        "not those of its kind",
        {"replay", "fork"},
    ),
    "a forged journal": (
        lambda f: f.change(("journal", 0), ("action", "params"), {"sped": 1}),
        "its journal",
        {"info", "history", "replay", "fork"},
    ),
}


@pytest.mark.parametrize(
    ("spoil", "cause", "affected"),
    [*((*case, EVERYONE) for case in UNREADABLE.values()), *PARTLY_READABLE.values()],
    ids=[*UNREADABLE, *PARTLY_READABLE],
)
def test_whoever_reads_the_fault_names_the_file_and_the_cause(forgery, spoil, cause, affected):
    spoil(forgery)
    for name, read in readers(forgery.path).items():
        if name in {*affected, "verify"}:
            with pytest.raises(dg.Error, match=f"a.dgsim.*{cause}"):
                read()


def test_a_bomb_is_refused_without_being_unpacked(forgery):
    bomb(forgery)
    tracemalloc.start()
    try:
        with pytest.raises(dg.InputError):
            dg.open(forgery.path)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("size", [2**16, 2**16 + 8, 2**24])
def test_an_honest_blob_that_packs_as_well_as_a_bomb_is_still_read(size):
    stride, packed = Packer().pack(bytes(size), 8)
    assert Packer().unpack(stride, packed) == bytes(size)
    assert len(packed) < size / 200


@pytest.mark.parametrize(
    "command", ["info", "verify", "export out.csv", "replay --no-browser", "fork --at 2", "resume"]
)
def test_each_command_refuses_in_one_line(forgery, command):
    forgery.change(spec(forgery), ("dt",), -1.0)
    name, *arguments = command.split()
    done = dgsim(forgery.path.parent, name, "a.dgsim", *arguments, status=2, timeout=300)
    assert done.stderr.splitlines()[-1] == "Error: a.dgsim is damaged or cut short: its space or its dt has no size."
    assert list(forgery.path.parent.iterdir()) == [forgery.path]


def test_files_that_are_cut_or_scribbled_on_at_random(tmp_path):
    rng, path, refused = random.Random(0), tmp_path / "a.dgsim", 0
    written = np.flatnonzero(np.frombuffer(HARBOR, np.uint8))
    for _ in range(25):
        place = int(rng.choice(written))
        path.write_bytes(HARBOR[:place] + rng.choice([b"", *[rng.randbytes(4) + HARBOR[place + 4 :]] * 4]))
        refused += bool(refusals(path))
    assert refused > 15


def test_files_that_are_forged_at_random_under_caps_on_memory_and_time():
    command = [sys.executable, "-m", "promises.readers", "0", str(SEEDS)]
    done = subprocess.run(command, cwd=TESTS, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert done.stdout.endswith(" refused, 0 failed\n"), done.stdout
    assert SEEDS / 2 < int(done.stdout.split()[0]) < SEEDS
