"""The Dockerfile, carried out in a folder with no Docker engine. This machine's Python and Node stand for its bases."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path, PurePath
from string import Template

from deploy.project import REPOSITORY

NEEDS_ROOT = ("apt-get ", "useradd ")


class Image:
    def __init__(self, folder):
        self.root, self._folder = folder / "root", folder
        self._stage = self.user = None
        for line in (REPOSITORY / "Dockerfile").read_text().splitlines():
            if line and not line.startswith("#"):
                instruction, _, argument = line.partition(" ")
                getattr(self, f"_{instruction.lower()}")(self.mapped(argument))

    def mapped(self, text):
        return re.sub("/opt/|/var/lib/dgsim", lambda path: f"{self.root}{path[0]}", text)

    def _from(self, argument):
        if self._stage:
            self.root.rename(self._folder / self._stage)
        self.root.mkdir()
        self._stage, self.folder, self._arguments = argument.partition(" AS ")[2], self.root, {}
        self.environment = {"PATH": os.defpath}

    def _env(self, argument):
        name, _, value = argument.partition("=")
        self.environment[name] = Template(value).substitute(self.environment)

    def _arg(self, argument):
        name, _, value = argument.partition("=")
        self._arguments[name] = value.strip('"')

    def _workdir(self, argument):
        self.folder = Path(argument)
        self.folder.mkdir(parents=True, exist_ok=True)

    def _copy(self, argument):
        if argument == ". .":
            copy_context(REPOSITORY, self.folder)
            return
        stage, source, target = argument.removeprefix("--from=").split()
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        if stage == "node":
            Path(target).symlink_to(Path(shutil.which("npm")).parents[1])
        else:
            (self._folder / stage / Path(source).relative_to(self.root)).rename(target)

    def _run(self, argument):
        if argument.startswith(NEEDS_ROOT):
            return
        command = re.sub(r"^--mount=type=cache\S+ | -[og] dgsim", "", argument)
        path = os.pathsep.join([str(Path(sys.executable).parent), self.environment["PATH"]])
        # The rest of our environment tells pip and npm where their registries are. Bytecode would double the time.
        environment = os.environ | self._arguments | self.environment | {"PATH": path, "PIP_COMPILE": "0"}
        subprocess.run(command, shell=True, check=True, cwd=self.folder, env=environment)

    def _user(self, argument):
        self.user = argument

    def _entrypoint(self, argument):
        self.entrypoint = json.loads(argument)

    def _cmd(self, argument):
        self.command = json.loads(argument)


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
