"""What Python users call and get back: `run`, `start`, `open`, `Run` and `LiveRun`."""
