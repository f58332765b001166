"""Runs: their identity, their folders, and using them by label."""
