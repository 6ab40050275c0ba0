"""The engine's own compiled loops. They are the same for every model and are compiled once a machine."""
