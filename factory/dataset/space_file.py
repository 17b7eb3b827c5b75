"""What a space's file may hold beside its ranges, which its problem checks."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter

from psiforge._base.checks import check_keys
from psiforge._base.validation import Number, must, validating
from psiforge._src.factory.dataset.splits import DEFAULT_SPLITS, SPLITS


def _adding_up(shares: dict[str, float]) -> dict[str, float]:
    if not math.isclose(sum(shares.values()), 1):
        raise ValueError
    check_keys(shares, SPLITS)
    return {name: shares.get(name, 0.0) for name in SPLITS}


Shares = Annotated[
    dict[str, Annotated[Number, Field(ge=0)]],
    AfterValidator(_adding_up),
    must(f"give shares that add up to 1, such as {DEFAULT_SPLITS}"),
]
Skews = Annotated[
    dict[str, Annotated[Number, Field(ge=0.1, le=10)]],
    must("give powers from 0.1 to 10, such as {n_p = 2}"),
]


class SpaceFile(BaseModel):
    """Every other key is a range."""

    model_config = ConfigDict(extra="allow", frozen=True)

    family: str | None = None
    splits: Shares = Field(default_factory=dict)
    skew: Skews = Field(default_factory=dict)
    reference_cases: list[list[list[float]]] = Field(default_factory=list, alias="anchors")


def checked_splits(given: Any) -> dict[str, float]:
    """The share of each split, from a table that may leave out those with none."""
    with validating():
        return TypeAdapter(dict[str, Shares]).validate_python({"splits": given})["splits"]
