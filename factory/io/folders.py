"""The files that a user means by some paths, among which may be folders."""

from collections.abc import Callable, Iterable, Iterator

from psiforge._base.errors import InputError
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import listed

MOST_FILES = 1_000_000

type Paths = PathLike | Location | Iterable[PathLike | Location]

_NAMED_FILES = 3


def files_in(paths: Paths, is_wanted: Callable[[Location], bool], content: str) -> list[Location]:
    """Each file once, in the order given. A folder stands for its wanted files, by their names.

    A note names the files that were passed over. `content` says what the wanted ones hold.
    """
    found: dict[str, Location] = {}
    seen = set[str]()
    for path in map(Location.of, listed(paths, "files", MOST_FILES)):
        if not path.is_folder():
            found.setdefault(path.path, path)
            continue
        others, has_any = list[str](), False
        for file in _below(path, seen):
            if is_wanted(file):
                has_any = True
                found.setdefault(file.path, file)
            else:
                others.append(file.name)
            if len(found) + len(others) > MOST_FILES:
                raise InputError(f"This takes up to {MOST_FILES:,} files. Give them in parts.")
        if others and has_any:
            more = len(others) - _NAMED_FILES
            names = ", ".join(others[:_NAMED_FILES]) + f" and {more:,} more" * (more > 0)
            announce(f"{path}: These files hold no {content}, and were passed over: {names}.")
        elif others or not found:
            raise InputError(f"The folder {path} has no file that holds {content}.")
    return list(found.values())


def _below(folder: Location, seen: set[str]) -> Iterator[Location]:
    """The files in a folder and in those below it, but for hidden ones."""
    if (real := folder.resolved().path) not in seen:  # a link may lead back up
        seen.add(real)
        for path in (folder / name for name in folder.all_names() if not name.startswith(".")):
            yield from _below(path, seen) if path.is_folder() else [path]


def printable(name: object) -> str:
    """A file's name, which need not be UTF-8, as text that Parquet and CSV can hold."""
    return str(name).encode(errors="backslashreplace").decode()
