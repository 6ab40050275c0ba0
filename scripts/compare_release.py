"""Runs models under the last release and under this checkout, and compares every interval's digest, metrics and log.

The release is unpacked into .release/, and uses the dependencies of the Python that runs this script. Each side has
its own compile cache there. The folder may be deleted at any time.
"""

import argparse
import hashlib
import io
import json
import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path
from typing import Any

RELEASE = "88c4fb6"
CHECKOUT = Path(__file__).resolve().parent.parent
HOME = CHECKOUT / ".release"

Outcome = dict[str, Any]
"""Of one model on one side: the `error` that ended it, if any, and the `intervals` that it got through."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help="bundled names or files; by default all that the release bundles")
    add("--revision", default=RELEASE, help="the commit to compare with (default: %(default)s)")
    add("--seed", type=int, default=0)
    add("--intervals", type=int, help="by default the model's own")
    add("--set", action="append", default=[], type=parameter, metavar="NAME=VALUE", help="a parameter; may be repeated")
    add("--keep-every", type=int, default=1, metavar="K", help="compare only every K-th digest")
    add("--chunk-size", type=int)
    add("--threads", type=int)
    add("--no-compile", action="store_true")
    add("--may-fail", action="store_true", help="accept a run that fails, if it does so on both sides in one interval")
    add("--reuse", action="store_true", help="keep the release's answers; blind to files that a model imports or reads")
    add("--env", action="store_true", help="only print the variables under which Python imports the release")
    add("--python", nargs=argparse.REMAINDER, help="only run Python under the release, with the arguments that follow")
    add("--side", type=Path, help=argparse.SUPPRESS)
    return parser.parse_intermixed_args() if "--python" not in sys.argv else parser.parse_args()


def parameter(text: str) -> tuple[str, Any]:
    name, value = text.split("=", 1)
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def git(*arguments: str) -> bytes:
    done = subprocess.run(["git", "-C", CHECKOUT, *arguments], stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"`git {shlex.join(arguments)}` failed. A shallow clone needs `git fetch --unshallow` first.")
    return done.stdout


def packages(pyproject: str) -> list[str]:
    return list(tomllib.loads(pyproject)["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])


def install(revision: str) -> Path:
    """A folder with the packages of the revision's wheel side by side, without the viewer's page."""
    commit = git("rev-parse", "--verify", f"{revision}^{{commit}}").decode().strip()
    folder = HOME / commit[:12]
    if not folder.exists():
        HOME.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HOME) as scratch:  # so that half a release never passes for a whole one
            for package in packages(git("show", f"{commit}:pyproject.toml").decode()):
                with tarfile.open(fileobj=io.BytesIO(git("archive", f"{commit}:{package}"))) as archive:
                    for member in archive:
                        if content := archive.extractfile(member):
                            path = Path(scratch, "whole", Path(package).name, member.name)
                            path.parent.mkdir(parents=True, exist_ok=True)
                            path.write_bytes(content.read())
            Path(scratch, "whole").rename(folder)
    return folder


def variables(root: Path) -> dict[str, str]:
    """PYTHONPATH comes before an editable install, and PYTHONSAFEPATH keeps the working folder from coming first."""
    paths = [root]
    if root == CHECKOUT:
        paths = [(root / package).parent for package in packages((root / "pyproject.toml").read_text())]
    return {
        "PYTHONPATH": os.pathsep.join([*map(str, paths), *filter(None, [os.environ.get("PYTHONPATH")])]),
        "PYTHONSAFEPATH": "1",
        "DGSIM_CACHE": str(HOME / "caches" / ("checkout" if root == CHECKOUT else root.name)),
    }


def check_origin(root: Path) -> None:
    for name, module in list(sys.modules.items()):
        package = sys.modules.get(name.partition(".")[0])
        is_engine = name.startswith("dgsim") and hasattr(package, "__path__")
        if is_engine and (file := getattr(module, "__file__", None)):
            path = Path(file).resolve()
            if not path.is_relative_to(root) or (root == CHECKOUT and path.is_relative_to(HOME)):
                sys.exit(f"{name} was imported from {path}, which is not the code of {root}.")


def outcome(model: str, options: argparse.Namespace, out: Path) -> Outcome:
    import dgsim as dg

    error = None
    try:
        dg.run(
            *(model, options.intervals, options.seed, dict(options.set), out),
            threads=options.threads,
            chunk_size=options.chunk_size,
            keep_every=options.keep_every,
            compiled=not options.no_compile,
        )
    except dg.Error as failure:
        error = str(failure)
    if not out.exists():
        return {"error": error, "intervals": []}
    run = dg.open(out)
    last, logs = run.intervals, dict(iter(run.log().groupby("interval")))
    intervals = []
    for at, metrics in enumerate(run.metrics().to_dict("records")):
        log = logs[at - 1].to_dict("list") if at - 1 in logs else {"kind": []}  # what led to this interval
        intervals.append(
            {
                "digest": run.digest(at) if at % options.keep_every == 0 or at == last else None,
                **{f"metric {name}": repr(value) for name, value in metrics.items()},
                "log": f"{len(log['kind'])} records, {hashlib.sha256(repr(log).encode()).hexdigest()[:16]}",
            }
        )
    return {"error": error, "intervals": intervals}


def kept_at(model: str, options: argparse.Namespace) -> Path:
    """Where the release's answer for these inputs is kept."""
    settings = {name: value for name, value in vars(options).items() if name not in ("models", "may_fail", "side")}
    texts = [path.read_bytes() for path in (Path(__file__), Path(model)) if path.is_file()]
    inputs = options.side.name, model, texts, settings, sys.version, version("numba"), version("numpy")
    return HOME / "answers" / f"{hashlib.sha256(repr(inputs).encode()).hexdigest()}.json"


