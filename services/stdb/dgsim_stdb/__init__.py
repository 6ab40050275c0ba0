"""The spatio-temporal database: versions, chunks and layers, in Redis and in run files."""
