"""A dataset's description for people."""

from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.limits import LIMITS

CARD = "_README.md"  # readers of Parquet folders skip names that start with an underscore
_FAMILIES = {
    "parametric": ("the nine-parameter family of arXiv 2608.23217", ""),
    "shapes": ("made-up boundaries and profiles", "Z0 + "),
}


def describe(dataset: Dataset) -> str:
    manifest, summary = dataset.manifest, dataset.summary()
    nR, nZ = dataset.grid

    def counts(name: str) -> str:
        return ", ".join(f"{count:,} {kind}" for kind, count in summary[name].items())

    ranges = "\n".join(
        f"| {name} | {low:g} | {high:g} | {'whole numbers' if whole else LIMITS[name].unit}"
        f"{f' (skew {skew:g})' if skew != 1 else ''} |"
        for name, (low, high, whole, skew) in dataset.space.ranges.items()
    )
    family, height = _FAMILIES[dataset.space.family]
    return f"""\
# {manifest["count"]:,} fixed-boundary tokamak equilibria

Grad-Shafranov solutions made by psiforge {manifest["psiforge"]}, for {family}.
The cases are a Latin hypercube with seed {manifest["seed"]}.

| parameter | from | to | unit |
|---|---|---|---|
{ranges}

- Splits: {counts("splits")}.
- Status: {counts("statuses")}. A row that is not ok has no field.
- Relative L2 error, as the solver estimates it: {summary["mean_error_estimate"]:.1e} in the mean, \
and at most {manifest["tolerance"]:g}.
- Size: {summary["bytes"] / 1e6:,.1f} MB in {summary["shards"]} shards. Hash: `{dataset.hash}`.

`psi` is the poloidal flux in Wb/rad. It has the sign of Ip inside the plasma and is 0 outside.
Reshape it to ({nR}, {nZ}): element [i, j] lies at `linspace(R0 - a, R0 + a, {nR})[i]` and
`{height}linspace(-kappa * a, kappa * a, {nZ})[j]`.
"""
