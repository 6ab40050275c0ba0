"""Which polygon holds a point."""
