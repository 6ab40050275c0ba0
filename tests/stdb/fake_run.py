"""A small run driven by hand, with no engine: what a coordinator and its workers would leave in a hot store."""

import contextlib
import sqlite3

import numpy as np

from dgsim_shared.records.spec import AgentType, Field, Layer, Metric, Space, Spec
from dgsim_shared.records.versions import Manifest, Options, RunRecord, Version
from dgsim_stdb.geodata.raster_files import read_raster
from dgsim_stdb.runfile.archiver import Archiver, reopen
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.verify import find_faults
from dgsim_stdb.state.blobs import encode_record, encode_table
from dgsim_stdb.state.chunks import ChunkWriter
from dgsim_stdb.state.log_records import COLUMNS, encode_log
from dgsim_stdb.stores.memory_store import MemoryStore

EARTH = Space("earth")
SHOWS = {}
LABELS = ["=1+1", "plain", 'a,"b"\nc', "", "-5", "żółć", "@x", "007"]


def fields(*members):
    return {field.name: field for field in members}


ID = Field("id", "int", "<i8")
ANIMAL = fields(
    ID,
    *(Field(name, "float", "<f8") for name in ("lon", "lat", "alt")),
    Field("energy", "float", "<f4"),
    Field("mood", "enum", "<i8", members={"CALM": 0, "ANGRY": 1}, to="Mood"),
    Field("name", "label", "O", ""),
)
TYPES = {
    "Animal": AgentType("Animal", ANIMAL, True, ("Animal", "Wolf")),
    "Wolf": AgentType(
        "Wolf",
        {
            **ANIMAL,
            **fields(Field("q", "vector", "<f8", width=2), Field("fed", "bool", "|b1"), Field("age", "int", "|i1")),
        },
        True,
        ("Wolf",),
    ),
    "Market": AgentType("Market", fields(ID, Field("price", "float", "<f8")), False, ("Market",)),
}


def state_at(interval, animals=40):
    """Every type's table, in shuffled order. Animals move, one wolf dies each interval, the market never changes."""
    rng = np.random.default_rng(interval)

    def herd(ids):
        return {
            "id": ids,
            "lon": (ids * 37.0 + interval * np.pi + 180) % 360 - 180,
            "lat": np.random.default_rng([interval, 1]).uniform(-80, 80, animals + 20)[ids],
            "alt": np.zeros(len(ids)),
            "energy": np.where(ids % 11 == 3, np.nan, ids / 10).astype("<f4"),
            "mood": (ids + interval) % 2,
            "name": np.array([LABELS[i % len(LABELS)] for i in ids], dtype=object),
        }

    wolves = rng.permutation(np.arange(min(interval, 20), 20))
    return {
        "Animal": herd(np.random.default_rng(0).permutation(np.arange(20, 20 + animals))),
        "Wolf": {
            **herd(wolves),
            "q": np.stack([wolves / 3, wolves * 1e300], 1),
            "fed": wolves % 3 == 0,
            "age": (wolves * 6).astype("i1"),
        },
        "Market": {"id": np.array([20 + animals]), "price": np.array([0.1 + 0.2])},
    }


def faults_in(path):
    with RunFile.open(path) as file:
        return find_faults(file, lambda interval, last: None)


def altered(path, statements):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(statements)


class FakeRun:
    """Make one with a path to start a run, or with `resume=True` to go on with it."""

    def __init__(self, path, keep_every=1, chunk_size=7, animals=40, hot=None, resume=False):
        self.hot, self.chunk_size, self.animals = hot or MemoryStore(), chunk_size, animals
        self.keep_every = keep_every
        options = Options(until=1000, keep_every=keep_every)
        if resume:
            self.file = RunFile.open(path, writable=True)
            reopen(self.file, options)
            self.archiver = Archiver(self.hot, self.file)
            self.spec, version, self.manifest = self.archiver.load()
            self.interval = version.interval
            return
        writer = ChunkWriter(EARTH, 0)
        layer = Layer("raster", writer.blob(encode_table(read_raster("dem", (np.eye(2), (0, 0, 1, 1)), None, EARTH))))
        metrics = (Metric("wolves", "count", "Wolf"), Metric("mean", "mean", "Wolf", "energy"))
        enums = {"Mood": {"CALM": 0, "ANGRY": 1}}
        self.spec = Spec(
            "zoo", EARTH, 60.0, None, TYPES, (), metrics, (), SHOWS, {"limit": 3}, {}, enums, 5, {"dem": layer}
        )
        record = RunRecord("zoo-1", writer.blob(encode_record(self.spec)), options)
        self.hot.put(writer.blobs)
        self.file = RunFile.create(path, record, force=False)
        self.archiver = Archiver(self.hot, self.file)
        self.interval, self.manifest = -1, Manifest({name: [] for name in TYPES}, 0)
        self.advance()

    def advance(self, intervals=1):
        for _ in range(intervals):
            self.leap(1)
        return self

    def leap(self, intervals):
        """One commit, in which only the kept intervals and the last have a state."""
        last = self.interval + intervals
        self.hot.commit(
            *(self._next(i == last or i % self.keep_every == 0) for i in range(self.interval + 1, last + 1))
        )
        return self

    def finish(self, status="done"):
        with self.file:
            self.archiver.finish(status, None, "here", {"run": 1.5})
        return self.file.path

    def _next(self, has_state):
        self.interval += 1
        writer, state, manifest = ChunkWriter(EARTH, self.interval), state_at(self.interval, self.animals), None
        if has_state:
            chunks = {name: self._cut(writer, name, table) for name, table in state.items()}
            self.manifest = Manifest(chunks, 21 + self.animals)
            manifest = writer.blob(encode_record(self.manifest))
        counts = {name: len(table["id"]) for name, table in state.items()}
        metrics = {"wolves": counts["Wolf"], "mean": self.interval / 3 if self.interval % 4 else float("nan")}
        log = (writer.blob(self._log()),) if self.interval % 2 else ()
        self.hot.put(writer.blobs)
        return Version(self.interval, manifest, counts, metrics, log)

    def _cut(self, writer, name, table):
        old = iter(self.manifest.chunks[name])
        return [
            writer.chunk(TYPES[name], {k: v[i : i + self.chunk_size] for k, v in table.items()}, next(old, None))
            for i in range(0, len(table["id"]), self.chunk_size)
        ]

    def _log(self):
        records = {name: np.zeros(2) for name in COLUMNS if name != "time"}
        records.update(
            agent=np.array([22, 21]),
            kind=np.array([0, 1]),
            to=np.array([-1, 30]),
            value=np.array([self.interval / 7, 1.0]),
            x=np.array([1.5, 2.5]),
            to_x=np.array([np.nan, 4.5]),
        )
        return encode_log(records, ["=howl", "bite"])
