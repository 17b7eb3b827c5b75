"""Searches and scaling studies, on Ray Tune and Optuna."""
