"""Kernels that stand in for a library's slower function give its answers."""

import math
from fractions import Fraction

import numpy as np
import pytest

from dgsim_worker.kernels.spaces import sine_and_cosine
from dgsim_worker.search.key_ranges import ranges_of


@pytest.mark.parametrize("most", [1, 7, 1000, 2**40, 2**63 - 1])
@pytest.mark.parametrize("count", [0, 1, 2, 300])
def test_keys_are_found_as_by_numpy(count, most):
    rng = np.random.default_rng(count)
    keys = np.sort(rng.integers(-most, most, count))
    wanted = np.concatenate([keys, keys + 1, rng.integers(-most, most, 50), [-(2**63), 2**63 - 1]])
    lows, highs = ranges_of(keys, wanted)
    assert lows.tolist() == keys.searchsorted(wanted).tolist()
    assert highs.tolist() == keys.searchsorted(wanted, "right").tolist()


def test_sines_and_cosines_of_degrees_are_good_to_the_last_bits():
    for degrees in [*np.random.default_rng(0).uniform(-720, 720, 2000), *range(-720, 721, 45)]:
        radians = math.radians(float((Fraction(degrees) + 180) % 360 - 180))
        assert sine_and_cosine(float(degrees)) == pytest.approx((math.sin(radians), math.cos(radians)), abs=5e-16)
