"""Turns a behaviour into machine code with numba. `compile_behavior` is the way in, and `Layout` the shared plan."""
