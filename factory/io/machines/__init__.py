"""Files that describe a machine."""
