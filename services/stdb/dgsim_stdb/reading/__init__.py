"""Questions to a run file."""
