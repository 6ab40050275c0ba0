"""Models of plain arithmetic give, on any machine, the digests, metrics and log that the release gave.

A failure here is a broken promise, so never edit plain/ or its pins to mend one. To see which values differ, run the
model under both, with scripts/compare_release.py.
"""

import json

import pytest

from promises.observing import CASES, PLAIN, pinned

PINS = json.loads((PLAIN / "pins.json").read_text())
COMPILED = ["market", "wrapped-plane"]
"""Between them they have every query and effect. Each further one would take many seconds to compile."""


@pytest.mark.parametrize("chunk_size", [None, 5])
@pytest.mark.parametrize("case", CASES)
def test_interpreted(case, chunk_size):
    assert pinned(case, compiled=False, chunk_size=chunk_size) == PINS[case]


@pytest.mark.parametrize("case", COMPILED)
def test_compiled(case):
    assert pinned(case) == PINS[case]
    assert pinned(case, chunk_size=5, threads=2) == PINS[case]
