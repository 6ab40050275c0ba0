"""A blob comes back as it was, and is compressed where that is worth the time."""

import numpy as np
import pytest

from dgsim_stdb.runfile.compression import PLAIN, Packer

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", ["<i2", "<i4", "<i8", "<f4", "<f8"])
@pytest.mark.parametrize("values", [[], [0] * 9000, [-1, 256] * 4500, RNG.integers(0, 100, 9001) * 256])
def test_columns_come_back_whole(dtype, values):
    data, packer = np.array(values, dtype).tobytes(), Packer()
    stride, packed = packer.pack(data, np.dtype(dtype).itemsize)
    assert packer.unpack(stride, packed) == data
    assert len(packed) <= 0.75 * len(data)


def test_noise_is_stored_as_it_is_unless_it_is_only_part_of_a_column():
    noise = RNG.bytes(2**17)
    assert Packer().pack(noise, 8) == (PLAIN, noise)
    assert len(Packer().pack(noise + bytes(2**17), 8)[1]) < 1.1 * len(noise)
