"""The solver's true errors, how honest its estimates are, and how often it fails."""

import argparse
from collections import Counter

import numpy as np

import psiforge as pf
from benchmarks.truth import Probe, add_options, fresh_cases, relative_error, true_field
from psiforge._src.factory.solver.settings import DEFAULT_TOLERANCE, LABEL_TOLERANCE

TOLERANCES = (DEFAULT_TOLERANCE, LABEL_TOLERANCE, 1e-5)


def report_errors(space: str, options: argparse.Namespace) -> None:
    cases = fresh_cases(space, options.cases, options.seed)
    probes, doubts = [], []
    for case in cases:
        probes.append(probe := Probe(case, true_field(case, options.reference, 64)))
        doubts.append(
            relative_error(true_field(case, options.reference, 52)(probe.R, probe.Z), probe.psi)
        )
    for tolerance in TOLERANCES:
        batch = pf.solve_many(cases, tolerance=tolerance)
        errors = np.array(
            [probe.error_on_grid(psi) for probe, psi in zip(probes, batch.psi, strict=True)]
        )
        # A reference can't judge an error estimate that is below its own doubt.
        judged = batch.ok & (np.array(doubts) < batch.error_estimate)
        errors, ratio = errors[judged], (errors / batch.error_estimate)[judged]
        print(
            f"{space}, tolerance {tolerance:g}, {judged.sum()} of {len(cases)} cases judged: "
            f"median {np.median(errors):.1e}, mean {errors.mean():.1e}, worst {errors.max():.1e}; "
            f"within 3 estimates {np.mean(ratio <= 3):.1%}, "
            f"median estimate / error {np.median(1 / ratio):.2f}"
        )


def report_failures(space: str, count: int, seed: int) -> None:
    cases = fresh_cases(space, count, seed)
    for tolerance in TOLERANCES[:2]:
        statuses = Counter[str]()
        for start in range(0, count, 2000):
            statuses.update(
                pf.solve_many(cases[start : start + 2000], tolerance=tolerance).status.tolist()
            )
        print(f"{space}, tolerance {tolerance:g}: {dict(statuses)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200)
    add_options(parser)
    options = parser.parse_args()
    for space, count in (("iid", 100_000), ("ood", 20_000)):
        report_errors(space, options)
        report_failures(space, count, options.seed)


if __name__ == "__main__":
    main()
