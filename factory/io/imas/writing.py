"""Writing equilibria as the IMAS structure `equilibrium`, in netCDF.

IMAS-Python holds all the times of a structure in memory. So it lays out a file for the first time
alone, and that layout is then filled in, a few times at once.
"""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._base.checks import check_grid
from psiforge._base.errors import InputError
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.protection import check_output_file
from psiforge._base.version import __version__
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.io.cocos import Cocos
from psiforge._src.factory.io.imas.contents import Frame, slice_nodes
from psiforge._src.factory.io.imas.stores import NETCDF_LOCK, check_time, imas_python
from psiforge._src.factory.io.maps.storing import FEWEST_POINTS, MOST_POINTS
from psiforge._src.factory.machine.values import within

SUFFIX = ".nc"

_VERSIONS, _COCOS = {"3": "3.42.0", "4": "4.1.1"}, {"3": 11, "4": 17}
_OLDER_NAMES = {"j_phi": "j_tor", "beta_tor_norm": "beta_normal", "b_field_phi": "b_field_tor"}
_GROUP = "equilibrium/0"
_BLOCK = 32  # times that are written at once

type Nodes = dict[str, Any]


def write_imas(
    path: PathLike | Location,
    equilibria: Iterable[Equilibrium],
    times: ArrayLike,
    *,
    dictionary: int | str = 4,
    grid: tuple[int, int] | None = None,
) -> None:
    """Write equilibria as the times of one IMAS netCDF file. It needs the extra `imas`.

    The file gets the structure `equilibrium`, and `wall` if the equilibria share a limiter.

    Args:
        path: A path or a URI that ends in .nc. An existing file is replaced only once the new one
            is whole.
        equilibria: A list, a Batch or any iterable. They are written as they come.
        times: The time of each [s], in rising order.
        dictionary: The data dictionary: 4, 3, or a version such as "3.39.0".
        grid: The flux map's points in R and Z, from 33 to 999. By default the first equilibrium
            chooses them: its own for a free boundary, and otherwise as in `write_geqdsk`.

    Raises:
        InputError: The extra is not installed, an argument is invalid, or the file is protected.
        ServiceError: The disk or the store failed.

    Example:
        >>> import psiforge as pf
        >>> shape = {"R0": 1.25, "a": 0.4, "kappa": 1.7, "delta": 0.3, "B0": 4}
        >>> ramp = shape | {"Ip": [1e6, 1.5e6], "n_p": 2, "m_p": 2, "n_f": 2, "m_f": 2}
        >>> pf.write_imas("ramp.nc", pf.solve_many(ramp), times=[0.5, 1.0])
        >>> pf.read_imas("ramp.nc", time=1.0).Ip
        1500000.0
    """
    given = np.ravel(times).tolist()
    for time in given:
        check_time(time)
    if not given or (np.diff(given) <= 0).any():
        raise InputError(f"times = {given!r:.60} must have one or more values, in rising order.")

    def paired() -> Iterator[tuple[float, Equilibrium]]:
        count = 0
        for count, eq in enumerate(equilibria, 1):
            if not isinstance(eq, Equilibrium):
                raise InputError(f"write_imas takes equilibria, and not a {type(eq).__name__}.")
            if count <= len(given):
                yield given[count - 1], eq
        if count != len(given):
            raise InputError(f"There are {count:,} equilibria, and {len(given):,} times.")

    write_slices(Location.of(path), paired(), dictionary, grid)


def dictionary_version(file: Location, dictionary: int | str) -> str:
    """The full version of a data dictionary, in which IMAS-Python can write that file."""
    with within(str(file)):
        known = imas_python().dd_zip.dd_xml_versions()
    if (version := _VERSIONS.get(str(dictionary), dictionary)) not in known:
        raise InputError(
            f"dictionary = {dictionary!r} must be 3, 4, or a version from {known[0]} to "
            f"{known[-1]}."
        )
    return str(version)


