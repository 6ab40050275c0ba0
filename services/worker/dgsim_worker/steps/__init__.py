"""One function for each kind of task. docs/architecture.md tells how their rounds make an interval."""
