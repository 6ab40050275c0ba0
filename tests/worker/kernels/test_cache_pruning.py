"""The cache sheds what has long gone unused, and nothing else."""

import os
import time

import pytest

from dgsim_worker.kernels import cache_pruning, jit

DAY_S = 86_400


@pytest.fixture
def folder(tmp_path):
    return tmp_path / jit.SHIPPED.name


def entry(folder, number, made_days, used_days=None, suffix="nbc", sources="0123456789abcdef-"):
    folder.mkdir(exist_ok=True)
    (path := folder / f"{sources}{number:032x}.{suffix}").write_bytes(bytes(100))
    os.utime(path, (time.time() - (used_days or made_days) * DAY_S, time.time() - made_days * DAY_S))
    return path


def test_only_our_own_unused_files_go_whichever_release_made_them(folder):
    recent, retired = (folder.with_name(letter * 16) for letter in "ab")
    kept = [entry(folder, 1, 29), entry(folder, 2, 400, used_days=1), entry(folder, 3, 0, suffix="f" * 32)]
    kept += [entry(recent, 4, 1, sources=""), entry(folder, 5, 400, suffix="txt"), entry(folder.parent, 6, 400)]
    gone = [entry(folder, 7, 31), entry(folder, 8, 1, suffix="f" * 32), entry(retired, 9, 31, sources="")]
    cache_pruning.prune(folder)
    assert [path for path in kept + gone if path.exists()] == kept and not retired.exists()


def test_a_full_cache_loses_the_least_recently_used_but_never_the_newest(folder, monkeypatch):
    monkeypatch.setattr(cache_pruning, "MOST_BYTES", 250)
    paths = [entry(folder, days, days) for days in range(4)]
    cache_pruning.prune(folder)
    assert [path.exists() for path in paths] == [True, True, False, False]


def test_storing_prunes_at_most_once_an_hour_and_never_the_package(folder, monkeypatch):
    def store(number):
        def added(x):
            return x + number

        added.__qualname__ = f"added_{number}"
        assert jit.kernel(added)(1) == 1 + number

    monkeypatch.setattr(jit, "cache_folder", lambda: folder)
    old = entry(folder, 1, 31)
    with monkeypatch.context() as building:
        building.setattr(jit, "SHIPPED", folder)
        store(1)
    assert old.exists()
    store(2)
    assert not old.exists()
    old = entry(folder, 1, 31)
    store(3)
    assert old.exists()
