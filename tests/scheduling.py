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
# The group "ray" starts first, since it expects an empty registry. The others go from the longest
# to the shortest, so that the many short files fill the gaps and the processes end together.
_ORDER = [
    "ray",
    "ray-workflows",
    "test_jobs",
    "ray-studies",
    "test_privacy",
    "test_autoscaling",
    _FILES,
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
