"""The psiforge program: the command line, in a process that does nothing else."""

import gc

from psiforge._base.processes.garbage import collect_rarely
from psiforge.cli.main import main


def run() -> int:
    collect_rarely()
    status = main()
    gc.freeze()  # or the exit would look through them all once more
    return status


if __name__ == "__main__":
    raise SystemExit(run())
