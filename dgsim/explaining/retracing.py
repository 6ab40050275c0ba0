"""Has a worker compute a stored interval again, with one agent traced, and holds the outcome to the run file.

The way leads from the last kept interval up to the one that is asked for, and on to the next that is kept, whose digest
is the proof. An intervention has its interval kept, so only the first of them can have any.
"""

import bisect
from collections.abc import Callable
from typing import Any

import numpy as np

from dgsim.terminal.run_reports import in_words
from dgsim_coordinator.intervals import Intervals
from dgsim_coordinator.task_sizing import Sizing
from dgsim_shared.errors import InputError, RunError
from dgsim_shared.records import tasks
from dgsim_shared.records.ids import new_id
from dgsim_shared.records.interventions import Fire, Intervention, Spawn
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.stories import Fields, Step, Story, changes_between
from dgsim_shared.records.tasks import Advance, Reply, Result, Task
from dgsim_shared.records.versions import Manifest, Version
from dgsim_stdb.reading.queries import find_agent
from dgsim_stdb.reading.value_names import named_changes
from dgsim_stdb.runfile.archiver import Archiver, trim
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.blobs import decode_record
from dgsim_stdb.state.log_records import decode_log
from dgsim_stdb.state.store_contract import Blobs, HotStore, manifest_key

_Found = tuple[str, Fields]
"""An agent's type and fields."""

_NEVER = 2**62
_PATIENCE_S = 1.0
"""A task of compiled rules hears no Ctrl-C for so long."""


