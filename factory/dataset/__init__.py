"""Parquet datasets: solved on Ray from a space or a table of cases, or imported."""
