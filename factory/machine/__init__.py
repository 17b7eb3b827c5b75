"""A tokamak's coils, limiter and magnetic sensors, and their Green's functions."""
