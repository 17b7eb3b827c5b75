"""The ranges that a dataset's cases are drawn from."""

import math
import os
import tomllib
from dataclasses import dataclass
from typing import Any, NamedTuple

from factory.case_files import naming, read_text
from factory.equilibrium.case import Case, check_keys
from factory.equilibrium.limits import COLUMNS, EXPONENTS, PARAMETERS, check_choice, check_clearance
from factory.errors import InputError
from factory.storage import Location, PathLike

SPLITS = ("train", "validation", "test")

PRESETS: dict[str, dict[str, Any]] = {
    "iid": {
        "R0": [1.0, 1.5],
        "a": [0.3, 0.5],
        "kappa": [1.0, 2.5],
        "delta": [-0.5, 0.5],
        "Ip": [1e6, 2e6],
    }
    | {name: [1, 8] for name in EXPONENTS},
    "ood": {
        "R0": [0.65, 2.0],
        "a": [0.1, 0.6],
        "kappa": [0.5, 3.0],
        "delta": [-0.9, 0.9],
        "Ip": [5e5, 3e6],
    }
    | {name: [1, 16] for name in EXPONENTS}
    | {"splits": {"test": 1.0}},
    # Size and current scale out. The flux changes fastest at small exponents, so they are favoured.
    "wide": {
        "R0": 1.0,
        "a": [0.05, 0.93],
        "kappa": [0.5, 3.0],
        "delta": [-0.9, 0.9],
        "Ip": 1e6,
        "beta0": [0.0, 1.0],
    }
    | {name: [1.0, 16.0] for name in EXPONENTS}
    | {"skew": dict.fromkeys(EXPONENTS, 2)}
    | {"splits": {"train": 0.96, "validation": 0.02, "test": 0.02}},
}
_DEFAULT_SPLITS = {"train": 0.6, "validation": 0.2, "test": 0.2}


class Range(NamedTuple):
    low: float
    high: float
    whole: bool  # whether only whole numbers are drawn
    skew: float = 1  # a draw lies u ** skew of the way from low to high, for a uniform u


@dataclass(frozen=True)
class Space:
    ranges: dict[str, Range]
    splits: dict[str, float]  # each split's share of the cases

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
        check_keys(content, (*COLUMNS, "splits", "skew", "base"), PARAMETERS)
        given = {name: _ends(name, content[name]) for name in COLUMNS if name in content}
        for end in range(2):
            Case.parametric(**{name: ends[end] for name, ends in given.items()})
        check_clearance(given["R0"][0], given["a"][1])
        ranges = {name: _range(name, *ends) for name, ends in given.items()}
        for name, skew in _skews(content.get("skew", {}), tuple(ranges)).items():
            ranges[name] = ranges[name]._replace(skew=float(skew))
        return cls(ranges, _splits(content.get("splits", _DEFAULT_SPLITS)))

    def to_dict(self) -> dict[str, Any]:
        """What from_dict takes."""
        ranges = {
            name: [(int if r.whole else float)(end) for end in r[:2]]
            for name, r in self.ranges.items()
        }
        skews = {name: r.skew for name, r in self.ranges.items() if r.skew != 1}
        return ranges | {"splits": self.splits} | ({"skew": skews} if skews else {})


def _ends(name: str, value: Any) -> list[Any]:
    if isinstance(value, list) and len(value) != 2:
        raise InputError(f"{name} = {value} must be one number, or a range [low, high].")
    return value if isinstance(value, list) else [value, value]


def _range(name: str, low: float, high: float) -> Range:
    if low > high:
        raise InputError(f"{name} = [{low:g}, {high:g}] is empty. Put the lower end first.")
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
