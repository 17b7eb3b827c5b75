"""How often a model's guard lets the network answer, and how wrong those answers can be."""

import argparse

import numpy as np

import psiforge as pf
from factory.solver.settings import PREDICT_TOLERANCE
from surrogates.metrics import relative_l2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--data", nargs="+", required=True, help="datasets with a test split")
    parser.add_argument("--tolerance", type=float, default=PREDICT_TOLERANCE)
    options = parser.parse_args()
    for name in options.models:
        model = pf.load(name)
        for data in options.data:
            parts = []
            for cases, labels in pf.Dataset.open(data).read("test"):
                batch = model.predict_many(cases, options.tolerance)
                errors = relative_l2(batch.psi, labels)
                parts.append(np.array([errors, batch.error_estimate, batch.source == "surrogate"]))
            errors, estimates, by_network = np.concatenate(parts, axis=1)
            print(
                f"{name} on {data}:",
                f"the network answers {by_network.mean():.2%} of {len(errors):,};",
                f"{(errors > options.tolerance).sum()} answers miss the tolerance;",
                f"the worst is off by {np.nanmax(errors):.2%};",
                f"median estimate / error {np.median((estimates / errors)[by_network > 0]):.1f}",
            )


if __name__ == "__main__":
    main()
