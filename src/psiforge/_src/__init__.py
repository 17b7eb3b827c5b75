"""Links to the four top-level folders, so that an installation adds one import name."""
