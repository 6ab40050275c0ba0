"""Computes tasks: behaviours, neighbour search and effects. It keeps caches, never state."""
