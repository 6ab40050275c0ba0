"""The viewer: serves runs, live or stored, to the page and to any HTTP client."""
