"""The rules of an interval, each written once, as ops on tables in memory."""
