"""`explain`: computes an interval again, holds it to what was stored, and tells one agent's part in it."""
