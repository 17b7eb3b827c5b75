"""How often a model's check lets the network answer, and how wrong those answers can be."""

import argparse

import numpy as np

import psiforge as pf
from psiforge._base.arrays import Doubles
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.solver.settings import PREDICT_TOLERANCE
from psiforge._src.surrogates.evaluation.metrics import relative_l2

_CHUNK = 500
_TRUTH = 5e-4  # the solver's tolerance
# Narrow channels of current, where a network is at its worst and some cases have no solution.
_PEAKED = {"base": "wide", "n_p": [1, 1.6], "n_f": [1, 2], "m_p": [4, 16], "m_f": [2, 16]}


def _measure(model: pf.Model, cases: CaseTable) -> Doubles:
    """Each case's flag, estimate and true error. That is NaN where the solver finds no solution."""
    psi, good, estimates = model.runtime.results(model.inputs(cases))
    errors, passed = np.zeros(len(cases)), estimates <= PREDICT_TOLERANCE
    errors[passed] = relative_l2(psi[passed], pf.solve_many(cases[passed], model.grid, _TRUTH).psi)
    return np.array([good, estimates, errors])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--spaces", nargs="+", required=True, help="presets, files, or peaked")
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=2028)
    options = parser.parse_args()
    for name in options.models:
        model = pf.load(name)
        for label in options.spaces:
            space = Space.from_dict(_PEAKED) if label == "peaked" else Space.load(label)
            cases = space.draw(options.cases, options.seed)
            parts = [_measure(model, cases[n : n + _CHUNK]) for n in range(0, len(cases), _CHUNK)]
            good, estimates, errors = np.concatenate(parts, axis=1)
            passed = estimates <= PREDICT_TOLERANCE
            print(
                f"{name} on {len(cases):,} of {label}: flux calls {good.mean():.2%} good,",
                f"and the network answers {passed.mean():.2%} in predict;",
                f"{(errors > PREDICT_TOLERANCE).sum()} of those miss the tolerance,",
                f"{np.isnan(errors).sum()} have no solution,",
                f"and the worst is off by {np.nanmax(errors):.2%};",
                f"median estimate / error {np.nanmedian(estimates[passed] / errors[passed]):.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
