"""Reads tables, points, lines and polygons as people have them. Only a run's submitter imports this package."""
