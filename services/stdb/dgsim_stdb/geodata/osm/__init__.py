"""OpenStreetMap: its files, and what its tags mean."""
