"""The psiforge program: the command line, in a process that does nothing else."""

import gc

from psiforge._base.processes.garbage import collect_rarely
from psiforge.cli.main import main


def run() -> int:
    """Run the command in `sys.argv`, and return its exit status."""
    collect_rarely()
    status = main()
    gc.freeze()  # Otherwise the collector would go through every object again on exit.
    return status


if __name__ == "__main__":
    raise SystemExit(run())
