"""The stdb service, which hosts a cluster's runs."""
