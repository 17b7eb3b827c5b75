"""Fitting a free-boundary equilibrium to magnetic measurements."""
