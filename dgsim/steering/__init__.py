"""Pauses, steps and intervenes in a live run, from this process or another."""
