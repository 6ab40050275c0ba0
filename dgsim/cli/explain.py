"""`dgsim explain`."""

from typing import Annotated

import typer

from dgsim.cli.flags import Json, RunArgument
from dgsim.cli.run_paths import opened
from dgsim.terminal.printing import reserve_stdout, show


def explain(
    run: RunArgument,
    agent: Annotated[int, typer.Option(metavar="ID", help="The agent's id.")],
    at: Annotated[int, typer.Option(metavar="N", help="The interval that began at N, and ended at N + 1.")],
    as_json: Json = False,
) -> None:
    """Tell what one agent saw and did in one interval, and what was done to it.

    This computes the interval again, with the model's code stored in the file.
    """
    import json

    import msgspec

    from dgsim.running.local_explaining import explain_here
    from dgsim.terminal.progress_bar import Bar

    with reserve_stdout() as stdout:  # the model's rules may print
        with opened(run) as file, Bar("explaining") as bar:
            told = explain_here(file, agent, at, bar)
        show(json.dumps(msgspec.json.decode(msgspec.json.encode(told.to_dict()))) if as_json else str(told), stdout)
