"""Launches, resumes, forks and recomputes runs, on this machine's threads or on a cluster."""