def write_slices(
    file: Location,
    slices: Iterable[tuple[float, Equilibrium]],
    dictionary: int | str = 4,
    grid: tuple[int, int] | None = None,
) -> None:
    """Write each time [s] with its equilibrium, as they come. With none, write no file."""
    check_output_file(file)
    if file.suffix != SUFFIX:
        raise InputError(f"The output {file} must end in .nc, since IMAS is written as netCDF.")
    version = dictionary_version(file, dictionary)
    grid = None if grid is None else check_grid(grid, FEWEST_POINTS, MOST_POINTS)
    if (first := next(slices := iter(slices), None)) is None:
        return
    frame = Frame(Cocos.of(_COCOS[version[0]]), first[1].boundary.box.R, grid)
    first_nodes, limiter = slice_nodes(*first, frame), first[1]._surroundings().limiter
    frame = frame._replace(grid=first_nodes["time_slice.profiles_2d.psi"].shape)
    is_one_wall = True

    def others() -> Iterator[Nodes]:
        nonlocal is_one_wall
        for time, eq in slices:
            is_one_wall &= np.array_equal(eq._surroundings().limiter, limiter)  # type: ignore[arg-type]
            yield slice_nodes(time, eq, frame)

    with tempfile.TemporaryDirectory() as folder:  # the libraries open only local paths
        sample, whole = Path(folder) / "first.nc", Path(folder) / "all.nc"
        with NETCDF_LOCK, imas_python().DBEntry(str(sample), "w", dd_version=version) as entry:
            structure = _new(entry, "equilibrium", timing=1)
            names = _fill(structure, frame.R0, first_nodes)
            entry.put(structure)
        _write_times(sample, whole, names, chain([first_nodes], others()))
        if not is_one_wall:
            announce(f"{file} gets no wall, since its equilibria have different limiters.")
        elif limiter is not None:
            _add_wall(whole, version, limiter)
        with whole.open("rb") as content, file.writing() as stream:
            shutil.copyfileobj(content, stream)


def _new(entry: Any, name: str, timing: int) -> Any:
    structure = entry.factory.new(name)
    structure.ids_properties.homogeneous_time = timing
    structure.code.name, structure.code.version = "psiforge", __version__
    return structure


def _fill(structure: Any, R0: float, nodes: Nodes) -> dict[str, str]:
    """Set each node that the structure's dictionary has, under its old and its new name.

    Returns:
        The key in `nodes` of each variable that was set.
    """
    structure.vacuum_toroidal_field.r0 = R0
    structure.time_slice.resize(1)
    structure.time_slice[0].profiles_2d.resize(1)
    names = {}
    for key, value in nodes.items():
        parent, _, leaf = key.rpartition(".")
        numbers = value if isinstance(value, int) else np.array(value, np.float64)[()]
        for name in {key, f"{parent}.{_OLDER_NAMES[leaf]}" if leaf in _OLDER_NAMES else key}:
            path = name.replace("time_slice", "time_slice[0]").replace("_2d", "_2d[0]")
            try:
                structure.metadata[name]
            except KeyError:
                continue
            structure[path.replace(".", "/")] = numbers if path != name else [numbers]
            names[name] = key
    return names


def _write_times(sample: Path, whole: Path, names: dict[str, str], rows: Iterator[Nodes]) -> None:
    import netCDF4

    with NETCDF_LOCK:
        target = netCDF4.Dataset(whole, "w")
    try:
        with NETCDF_LOCK, netCDF4.Dataset(sample) as layout:
            target.setncatts(vars(layout))
            variables = _copy_layout(layout[_GROUP], target.createGroup(_GROUP))
        for n, block in enumerate(batched(rows, _BLOCK, strict=False)):
            with NETCDF_LOCK:
                for name, key in names.items():
                    shape = -1, *variables[name].shape[1:]
                    values = np.reshape([row[key] for row in block], shape)
                    variables[name][n * _BLOCK : n * _BLOCK + len(block)] = values
    finally:
        with NETCDF_LOCK:
            target.close()


def _copy_layout(source: Any, target: Any) -> dict[str, Any]:
    """Copy a group, with no end to its times. Returns the new variables."""
    for name, dimension in source.dimensions.items():
        target.createDimension(name, None if name == "time" else len(dimension))
    for name, variable in source.variables.items():
        attributes, dimensions = dict(vars(variable)), variable.dimensions
        fill = attributes.pop("_FillValue", None)
        copy = target.createVariable(name, variable.dtype, dimensions, fill_value=fill)
        copy.setncatts(attributes)
        if "time" in dimensions:
            copy.set_var_chunk_cache(size=1 << 16)  # By default each keeps many megabytes.
        elif fill is not None:
            copy[()] = variable[()]
    return dict(target.variables)


def _add_wall(path: Path, version: str, limiter: Doubles) -> None:
    with NETCDF_LOCK, imas_python().DBEntry(str(path), "a", dd_version=version) as entry:
        wall = _new(entry, "wall", timing=2)  # It does not depend on time.
        wall.description_2d.resize(1)
        wall.description_2d[0].limiter.unit.resize(1)
        outline = wall.description_2d[0].limiter.unit[0].outline
        outline.r, outline.z = np.array(limiter)
        entry.put(wall)
