"""What a wheel holds, and what works when it was built without Node."""

import os
import re
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
import zipfile

import pytest

from cli.command import MODEL, dgsim, started
from deploy.image import compiles_a_kernel, copy_context
from surroundings import REPOSITORY

KERNELS = "services/worker/dgsim_worker/machine-code"
STATIC = "services/viz/dgsim_viz/static"


def unpacked_wheel(folder, with_page):
    """Built with nothing on PATH. The containers' install tests the hook's work with Node, and with no kernels yet."""
    copy_context(REPOSITORY, source := folder / "source")
    shutil.copy(REPOSITORY / ".gitignore", source)
    shutil.copytree(REPOSITORY / KERNELS, source / KERNELS, dirs_exist_ok=True)
    if with_page:
        shutil.copytree(REPOSITORY / STATIC, source / STATIC)
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
    subprocess.run(command, cwd=source, env={"PATH": str(folder)}, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def test_a_wheel_holds_the_globe_the_models_and_every_licence(tmp_path):
    site = unpacked_wheel(tmp_path, with_page=True)
    (about,) = site.glob("*.dist-info")
    packages = {"dgsim", *(f"dgsim_{part}" for part in ("shared", "stdb", "coordinator", "worker", "viz"))}
    assert {path.name for path in site.iterdir()} == {*packages, about.name}
    assert all((site / package / "py.typed").exists() for package in packages)
    assert (site / "dgsim/models/red_blue.py").exists() and (site / "dgsim/cli/new_model_template.py").exists()
    assert "License-Expression: MIT" in (about / "METADATA").read_text()
    assert "the dgsim authors" in (about / "licenses/LICENSE").read_text()
    assert "Natural Earth" in (about / "licenses/NOTICE").read_text()
    static = site / "dgsim_viz/static"
    assert (static / "index.html").exists() and list(static.glob("cesium/Assets/Textures/NaturalEarthII/*/*/*.jpg"))
    notices = (static / "licenses.txt").read_text()
    assert {"@cesium/engine", "@fontsource-variable/inter", "uplot", "earcut"} <= set(
        re.findall(r"^===== (\S+) ", notices, re.MULTILINE)
    )
    assert "Apache License" in notices and "SIL OPEN FONT LICENSE" in notices and "### Draco" in notices


def test_a_wheels_kernels_are_not_compiled_again(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(unpacked_wheel(tmp_path, with_page=False))}
    shutil.rmtree(tmp_path / "source")
    assert not compiles_a_kernel(sys.executable, tmp_path, environment)


def test_without_node_it_runs_headless_and_says_how_to_get_the_viewer(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(unpacked_wheel(tmp_path, with_page=False))}
    (tmp_path / "walk.py").write_text(MODEL)
    assert "Node" not in dgsim(tmp_path, "run", "walk.py", "--no-compile", env=environment).stderr
    with started(tmp_path, "replay", "walk.dgsim", "--port", 0, "--no-browser", env=environment) as process:
        assert "Install Node 18" in process.stderr.readline()
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(process.stderr.readline().split()[-1])
        assert b"Install Node 18" in refusal.value.read()
