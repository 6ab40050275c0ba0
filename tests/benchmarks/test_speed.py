"""The harness behind `make bench`, at a size that says nothing of speed."""

import re
import subprocess
import sys

import pytest

from surroundings import REPOSITORY

SPEED = REPOSITORY / "benchmarks" / "speed.py"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the harness holds processes to cores")


def speed(*arguments):
    return subprocess.run([sys.executable, SPEED, *arguments], capture_output=True, text=True)


def test_a_row_is_the_ratio_of_its_rates_and_a_miss_sets_the_exit_status():
    done = speed("scipy", "--scale", "0.002", "--repeats", "1")
    ours, theirs = (float(rate.replace(",", "")) for rate in re.findall(r"rate ([\d,]+) \(1 run\)", done.stdout))
    figure, verdict = re.search(r"dgsim / SciPy +>= 10 +([\d.]+) +(\w+)", done.stdout).groups()
    assert float(figure) == pytest.approx(ours / theirs, rel=0.01)
    assert (verdict, done.returncode) == (("met", 0) if ours >= 10 * theirs else ("MISSED", 1))
    assert "a trial at 0.002 of the real sizes" in done.stdout


def test_a_sweep_is_held_to_a_multiple_of_the_time_of_its_twin_in_c():
    done = speed("sweep-small-schelling", "--scale", "0.002", "--repeats", "1")
    ours, theirs = map(float, re.findall(r"seconds ([\d.e-]+) \(1 run\)", done.stdout))
    figure, verdict = re.search(r"a run / C +<= 20 +([\d.,]+) +(\w+)", done.stdout).groups()
    assert float(figure.replace(",", "")) == pytest.approx(ours / theirs, rel=0.02)
    assert (verdict, done.returncode) in [("met", 0), ("MISSED", 1)]


def test_a_row_whose_peers_are_not_installed_is_refused_before_anything_runs(tmp_path):
    done = speed("c", "events", "--peers", tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "`make bench` installs them" in done.stderr
