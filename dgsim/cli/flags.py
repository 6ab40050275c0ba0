"""The arguments and flags that the commands of several modules share."""

from pathlib import Path
from typing import Annotated

import typer

from dgsim_shared.errors import InputError

ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help="A Python file, or a name from `dgsim models`.")]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run file, or the id of a run on the cluster.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout, and nothing else.")]
Threads = Annotated[int | None, typer.Option(metavar="N", help="Threads to compute on.  [default: one a core]")]
Compile = Annotated[
    bool | None,
    typer.Option("--compile/--no-compile", help="--no-compile runs behaviours in the interpreter, for debuggers."),
]
Cluster = Annotated[bool, typer.Option("--cluster", help="Compute on the cluster that DGSIM_BROKER names.")]
Port = Annotated[
    int | None,
    typer.Option(min=0, max=65535, metavar="P", help="The viewer's port; 0 is any.  [default: 8642, or any if taken]"),
]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Only print the viewer's address.")]
Jobs = Annotated[
    int | None, typer.Option(metavar="N", help="Runs at once.  [default: one a thread, or 8 on a cluster]")
]
Table = Annotated[Path, typer.Option(metavar="TABLE", help="The table to write: a .csv or .parquet file.")]
EachRunsEnd = Annotated[
    int | None, typer.Option(metavar="N", help="The interval to end each run at.  [default: the model's]")
]
Fixed = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Fix a parameter. May be repeated.")
]
FixedFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A TOML file of parameters. --set and --vary override it.")
]
Anew = Annotated[
    bool,
    typer.Option("--force", help="Overwrite what is written, or interrupted work on TABLE that differs from this."),
]


def varied(flags: list[str] | None) -> dict[str, str]:
    """From each --vary."""
    found: dict[str, str] = {}
    for flag in flags or ():
        name, equals, values = (part.strip() for part in flag.partition("="))
        if not (name and equals):
            raise InputError(f"--vary takes NAME=A,B,C, with no spaces, not {flag!r}.")
        if name in found:
            raise InputError(f"--vary names {name} twice. List all its values at once: --vary {name}=A,B,C.")
        found[name] = values
    return found


def values_of(settings: list[str] | None) -> dict[str, str]:
    """From each NAME=VALUE."""
    return dict(map(_setting, settings or ()))


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise InputError(f"A value is set as NAME=VALUE, with no space around the =, not {text!r}.")
    return name.strip(), value
