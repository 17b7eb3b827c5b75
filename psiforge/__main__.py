"""The psiforge program: the command line, in a process that does nothing else."""

import gc

from psiforge.cli import main


def run() -> int:
    gc.set_threshold(50_000)  # imports make many objects, and no garbage
    status = main()
    gc.freeze()  # or the exit would look through them all once more
    return status


if __name__ == "__main__":
    raise SystemExit(run())
