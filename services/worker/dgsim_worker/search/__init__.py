"""Answers queries: an index over whom a query may find, and a finder that lists them for each caller."""
