"""psiforge generate."""

import os
import re
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import listed, output_folder
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.generate import generate_dataset
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.source import CaseList
from psiforge._src.factory.dataset.space import MOST_REFERENCE_CASES, PRESET_NAMES, Space
from psiforge._src.factory.equilibrium.arguments import as_cases
from psiforge._src.factory.io.case_files import read_cases
from psiforge._src.factory.io.equilibrium_files import entries_of, holds_equilibria
from psiforge._src.factory.io.folders import files_in
from psiforge._src.factory.io.imas.stores import looks_like_imas, open_store
from psiforge._src.factory.io.text_files import naming
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.problems import rows_of
from psiforge._src.factory.problems.shapes import space_around


def generate(
    space: PathLike | Machine | Iterable[PathLike | Machine] | None = None,
    count: int | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    grid: tuple[int, int] | None = None,
    tolerance: float | None = None,
    *,
    cases: Any = None,
    limiter: Any = None,
) -> Dataset:
    """Solve a sample of a space, or a table of cases, into a folder of Parquet shards, on Ray.

    The same call after an interruption solves only what is missing.

    Args:
        space: A preset's name, a TOML file, or some G-EQDSK or IMAS files, or folders of them,
            whose equilibria's surroundings are sampled.
            Or a machine, for the free-boundary plasmas that it can hold: a Machine, its file or
            "example". A machine and a TOML file, in a list, give the plasmas in that file's ranges.
        count: How many cases to draw from the space.
        seed: Chooses the sample, or for a table its splits.
        out: The dataset's folder. By default it is in the workspace.
        grid: The points of each field, in R and Z. By default they are (101, 161), and for a
            machine (65, 129).
        tolerance: The solver's, on the relative L2 error. By default it is 3e-5 for the paper's
            family, 1e-4 for other shapes, and 5e-3 for a machine, where it is on the largest
            error in the plasma.
        cases: In place of `space` and `count`: a file of cases, or whatever `solve_many` takes.
            A row's `id` in the dataset is then its place in that table.
        limiter: For a machine's file, a limiter in place of its own; see `read_machine`.

    Returns:
        The finished dataset.

    Raises:
        InputError: If the space or a case is not valid, or the folder holds other data.

    Example:
        >>> import psiforge as pf
        >>> pf.generate("iid", 100, grid=(33, 41), out="data").summary().splits
        {'train': 60, 'validation': 20, 'test': 20}
        >>> pf.generate(pf.Machine.example(), 50, out="coils").summary().splits
        {'train': 48, 'validation': 1, 'test': 1}
    """
    if cases is not None and not space and count is None and limiter is None:
        is_file = isinstance(cases, str | os.PathLike)
        table = rows_of(read_cases(cases) if is_file else as_cases(cases), solved=True)[1]
        config = DatasetConfig.of(CaseList(table), len(table), seed, grid, tolerance)
        return generate_planned(config, Location.of(cases).stem if is_file else "cases", out)
    if cases is not None or not space or count is None:
        raise InputError(
            "Give either a space and a count, as in `psiforge generate iid --count 10000`, or only "
            "a table of cases, as in `psiforge generate --cases cases.csv`."
        )
    sources = listed(space, "files", MOST_REFERENCE_CASES)
    drawn_from = _space_of(sources, limiter)
    config = DatasetConfig.of(drawn_from, count, seed, grid, tolerance)
    _ = drawn_from.extent  # whose sample refuses what a machine can't hold, before Ray starts
    return generate_planned(config, _name_of(sources, drawn_from), out)


def generate_planned(config: DatasetConfig, name: str, out: PathLike | None = None) -> Dataset:
    """Generate into `out`, or into a folder of the workspace whose name starts with `name`."""
    return generate_dataset(config, output_folder(out, "datasets", name, config.to_dict()))


def _space_of(sources: list[Any], limiter: Any) -> Space:
    """A preset, a space's file, a machine with perhaps a file of ranges, or files of equilibria."""
    first, *others = sources
    starts_space = not _holds_equilibria(first) or _has_coils(first)
    if starts_space and len(others) <= 1 and not any(map(_holds_equilibria, others)):
        return Space.load(first, limiter, *map(Location.of, others))
    is_mixed = len(others) == 1 and not _holds_equilibria(first) and not _is_named(first)
    if (
        limiter is not None
        or any(map(_is_named, sources))
        or (is_mixed and Location.of(first).is_file())
    ):
        raise InputError(
            "Give either G-EQDSK or IMAS equilibria alone, or a machine and at most one TOML file "
            "of ranges. A file with the machine's limiter goes after --limiter, or `limiter=` in "
            "Python."
        )
    files = files_in(sorted(map(os.fspath, sources)), holds_equilibria, "equilibria")
    entries = islice(chain.from_iterable(map(entries_of, files)), MOST_REFERENCE_CASES + 1)
    if len(cases := {each.name: each.announced().case for each in entries}) > MOST_REFERENCE_CASES:
        raise InputError(f"This takes up to {MOST_REFERENCE_CASES} equilibria. Give fewer.")
    return Space.from_dict(space_around(cases))


def _is_named(source: Any) -> bool:
    """Whether a source is a Machine or a preset's name, and so no file."""
    return isinstance(source, Machine) or os.fspath(source) in PRESET_NAMES


def _holds_equilibria(source: Any) -> bool:
    if _is_named(source):
        return False
    return (path := Location.of(source)).is_folder() or holds_equilibria(path)


def _has_coils(source: Any) -> bool:
    """Whether a file that may hold equilibria is IMAS data that describe a machine."""
    if not looks_like_imas(file := Location.of(source)):
        return False
    with naming(file), open_store(file) as store:
        return store.has("pf_active") or store.has("circuits")


def _name_of(sources: list[Any], space: Space) -> str:
    """How the name of the dataset's folder starts."""
    if machine := space.problem.stored().get("machine"):
        return re.sub(r"[^\w-]+", "-", machine["name"]).strip("-")[:40] or "machine"
    return Location.of(min(map(os.fspath, sources))).stem
