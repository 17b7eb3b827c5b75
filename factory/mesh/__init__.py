"""Uniform grids cut by a closed curve, and smooth interpolation on them.

Coordinates x and y run from -1 to 1 over the curve's bounding box.
"""
