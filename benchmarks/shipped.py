"""The shipped model's errors against a reference, and those of its derivatives."""

import argparse
from contextlib import suppress

import numpy as np
import torch

import psiforge as pf
from benchmarks.truth import Probe, add_options, fresh_cases, relative_error, true_field
from psiforge._src.factory.equilibrium.limits import PARAMETERS

_STEP = 2e-3  # in R0, a, kappa and delta


def derivative_errors(flux: torch.nn.Module, case: pf.Case) -> list[float]:
    """Relative L2 of ∂ψ/∂parameter against the solver's central differences, for each parameter.

    The points stay a little inside the boundary, where ψ is cut to zero and has no derivative.
    """
    eq, row = pf.solve(case, (21, 21)), case.parameters or {}
    i, j = np.nonzero(eq.psi / eq.psi_axis > 0.05)
    R, Z = eq.R[i], eq.Z[j]
    given = torch.tensor([row[name] for name in PARAMETERS], dtype=torch.float64)
    errors = []
    for name, slope in zip(PARAMETERS, torch.func.jacfwd(flux)(given, R, Z).T, strict=True):
        # The flux depends so weakly on an exponent that a short step would drown in rounding.
        step = abs(row[name]) * 0.02 if name in PARAMETERS[4:] else _STEP
        up, down = (
            pf.solve(
                pf.Case.parametric(
                    **{key: row[key] for key in PARAMETERS} | {name: row[name] + change}
                ),
                tolerance=3e-6,
            ).psi_at(R, Z)
            for change in (step, -step)
        )
        errors.append(relative_error(slope.numpy(), (up - down) / (2 * step)))
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    options, model = parser.parse_args(), pf.load()
    for space in ("iid", "ood"):
        cases, errors = fresh_cases(space, 200, options.seed), []
        for case, psi in zip(cases, model.predict_many(cases, None).psi, strict=True):
            with suppress(RuntimeError):  # a case that the reference can't solve
                errors.append(Probe(case, true_field(case, options.reference)).error_on_grid(psi))
        print(f"{space}: {len(errors)} cases, mean {np.mean(errors):.4%}, worst {max(errors):.3%}")
    flux, table = model.torch(), []
    for case in fresh_cases("iid", 100, options.seed):
        with suppress(pf.SolveError):
            table.append(derivative_errors(flux, case))
    for name, column in zip(PARAMETERS, np.array(table).T, strict=True):
        share = f"{(column <= 0.01).mean():.0%} of {len(column)} within 1%"
        print(f"d/d {name}: median {np.median(column):.3%}, worst {column.max():.2%}, {share}")
    print(f"{(np.max(table, axis=1) > 0.01).sum()} cases have a derivative that is over 1% off")


if __name__ == "__main__":
    main()
