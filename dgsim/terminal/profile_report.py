"""What `--profile` prints: a run's seconds by behaviour and by part of the engine, and what to do about them."""

from msgspec import Struct

from dgsim.terminal.printing import aligned, counted
from dgsim_shared.records.spec import Event, Spec
from dgsim_stdb.runfile.file import RunFile

_ENGINE = {
    "events": "keeping events in order",
    "effects": "claims, merging, births, and making the new columns",
    "lookups": "finding agents by key, across tasks",
    "sorting": "keeping nearby agents in one chunk",
    "metrics": "",
    "store": "",
    "archive": "waiting for the run file",
    "planning": "",
    "loading": "compiled code, from the cache",
    "waiting": "for a round's slowest task, for messages, or in a pause",
}
_DOMINANT = 0.4
_CROWD = 100


class Calls(Struct, frozen=True):
    """Of one behaviour or handler. `rule` and `search` are seconds."""

    rule: float
    search: float
    calls: int
    seen: int

    @property
    def seconds(self) -> float:
        return self.rule + self.search


class Report(Struct, frozen=True):
    """Users' programs read these names. `seconds` add up to the run's."""

    seconds: dict[str, float]
    behaviors: dict[str, Calls]
    bytes: dict[str, int]
    advice: str | None


def report_of(file: RunFile) -> Report:
    record, spec = file.record(), file.spec()
    spent, counts, run_s = record.profile.seconds, record.profile.counts, record.seconds.get("run", 0.0)
    # Threads that work while another compiles can be busy for longer than the run's seconds, which leave that out.
    if (total_s := sum(spent.values())) > run_s:
        spent = {part: seconds * run_s / total_s for part, seconds in spent.items()}
    behaviors = {
        rule.name: Calls(
            spent.get(f"rule:{rule.name}", 0.0),
            spent.get(f"search:{rule.name}", 0.0),
            counts.get(f"calls:{rule.name}", 0),
            counts.get(f"seen:{rule.name}", 0),
        )
        for rule in spec.rules
    }
    behaviors = dict(sorted(behaviors.items(), key=lambda item: -item[1].seconds))
    seconds = {
        "rules": sum(each.rule for each in behaviors.values()),
        "searches": sum(each.search for each in behaviors.values()),
        **{part: spent.get(part, 0.0) for part in _ENGINE},
    }
    seconds["waiting"] = max(run_s - sum(seconds.values()), 0.0)
    moved = {way: counts.get(way, 0) for way in ("read", "written")}
    advice = _advice(spec, behaviors, seconds, record.options.compiled, record.options.keep_every)
    return Report(seconds, behaviors, moved, advice)


def profile_lines(report: Report, spec: Spec) -> str:
    total_s, rows = sum(report.seconds.values()), []
    kinds = {rule.name: "handler" if isinstance(rule, Event) else "rule" for rule in spec.rules}
    for name, each in report.behaviors.items():
        pace = f", {each.rule / each.calls * 1e9:,.0f} ns each" if each.calls else ""
        rows.append((f"{name}: {kinds[name]}", each.rule, counted(each.calls, "call") + pace))
        rows.append((f"{name}: search", each.search, f"{each.seen / max(each.calls, 1):,.1f} agents seen a call"))
    moved = ", ".join(f"{size / 1e6:,.1f} MB {way}" for way, size in report.bytes.items())
    rows += [(part, report.seconds[part], remark) for part, remark in (_ENGINE | {"store": moved}).items()]
    table = [(name, f"{spent:8.3f} s", f"{spent / total_s:6.1%}", remark) for name, spent, remark in rows if spent]
    return "\n".join(filter(None, [f"Where the run's {total_s:.2f} s went:", aligned(table, indent=2), report.advice]))


def _advice(
    spec: Spec, behaviors: dict[str, Calls], seconds: dict[str, float], compiled: bool, keep_every: int
) -> str | None:
    much_s = _DOMINANT * (sum(seconds.values()) - seconds["loading"])  # which a longer run has no more of
    if not compiled and seconds["rules"] > much_s:
        return "The rules ran in the interpreter. Without --no-compile they run far faster."
    for rule in spec.rules:
        each = behaviors[rule.name]
        if not (rule.compiled or rule.together) and each.rule > much_s:
            return f"{rule.name} is interpreted. Move what needs no library to a compiled rule, or call it less often."
        if each.seconds > much_s and each.seen > _CROWD * each.calls:
            return (
                f"A call of {rule.name} sees {each.seen / each.calls:,.0f} agents on average. "
                "Narrow its query with a smaller radius or where=, or use dg.Nearest or dg.Sample."
            )
    if keep_every == 1 and seconds["archive"] > much_s:
        return "Every interval is written to the run file. --keep-every 10 keeps a tenth, and all the metrics."
    return None
