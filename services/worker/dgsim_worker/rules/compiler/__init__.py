"""Turns a behaviour into machine code with numba. `compile_behaviors` is the way in, and `Layout` the shared plan."""
