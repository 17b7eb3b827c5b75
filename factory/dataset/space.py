"""The ranges that a dataset's cases are drawn from."""

import math
import os
import tomllib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from psiforge._base.checks import check_choice, check_keys, check_order, ends_of
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.dataset.presets import PRESETS
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.limits import (
    COLUMNS,
    EXPONENTS,
    PARAMETERS,
    check_clearance,
    check_value,
)
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.equilibrium.table import CaseTable, ParametricTable
from psiforge._src.factory.io.text_files import naming, read_text
from psiforge._src.factory.problems.synthetic_shapes import reference_vectors

SPLITS = ("train", "validation", "test")

_DEFAULT_SPLITS = {"train": 0.6, "validation": 0.2, "test": 0.2}
_OTHER_KEYS = ("splits", "skew", "base", "family")
_SHAPE_KEYS = ("R0", "epsilon", "kappa", "Ip", "spread")
_SYNTHETIC_KEYS = ("delta", "beta0", "variety")  # where there are no anchors
_MARGINS = {"R0": 0.05, "epsilon": 0.08, "kappa": 0.1, "Ip": 0.3}  # round a user's cases
MOST_REFERENCE_CASES = 500


class Range(NamedTuple):
    low: float
    high: float
    whole: bool  # whether only whole numbers are drawn
    skew: float = 1  # a draw lies u ** skew of the way from low to high, for a uniform u


@dataclass(frozen=True)
class Space:
    ranges: dict[str, Range]
    splits: dict[str, float]  # each split's share of the cases
    family: str = "parametric"  # or shapes
    reference_cases: list[Any] = field(
        default_factory=list
    )  # the cases that a space of shapes surrounds

    @property
    def table(self) -> type[CaseTable]:
        return ParametricTable if self.family == "parametric" else ShapeTable

    @classmethod
    def around(cls, cases: dict[str, Case]) -> "Space":
        """Shapes and profiles near those of some cases, which are given by their names."""
        table, representable = ShapeTable.encoding(list(cases.values()))
        if not representable.all():
            raise InputError(
                f"{list(cases)[representable.argmin()]} has a boundary that a network can't take: "
                "a horizontal line must cross it only twice. Leave it out."
            )
        R0, a, kappa, Ip = table.columns(("R0", "a", "kappa", "Ip")).T
        values = {"R0": R0, "epsilon": a / R0, "kappa": kappa, "Ip": abs(Ip)}
        ranges = {
            name: [values[name].min() * (1 - margin), values[name].max() * (1 + margin)]
            for name, margin in _MARGINS.items()
        }
        ranges["epsilon"][1] = min(ranges["epsilon"][1], (1 + values["epsilon"].max()) / 2)
        reference_cases = reference_vectors(table).round(6).tolist()
        return cls.from_dict(
            ranges | {"family": "shapes", "spread": [0, 0.6], "anchors": reference_cases}
        )

    @classmethod
    def load(cls, source: PathLike | Location) -> "Space":
        """A preset by its name, or a TOML file."""
        if not isinstance(source, Location) and os.fspath(source) in PRESETS:
            return cls.from_dict(PRESETS[os.fspath(source)])
        file = Location.of(source)
        if not file.is_file():
            raise InputError(
                f"The space {file} is neither a file nor a preset ({', '.join(PRESETS)})."
            )
        with naming(file):
            return cls.from_dict(tomllib.loads(read_text(file)))

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "Space":
        if "base" in content:
            check_choice("base", content["base"], tuple(PRESETS))
            content = PRESETS[content["base"]] | content
        family, reference_cases = content.get("family", "parametric"), content.get("anchors", [])
        check_choice("family", family, ("parametric", "shapes"))
        given = _family_ends(content) if family == "parametric" else _shape_ends(content)
        ranges = {name: _range(name, *ends) for name, ends in given.items()}
        for name, skew in _skews(content.get("skew", {}), tuple(ranges)).items():
            ranges[name] = ranges[name]._replace(skew=float(skew))
        return cls(ranges, _splits(content.get("splits", _DEFAULT_SPLITS)), family, reference_cases)

    def to_dict(self) -> dict[str, Any]:
        """What from_dict takes."""
        ranges = {
            name: [(int if r.whole else float)(end) for end in r[:2]]
            for name, r in self.ranges.items()
        }
        skews = {name: r.skew for name, r in self.ranges.items() if r.skew != 1}
        family = None if self.family == "parametric" else self.family
        optional = {"skew": skews, "family": family, "anchors": self.reference_cases}
        return ranges | {"splits": self.splits} | {k: v for k, v in optional.items() if v}


def _family_ends(content: dict[str, Any]) -> dict[str, list[Any]]:
    check_keys(content, (*COLUMNS, *_OTHER_KEYS), PARAMETERS)
    given = {name: ends_of(name, content[name]) for name in COLUMNS if name in content}
    for end in range(2):
        Case.parametric(**{name: ends[end] for name, ends in given.items()})
    check_clearance(given["R0"][0], given["a"][1])
    return given


def _shape_ends(content: dict[str, Any]) -> dict[str, list[Any]]:
    names = _SHAPE_KEYS + (() if content.get("anchors") else _SYNTHETIC_KEYS)
    check_keys(content, (*names, *_OTHER_KEYS, "anchors"), names)
    given = {name: ends_of(name, content[name]) for name in names}
    for name, ends in given.items():
        for end in ends:
            check_value(name, end)
    return given


def _range(name: str, low: float, high: float) -> Range:
    check_order(name, low, high)
    if name in ("Ip", "B0") and low < 0 < high:
        raise InputError(f"{name} = [{low:g}, {high:g}] passes through zero. Keep to one sign.")
    whole = name == "hollow" or (
        name in EXPONENTS and isinstance(low, int) and isinstance(high, int)
    )
    return Range(float(low), float(high), whole)


def _skews(skews: Any, names: tuple[str, ...]) -> dict[str, float]:
    if not isinstance(skews, dict) or not all(
        isinstance(skew, int | float) and 0.1 <= skew <= 10 for skew in skews.values()
    ):
        raise InputError(f"skew = {skews} must give powers from 0.1 to 10, such as {{n_p = 2}}.")
    check_keys(skews, names)
    return skews


def _splits(shares: Any) -> dict[str, float]:
    numbers = isinstance(shares, dict) and all(
        isinstance(s, int | float) and s >= 0 for s in shares.values()
    )
    if not numbers or not math.isclose(sum(shares.values()), 1):
        raise InputError(
            f"splits = {shares} must give shares that add up to 1, such as {_DEFAULT_SPLITS}."
        )
    check_keys(shares, SPLITS)
    return {name: float(shares.get(name, 0)) for name in SPLITS}
