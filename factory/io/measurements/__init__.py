"""Reading magnetic measurements: k-files, IMAS data and tables."""
