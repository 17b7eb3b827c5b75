"""Searches and scaling studies, on Ray Tune and Optuna."""

import factory  # noqa: F401  (it turns telemetry off before any library is imported)
