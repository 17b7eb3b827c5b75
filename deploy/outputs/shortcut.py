"""The scalars of the shipped model `wide` from a small network of their own, with no flux map.

That is ten times as quick. The network has learned from the solver what `OfProfiles` finds in a
map, for R0 = 1 m and Ip = 1 MA, and how far off it is itself. scripts/rebuild_shortcut.py has how.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._src.deploy import shipped
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor, stack, tensor
from psiforge._src.deploy.outputs.integrals import OfProfiles
from psiforge._src.deploy.outputs.plasma import Plasma

FILE = shipped.FOLDERS[shipped.DEFAULT].with_name("shortcut.npz")
CURRENT = 1e6  # [A]
TOLERANCE = 0.01  # on its estimate of the largest relative error among the LEARNED
LEARNED = ("amplitude", "pressure", "poloidal_energy", "q_axis_over_F", "q95_over_F")

# The scalars change fastest at small exponents, and where the plasma nears R = 0.
_OFFSETS = {"kappa": 0, "delta": 3, "n_p": -0.4, "m_p": 0, "n_f": -0.4, "m_f": 0, "beta0": 1}


def features(inputs: Mapping[str, Tensor]) -> Tensor:
    """What the network sees of a case."""
    epsilon, shifted = inputs["a"] / inputs["R0"], (inputs[x] + y for x, y in _OFFSETS.items())
    # About the ψ̂ within which each profile's current flows, and each one's part of the whole.
    widths = [f.exp(-f.log(inputs[f"m_{x}"] + 1) / inputs[f"n_{x}"]) for x in "pf"]
    parts = inputs["beta0"] * widths[0], (1 - inputs["beta0"]) * widths[1]
    total = parts[0] + parts[1]
    width = (parts[0] * widths[0] + parts[1] * widths[1]) / total
    of_profiles = *widths, total, width, 0.2 + parts[0] / total, 0.2 + parts[1] / total
    return f.log(stack([epsilon, 1.1 - epsilon, *shifted, *of_profiles]))


@cache
def _layers() -> list[Floats]:
    """Each has its bias as a last row."""
    return list(np.load(FILE, allow_pickle=False).values())


class Shortcut(OfProfiles):
    """Of the plasma it needs only the outline."""

    def __init__(
        self, plasma: Plasma, inputs: Mapping[str, Tensor], pprime: Tensor, ffprime: Tensor
    ) -> None:
        super().__init__(plasma, inputs["Ip"], pprime, ffprime)
        values = features(inputs)[None]
        for number, layer in enumerate(_layers()):
            values = values * f.sigmoid(values) if number else values
            values = values @ tensor(layer[:-1]) + layer[-1]
        *found, self.error_estimate = (f.exp(values)[0, k] for k in range(len(LEARNED) + 1))
        self._found, self._inputs = dict(zip(LEARNED, found, strict=True)), inputs
        self._current = abs(inputs["Ip"]) / CURRENT

    @property
    def amplitude(self) -> Tensor:
        return self._found["amplitude"] * self._current * self._current / self._inputs["R0"]

    @property
    def pressure(self) -> Tensor:
        return self._energy("pressure") * self._inputs["beta0"]

    @property
    def poloidal_energy(self) -> Tensor:
        return self._energy("poloidal_energy")

    def _energy(self, name: str) -> Tensor:
        return self._found[name] * self._current * self._current * self._inputs["R0"]

    @property
    def q_axis_over_F(self) -> Tensor:
        return self._found["q_axis_over_F"] / self._current

    @property
    def q95_over_F(self) -> Tensor:
        return self._found["q95_over_F"] / self._current
