"""Find the shape whose flux matches readings at fixed probes, by the surrogate's gradients."""

import numpy as np
import torch

import psiforge as pf

SHAPE = ("R0", "a", "kappa", "delta")
OTHERS = {"Ip": 1.5e6, "n_p": 2, "m_p": 2, "n_f": 2, "m_f": 2}

R, Z = np.linspace(1.0, 1.55, 8)[:, None], np.linspace(0, 0.55, 6)
wanted = pf.Case.parametric(R0=1.27, a=0.41, kappa=1.9, delta=0.4, **OTHERS)
readings = torch.tensor(pf.solve(wanted).psi_at(R, Z))

flux, others = pf.load().torch(), torch.tensor(list(OTHERS.values()), dtype=torch.float64)
shape = torch.tensor([1.2, 0.45, 1.5, 0.0], dtype=torch.float64, requires_grad=True)
optimiser = torch.optim.LBFGS([shape], lr=0.1, max_iter=200, line_search_fn="strong_wolfe")


def mismatch() -> torch.Tensor:
    optimiser.zero_grad()
    loss = (flux(torch.cat([shape, others]), R, Z) - readings).square().sum()
    loss.backward()
    return loss


optimiser.step(mismatch)
found = dict(zip(SHAPE, shape.tolist(), strict=True))
print(", ".join(f"{name} = {value:.3f}" for name, value in found.items()))

# Gradients have no guard, so the solver has the last word.
psi = pf.solve(pf.Case.parametric(**found, **OTHERS)).psi_at(R, Z)
miss = np.linalg.norm(psi - readings.numpy()) / np.linalg.norm(readings.numpy())
print(f"The solver's flux for that shape is within {miss:.3%} of the readings.")
