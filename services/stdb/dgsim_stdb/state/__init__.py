"""A version's agents, events and log as chunks of blobs, and the contract of whatever stores them."""
