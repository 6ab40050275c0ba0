"""Every way to read a run file. Run as a program, it reads forged ones: `python -m promises.readers FIRST LAST`."""

import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from functools import partial
from pathlib import Path

import dgsim as dg
from dgsim.terminal import run_reports
from dgsim_stdb.export.selection import Selection, export
from dgsim_stdb.reading.summary import summarize
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.verify import find_faults
from dgsim_viz.access_checks import Access
from dgsim_viz.app import create_app
from dgsim_viz.runs import Runs
from dgsim_viz.streams import Streams
from promises.forgery import Forgery

MOST_BYTES, MOST_CPU_S = 3 * 2**30, 20
ROUTES = ["", "/frames/4?from=2&agent=2", "/frames/0", "/frames/2/Office/0", "/agents/0", "/metrics"]
ROUTES += ["/layers/depth", "/layers/basins", "/layers/lanes", "/series?kind=bell", "/interventions"]
EXPORTS = {
    "agents.csv": Selection(first=0),
    "tracks.parquet": Selection("tracks"),
    "log.csv": Selection("log"),
    "metrics.csv": Selection("metrics"),
    "cells.tif": Selection(),
}


def quiet(interval, last):
    pass


def verify(file):
    if faults := find_faults(file, quiet):
        raise dg.RunError(f"{file.path}: {faults}")


def replay(path):
    app = create_app(runs := Runs([path]), Streams(), Access(), "")
    app.testing = True  # so an exception that would be a blank page comes through
    if not (listed := runs.listing()[0]):
        dg.open(path).interventions()
    run_id = listed[0]["id"] if listed else "none"
    answers = [app.test_client().get(f"/api/runs/{run_id}{route}") for route in ROUTES]
    if errors := [answer.json["error"] for answer in answers if answer.status_code == 500]:
        raise dg.InputError(errors[0])


def readers(path):
    def with_file(use):
        with RunFile.open(path) as file:
            use(file)

    def exporting(name, file):
        export(file, path.with_name(name), EXPORTS[name], True, quiet)

    return {
        "info": partial(
            with_file, lambda file: (run_reports.description(file, "a"), run_reports.as_json(summarize(file, "a")))
        ),
        "verify": partial(with_file, verify),
        **{name: partial(with_file, partial(exporting, name)) for name in EXPORTS},
        "replay": partial(replay, path),
        "agents": lambda: dg.open(path).agents("Boat", where="sailed > params.speed", bbox=(26, 59, 28, 61)),
        "history": lambda: [getattr(dg.open(path), name)() for name in ("metrics", "log", "interventions", "digest")],
        "track": lambda: dg.open(path).track(0),
        "notebook": lambda: (repr(run := dg.open(path)), run._repr_html_()),
        "fork": lambda: dg.open(path).fork(at=2, intervals=3, threads=1),
    }


def refusals(path):
    """By reader. Anything but one of dgsim's own errors is raised."""
    found = {}
    for name, read in readers(path).items():
        try:
            read()
        except dg.Error as error:
            found[name] = str(error)
    return found


def main(first, last):
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    warnings.simplefilter("ignore")
    refused = failed = 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, last):
            done = Forgery(path := Path(folder, f"{seed}.dgsim")).spoil(random.Random(seed))
            print(f"Seed {seed}: {done}", file=sys.stderr, flush=True)
            signal.setitimer(signal.ITIMER_PROF, MOST_CPU_S * (1 if seed > first else 10))  # the first may compile
            try:
                found = refusals(path)
                assert not any("bug in dgsim" in message for message in found.values()), found
                refused += bool(found)
            except Exception:
                print(f"Seed {seed}: {done}\n{traceback.format_exc(-3)}", flush=True)
                failed += 1
            path.unlink()
    print(f"{refused} refused, {failed} failed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
