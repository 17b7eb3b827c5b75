"""Weights in, runtimes out."""
