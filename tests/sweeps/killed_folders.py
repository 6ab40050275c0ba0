"""One sweep or fit is killed for a whole file of tests, and each test goes on with a copy of what it left."""

import shutil
from pathlib import Path


def enter_copy(killed_folder, tmp_path, monkeypatch):
    """The gate at which its setup waited is opened, and the log of setups begins anew."""
    shutil.copytree(killed_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("gate").mkdir()
    Path("gate.log").unlink()
    return tmp_path
