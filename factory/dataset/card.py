"""Finishing a dataset's folder, with its description for people and its manifest."""

from importlib.metadata import version
from typing import Any

from psiforge._base.storage.location import Location
from psiforge._src.factory.dataset.manifest import MANIFEST
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.limits import LIMITS

CARD = "_README.md"  # readers of Parquet folders skip names that start with an underscore


def finish(folder: Location, manifest: dict[str, Any]) -> Dataset:
    """Write the card, and last the manifest, which makes the folder a whole dataset."""
    dataset = Dataset(folder, manifest | {"psiforge": version("psiforge")})
    (folder / CARD).write_bytes(describe(dataset).encode())
    (folder / MANIFEST).write_json(dataset.manifest)
    return dataset


def describe(dataset: Dataset) -> str:
    """The dataset's card, in Markdown."""
    manifest, summary = dataset.manifest, dataset.summary()
    splits, statuses = (
        ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
        for counts in (summary.splits, summary.statuses)
    )
    accuracy = ""
    if manifest.tolerance:
        accuracy = (
            f"\n- {dataset.problem.error_measure}, as the solver estimates it: "
            f"{summary.mean_error_estimate:.1e} in the mean, and at most {manifest.tolerance:g}."
        )
    return f"""\
# {manifest.count:,} {dataset.problem.kind} tokamak equilibria

Made by psiforge {manifest.psiforge}, for {dataset.problem.description}.
{_ranges(dataset)}

- Splits: {splits}.
- Status: {statuses}. A row that is not ok has no field.{accuracy}
- Size: {summary.bytes / 1e6:,.1f} MB in {summary.shards} shards. Hash: `{dataset.hash}`.

{dataset.problem.describe_fields(dataset.grid)}
"""


def _unit(name: str) -> str:
    return LIMITS[name].unit if name in LIMITS else ""


def _ranges(dataset: Dataset) -> str:
    if dataset.space:
        origin = f"The cases are a Latin hypercube with seed {dataset.manifest.seed}."
        ranges = {name: tuple(each) for name, each in dataset.space.ranges.items()}
    else:
        origin = "The cases were given. Those for training have these ranges."
        ranges = {name: (*ends, name == "hollow", 1) for name, ends in dataset.extent.items()}
    rows = [
        f"| {name} | {low:g} | {high:g} | {'whole numbers' if whole else _unit(name)}"
        f"{f' (skew {skew:g})' if skew != 1 else ''} |"
        for name, (low, high, whole, skew) in ranges.items()
    ]
    return "\n".join([origin, "", "| parameter | from | to | unit |", "|---|---|---|---|", *rows])
