"""Answers questions to layers, with a folder for each kind."""