class Retracing:
    """Making one checks the question, and runs none of the model's code."""

    def __init__(self, file: RunFile, agent: int, at: int) -> None:
        self._file, self._agent, self._at, self._record = file, agent, at, file.record()
        self._kept = kept = file.kept_intervals()
        self._check_interval(file.reached().interval)
        place = bisect.bisect_right(kept, at)
        self.start, self._end = file.kept(kept[place - 1]), file.kept(kept[place])
        self._first = self._find(file, file.manifest(self.start))
        if not (self._first or file.manifest(self.start).next_id <= agent < file.manifest(self._end).next_id):
            raise self._not_alive()
        self._fingerprint = next((each for first, each in self._record.fingerprints[::-1] if first <= at + 1), "")
        self.is_compiled = "compiled" in self._fingerprint.split(", ")
        """As that interval was, whatever the run was resumed with later."""
        self.run_id, self._number, self._fingerprint_here = new_id(), 0, self._fingerprint

    def story(self, hot: HotStore, generation: int, perform: Callable[[Task], Reply]) -> tuple[Story, Spec]:
        """`perform` has a task done on `hot`, which belongs to that generation of `run_id`."""
        self._hot, self._generation, self._perform = hot, generation, perform
        Archiver(hot, self._file).load(self.start)
        version, meddling, type_name = self._intervene()
        version, _ = self._advance(version, self._at)
        version, story = self._advance(version, self._at + 1, self._agent)
        spec = self._file.spec(self._file.versions(version.interval, version.interval)[0])
        self._advance(version, self._end.interval)
        if self.start.interval == self._at and (story or type_name):
            story = story or Story(self._agent, type_name, self._at, None, None, [], [], 0, {self._agent: type_name})
            story.before, story.steps = self._first and self._first[1], meddling + story.steps
        if story is None:
            raise self._not_alive()
        return story, spec

    def _intervene(self) -> tuple[Version, list[Step], str]:
        """The state that the first interval starts from, what that did to the agent, and its type if it was met."""
        file, start, steps, now = self._file, self.start, list[Step](), self._first
        sizing, type_name = Sizing(None, 1, 0.0, are_threads=True), now[0] if now else ""
        intervals = Intervals(file.spec(start), sizing, start, file.manifest(start), self._record.options)

        def state() -> Version:
            key = intervals.manifest_key()
            self._hot.put(intervals.take_blobs())
            return Version(start.interval, key, {}, start.metrics, revision=intervals.revision)

        for entry in (entry for entry in file.journal() if entry.interval == start.interval):
            rounds, results = intervals.intervene(entry), None
            while (planned := _next_round(rounds, results)) is not None:
                results = [self._do(state(), step, parcels) for step, parcels in planned]
            manifest = decode_record(self._hot.get([manifest_key(state())])[0], Manifest)
            before, now = now, self._find(self._hot, manifest)
            steps += self._meaning(entry, before, now)
            type_name = now[0] if now else type_name
        return state(), steps, type_name

    def _meaning(self, entry: Intervention, before: _Found | None, after: _Found | None) -> list[Step]:
        action, words, spec = entry.action, in_words(entry, named_changes(self._file, entry)), self._file.spec()
        if after is None:
            return [Step("removed", action=words)] if before else []
        if before is None:
            return [Step("born", action=words, fields=after[1])]
        if isinstance(action, Fire) and action.agents is None:
            concerns_it = spec.action(action.label) in spec.handlers_of(after[0])
        else:
            concerns_it = not isinstance(action, Spawn) and self._agent in getattr(action, "agents", [self._agent])
        return [Step("intervention", action=words, changes=changes_between(before[1], after[1]))] * concerns_it

    def _advance(self, version: Version, until: int, traced: int | None = None) -> tuple[Version, Story | None]:
        story = None
        while version.interval < until:
            result = self._do(version, Advance(until, _NEVER, _PATIENCE_S, traced), {})
            for version in result.versions:
                self._compare(version, with_log=traced is not None)
            story = decode_record(self._hot.get([result.story])[0], Story) if result.story else None
            self._hot.commit(*result.versions)
            trim(self._hot, self._record, self._file.spec(), version)
        return version, story

    def _do(self, version: Version, step: tasks.Step, parcels: dict[str, list[str]]) -> Result:
        record, self._number = self._record, self._number + 1
        address, model = (
            (self.run_id, self._generation, self._number),
            (record.spec, record.signature, self.is_compiled),
        )
        state = version.interval, manifest_key(version), version.metrics
        reply = self._perform(Task(*address, *model, None, *state, step, parcels, version.revision))
        if not isinstance(reply, Result):
            raise RunError(f"Interval {version.interval} could not be computed again. {reply.message}")
        self._fingerprint_here = reply.fingerprint
        return reply

    def _compare(self, version: Version, with_log: bool) -> None:
        """As text, since a NaN does not equal itself."""
        (stored,) = self._file.versions(version.interval, version.interval)
        differences = {
            "numbers of agents": stored.agents != version.agents,
            "metrics": repr(sorted(stored.metrics.items())) != repr(sorted(version.metrics.items())),
            "agents' values": stored.digest not in (None, version.digest),
            "log records": with_log and stored.log != version.log and not self._is_logged_alike(stored, version),
        }
        if what := next((what for what, differs in differences.items() if differs), None):
            raise RunError(
                f"Computing the run again gives other {what} at interval {version.interval} than were stored, so the "
                f"story of interval {self._at} would not be true. {self._suspect()}"
            )

    def _is_logged_alike(self, stored: Version, version: Version) -> bool:
        was, now = decode_log(self._file.get(stored.log)), decode_log(self._hot.get(version.log))
        return all(np.array_equal(was[name], now[name], equal_nan=name != "kind") for name in was)

    def _suspect(self) -> str:
        if self._fingerprint_here != self._fingerprint:
            return f"The run took {self._fingerprint}, and this is {self._fingerprint_here}. Explain it with the same."
        if self.is_compiled and all(rule.compiled for rule in self._file.spec().rules):
            return "Does the model read a file or the clock as it is imported?"
        return "Does an interpreted rule read a file, the clock or a global that changes?"

    def _check_interval(self, last: int) -> None:
        if self._at >= last and self._record.status == "running":
            raise InputError(
                f"The run has kept its state up to interval {last}, so the interval that began at {self._at} can't be "
                "checked yet. Pause the run, or ask again later. If it was killed, resume it."
            )
        if not 0 <= self._at < last:
            choice = f"Give one from 0 to {last - 1}." if last else "Run it for at least one."
            if self._at == last and self._record.status == "failed":
                raise InputError(
                    f"The run failed in interval {last}, so no end is stored to check a story by. {choice}"
                )
            raise InputError(f"The run has no interval that began at {self._at}: it ends at {last}. {choice}")

    def _find(self, store: Blobs, manifest: Manifest) -> _Found | None:
        return find_agent(store, self._file.spec(), manifest, self._agent)

    def _not_alive(self) -> InputError:
        """With the kept intervals at which it was."""
        file, kept, agent = self._file, self._kept, self._agent

        def manifest(interval: int) -> Manifest:
            return file.manifest(file.kept(interval))

        born = bisect.bisect_left(kept, True, key=lambda interval: manifest(interval).next_id > agent)
        if agent < 0 or born == len(kept):
            count = manifest(kept[-1]).next_id
            return InputError(f"The run has no agent {agent}. " + (f"Its ids are 0 to {count - 1}." if count else ""))
        gone = bisect.bisect_left(kept, True, born, key=lambda interval: not self._find(file, manifest(interval)))
        heading = f"Agent {agent} was not alive in interval {self._at}"
        if gone == born and (kept[born - 1], kept[born]) == (self._at, self._at + 1):
            return InputError(f"{heading}: it is a link that was dropped at birth, as one of its ends had gone.")
        if gone == born:
            return InputError(
                f"{heading}. It was born and removed between {kept[born - 1]} and {kept[born]}: try those."
            )
        first, last = max(kept[born] - 1, 0), min(kept[gone - 1], kept[-1] - 1)
        choice = f"an interval from {first} to {last}" if first < last else f"the interval {last}"
        cause = "was not born yet" if self._at < kept[born] else "had been removed"
        return InputError(f"{heading}: it {cause}. Give {choice}.")


def _next_round(rounds: Any, results: list[Result] | None) -> Any:
    try:
        return rounds.send(results)
    except StopIteration:
        return None
