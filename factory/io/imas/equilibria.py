"""Writing equilibria as the IMAS structure `equilibrium`, in netCDF.

IMAS-Python holds all the times of a structure in memory. So it lays out a file for the first time
alone, and that layout is then filled in, a few times at once.
"""

import math
import shutil
import tempfile
from collections.abc import Iterable
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np

from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.protection import check_output_file
from psiforge._base.version import __version__
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.io.cocos import Cocos
from psiforge._src.factory.io.imas.trees import imas_python
from psiforge._src.factory.machine.values import within

_DICTIONARY, _COCOS = "4.1.1", Cocos.of(17)
_GROUP = "equilibrium/0"
_BLOCK = 32  # times that are written at once
_LEVELS, _OUTLINE_POINTS = np.linspace(0, 1, 65), 257
# Each profile's name in IMAS, its name in `Equilibrium.profiles`, and the power of ψ in its unit.
_PROFILES = {
    "psi": ("psi", 1),
    "psi_norm": ("psi_norm", 0),
    "pressure": ("pressure", 0),
    "f": ("F", 0),
    "dpressure_dpsi": ("pprime", -1),
    "f_df_dpsi": ("ffprime", -1),
    "j_phi": ("j_tor", 0),
    "q": ("q", 0),
    "phi": ("toroidal_flux", 0),
    "rho_tor_norm": ("rho_tor", 0),
    "volume": ("volume", 0),
    "area": ("area", 0),
    "dvolume_dpsi": ("dV_dpsi", -1),
    "elongation": ("elongation", 0),
    "triangularity_upper": ("upper_triangularity", 0),
    "triangularity_lower": ("lower_triangularity", 0),
    "gm1": ("inverse_R2", 0),
    "gm9": ("inverse_R", 0),
}


def write_equilibria(
    path: PathLike | Location, slices: Iterable[tuple[float, Equilibrium]]
) -> None:
    """Write each time [s] with its equilibrium, all on one grid. With none, write no file."""
    check_output_file(file := Location.of(path))
    if file.suffix != ".nc":
        raise InputError(f"The output {file} must end in .nc, since IMAS is written as netCDF.")
    with within(str(file)):
        imas = imas_python()
    import netCDF4

    if (first := next(slices := iter(slices), None)) is None:
        return
    R0 = first[1].boundary.box.R
    with tempfile.TemporaryDirectory() as folder:  # the libraries open only local paths
        sample, whole = Path(folder) / "first.nc", Path(folder) / "all.nc"
        with imas.DBEntry(str(sample), "w", dd_version=_DICTIONARY) as entry:
            entry.put(_structure(entry.factory.equilibrium(), R0, _nodes(*first, R0)))
        with netCDF4.Dataset(sample) as layout, netCDF4.Dataset(whole, "w") as target:
            target.setncatts(vars(layout))
            variables = _copy_layout(layout[_GROUP], target.createGroup(_GROUP))
            rows = (_nodes(time, eq, R0) for time, eq in chain([first], slices))
            for n, block in enumerate(batched(rows, _BLOCK, strict=False)):
                for name in block[0]:
                    values = np.reshape(
                        [row[name] for row in block], (-1, *variables[name].shape[1:])
                    )
                    variables[name][n * _BLOCK : n * _BLOCK + len(block)] = values
        with whole.open("rb") as content, file.writing() as stream:
            shutil.copyfileobj(content, stream)


def _nodes(time: float, eq: Equilibrium, R0: float) -> dict[str, Any]:
    """What one time adds to the structure, by its path. What needs an unknown B0 is NaN."""
    case, unit, box = eq.fixed_case, _COCOS.flux, eq.boundary.box
    field = math.nan if case.B0 is None else case.B0 * box.R / R0
    ours = eq.profiles(_LEVELS)
    profiles = {
        name: ours.get(key, _LEVELS * math.nan) * unit**power
        for name, (key, power) in _PROFILES.items()
    }
    profiles["q"] *= (sign := _COCOS.q * np.sign(case.Ip * field))
    mean_pressure, R, Z = eq.stored_energy / (1.5 * eq.volume), *_outline(eq)
    beta_tor = 2 * MU0 * mean_pressure / field**2
    scalars = {
        "ip": case.Ip,
        "beta_pol": 4 * mean_pressure * eq.volume / (R0 * MU0 * case.Ip**2),
        "beta_tor": beta_tor,
        "beta_tor_norm": 1e8 * beta_tor * box.half_width * abs(field / case.Ip),
        "li_3": eq.li3 * box.R / R0,
        "volume": eq.volume,
        "area": eq.area,
        "energy_mhd": eq.stored_energy,
        "psi_axis": unit * eq.psi_axis,
        "psi_magnetic_axis": unit * eq.psi_axis,
        "psi_boundary": unit * eq.psi_boundary,
        "magnetic_axis.r": eq.R_axis,
        "magnetic_axis.z": eq.Z_axis,
        "q_axis": profiles["q"][0],
        "q_95": math.nan if case.B0 is None else sign * eq.q(0.95),
    }
    boundary = {
        "outline.r": R,
        "outline.z": Z,
        "psi": unit * eq.psi_boundary,
        "geometric_axis.r": box.R,
        "geometric_axis.z": box.Z,
        "minor_radius": box.half_width,
        "elongation": eq.elongation,
        "triangularity": eq.triangularity,
    }
    if (limited := getattr(eq, "limited", None)) is not None:
        boundary["type"] = int(not limited)
    grid = {"grid_type.index": 1, "grid.dim1": eq.R, "grid.dim2": eq.Z, "psi": unit * eq.psi}
    parts = {"global_quantities": scalars, "boundary": boundary}
    parts |= {"profiles_1d": profiles, "profiles_2d": grid}
    return {"time": time, "vacuum_toroidal_field.b0": field, "time_slice.time": time} | {
        f"time_slice.{part}.{name}": value
        for part, values in parts.items()
        for name, value in values.items()
    }


def _outline(eq: Equilibrium) -> np.ndarray:
    """A fixed number of the boundary's points, among which are its extremes, as at an X-point."""
    points = np.array(eq.boundary.points(per_arc=16))
    chosen = np.linspace(0, points.shape[1] - 1, _OUTLINE_POINTS).round().astype(int)
    for extreme in (*points.argmin(1), *points.argmax(1)):
        chosen[1 + abs(chosen[1:-1] - extreme).argmin()] = extreme
    return points[:, chosen]


def _structure(structure: Any, R0: float, nodes: dict[str, Any]) -> Any:
    structure.ids_properties.homogeneous_time = 1
    structure.code.name, structure.code.version = "psiforge", __version__
    structure.vacuum_toroidal_field.r0 = R0
    structure.time_slice.resize(1)
    structure.time_slice[0].profiles_2d.resize(1)
    for name, value in nodes.items():
        path = name.replace("time_slice", "time_slice[0]").replace("_2d", "_2d[0]")
        numbers = value if isinstance(value, int) else np.array(value, np.float64)[()]
        structure[path.replace(".", "/")] = numbers if path != name else [numbers]
    return structure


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
