"""Where trials are shown while they run."""
