"""Whenever the package is built or installed, builds the viewer's page and compiles the kernels.

So a wheel needs no Node, and a first run compiles only the user's functions.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_IS_RECENT = "process.exit(parseInt(process.versions.node) < 18 ? 1 : 0)"
_KERNELS_IMPORT = {"cachetools", "msgspec", "numba", "numpy", "platformdirs", "pydantic", "typing-extensions", "xxhash"}


class Hook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return [each for each in self.metadata.core.dependencies if re.split(r"[^\w-]", each)[0] in _KERNELS_IMPORT]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._build_page()
        self._compile_kernels()

    def _build_page(self) -> None:
        node, npm = shutil.which("node"), shutil.which("npm")
        if not (node and npm) or subprocess.run([node, "-e", _IS_RECENT]).returncode:
            # pip hides this, so the viewer says it again when it is asked for.
            self.app.display_warning("The viewer's page is not built, as that needs Node 18 or later, with npm.")
            return
        web = Path(self.root, "services/viz/web")
        subprocess.run([npm, "ci", "--omit=dev"], cwd=web, check=True)
        subprocess.run([node, "build.mjs"], cwd=web, check=True)

    def _compile_kernels(self) -> None:
        folders = [str(Path(self.root, folder)) for folder in ("shared", "services/stdb", "services/worker")]
        path = os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))  # pip isolates a build with it
        command = [sys.executable, "-m", "dgsim_worker.precompile"]
        if subprocess.run(command, env=os.environ | {"PYTHONPATH": path}).returncode:
            self.app.display_warning("Not all of the kernels are compiled, so a first run will compile the rest.")
