"""A run in words: the lines that end `run` and `resume`, and the page that `info` prints."""

import json
import math
from collections.abc import Mapping
from itertools import pairwise

import msgspec

from dgsim.cli.printing import aligned, counted
from dgsim_shared.spec import Space
from dgsim_stdb.runfile import RunFile
from dgsim_stdb.summary import Summary, summarize


def as_json(summary: Summary) -> str:
    """NaN and the infinities become null."""
    return json.dumps(msgspec.json.decode(msgspec.json.encode(summary)))


def closing_lines(summary: Summary) -> str:
    return f"{summary.run}: {summary.status} at interval {summary.intervals}\n{aligned(_results(summary), indent=2)}"


def description(file: RunFile, name: str) -> str:
    summary, record, spec = summarize(file, name), file.record(), file.spec()
    status = "running, or killed while it ran" if record.status == "running" else record.status
    rows = [
        ("run", f"{name} ({file.path.stat().st_size / 1e6:,.1f} MB, id {record.id})"),
        ("model", spec.name + (f", from {spec.source.main}" if spec.source else "")),
        ("status", status),
        ("intervals", f"{summary.intervals} of {record.options.until}, {_kept(file.kept_intervals())}"),
        (
            "time",
            f"{_number(summary.time)}, in steps of {_number(spec.dt)}" + (f" from {spec.start}" if spec.start else ""),
        ),
        ("space", _space(spec.space)),
        ("layers", ", ".join(spec.layers)),
        ("seed", str(spec.seed)),
        ("parameters", ", ".join(f"{key}={value!r}" for key, value in spec.params.items())),
        *_results(summary),
        *(("computed by", f"{fingerprint}, from interval {first}") for first, fingerprint in record.fingerprints),
    ]
    return aligned(row for row in rows if row[1]) + (f"\n\n{record.error}" if record.error else "")


def _results(summary: Summary) -> list[tuple[str, str]]:
    seconds = {phase: round(value, 2) for phase, value in summary.seconds.items()}
    parts: dict[str, Mapping[str, float]] = {"agents": summary.agents, "metrics": summary.metrics, "seconds": seconds}
    return [*((name, _listed(values)) for name, values in parts.items() if values), ("digest", str(summary.digest))]


def _listed(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {_number(value)}" for name, value in values.items())


def _number(value: float) -> str:
    return str(int(value)) if math.isfinite(value) and value == int(value) and abs(value) < 1e16 else f"{value:.6g}"


def _kept(intervals: list[int]) -> str:
    if all(after == before + 1 for before, after in pairwise(intervals)):
        return "all kept"
    listed = intervals if len(intervals) <= 8 else [*intervals[:4], "...", *intervals[-2:]]
    return f"{counted(len(intervals), 'state')} kept: {', '.join(map(str, listed))}"


def _space(space: Space) -> str:
    if space.kind in ("none", "earth"):
        return space.kind
    return f"{space.kind}, {_number(space.width)} by {_number(space.height)}{', wrapped' if space.wrap else ''}"
