"""Which tests share a process under pytest-xdist, and in which order the groups start."""

import pytest

# At Ray's default of 15, its workers get almost no time beside the other processes' tests.
WORKER_NICENESS = "5"

# These need Ray but not the model `trained`, so each group can have a process and a Ray to itself.
_OWN_RAY = {
    "test_compare": "ray-workflows",
    "test_examples": "ray-workflows",
    "test_sweeps": "ray-studies",
    "test_watching": "ray-studies",
}
_FILES = "every other file"
# The group "ray" starts first, since it expects an empty registry. The slow groups after the other
# files go from the longest to the shortest, so that the processes end together.
_ORDER = [
    "ray",
    _FILES,
    "test_jobs",
    "ray-workflows",
    "ray-studies",
    "test_privacy",
    "test_autoscaling",
]


def schedule(items):
    """Mark each test with its group, and sort the groups."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    items.sort(key=lambda item: _place(_group(item)))


def _group(item):
    file = item.path.stem
    return _OWN_RAY.get(file, "ray") if "cluster" in item.fixturenames else file


def _place(group):
    return _ORDER.index(group if group in _ORDER else _FILES)
