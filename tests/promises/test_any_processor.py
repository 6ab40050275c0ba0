"""A wholly compiled model gives the same bits on any processor, for as long as the version is the same.

The pins were made on one machine and hold on all. If results must change, raise the version, and run bundled/write.py.
"""

import json
import os
import platform
import subprocess
import sys

import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__

import dgsim as dg
from dgsim.setup.model_lookup import bundled_models
from dgsim_shared.release import VERSION
from dgsim_stdb.runfile.file import RunFile
from dgsim_worker.fingerprint import engine_version, fingerprint
from promises import observing
from promises.first_states import BUNDLED, CASES, continued

pytestmark = pytest.mark.xdist_group("cluster-False")  # in one process, so that the older processor's code is made once

PINS = json.loads((BUNDLED / "pins.json").read_text())
OLDER_PROCESSOR = {
    "NUMBA_CPU_NAME": "generic",
    "OPENBLAS_CORETYPE": "Prescott",
    "NPY_DISABLE_CPU_FEATURES": " ".join(name for name in __cpu_dispatch__ if __cpu_features__[name]),
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX,-AVX2,-FMA,-FMA4,-AVX512F,-AVX2_Usable,-FMA_Usable",
}
RECOMPUTE = """
import sys
from dgsim.cli import main
for path in sys.argv[1:]:
    sys.argv = ["dgsim", "verify", path, "--recompute"]
    try:
        main()
    except SystemExit as ending:
        if ending.code:
            raise
    print("recomputed", path)
"""


def python(code, *arguments, **environment):
    command = [sys.executable, "-P", "-c", code, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def fingerprints(path):
    with RunFile.open(path) as file:
        return [each for _, each in file.record().fingerprints]


@pytest.mark.parametrize("name", bundled_models())
def test_a_stored_first_state_leads_to_the_pinned_end(name, tmp_path):
    assert PINS["version"] == VERSION
    assert continued(name, tmp_path) == PINS[name]


@pytest.mark.timeout(1500)  # with an empty cache it compiles the whole engine, and every model
def test_every_bundled_model_recomputes_on_an_older_processor(tmp_path):
    paths = [tmp_path / f"{name}.dgsim" for name in bundled_models()]
    for path in paths:
        intervals, params = CASES[path.stem]
        own_terrain = {name: value for name, value in params.items() if name != "terrain"}
        dg.run(path.stem, intervals, params=own_terrain, out=path)
        assert fingerprints(path) == [f"{engine_version()}, compiled"]
    done = python(RECOMPUTE, *paths, **OLDER_PROCESSOR)
    assert (done.returncode, done.stdout.count("recomputed /")) == (0, len(paths)), done.stderr


def test_a_worker_on_an_older_processor_serves_the_same_run(cluster, tmp_path):
    intervals, params = CASES["crowd"]
    embedded = dg.run("crowd", intervals, params=params)
    dg.run("crowd", intervals // 2, params=params, out=(path := tmp_path / "crowd.dgsim"), cluster=True)
    cluster.scale(worker=0)
    cluster.add("worker", **OLDER_PROCESSOR)
    assert observing.dgsim("resume", path, "--intervals", intervals, "--cluster")[0] == 0
    assert observing.ending(dg.open(path)) == observing.ending(embedded)
    assert fingerprints(path) == fingerprints(embedded.path)


@pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or not __cpu_features__.get("FMA3"), reason="it takes glibc, on x86 with FMA"
)
@pytest.mark.parametrize("setting", ["OPENBLAS_CORETYPE", "NPY_DISABLE_CPU_FEATURES", "GLIBC_TUNABLES"])
def test_the_fingerprint_of_an_interpreted_rule_tells_the_older_processor_apart(setting):
    code = "from dgsim_worker.fingerprint import fingerprint; print(fingerprint(True, runs_python=True))"
    theirs, mine = (
        python(code, **{setting: OLDER_PROCESSOR[setting]}).stdout.strip(),
        fingerprint(True, runs_python=True),
    )
    assert theirs != mine and theirs.split(", maths ")[0] == mine.split(", maths ")[0]
