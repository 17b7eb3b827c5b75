"""Joining or starting a Ray cluster, and running tasks on it."""
