"""A user's archive of equilibrium files, as a dataset."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from psiforge._base.checks import check_choice, check_grid
from psiforge._base.errors import InputError, ServiceError
from psiforge._base.processes.threads import map_ahead
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.dataset.fields import on_grid
from psiforge._src.factory.dataset.importing import Importer, Labelled, Skipped
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.io.equilibrium_files import Entry, check_choices, entries_of
from psiforge._src.factory.io.folders import Paths, files_in, printable
from psiforge._src.factory.problems import problem_of, rows_of

_LONG_NUMBER = re.compile(r"(?<![\d.])\d{4,}")

# From an entry, and the number of entries in its file, to what must stay in its split.
type GroupOf = Callable[[Entry, int], str | None]


class _Stamp(NamedTuple):
    """What tells a file from an earlier version of itself, and how it is split."""

    name: str
    version: tuple[int, int] | None  # its size and time
    groups: list[str | Skipped | None]  # of each of its equilibria


def import_files(
    given: Paths,
    out: PathLike | None,
    grid: tuple[int, int],
    split_by: str | Callable[[str], object],
    splits: dict[str, float] | None,
    seed: int,
    cocos: int | None,
    time: float | None,
) -> Dataset:
    """See `import_dataset`."""
    check_choices(cocos, time)
    grid, group_of = check_grid(grid, 9, 2049), _group_finder(split_by)
    files = sorted(files_in(given, lambda _: True, "equilibria"), key=str)
    entries = partial(entries_of, cocos=cocos, time=time)
    stamps = list(map_ahead(lambda file: _stamp(file, [*entries(file)], group_of), files))
    digest = hashlib.sha256(repr((cocos, time, stamps)).encode()).hexdigest()
    starts = [0, *accumulate(len(stamp.groups) for stamp in stamps)]
    file_of = [n for n, stamp in enumerate(stamps) for _ in stamp.groups]

    def read_file(n: int, numbers: list[int]) -> list[Labelled | Skipped]:
        pairs = zip(entries(files[n]), stamps[n].groups, strict=False)
        found = [_labelled(number, *pair, grid) for number, pair in enumerate(pairs, starts[n])]
        return [found[number - starts[n]] for number in numbers]

    def read(order: list[int]) -> Iterator[Labelled | Skipped]:
        by_file = defaultdict(list)  # A file is opened once, so its times come together.
        for number in order:
            by_file[file_of[number]].append(number)
        for results in map_ahead(lambda item: read_file(*item), by_file.items()):
            yield from results

    problem = problem_of([ShapeTable], solved=False)
    importer = Importer(problem, len(file_of), grid, digest, splits, seed)
    dataset = importer.write(lambda order: _reported(read(order)), out)
    if len(dataset.summary().splits) == 1 and len(file_of) > len(files) and splits is None:
        announce("The times of a file stay together, so all are for training. Split by time.")
    return dataset


def _stamp(file: Location, entries: list[Entry], group_of: GroupOf) -> _Stamp:
    groups = [_or_skipped(each, partial(group_of, each, len(entries))) for each in entries]
    info = file.info() if file.is_file() else None
    return _Stamp(printable(file), info and (info.size, info.mtime_ns), groups)


def _labelled(
    number: int, entry: Entry, group: str | Skipped | None, grid: tuple[int, int]
) -> Labelled | Skipped:
    if isinstance(group, Skipped):
        return group

    def read() -> Labelled:
        eq, time = entry.read(), None if math.isnan(entry.time) else entry.time
        row = rows_of([eq.case], solved=False)[1].values[0]
        return Labelled(number, row, on_grid(eq.flux_map, grid), group, printable(entry.file), time)

    return _or_skipped(entry, read)


def _or_skipped[Result](entry: Entry, work: Callable[[], Result]) -> Result | Skipped:
    try:
        return work()
    except ServiceError:
        raise
    except (InputError, OSError) as error:
        reason = error if entry.name in str(error) else f"{entry.name}: {error}"
        return Skipped(printable(entry.file), printable(reason))


def _group_finder(split_by: str | Callable[[str], object]) -> GroupOf:
    if callable(split_by):
        return lambda entry, _: str(split_by(str(entry.file)))
    finders: dict[str, GroupOf] = {
        "file": lambda entry, count: printable(entry.file) if count > 1 else None,
        "shot": lambda entry, _: _shot_number(entry),
        "folder": lambda entry, _: printable(entry.file.resolved().parent.path),
        "time": lambda *_: None,
    }
    check_choice("split_by", split_by, tuple(finders))
    return finders[split_by]


def _shot_number(entry: Entry) -> str:
    if shot := entry.shot or next(iter(_LONG_NUMBER.findall(entry.file.name)), None):
        return shot.lstrip("0") or "0"
    raise InputError(
        "neither its name nor its content has a shot number. Name it as g145419.02100 is named, or "
        "give each shot a folder and split by folder."
    )


def _reported(results: Iterable[Labelled | Skipped]) -> Iterator[Labelled | Skipped]:
    """Says which files are left out. Copies are, since one in each of two splits would leak."""
    first_with: dict[bytes, str] = {}
    for each in results:
        if isinstance(each, Labelled) and each.file:
            key = hashlib.sha256(each.row.tobytes() + each.psi.tobytes()).digest()
            name = each.file if each.time is None else f"{each.file} at {each.time:g} s"
            if key in first_with:
                reason = f"{name}: it holds the same equilibrium as {first_with[key]}."
                each = Skipped(each.file, reason)
            first_with.setdefault(key, name)
        if isinstance(each, Skipped):
            announce(f"Skipped: {each.reason}")
        yield each
