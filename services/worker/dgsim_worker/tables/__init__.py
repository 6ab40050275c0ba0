"""Agents as columns in memory, and what is done to any table: checking values, selecting rows and sorting."""
