"""Where a run stands, as `--json` prints it."""

from msgspec import Struct

from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.records.versions import Status, Version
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


def met_stop(file: RunFile, version: Version) -> str | None:
    """The first condition of `stop_when` that holds at an interval. No fork gets past it with the same parameters."""
    spec = file.spec(version)
    holding = (
        text
        for text in spec.stop_when
        if Condition(text, spec, version.metrics).value(version.metrics, None, version.interval)
    )
    return next(holding, None)
