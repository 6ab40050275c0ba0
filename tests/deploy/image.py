"""What the image is built from, and dgsim installed from that alone. This machine's Python and Node do the work."""

import os
import shutil
import subprocess
import venv
from pathlib import PurePath

from dgsim_worker.kernels import jit
from dgsim_worker.kernels.source_keys import key_of
from surroundings import REPOSITORY

HOME = "/var/lib/dgsim"


def install(folder):
    """A new environment, with only what the package declares. Its source is gone afterwards, as in the image."""
    copy_context(REPOSITORY, source := folder / "source")
    # The rest is reused. With some of it gone, the build has to run the compiler on only what it has asked pip for.
    for path in source.rglob(f"{key_of(jit.SHIPPED.parent / 'kernels')}-*"):
        if b"plane_move" in path.read_bytes():
            path.unlink()
    venv.create(environment := folder / "venv", with_pip=True)
    command = [environment / "bin/pip", "install", "--no-compile", "--constraint", "constraints.txt", "."]
    constraints = dict.fromkeys(("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT"), "constraints.txt")
    subprocess.run(command, cwd=source, env=os.environ | constraints, check=True)
    shutil.rmtree(source)
    return environment


def compiles_a_kernel(python, folder, environment):
    code = "from dgsim_worker.kernels.spaces import plane_move; plane_move(1.0, 1.0, 1.0, 1.0, (9.0, 9.0, 0.0))"
    subprocess.run([python, "-c", code], cwd=folder, env=environment | {"DGSIM_CACHE": str(folder / "new")}, check=True)
    return (folder / "new").exists()


def copy_context(source, target):
    """What .dockerignore lets through. The last pattern that matches a path decides."""
    patterns = [line for line in (REPOSITORY / ".dockerignore").read_text().splitlines() if not line.startswith("#")]

    def is_ignored(path):
        matching = [pattern for pattern in patterns if _matches(path, pattern.removeprefix("!"))]
        return matching and not matching[-1].startswith("!")

    def ignored(folder, names):
        return [name for name in names if is_ignored(PurePath("/", os.path.relpath(folder, source), name))]

    shutil.copytree(source, target, ignore=ignored, dirs_exist_ok=True)


def _matches(path, pattern):
    return path.match(pattern.removeprefix("**/") if pattern.startswith("**/") else f"/{pattern}")
