"""EFIT's description of a machine: the Fortran namelists of mhdin.dat."""

from typing import Any

import numpy as np

from psiforge._base.errors import InputError
from psiforge._src.factory.io.namelists import Namelist, column, listed, parse_namelists
from psiforge._src.factory.machine.values import distinct


def efit_content(text: str) -> dict[str, Any]:
    """The content of our machine file, with no limiter. The F-coils come first, then the ohmic.

    The vessel and the A-coils are left out. An element carries FCTURN or ECTURN times its
    circuit's current, as in EFIT's tables; TURNFC only scales the currents that EFIT is given.
    """
    groups = parse_namelists(text)
    if not isinstance(given := groups.get("in3"), dict):
        raise InputError("it must have one namelist IN3, as EFIT's mhdin.dat has.")
    if "rf" not in given:
        raise InputError(
            "its namelist IN3 has no RF, the coils' radii. If the coils stand in a table after the "
            "namelists, as in old files, give them in IN3 as RF, ZF, WF, HF, AF and AF2."
        )
    return {
        "circuits": _circuits(given, "f") | _circuits(given, "e"),
        "flux_loops": _sensors(given, "lpname", "loop", R="rsi", Z="zsi"),
        "probes": [
            # A negative length is that of a saddle loop, across the measured direction.
            probe | {"length": max(probe["length"], 0), "width": max(-probe["length"], 0)}
            for probe in _sensors(
                given, "mpnam2", "probe", R="xmp2", Z="ymp2", angle_deg="amp2", length="smp2"
            )
        ],
    } | _grid_area(groups.get("in5"))


def _grid_area(grid: Any) -> dict[str, float]:
    """The area that EFIT's grid covers, if the file gives it."""
    keys = "rleft", "rright", "zbotto", "ztop"
    if not isinstance(grid, dict) or not all(key in grid for key in keys):
        return {}
    left, right, bottom, top = (column(grid, key, 1)[0] for key in keys)
    return {"efit_area": round(float(abs((right - left) * (top - bottom))), 9)}


def _names(given: Namelist, key: str, prefix: str, count: int) -> list[str]:
    """The file's own names where it has them, and otherwise numbered ones."""
    names = [str(name or "").strip() for name in listed(given, key)] + [""] * count
    return distinct([name or f"{prefix}{n}" for n, name in enumerate(names[:count], 1)])


def _circuits(given: Namelist, kind: str) -> dict[str, Any]:
    """The circuits of the field-shaping coils, "f", or of the ohmic ones, "e"."""
    count = len(listed(given, f"r{kind}"))
    keys = {"R": "r", "Z": "z", "dR": "w", "dZ": "h"}
    elements = {ours: column(given, theirs + kind, count) for ours, theirs in keys.items()}
    elements["turns"] = column(given, f"{kind}cturn", count, 1)
    # Both angles are from the horizontal, of the top and of the sides. In either, 0 is no shear.
    top, side = (column(given, f"a{kind}{which}", count, 0) for which in ("", "2"))
    elements["shear_Z"] = np.tan(np.radians(top)).round(12)
    elements["shear_R"] = np.where(side, np.tan(np.radians(90 - side)), 0).round(12)
    key = f"{kind}cid"
    groups = column(given, key, count) if key in given or kind == "e" else np.arange(count) + 1
    present = np.unique(groups)
    if not np.array_equal(present, np.arange(len(present)) + 1):
        raise InputError(
            f"{key.upper()} names an unknown circuit. Its {len(present)} circuits must be "
            f"numbered from 1 to {len(present)}, and they run from {present[0]:g} to "
            f"{present[-1]:g}."
        )
    return {
        name: {key: values[groups == group] for key, values in elements.items()}
        for group, name in enumerate(_names(given, f"{kind}cname", kind.upper(), len(present)), 1)
    }


def _sensors(given: Namelist, names: str, prefix: str, **keys: str) -> list[dict[str, Any]]:
    count = len(listed(given, keys["R"]))
    columns = {
        ours: column(given, theirs, count, 0 if ours == "length" else None)
        for ours, theirs in keys.items()
    }
    return [
        {"name": name} | {key: values[n] for key, values in columns.items()}
        for n, name in enumerate(_names(given, names, prefix, count))
    ]
