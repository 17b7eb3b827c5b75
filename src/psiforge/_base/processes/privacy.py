"""Settings that keep the libraries we start on this machine, and silent."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
}
_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def disable_telemetry() -> None:
    """Turn off the usage reports of the libraries that this process imports from now on."""
    os.environ.update(_NO_TELEMETRY)


def embedded_ray_settings(home: Path) -> dict[str, str]:
    """The environment for a Ray that listens on loopback only, and asks for its token.

    `home` is an empty folder.
    """
    # Unless its home holds this file, Ray probes cloud metadata addresses, statistics on or off.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return _NO_TELEMETRY | {
        "HOME": str(home),
        "RAY_AUTH_MODE": "token",  # whatever the user has set for a cluster of their own
        "RAY_AUTH_SKIP_METRICS": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_GRAFANA_HOST": "DISABLED",
        "GLOO_SOCKET_IFNAME": _LOOPBACK,
        "NCCL_SOCKET_IFNAME": _LOOPBACK,
    }


def without_credentials(text: object) -> str:
    """The text, with the user and the password of each URI in it left out."""
    return re.sub(r"://\S*@", "://", str(text))


@contextmanager
def environment(settings: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables until the block ends."""
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
