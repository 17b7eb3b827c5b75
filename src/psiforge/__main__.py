"""The psiforge program: the command line, in a process that does nothing else."""

import gc
import sys

from psiforge._base.processes.garbage import collect_rarely
from psiforge.cli.main import main


def run() -> int:
    """Run the command in `sys.argv`, and return its exit status."""
    collect_rarely()
    status = main()
    # Freezing spares the exit a collection. But torch's Triton would report its objects as leaks.
    if "triton" not in sys.modules:
        gc.freeze()
    return status


if __name__ == "__main__":
    raise SystemExit(run())
