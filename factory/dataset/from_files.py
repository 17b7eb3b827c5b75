"""A user's archive of equilibrium files, as a dataset."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from psiforge._base.checks import check_choice, check_grid
from psiforge._base.errors import InputError, ServiceError
from psiforge._base.processes.threads import map_ahead
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.dataset.fields import on_grid
from psiforge._src.factory.dataset.importing import Importer, Labelled, Skipped
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.io.cocos import Cocos
from psiforge._src.factory.io.geqdsk.reading import read_geqdsk
from psiforge._src.factory.problems import problem_of, rows_of

MOST_FILES = 1_000_000

# EFIT's name for a slice, the shot in its title, and last any long number in the file's name.
_EFIT_NAME, _IN_TITLE, _IN_NAME = r"^g(\d{5,6})\.\d", r"#\s*(\d+)", r"(?<![\d.])(\d{4,})"

ShotOf = Callable[[Location], str | None]


def import_files(
    given: Iterable[PathLike],
    out: PathLike | None,
    grid: tuple[int, int],
    split_by: str | Callable[[str], object],
    splits: dict[str, float] | None,
    seed: int,
    cocos: int | None,
) -> Dataset:
    """See `import_dataset`."""
    Cocos.of(1 if cocos is None else cocos)
    grid, shot_of = check_grid(grid, 9, 2049), _shot_finder(split_by)
    files = _files_in(given)
    stamps = list(map_ahead(partial(_stamp, shot_of), files))
    digest = hashlib.sha256(repr((cocos, stamps)).encode()).hexdigest()

    def read_one(number: int) -> Labelled | Skipped:
        name, _, shot = stamps[number]
        if isinstance(shot, Skipped):
            return shot
        try:
            eq = read_geqdsk(files[number], cocos)
            row = rows_of([eq.case], solved=False)[1].values[0]
            return Labelled(number, row, on_grid(eq.flux_map, grid), shot, name)
        except ServiceError:
            raise
        except (InputError, OSError) as error:
            return Skipped(name, _about(name, error))

    problem = problem_of([ShapeTable], solved=False)
    importer = Importer(problem, len(files), grid, digest, splits, seed)
    return importer.write(lambda order: _reported(map_ahead(read_one, order)), out)


def _files_in(given: Iterable[PathLike]) -> list[Location]:
    """The files, and all those in the folders and below them, but for hidden ones."""
    found: dict[str, Location] = {}
    waiting, seen = [Location.of(path) for path in given], set[str]()
    while waiting:
        if not (path := waiting.pop()).is_folder():
            found[str(path)] = path
        elif (real := path.resolved().path) not in seen:  # a link may lead back up
            seen.add(real)
            waiting += [path / name for name in path.all_names() if not name.startswith(".")]
        if len(found) > MOST_FILES:
            raise InputError(f"This takes up to {MOST_FILES:,} files. Import them in parts.")
    if not found:
        raise InputError("There is no file to import. Give G-EQDSK files, or folders of them.")
    return [found[name] for name in sorted(found)]


def _stamp(shot_of: ShotOf, file: Location) -> tuple[str, object, str | Skipped | None]:
    """A file's name, its size and time, which change when it does, and its shot."""
    name = str(file).encode(errors="backslashreplace").decode()  # Parquet holds only UTF-8
    try:
        info = file.info()
        return name, (info.size, info.mtime_ns), shot_of(file)
    except ServiceError:
        raise
    except (InputError, OSError) as error:
        return name, None, Skipped(name, _about(name, error))


def _about(name: str, error: Exception) -> str:
    message = str(error).encode(errors="backslashreplace").decode()
    return message if name in message else f"{name}: {message}"


def _shot_finder(split_by: str | Callable[[str], object]) -> ShotOf:
    if callable(split_by):
        return lambda file: str(split_by(str(file)))
    finders: dict[str, ShotOf] = {
        "file": lambda _: None,
        "shot": _shot_number,
        "folder": lambda file: file.resolved().parent.path.encode(errors="replace").decode(),
    }
    check_choice("split_by", split_by, tuple(finders))
    return finders[split_by]


def _shot_number(file: Location) -> str:
    title = file.read_bytes(100).lstrip().decode("latin-1").partition("\n")[0]
    for pattern, text in ((_EFIT_NAME, file.name), (_IN_TITLE, title), (_IN_NAME, file.name)):
        if match := re.search(pattern, text):
            return str(int(match[1]))
    raise InputError(
        "neither its name nor its title has a shot number. Name it as g145419.02100 is named, or "
        "give each shot a folder and split by folder."
    )


def _reported(results: Iterable[Labelled | Skipped]) -> Iterator[Labelled | Skipped]:
    """Says which files are left out. Copies are, since one in each of two splits would leak."""
    first_with: dict[bytes, str] = {}
    for each in results:
        if isinstance(each, Labelled) and (name := each.file):
            key = hashlib.sha256(each.row.tobytes() + each.psi.tobytes()).digest()
            if (first := first_with.setdefault(key, name)) != name:
                each = Skipped(name, f"{name}: it holds the same equilibrium as {first}.")
        if isinstance(each, Skipped):
            announce(f"Skipped: {each.reason}")
        yield each
