"""Each output of one model, as a tensor. docs/quantities.md has the definitions."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor, stack, tensor
from psiforge._src.deploy.outputs.fixed_plasma import FixedPlasma
from psiforge._src.deploy.outputs.free_plasma import FreePlasma
from psiforge._src.deploy.outputs.grid_map import GridMap
from psiforge._src.deploy.outputs.integrals import Integrals, OfField, OfProfiles
from psiforge._src.deploy.outputs.plasma import Plasma
from psiforge._src.deploy.outputs.shortcut import Shortcut
from psiforge._src.deploy.outputs.wall import GAPS, along
from psiforge._src.factory.equilibrium.chords import CHORD_ROWS, CHORDS
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.profile_table import PROFILE_NODES
from psiforge._src.surrogates.inputs.spec import InputSpec, SensorSpec


class Quantities:
    """It has a property for each output's name.

    Args:
        spec: The model's.
        row: Its inputs.
        psi: Its flux map.
        extras: The toroidal field, Z0 and the edge pressure, as far as they are given.
        points: Rows of R and Z [m], if the outputs at points are wanted.
        takes_shortcut: Whether the scalars come from the network that `wide` has for them.
    """

    def __init__(
        self,
        spec: InputSpec,
        row: Tensor,
        psi: Tensor,
        extras: Mapping[str, Tensor],
        points: Doubles | None,
        takes_shortcut: bool = False,
    ) -> None:
        self._takes_shortcut = takes_shortcut
        self._spec, self._row, self.psi, self._points = spec, row, psi, points
        self._extras = {"Z0": tensor(0), "edge_pressure": tensor(0), **extras}

    @cached_property
    def named(self) -> dict[str, Tensor]:
        """The inputs, and the parameters that did not vary."""
        fixed = {name: tensor(value) for name, value in self._spec.fixed.items()}
        return fixed | {name: self._row[n] for n, name in enumerate(self._spec.inputs)}

    def _vector(self, name: str) -> Tensor:
        return self._row[self._spec.inputs.index(f"{name}_0") :][:CHORDS]

    @cached_property
    def plasma(self) -> Plasma:
        if machine := self._spec.machine:
            return FreePlasma(GridMap(self.psi, machine.box), machine)
        R0, a, kappa = map(self.named.__getitem__, ("R0", "a", "kappa"))
        flux = GridMap(self.psi, (R0, self._extras["Z0"], a, kappa * a))
        if "delta" not in self._spec.inputs:
            return FixedPlasma(flux, self._vector("left"), self._vector("right"), smooth=False)
        angles, shear = np.arcsin(CHORD_ROWS), self.named["delta"] * CHORD_ROWS
        return FixedPlasma(flux, -f.cos(angles - shear), f.cos(angles + shear), smooth=True)

    @cached_property
    def integrals(self) -> Integrals:
        inputs, plasma = self._spec.inputs, self.plasma
        if self._takes_shortcut:
            return Shortcut(plasma, self.named, *self._power_profiles())
        if "n_p" in inputs and not self._spec.machine:
            return OfProfiles(plasma, self.named["Ip"], *self._power_profiles())
        if not isinstance(self._spec, SensorSpec):
            return OfProfiles(plasma, self.named["Ip"], *map(self._vector, ("pprime", "ffprime")))
        return OfField(plasma)

    def _power_profiles(self) -> tuple[Tensor, Tensor]:
        names = "n_p", "m_p", "n_f", "m_f", "beta0", "hollow", "R0"
        n_p, m_p, n_f, m_f, beta0, hollow, R0 = map(self.named.__getitem__, names)
        logarithms = np.log(np.maximum(PROFILE_NODES, 1e-30))
        of_p, of_f = (f.maximum(1 - f.exp(n * logarithms), 1e-30) for n in (n_p, n_f))
        pressure, field = f.power(of_p, m_p), f.power(of_f, m_f) * (1 - hollow * of_f)
        return pressure * (beta0 / R0), field * ((1 - beta0) * MU0 * R0)

    @property
    def axis_found(self) -> Tensor:
        return self.plasma.axis.converged * (self.plasma.axis.determinant > 0)

    @property
    def edge_found(self) -> Tensor:
        return self.plasma.is_closed if isinstance(self.plasma, FreePlasma) else tensor(1)

    @property
    def psi_axis(self) -> Tensor:
        return self.plasma.axis.psi

    @property
    def psi_boundary(self) -> Tensor:
        return self.plasma.psi_boundary

    @property
    def axis(self) -> Tensor:
        return stack(self.plasma.flux.metres(*self.plasma.axis[:2]))

    @property
    def x_points(self) -> Tensor:
        assert isinstance(self.plasma, FreePlasma)
        return self.plasma.x_points

    @property
    def boundary(self) -> Tensor:
        return stack([each[::2] for each in self.plasma.outline], 1)

    @property
    def gaps(self) -> Tensor:
        assert self._spec.machine
        return self.plasma.outline.distances(along(self._spec.machine.limiter.T, GAPS))

    @cached_property
    def _at_points(self) -> tuple[Tensor, Tensor, Tensor]:
        assert self._points is not None
        return self.plasma.at_points(self._points)

    @property
    def psi_at(self) -> Tensor:
        return self._at_points[0]

    @property
    def B_R(self) -> Tensor:
        return self._at_points[1]

    @property
    def B_Z(self) -> Tensor:
        return self._at_points[2]

    @property
    def _box(self) -> tuple[Tensor, Tensor]:
        """R0 and a of the boundary."""
        if self._spec.machine:
            return self.plasma.outline.centre_and_half_width
        return self.named["R0"], self.named["a"]

    @property
    def _vacuum_F(self) -> Tensor:
        return self._extras.get("F_vacuum") or self._extras["B0"] * self._box[0]

    @property
    def q95(self) -> Tensor:
        return self.integrals.F(self._vacuum_F, 0.95) * self.integrals.q95_over_F

    @property
    def q_axis(self) -> Tensor:
        return self.integrals.F(self._vacuum_F, 0) * self.integrals.q_axis_over_F

    @property
    def volume(self) -> Tensor:
        return self.plasma.outline.sizes[0]

    @property
    def stored_energy(self) -> Tensor:
        return 1.5 * (self.integrals.pressure + self._extras["edge_pressure"] * self.volume)

    @property
    def _twice_mu0_p(self) -> Tensor:
        return 2 * MU0 / 1.5 * self.stored_energy / self.volume

    @property
    def beta_p(self) -> Tensor:
        edge_field = MU0 * self.integrals.Ip / self.plasma.outline.sizes[1]
        return self._twice_mu0_p / (edge_field * edge_field)

    @property
    def beta_N(self) -> Tensor:
        R0, a = self._box
        return 1e8 * self._twice_mu0_p * a * R0 / abs(self._vacuum_F * self.integrals.Ip)

    @property
    def li3(self) -> Tensor:
        Ip = self.integrals.Ip
        return 4 * self.integrals.poloidal_energy / (MU0 * Ip * Ip * self._box[0])
