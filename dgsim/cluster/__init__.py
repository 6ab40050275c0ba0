"""Using a cluster from outside: submitting runs to one, and starting a private one on this machine."""
