"""What the services agree on: declarations, messages, spaces, settings and the broker."""
