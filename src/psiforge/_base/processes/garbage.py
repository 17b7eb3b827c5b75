"""Python's garbage collector, in processes that are ours alone."""

import gc


def collect_rarely() -> None:
    """Imports and graph exports make many objects, and little garbage."""
    gc.set_threshold(50_000)
