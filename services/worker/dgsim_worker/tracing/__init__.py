"""Follows one agent through an interval of the whole world, by looking at the patch between its ops."""
