"""A cluster's worker: the process that takes tasks, and the children that compute them."""
