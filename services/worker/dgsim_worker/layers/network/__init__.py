"""Positions on a network, and paths through it."""
