"""Which of the project's source files a module depends on."""

import hashlib
import re
from functools import cache
from importlib.util import resolve_name
from itertools import accumulate
from pathlib import Path

# Parsing each file instead would make every start 50 ms slower.
_IMPORT = re.compile(r"\n *(?:from +([\w.]+) +)?import +(\((?:#.*|[^)#])*\)|.*)")
_OURS = __name__.partition(".")[0]


@cache
def source_digest(module: str, file: str) -> str:
    """Hash a module's source, with all that it imports from the project, directly or not."""
    name = f"{module}.__init__" if Path(file).stem == "__init__" else module
    root = Path(file).parents[name.count(".")]
    packages, sources, waiting = {_OURS, module.partition(".")[0]}, {}, {module}
    while waiting:
        name = waiting.pop()
        sources[name], imported = _read(root, name)
        waiting |= {n for n in imported if n not in sources and n.partition(".")[0] in packages}
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:12]


@cache
def _read(root: Path, name: str) -> tuple[bytes, frozenset[str]]:
    """A module's source, and the dotted names that it imports. Not all of those are modules."""
    stem = f"{root}/{name.replace('.', '/')}"
    for file, package in ((f"{stem}.py", name.rpartition(".")[0]), (f"{stem}/__init__.py", name)):
        try:
            with open(file, "rb") as stream:
                source = stream.read()
        except OSError:
            continue
        imported = set[str]()
        for base, names in _IMPORT.findall("\n" + source.decode()):
            prefix = f"{resolve_name(base, package)}." if base else ""
            for word in re.findall(r"[\w.]+", names):
                imported.update(accumulate((prefix + word).split("."), "{}.{}".format))
        return source, frozenset(imported)
    return b"", frozenset()
