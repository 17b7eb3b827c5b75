"""The free-boundary solver. docs/numerics.md describes its method."""
