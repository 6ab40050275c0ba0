"""Machine code is found where it is valid, in the package or in the cache, and nowhere else."""

import ast
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding

import dgsim_shared
import dgsim_stdb
import dgsim_worker
from dgsim_worker.kernels import jit, source_keys

WORKER = Path(dgsim_worker.__file__).parent
FOLDERS = ("kernels", "layers", "layers/raster", "rules/compiler", "engine")
KEYS = f"""
from dgsim_worker.kernels import jit, source_keys
print(*(source_keys.key_of(jit.SHIPPED.parent / folder) for folder in {FOLDERS}))
"""
CALL = """
from dgsim_worker.kernels.call_checks import index
assert index(-1, 5) == 4
print("compiled" if index.stats.cache_misses else "loaded")
"""
PORTABLE = {"NUMBA_CPU_NAME": jit.PORTABLE_CPU, "NUMBA_CPU_FEATURES": ""}


@pytest.fixture
def site(tmp_path):
    for package in (dgsim_shared, dgsim_stdb, dgsim_worker):
        left_out = shutil.ignore_patterns("__pycache__", jit.SHIPPED.name)
        shutil.copytree(Path(package.__file__).parent, tmp_path / package.__name__, ignore=left_out)
    return tmp_path


def python(site, code, cache="cache", **settings):
    environment = os.environ | {"PYTHONPATH": str(site), "DGSIM_CACHE": str(site / cache)} | settings
    return subprocess.check_output([sys.executable, "-c", code], cwd=site, env=environment, text=True).split()


def edit(path):
    path.write_text(path.read_text() + "\nEDITED = 1\n")


def test_an_edit_changes_the_keys_of_the_kernels_that_it_can_reach(site):
    before = python(site, KEYS)
    for path, reached in {
        "dgsim_worker/kernels/spaces.py": FOLDERS[:4],
        "dgsim_stdb/state/pending_events.py": FOLDERS[4:],
        "dgsim_shared/records/spec.py": FOLDERS,
        "dgsim_stdb/layer_format/raster_grid.py": FOLDERS[1:4],
        "dgsim_worker/rules/vocabulary.py": FOLDERS[3:4],
        "dgsim_worker/service/serving.py": (),
    }.items():
        edit(site / path)
        after = python(site, KEYS)
        assert tuple(name for name, old, new in zip(FOLDERS, before, after, strict=True) if old != new) == reached, path
        before = after


def test_the_keys_follow_every_import_that_python_would():
    for path in (sources := source_keys.sources_of(WORKER)):
        modules = []
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        files = {file for module in modules if module.startswith("dgsim") and (file := file_of(module))}
        assert files <= source_keys._read(path)[1] <= sources, path


def file_of(module):
    try:
        spec = importlib.util.find_spec(module)
    except ModuleNotFoundError:
        return None
    return spec and Path(spec.origin)


def test_a_folder_without_sources_has_no_key(tmp_path):
    with pytest.raises(FileNotFoundError):
        source_keys.key_of(tmp_path)


def test_shipped_code_is_used_only_while_it_is_whole_and_its_sources_and_processor_fit(site):
    features = binding.get_host_cpu_features().flatten()
    assert python(site, CALL, "dgsim_worker", **(PORTABLE if jit.runs_portable_code(features) else {})) == ["compiled"]
    assert python(site, CALL) == ["loaded"] and not (site / "cache").exists()
    assert python(site, CALL, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="") == ["compiled"]
    assert python(site, CALL, NUMBA_BOUNDSCHECK="1") == ["compiled"]
    assert python(site, "import numba; numba.__version__ += '.1'" + CALL) == ["compiled"]
    (shipped,) = (site / "dgsim_worker" / jit.SHIPPED.name).iterdir()
    whole = shipped.read_bytes()
    shipped.write_bytes(whole[: len(whole) // 2])
    assert python(site, CALL) == ["compiled"]
    shipped.write_bytes(whole)
    edit(site / "dgsim_worker/kernels/frames.py")
    assert python(site, CALL) + python(site, CALL) == ["compiled", "loaded"]


def test_portable_code_needs_every_feature():
    features = ",".join(f"+{name}" for name in jit._PORTABLE_FEATURES.split())
    assert jit.runs_portable_code(f"{features},-avx512f")
    assert not jit.runs_portable_code(features.replace("+bmi2", "-bmi2"))
