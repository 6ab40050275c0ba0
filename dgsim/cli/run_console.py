"""Attends a run on the user's behalf: shows its progress, passes on Ctrl-C, and says how it ended."""

from pathlib import Path

import typer

from dgsim.cli.interrupts import Interrupts
from dgsim.cli.run_paths import release_name
from dgsim.cli.watch_flag import Screen
from dgsim.running.launch import Execution
from dgsim.terminal.printing import note, reserve_stdout, show
from dgsim.terminal.profile_report import profile_lines, report_of
from dgsim.terminal.progress_bar import Bar
from dgsim.terminal.run_reports import as_json, closing_lines
from dgsim.watcher import LocalRun
from dgsim_shared.command_lines import command_line
from dgsim_shared.errors import Error
from dgsim_stdb.reading.summary import Summary, summarize
from dgsim_stdb.runfile.file import RunFile


class RunConsole(Bar):
    """A `Watcher` for the run that its `with` block carries out. `is_claimed` says that `claim_name` made `path`."""

    def __init__(
        self,
        path: Path,
        execution: Execution,
        wants_json: bool,
        wants_profile: bool,
        screen: Screen | None,
        is_claimed: bool = False,
    ) -> None:
        self._json_stream = reserve_stdout() if wants_json else None
        super().__init__("running")
        self._path, self._execution, self._screen, self._is_claimed = path, execution, screen, is_claimed
        self._wants_profile, self._before = wants_profile, self._look()
        self._interrupts = Interrupts(self._last_words)

    def began(self, run_id: str, here: LocalRun | None) -> None:
        if self._execution.paused and not self._screen:
            note(f"Paused. To go on: dgsim play {command_line(self._path)}")
        if self._screen:
            self._screen.show(self._path, run_id, here)

    def wants_stop(self) -> bool:
        return self._interrupts.exit_status is not None

    def __exit__(self, *exception: object) -> None:
        self._tidy()
        if exception[0] is None:
            with RunFile.open(self._path) as file:
                exit_status = self._conclude(summarize(file, str(self._path)))
        elif isinstance(error := exception[1], Error) and (summary := self._progress_made()):
            self._print_json(summary)
            note(f"Error: {error}\n{self._path} holds the run up to interval {summary.intervals}.")
            self._offer_fork(summary)
            exit_status = error.exit_status
        else:
            return
        if self._screen and self._screen.is_serving and not self.wants_stop():
            note("The viewer stays open. Ctrl-C closes it.")
            self._interrupts.wait()
        raise typer.Exit(exit_status)

    def _tidy(self) -> None:
        self.close()
        if self._is_claimed:
            release_name(self._path)

    def _conclude(self, summary: Summary) -> int:
        stopped_with = self._interrupts.exit_status or 1  # a signal that follows the summary only closes the viewer
        self._print_json(summary)
        if self._json_stream is None:
            show(closing_lines(summary))
            if self._wants_profile:
                with RunFile.open(self._path) as file:
                    show(profile_lines(report_of(file), file.spec()))
        if summary.status == "done":
            return 0
        self._offer_resume(summary)
        return stopped_with

    def _last_words(self) -> None:
        self._tidy()
        if summary := self._progress_made():
            self._offer_resume(summary)

    def _print_json(self, summary: Summary) -> None:
        if self._json_stream is not None:
            with RunFile.open(self._path) as file:
                profile = report_of(file) if self._wants_profile else None
            print(as_json(summary, profile), file=self._json_stream, flush=True)

    def _offer_resume(self, summary: Summary) -> None:
        """The run file holds the other flags."""
        command = ["dgsim", "resume", self._argument()]
        if self._execution.threads is not None:
            command += ["--threads", str(self._execution.threads)]
        if self._execution.cluster:
            command.append("--cluster")
        note(f"Stopped at interval {summary.intervals}. To go on:\n  {command_line(*command)}")

    def _offer_fork(self, summary: Summary) -> None:
        """Resuming would repeat the journal, and so a failure that came of it."""
        with RunFile.open(self._path) as file:
            journal = file.journal()
        if summary.status == "failed" and journal:
            at = journal[-1].interval
            command = command_line("dgsim", "fork", self._argument(), "--at", str(at))
            note(f"If an intervention at interval {at} is the cause, a fork goes on without it:\n  {command}")

    def _argument(self) -> str:
        name = str(self._path)
        return f"./{name}" if name.startswith("-") else name

    def _progress_made(self) -> Summary | None:
        """None if the file is not ours: it may be one that this command refused to overwrite."""
        found = self._look()
        return found[1] if found and (self._before is None or found[0] != self._before[0]) else None

    def _look(self) -> tuple[tuple[str, int], Summary] | None:
        try:
            with RunFile.open(self._path) as file:
                record = file.record()
                return (record.id, record.generation), summarize(file, str(self._path))
        except Error:
            return None
