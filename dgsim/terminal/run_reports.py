"""A run in words: the lines that end `run` and `resume`, and the page that `info` prints."""

import json
import math
import re
import reprlib
from collections.abc import Mapping
from itertools import pairwise

import msgspec

from dgsim.terminal.printing import aligned, counted
from dgsim.terminal.profile_report import Report
from dgsim_shared.records.interventions import Fire, Intervention, Remove, SetFields, SetParams, SetSeed, Spawn
from dgsim_shared.records.kinds import SPACES
from dgsim_shared.records.spec import Space, Spec
from dgsim_stdb.reading.summary import Summary, summarize
from dgsim_stdb.reading.value_names import named_changes, named_params
from dgsim_stdb.runfile.file import RunFile

_LISTED_ENTRIES = 20


def as_json(summary: Summary, profile: Report | None = None) -> str:
    """NaN and the infinities become null."""
    fields = msgspec.structs.asdict(summary) | ({"profile": profile} if profile else {})
    return json.dumps(msgspec.json.decode(msgspec.json.encode(fields)))


def closing_lines(summary: Summary) -> str:
    return f"{summary.run}: {summary.status} at interval {summary.intervals}\n{aligned(_results(summary), indent=2)}"


def description(file: RunFile, name: str) -> str:
    summary, record, spec = summarize(file, name), file.record(), file.spec(file.reached())
    parent, journal = record.parent, file.journal()
    latest = journal[-_LISTED_ENTRIES:]
    status = "running, or killed while it ran" if record.status == "running" else record.status
    unit, since = " s" if spec.space.on_earth else "", f" from {spec.start}" if spec.start else ""
    since += f" in {spec.zone.name}" if spec.zone else ""
    rows = [
        ("run", f"{name} ({file.path.stat().st_size / 1e6:,.1f} MB, id {record.id})"),
        ("model", spec.name + (f", from {spec.source.main}" if spec.source else "")),
        ("only", "" if spec.only is None else ", ".join(spec.only) or "no rule"),
        ("fork of", f"{parent.file} (id {parent.run}), at interval {parent.at}" if parent else ""),
        ("status", status),
        ("intervals", f"{summary.intervals} of {record.options.until}, {_kept(file.kept_intervals())}"),
        ("time", f"{_number(summary.time)}{unit}, in steps of {_number(spec.dt)}{unit}{since}"),
        ("space", _space(spec.space)),
        ("layers", ", ".join(spec.layers)),
        ("seed", str(spec.seed)),
        ("parameters", _parameters(spec)),
        *((f"at interval {entry.interval}", in_words(entry, named_changes(file, entry))) for entry in latest),
        ("and before", counted(earlier, "intervention") if (earlier := len(journal[:-_LISTED_ENTRIES])) else ""),
        *_results(summary),
        *(("computed by", f"{fingerprint}, from interval {first}") for first, fingerprint in record.fingerprints),
    ]
    return aligned(row for row in rows if row[1]) + (f"\n\n{record.error}" if record.error else "")


def in_words(entry: Intervention, values: Mapping[str, object]) -> str:
    """`values` are those that it gives parameters or fields, with names in place of numbers."""
    match entry.action:
        case SetParams():
            return f"set {_assigned(values)}"
        case SetSeed(seed):
            return f"changed the seed to {seed}"
        case SetFields(agents):
            return f"set {_assigned(values)} of {_agents(agents)}"
        case Spawn(type_name, count, _):
            return f"added {count:,} {type_name}, {'from' if count > 1 else 'with'} id {entry.first_id}"
        case Remove(agents):
            return f"removed {_agents(agents)}"
        case Fire(label, agents, _):
            return f"fired {label!r}" + (f" for {_agents(agents)}" if agents else "")


def _parameters(spec: Spec) -> str:
    named = named_params(spec, spec.params)
    return ", ".join(
        f"{key}={repr(value) if named[key] is value else named[key]}" for key, value in spec.params.items()
    )


def _assigned(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={_as_typed(value)}" for name, value in values.items())


def _as_typed(value: object) -> str:
    """The journal holds a field's value as it was typed, so a word there may be a number or an enum's member."""
    return value if isinstance(value, str) and re.fullmatch(r"[\w.+-]{1,30}", value) else reprlib.repr(value)


def _agents(ids: tuple[int, ...]) -> str:
    return f"agent {ids[0]}" if len(ids) == 1 else counted(len(ids), "agent")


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
    if not SPACES[space.kind].is_sized:
        return space.kind
    return f"{space.kind}, {_number(space.width)} by {_number(space.height)}{', wrapped' if space.wrap else ''}"
