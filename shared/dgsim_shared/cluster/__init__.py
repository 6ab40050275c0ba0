"""What a cluster's services share: the broker, messages, settings and monitoring."""
