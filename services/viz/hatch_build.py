"""Builds the viewer's page whenever the package is built or installed, so that a wheel carries it and needs no Node."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PageHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not (npm := shutil.which("npm")):
            raise SystemExit("Building dgsim's viewer needs Node 18 or later, with npm. `make install` sets them up.")
        web = Path(self.root, "services/viz/web")
        subprocess.run([npm, "ci", "--omit=dev"], cwd=web, check=True)
        subprocess.run(["node", "build.mjs"], cwd=web, check=True)
