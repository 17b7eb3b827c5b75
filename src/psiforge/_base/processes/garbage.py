"""Python's garbage collector, in processes that are ours alone."""

import gc


def collect_rarely() -> None:
    """Run the collector seldom, since imports and exports make many objects but little garbage."""
    gc.set_threshold(50_000)
