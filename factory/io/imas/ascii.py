"""Parsing the text that IMAS-Core's ASCII back end writes."""

import math
import re
from typing import Any

import numpy as np

from psiforge._base.errors import InputError

# An array of structures has only a size. Any other node has a type and a rank, and then its values.
_NODE = re.compile(
    r"^(\w+/\S+)[ \t\r]*\n(?=\s+(?:type|size):)"
    r"(?:\s+type: \d+ \((\w+)\)\s*\n\s+dim: \d+[ \t\r]*\n)?(?:[ \t]+size:([ \d]*)\r?\n)?",
    re.MULTILINE,
)
_STEP = re.compile(r"(\w+)(?:\[(\d+)\])?")
_MOST_STRUCTURES = 100_000  # in one array


def parse_ascii(text: str) -> dict[str, Any]:
    """The file's structures as nested dictionaries and lists."""
    nodes, tree = list(_NODE.finditer(text)), dict[str, Any]()
    if not nodes:
        raise InputError("it is not a file of IMAS's ASCII back end.")
    for node, end in zip(nodes, [*(each.start() for each in nodes[1:]), None], strict=True):
        path, kind, shape = node[1], node[2], [*map(int, (node[3] or "").split())]
        try:
            *steps, (name, _) = _STEP.findall(path)
            parent = tree
            for key, index in steps:
                parent = parent[key][int(index)] if index else parent.setdefault(key, {})
            parent[name] = _value(kind, shape, text[node.end() : end])
        except LookupError, TypeError, AttributeError, ValueError:
            raise InputError(f"its {path} is cut short or damaged. Copy it again.") from None
    return tree


def _value(kind: str | None, shape: list[int], text: str) -> Any:
    if kind is None:
        if shape[0] > _MOST_STRUCTURES:
            raise ValueError
        return [{} for _ in range(shape[0])]
    if kind not in ("DOUBLE_DATA", "INTEGER_DATA"):
        return text.strip()
    values = np.array(text.split() if math.prod(shape) else [], np.float64)
    return values.reshape(shape, order="F").tolist()
