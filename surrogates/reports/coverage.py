"""Which cases a model's training has seen, by their range or as the very same cases."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.dataset.splits import split_of
from psiforge._src.factory.equilibrium.limits import COLUMNS, EXPONENTS
from psiforge._src.factory.equilibrium.table import CaseTable

SHAPE = ("epsilon", "kappa", "delta")
PROFILE = (*EXPONENTS, "beta0", "hollow")
SCALE = ("R0", "a", "Ip")

_IDS_AT_ONCE = 1 << 18


def parameter(cases: CaseTable, name: str) -> Doubles:
    return cases.column("a") / cases.column("R0") if name == "epsilon" else cases.column(name)


def within(cases: CaseTable, space: Space, names: Iterable[str]) -> Flags:
    ends, inside = space.extent, np.ones(len(cases), np.bool_)
    for name in names:
        values = parameter(cases, name)
        inside &= (ends[name][0] <= values) & (values <= ends[name][1])
    return inside


def extrapolations(cases: CaseTable, space: Space) -> dict[str, Flags]:
    """The cases, parted by how they leave a space."""
    shape, profile, scale = (within(cases, space, names) for names in (SHAPE, PROFILE, SCALE))
    return {
        "inside": shape & profile & scale,
        "size or current only": shape & profile & ~scale,
        "shape": ~shape & profile,
        "profile": shape & ~profile,
        "shape and profile": ~shape & ~profile,
    }


def trained_on(cases: CaseTable, dataset: dict[str, Any]) -> Flags:
    """Which cases are among a card's training cases. Those are drawn anew, so that they are also
    found in a dataset with other splits or another tolerance."""
    space, count = Space.from_dict(dataset["space"]), dataset["count"]
    wanted, found = _keys(cases), np.zeros(len(cases), np.bool_)
    for start in range(0, count, _IDS_AT_ONCE):
        ids = np.arange(start, min(start + _IDS_AT_ONCE, count))
        ids = ids[split_of(space.splits, count, ids) == "train"]
        if len(ids):
            found |= np.isin(wanted, _keys(space.draw(count, dataset["seed"], ids)))
    return found


def _keys(cases: CaseTable) -> np.ndarray:
    values = np.ascontiguousarray(cases.columns(name for name in COLUMNS if name != "B0"))
    return values.view(f"V{values.itemsize * values.shape[1]}")[:, 0]
