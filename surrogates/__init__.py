"""Datasets in, trained weights out."""
