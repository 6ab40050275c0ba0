"""Where a run stands, as `--json` prints it."""

from msgspec import Struct

from dgsim_shared.records.versions import Status
from dgsim_stdb.runfile.file import RunFile


class Summary(Struct, frozen=True):
    """Of the last kept interval. Users' programs read these names."""

    run: str
    status: Status
    intervals: int
    time: float
    digest: str | None
    agents: dict[str, int]
    metrics: dict[str, int | float]
    seconds: dict[str, float]


def summarize(file: RunFile, name: str) -> Summary:
    record, last = file.record(), file.reached()
    seconds = {phase: record.seconds.get(phase, 0.0) for phase in ("setup", "compile", "run")}
    time = last.interval * file.spec().dt
    return Summary(name, record.status, last.interval, time, last.digest, last.agents, last.metrics, seconds)
