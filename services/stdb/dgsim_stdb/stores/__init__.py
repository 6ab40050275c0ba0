"""The hot stores, which hold a run's recent versions while it is computed."""
