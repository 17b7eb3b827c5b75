"""How elongation and triangularity raise q95, at a fixed current and field. Writes q95.png."""

import matplotlib.pyplot as plt
import numpy as np

import psiforge as pf

kappa, delta = np.meshgrid(np.linspace(1.0, 2.2, 13), np.linspace(-0.5, 0.5, 11))
machine = {"R0": 1.7, "a": 0.6, "Ip": 1.2e6, "B0": 2.0, "n_p": 2, "m_p": 2, "n_f": 2, "m_f": 2}
batch = pf.solve_many(machine | {"kappa": kappa.ravel(), "delta": delta.ravel()})
q95 = np.reshape([eq.q(0.95) for eq in batch], kappa.shape)

figure, ax = plt.subplots(layout="constrained")
figure.colorbar(ax.contourf(kappa, delta, q95, levels=12), label="q95")
ax.set(xlabel="elongation κ", ylabel="triangularity δ")
figure.savefig("q95.png")
print(f"q95 runs from {q95.min():.2f} to {q95.max():.2f}. Wrote q95.png.")
