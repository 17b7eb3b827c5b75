"""Cases in, equilibria and datasets out."""
