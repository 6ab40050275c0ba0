"""What the commands that make many runs share: their progress, their stop at Ctrl-C, and their last words."""

import json
from collections.abc import Mapping
from typing import Self

import msgspec
import typer

from dgsim.cli.interrupts import Interrupts
from dgsim.sweeps.sweeping import StoppedError
from dgsim.terminal.printing import note, reserve_stdout, show
from dgsim.terminal.progress_bar import Bar


class SweepConsole(Bar):
    """Make it before the model is loaded, which may print."""

    def __init__(self, activity: str, as_json: bool) -> None:
        self._json_stream = reserve_stdout() if as_json else None
        super().__init__(activity, "run")

    def __enter__(self) -> Self:
        self._interrupts = Interrupts(self.close)
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        self.close()
        if isinstance(stop := exception[1], StoppedError):
            note(f"Stopped after {stop.ended:,} of {stop.total:,} runs. The same command goes on from there.")
            raise typer.Exit(self._interrupts.exit_status or 1)

    def wants_stop(self) -> bool:
        return self._interrupts.exit_status is not None

    def report(self, text: str, summary: Mapping[str, object]) -> None:
        """In JSON, NaN and the infinities become null."""
        if self._json_stream:
            print(json.dumps(msgspec.json.decode(msgspec.json.encode(summary))), file=self._json_stream, flush=True)
        else:
            show(text)
