"""Where Ray's dashboard is, for a command that did not start it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from psiforge._base.processes.servers import LOOPBACK, usual_port
from psiforge._base.progress import announce
from psiforge._base.storage.workspace import workspace

_PORT = 8265


def cluster_address() -> str:
    """The address of the user's own cluster, or nothing. To Ray, "local" means a new one."""
    given = os.environ.get("RAY_ADDRESS", "")
    return "" if given == "local" else given


def _record() -> Path:
    return workspace() / "ray-dashboard.json"


@contextmanager
def published_dashboard(token: str) -> Iterator[int]:
    """Choose a port for our Ray's dashboard, and record it with its token until the block ends.

    The token lets one run code, so only this user may read the record.
    """
    port, file = usual_port(_PORT), _record()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)  # one that was left behind may have been opened to others
    file.touch(0o600)
    file.write_text(json.dumps({"address": f"http://{LOOPBACK}:{port}", "token": token}))
    try:
        announce(f"Ray's dashboard: {address()} ({note()}). For the others, run psiforge ui.")
        yield port
    finally:
        file.unlink(missing_ok=True)


def address() -> str:
    """The address of the dashboard of the user's cluster, or of the Ray that a study starts."""
    if cluster := cluster_address():
        parts = urlsplit(cluster if "://" in cluster else f"//{cluster}")
        if parts.scheme in ("http", "https"):
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        return f"http://{LOOPBACK if cluster == 'auto' else parts.hostname}:{_PORT}"
    if _record().is_file():
        return json.loads(_record().read_text())["address"]
    return f"http://{LOOPBACK}:{usual_port(_PORT)}"


def note() -> str:
    """The words that go beside the dashboard's address, on when it can be opened."""
    if cluster_address():
        return "your cluster's, if it uses Ray's usual port"
    return f"while a study runs; its token is then in {_record()}"
