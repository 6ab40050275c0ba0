"""Alters one value anywhere in a run file, and then mends every checksum, as a forger would."""

import contextlib
import copy
import gzip
import math
import sqlite3
from pathlib import Path

import numpy as np
import xxhash
from msgspec import msgpack

from dgsim_stdb.runfile.compression import Packer

HARBOR = gzip.decompress(Path(__file__).with_name("harbor.dgsim.gz").read_bytes())
RECORDS = {"run": "rowid", "versions": "interval", "journal": "place"}


def nested(depth):
    return msgpack.Ext(0, b"") if depth < 0 else [nested(depth - 1)] if depth else []


GONE = object()
NUMBERS = [0, -1, 1, 3, 2**31, 2**53, 2**63 - 1, 2**64 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 0.5, 1e308, 5e-324, math.nan, math.inf, -math.inf]
TEXTS = ["", "id", "Boat", "Office", "depth", "lanes", "O", "<f4", "|b1", "<U9", "V0", "(9999999,)f8", "<M8", "\0\x1b"]
TEXTS += ["label", "vector", "float", "grid", "none", "raster", "network", "polygons", "x" * 5000]
OTHERS = [GONE, GONE, None, True, [], {}, [2**40, 2**40], b"\xff", {1: 2}, nested(200), nested(-1)]


class Forgery:
    """`parts` has each record by (table, row) and each blob by ("blobs", key), as bytes."""

    def __init__(self, path):
        self.path = path
        path.write_bytes(HARBOR)
        with contextlib.closing(sqlite3.connect(path)) as database:
            blobs = database.execute("SELECT key, stride, data FROM blobs").fetchall()
            self.parts = {("blobs", key): Packer().unpack(stride, data) for key, stride, data in blobs}
            for table, row in RECORDS.items():
                rows = database.execute(f"SELECT {row}, record FROM {table}")
                self.parts |= {(table, number): record for number, record in rows}

    def read(self, *part):
        return msgpack.decode(self.parts[part])

    def write(self, part, value):
        """A blob gets a new key, and so does each that names it."""
        data, (table, name) = value if isinstance(value, bytes) else msgpack.encode(value), part
        checksum = xxhash.xxh3_128_hexdigest(data)
        if table in RECORDS:
            self.parts[part] = data
            return self.execute(
                f"UPDATE {table} SET record = ?, checksum = ? WHERE {RECORDS[table]} = ?", data, checksum, name
            )
        del self.parts[part]
        self.parts["blobs", key := f"{name.partition('-')[0]}-{checksum}"] = data
        self.execute("INSERT OR REPLACE INTO blobs VALUES (?, 0, ?)", key, data)
        while key != name and (user := next((p for p, held in self.parts.items() if name.encode() in held), None)):
            self.write(user, self.parts[user].replace(name.encode(), key.encode()))

    def execute(self, sql, *values):
        with contextlib.closing(sqlite3.connect(self.path, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(sql, values)

    def change(self, part, path, value):
        self.write(part, changed(self.read(*part), path, value))

    def spoil(self, rng):
        """Say what was done."""
        spec = "blobs", self.read("run", 1)["spec"]
        layers = [("blobs", layer["blob"]) for layer in self.read(*spec)["layers"].values()]
        maps = [part for part, data in self.parts.items() if 0x81 <= data[0] <= 0x8F and len(data) % 8]
        part = rng.choice(rng.choice([[spec], [spec], layers, maps, list(self.parts)]))
        try:
            tree = self.read(*part)
            path, old = rng.choice(list(places(tree))[1:])
        except (ValueError, IndexError):  # a column or a calendar
            self.write(part, data := spoilt(self.parts[part], rng))
            return f"{part}: {data!r:.200}"
        new = spoilt(old, rng)
        self.change(part, path, new)
        return f"{part} {path}: {new!r:.200}"


def places(tree, path=()):
    yield path, tree
    for step, branch in tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ():
        yield from places(branch, (*path, step))


def changed(tree, path, value):
    owner = tree = copy.deepcopy(tree)
    for step in path[:-1]:
        owner = owner[step]
    if value is GONE:
        del owner[path[-1]]
    else:
        owner[path[-1]] = value
    return tree


def spoilt(value, rng):
    if isinstance(value, bytes):
        word = np.array(rng.choice([*NUMBERS, *FLOATS])).tobytes()
        place = 8 * rng.randrange(min(len(value) // 8, 24) or 1)
        return rng.choice([b"", value[:-1], value[8:], value * 2, *[value[:place] + word + value[place + 8 :]] * 6])
    like = {int: NUMBERS, float: FLOATS, str: TEXTS, bool: [not value]}.get(type(value))
    return rng.choice(like if like and rng.random() < 0.9 else [*OTHERS, value * 2 if type(value) is list else "x"])
