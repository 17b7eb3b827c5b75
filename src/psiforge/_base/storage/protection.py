"""Checks that a user's output replaces or spoils nothing that must be kept."""

import posixpath
from fnmatch import fnmatch

from psiforge._base.errors import InputError, ServiceError
from psiforge._base.storage.location import Location, PathLike

PLAN = "_plan.json"
_CARD = "card.json"

# A folder's kind stands in its plan, or in a copy that has none, in its manifest or card.
_DESCRIPTIONS = (PLAN, "_manifest.json", _CARD, "study.json")
_OF_A_MODEL = ("_*", _CARD, "answers.npz", "weights.safetensors")  # and the files on its card
# The names that each kind of folder keeps for itself. Parquet readers open all of a dataset's.
_RESERVED = {
    "dataset": ("*",),
    "model": _OF_A_MODEL,
    "deployment": _OF_A_MODEL,
    "study": ("_*", "study.json", "trials.parquet", "report.html", "figure.png", "winners"),
}


def write_output(path: PathLike | Location, content: bytes) -> None:
    """Write a file where a user asked for it, unless check_output_file refuses that."""
    check_output_file(file := Location.of(path))
    with file.writing() as stream:
        stream.write(content)


def check_output_file(file: Location, *inputs: Location) -> None:
    """Refuse a file that is protected, is one of the inputs, or belongs to stored work."""
    file.check_lasting()
    for given in inputs:
        if file.is_same(given):
            raise InputError(f"The output {file} would replace the input {given}. Rename one.")
    if obstacle := file.obstacle():
        raise InputError(f"Cannot replace {file}: {obstacle}. Choose another output.")
    check_outside_work(file)


def check_outside_work(output: Location, remedy: str = "Write to another folder.") -> None:
    """Refuse a file or folder within a dataset, or in the place of a model's or a study's own."""
    # A link may lead into such a folder, and a file in one may be a link to elsewhere.
    for path in dict.fromkeys((output.path, output.resolved().path)):
        folder, name = posixpath.split(path)
        while folder and name:
            kind = str(_described(output.at(folder), _DESCRIPTIONS, "kind") or "")
            if _is_reserved(output.at(folder), kind, name):
                raise InputError(
                    f"{output.at(folder)} is a {kind}, and {output} would damage it. {remedy}"
                )
            folder, name = posixpath.split(folder)


def _is_reserved(folder: Location, kind: str, name: str) -> bool:
    if kind not in _RESERVED:
        return False
    if any(fnmatch(name, pattern) for pattern in _RESERVED[kind]):
        return True
    hashes = _described(folder, (_CARD,), "sha256")
    return isinstance(hashes, dict) and name in hashes


def _described(folder: Location, descriptions: tuple[str, ...], key: str) -> object:
    """An entry of the first of those files that has it, or None if the folder is not ours."""
    for name in descriptions:
        try:
            if (file := folder / name).is_file():
                return file.read_json()[key]
        except ServiceError:
            raise
        except OSError, ValueError, LookupError, TypeError, RecursionError:
            continue  # a folder that we may not read, or somebody else's file of that name
    return None
