"""Runs tests of this checkout under the lowest version of each dependency that pyproject.toml allows.

    python scripts/try_lowest_versions.py FOLDER [ARGUMENTS OF PYTEST]

FOLDER gets a virtual environment, and the kernels that its numba compiles. Both are used again the next time.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def lowest(requirement: str) -> str:
    if not (found := re.match(r"([\w\[\]-]+)>=([\d.]+)", requirement)):
        sys.exit(f"pyproject.toml gives no lowest version in {requirement!r}.")
    return "==".join(found.groups())


def main(folder: Path, arguments: list[str]) -> int:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project, packages = settings["project"], settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    if not programs.exists():
        venv.create(folder, with_pip=True)
    python = programs / "python"
    wanted = [*map(lowest, project["dependencies"]), *project["optional-dependencies"]["dev"]]
    install = [
        python,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--disable-pip-version-check",
        "--only-binary=:all:",
        "--no-compile",
    ]
    if status := subprocess.run([*install, *wanted]).returncode:
        return status
    # dgsim itself is not installed, as building it would replace the checkout's kernels with those of another numba.
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (site / "dgsim.pth").write_text("".join(f"{(ROOT / package).parent}\n" for package in packages), encoding="locale")
    environment = os.environ | {"DGSIM_CACHE": str(folder / "cache")}
    return subprocess.run([python, "-m", "pytest", *arguments], cwd=ROOT, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]) if len(sys.argv) > 1 else __doc__)