def line_for(model: str, options: argparse.Namespace) -> str:
    kept = kept_at(model, options) if options.reuse and options.side != CHECKOUT else None
    if kept and kept.exists():
        return kept.read_text()
    with tempfile.TemporaryDirectory(prefix="dgsim-compare-") as folder, redirect_stdout(sys.stderr):
        line = json.dumps(outcome(model, options, Path(folder, "run.dgsim")))
    check_origin(options.side)
    if kept:
        kept.parent.mkdir(exist_ok=True)
        (draft := kept.with_suffix(f".{os.getpid()}")).write_text(line)
        draft.replace(kept)
    return line


def report(options: argparse.Namespace) -> None:
    """One side's process. It reads a model's name from each line of stdin, and answers with a line of JSON."""
    for line in sys.stdin:
        print(line_for(line.removesuffix("\n"), options), flush=True)


@contextmanager
def side(root: Path) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, __file__, "--side", str(root), *sys.argv[1:]]
    environment = os.environ | variables(root)
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        yield child


def answer(name: str, child: subprocess.Popen[str]) -> Outcome:
    assert child.stdout
    if not (line := child.stdout.readline()):
        sys.exit(f"The {name}'s process ended with status {child.wait()}.")
    return dict(json.loads(line))


def difference(release: Outcome, checkout: Outcome, may_fail: bool) -> str | None:
    """Unless it `may_fail`, a model that fails on both sides counts too, since it may have shown nothing."""
    if may_fail and release["error"] and checkout["error"] and release["intervals"] == checkout["intervals"] != []:
        return None
    sides = {"release": release, "checkout": checkout}
    lines = [f"the {name} fails: {found['error']}" for name, found in sides.items() if found["error"]]
    for at, (was, now) in enumerate(zip_longest(release["intervals"], checkout["intervals"])):
        if was is None or now is None:
            lines.insert(0, f"DIFFERS at interval {at}, which only the {'release' if was else 'checkout'} reaches")
            break
        if parts := [part for part in was | now if was.get(part) != now.get(part)]:
            details = [f"{part}: {was.get(part)} in the release, {now.get(part)} in the checkout" for part in parts]
            lines = [f"DIFFERS at interval {at}", *details, *lines]
            break
    return "\n  ".join(lines) or None


def compare(release: Path, models: list[str], may_fail: bool) -> bool:
    differing = []
    with ExitStack() as stack:
        children = {"release": stack.enter_context(side(release)), "checkout": stack.enter_context(side(CHECKOUT))}
        for model in models:
            for child in children.values():
                print(model, file=child.stdin, flush=True)
            was, now = (answer(name, child) for name, child in children.items())
            if found := difference(was, now, may_fail):
                differing.append(model)
            else:
                found = f"the same to interval {len(now['intervals']) - 1}, {now['intervals'][-1]['digest']}"
                if now["error"]:
                    found += ", where both fail"
                if now["error"] != was["error"]:
                    found += f"\n  the release says: {was['error']}\n  the checkout says: {now['error']}"
            print(f"{model}: {found}", flush=True)
    print(f"{len(models) - len(differing)} of {len(models)} are the same.", *differing, sep="\n  not ")
    return not differing


def main() -> None:
    options = parse_arguments()
    if options.side:
        return report(options)
    release = install(options.revision)
    if options.env:
        print(*(f"{name}={shlex.quote(value)}" for name, value in variables(release).items()))
    elif options.python is not None:
        os.execve(sys.executable, [sys.executable, *options.python], os.environ | variables(release))
    else:
        bundled = sorted(path.stem.replace("_", "-") for path in release.glob("dgsim/models/[!_]*.py"))
        if not (models := options.models or bundled):
            sys.exit(f"{release} has no models in dgsim/models. Name them on the command line.")
        sys.exit(0 if compare(release, models, options.may_fail) else 1)


if __name__ == "__main__":
    main()
