"""Solving for a wanted β, q or inductance, by stated changes of the pressure and the current."""
