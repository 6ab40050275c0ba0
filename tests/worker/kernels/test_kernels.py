"""Kernels that stand in for a library's slower function give its answers."""

import math
from fractions import Fraction

import numpy as np
import pytest

from dgsim_worker.kernels.spaces import sine_and_cosine


def test_sines_and_cosines_of_degrees_are_good_to_the_last_bits():
    for degrees in [*np.random.default_rng(0).uniform(-720, 720, 2000), *range(-720, 721, 45)]:
        radians = math.radians(float((Fraction(degrees) + 180) % 360 - 180))
        assert sine_and_cosine(float(degrees)) == pytest.approx((math.sin(radians), math.cos(radians)), abs=5e-16)
