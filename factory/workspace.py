"""The one folder in which commands put what they make by default."""

import os
from pathlib import Path


def workspace() -> Path:
    return Path(os.environ.get("PSIFORGE_HOME") or "psiforge-runs").expanduser().absolute()
