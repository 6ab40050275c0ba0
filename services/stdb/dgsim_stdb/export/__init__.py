"""Writes a run out in other programs' formats."""
