"""Answers queries. Each kind yields `Found` batches for a task's callers, in an order that no chunking can change."""
