"""Datasets in, trained weights out."""

import factory  # noqa: F401  # turns telemetry off before any library is imported
