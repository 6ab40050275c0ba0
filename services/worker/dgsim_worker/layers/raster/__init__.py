"""Values, slopes and sight lines."""
