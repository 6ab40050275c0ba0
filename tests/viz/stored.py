"""Run files with exactly the states that a test names, made with no engine."""

import numpy as np
from msgspec.structs import replace

from dgsim_shared.records.spec import AgentType, Field, Layer, Spec
from dgsim_shared.records.versions import Manifest, Options, RunRecord, Version
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.blobs import encode_record, encode_table
from dgsim_stdb.state.chunks import ChunkWriter
from dgsim_stdb.state.log_records import COLUMNS, encode_log


def store(path, space, states, layers=(), log=None, run_id="0123456789abcdef", values=(), **declared):
    """Each state is the table of the one type, Dot. `log` is (records, kinds), logged on the way to the last.

    `values` has those of each metric.
    """
    tables = [{name: np.asarray(values) for name, values in state.items()} for state in states]
    for table in tables:
        if space.kind == "earth":
            table.setdefault("alt", np.zeros(len(table["id"])))
    kinds = {"f": "float", "i": "int", "b": "bool", "O": "label"}
    fields = {name: Field(name, kinds[values.dtype.kind], values.dtype.str) for name, values in tables[0].items()}
    dot = AgentType("Dot", fields, bool(space.axes), ("Dot",))
    writer = ChunkWriter(space, 0)
    stored = {name: Layer("raster", writer.blob(encode_table(table))) for name, table in dict(layers).items()}
    spec = replace(Spec("dots", space, 1.0, None, {"Dot": dot}, (), (), (), {}, {}, {}, {}, 0, stored), **declared)
    record = RunRecord(run_id, writer.blob(encode_record(spec)), Options(len(tables) - 1), status="done")
    next_id = 0
    with RunFile.create(path, record, force=False) as file:
        for interval, table in enumerate(tables):
            next_id = max(next_id, int(table["id"].max(initial=-1)) + 1)
            manifest = Manifest({"Dot": writer.cut(dot, table, 512)}, next_id)
            logs = (writer.blob(_encoded(*log)),) if log and interval == len(tables) - 1 else ()
            metrics = {name: float(line[interval]) for name, line in dict(values).items()}
            version = Version(interval, writer.blob(encode_record(manifest)), {"Dot": len(table["id"])}, metrics, logs)
            file.put(writer.blobs)
            file.commit(version)
    return path


def _encoded(records, kinds):
    return encode_log(
        {**{name: np.zeros(len(records["kind"])) for name in COLUMNS if name != "time"}, **records}, kinds
    )
