"""A patch: agents that a worker holds in memory, with the ops that take them through an interval laid out in order."""
