"""EFIT's description of a machine: the Fortran namelists of mhdin.dat."""

import contextlib
import io
import re
import warnings
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.machine.values import distinct, numbers

_MOST_VALUES = 1_000_000  # that a file's repeat counts and indices may ask for, in all
_COUNT = re.compile(r"(?<![\w.])(\d+)\s*\*|[(,:]\s*(\d+)\s*(?=[\d\s,:]*\)\s*=)")
_Namelist = dict[str, Any]


def efit_content(text: str) -> dict[str, Any]:
    """The content of our machine file, with no limiter. The F-coils come first, then the ohmic.

    The vessel and the A-coils are left out. An element carries FCTURN or ECTURN times its
    circuit's current, as in EFIT's tables; TURNFC only scales the currents that EFIT is given.
    """
    given = _namelist(text)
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
    }


def _namelist(text: str) -> _Namelist:
    import f90nml  # not part of the light installation

    counts = _COUNT.findall(re.sub(r"!.*", "", text))
    if (asked := sum(int(repeat or index) for repeat, index in counts)) > _MOST_VALUES:
        raise InputError(f"it asks for {asked:,} values, and the limit is {_MOST_VALUES:,}.")
    parser = f90nml.Parser()
    parser.global_start_index = 1
    try:
        # It prints its state on some errors, and only warns where it drops a value.
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="error"):
            group = parser.reads(text).get("in3")
    except (ValueError, AssertionError, StopIteration, LookupError, TypeError, Warning) as error:
        cause = f" ({error})" if str(error) else ""
        raise InputError(
            f"its Fortran namelists cannot be read{cause}. Check that it is whole, and that each "
            "quote is closed."
        ) from None
    if not isinstance(group, dict):
        raise InputError("it must have one namelist IN3, as EFIT's mhdin.dat has.")
    return dict(group)


def _column(given: _Namelist, key: str, count: int, default: float | None = None) -> Doubles:
    """So many values. Where Fortran has a default, the file may leave out any of them."""
    values = _listed(given, key)
    if default is not None:
        values = [default if each is None else each for each in values]
        values += [default] * (count - len(values))
    if None in values:
        raise InputError(f"{key.upper()}({values.index(None) + 1}) has no value. Give it one.")
    return numbers(key.upper(), values, count)


def _listed(given: _Namelist, key: str) -> list[Any]:
    values = given.get(key, [])
    return values if isinstance(values, list) else [values]


def _names(given: _Namelist, key: str, prefix: str, count: int) -> list[str]:
    """The file's own names where it has them, and otherwise numbered ones."""
    names = [str(name or "").strip() for name in _listed(given, key)] + [""] * count
    return distinct([name or f"{prefix}{n}" for n, name in enumerate(names[:count], 1)])


def _circuits(given: _Namelist, kind: str) -> dict[str, Any]:
    """The circuits of the field-shaping coils, "f", or of the ohmic ones, "e"."""
    count = len(_listed(given, f"r{kind}"))
    keys = {"R": "r", "Z": "z", "dR": "w", "dZ": "h"}
    elements = {ours: _column(given, theirs + kind, count) for ours, theirs in keys.items()}
    elements["turns"] = _column(given, f"{kind}cturn", count, 1)
    # Both angles are from the horizontal, of the top and of the sides. In either, 0 is no shear.
    top, side = (_column(given, f"a{kind}{which}", count, 0) for which in ("", "2"))
    elements["shear_Z"] = np.tan(np.radians(top)).round(12)
    elements["shear_R"] = np.where(side, np.tan(np.radians(90 - side)), 0).round(12)
    key = f"{kind}cid"
    groups = _column(given, key, count) if key in given or kind == "e" else np.arange(count) + 1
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


def _sensors(given: _Namelist, names: str, prefix: str, **keys: str) -> list[dict[str, Any]]:
    count = len(_listed(given, keys["R"]))
    columns = {
        ours: _column(given, theirs, count, 0 if ours == "length" else None)
        for ours, theirs in keys.items()
    }
    return [
        {"name": name} | {key: values[n] for key, values in columns.items()}
        for n, name in enumerate(_names(given, names, prefix, count))
    ]
