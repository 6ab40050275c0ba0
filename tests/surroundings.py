"""What tests need from outside themselves: the repository, the real data beside it, and installed programs."""

import os
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
REPOSITORY = TESTS.parent


def real_data(name):
    """The path of a file of real data. Without the file, the test skips, and the summary names both."""
    __tracebackhide__ = True
    if not (path := REPOSITORY.parent / "shared/data" / name).exists():
        pytest.skip(f"real data is missing: ../shared/data/{name}")
    return path


def lacking_program(reason):
    """Skips the test on a laptop, and fails it in CI, which installs every program."""
    __tracebackhide__ = True
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
