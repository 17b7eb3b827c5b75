"""IMAS data, in the layouts that OMAS and IMAS-Python write."""
