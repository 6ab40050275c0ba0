"""Prints the seconds of one product of a vector with the matrix of models/contagion.py's graph, in SciPy."""

import sys
import timeit

import numpy as np
from scipy.sparse import csr_array

n, seed = map(int, sys.argv[1:])
rng = np.random.default_rng(seed)
ill = (rng.random(n) < 0.5).astype(float)
source, target = rng.integers(n, size=(2, 5 * n)).astype(np.int32)
matrix = csr_array((rng.random(5 * n), (source, target)), shape=(n, n))
matrix += matrix.T
print(timeit.timeit(lambda: matrix @ ill, number=100) / 100)
