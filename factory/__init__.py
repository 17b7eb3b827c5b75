"""Cases in, equilibria and datasets out."""

from factory.privacy import disable_telemetry

disable_telemetry()
