"""What the scalars are made of: a plasma's pressure, its field's energy, F, and q over F."""

from abc import ABC, abstractmethod
from functools import cache, cached_property, partial

import numpy as np
from numpy.polynomial import chebyshev

from psiforge._base.arrays import Doubles
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor, concatenate
from psiforge._src.deploy.outputs.outline import POINTS
from psiforge._src.deploy.outputs.plasma import NODES, Plasma
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.profile_table import PROFILE_NODES

# The powers of the corrections to q are fitted to four models' errors on made-up cases.
_POWER_IF_TALL, _POWER_AT_95 = 0.45, 1.35
_MOST_EXCESS_ON_AXIS, _MOST_EXCESS_AT_95 = 0.1, 0.03  # beyond these, a correction is not trusted
_MOST_FLATTENING = 0.016  # towards the axis; a very hollow current makes more


class Integrals(ABC):
    def __init__(self, plasma: Plasma) -> None:
        self._plasma = plasma

    @property
    @abstractmethod
    def Ip(self) -> Tensor: ...

    @property
    @abstractmethod
    def pressure(self) -> Tensor:
        """∫ (p - p_edge) dV [J]."""

    @property
    @abstractmethod
    def poloidal_energy(self) -> Tensor:
        """∫ B_p² / (2 μ0) dV [J]."""

    @abstractmethod
    def F(self, vacuum: Tensor, psi_norm: float) -> Tensor:
        """|R B_φ| [T m] on a surface."""

    @property
    def q_axis_over_F(self) -> Tensor:
        surfaces = self._plasma.surfaces
        return surfaces.core_area / abs(2 * np.pi * surfaces.R_axis * self._plasma.depth)

    @property
    def q95_over_F(self) -> Tensor:
        return self._plasma.surfaces.q95_times_depth_over_F / abs(self._plasma.depth)

    @property
    def checks(self) -> dict[str, Tensor]:
        """Flags, by the name of the output that must pass each."""
        return {}


class OfProfiles(Integrals):
    """For a model that is given p′ and FF′, at the PROFILE_NODES and up to a common factor."""

    def __init__(self, plasma: Plasma, Ip: Tensor, pprime: Tensor, ffprime: Tensor) -> None:
        super().__init__(plasma)
        self._Ip, self._pprime, self._ffprime = Ip, pprime, ffprime

    @property
    def Ip(self) -> Tensor:
        return self._Ip

    @cached_property
    def _currents(self) -> Tensor:
        """The current that each node stands for, before the profiles are scaled."""
        return self._density * _integral(0)

    @cached_property
    def _density(self) -> Tensor:
        """The current for a step of ψ̂."""
        surfaces, weights = self._plasma.surfaces, _to_nodes(1)
        volumes, inverse_radii = surfaces.volumes[:-1], surfaces.inverse_radii[:-1]
        of_pressure = self._pprime * (volumes @ (weights / (2 * np.pi)))
        return of_pressure + self._ffprime * (inverse_radii @ (weights / MU0))

    @cached_property
    def _scale(self) -> Tensor:
        return self._Ip / self._currents.sum()

    @property
    def amplitude(self) -> Tensor:
        """The factor by which a profile's integral over ψ̂ becomes p, or F² / 2."""
        return self._scale * self._plasma.depth

    @property
    def pressure(self) -> Tensor:
        volumes = self._plasma.surfaces.volumes[:-1] @ (_to_nodes(0) * _integral(0))
        return self.amplitude * (volumes * self._pprime).sum()

    @property
    def poloidal_energy(self) -> Tensor:
        return np.pi * self.amplitude * (self._currents @ (1 - PROFILE_NODES))

    def F(self, vacuum: Tensor, psi_norm: float) -> Tensor:
        rise = 2 * self.amplitude * (self._ffprime @ _integral(psi_norm))
        return f.sqrt(vacuum * vacuum + rise)

    @cached_property
    def _excess_on_axis(self) -> Tensor:
        """The map's q on the axis over the q of the same ellipses with the current's curvature."""
        surfaces = self._plasma.surfaces
        R = surfaces.R_axis
        density = self._scale * (R * self._pprime[0] + self._ffprime[0] / (MU0 * R))
        return super().q_axis_over_F * abs(MU0 * R * R * density) / surfaces.flatness[0]

    @cached_property
    def _excess_at_95(self) -> Tensor:
        """Likewise for q95, where the current within the surface gives the mean slope of ψ."""
        of_R, of_Z = self._plasma.surfaces.field_terms(np.s_[-1:])
        enclosed = self._Ip - self._scale * (self._density @ _integral(0.95))
        return MU0 * enclosed / ((of_R + of_Z).sum() * self._plasma.depth)

    @property
    def q_axis_over_F(self) -> Tensor:
        """A map's error falls on both curvatures alike, so it also distorts a tall ellipse."""
        flatness = self._plasma.surfaces.flatness[0]
        tallness = f.sqrt(f.maximum(1 - 4 / (flatness * flatness), 1e-4))  # (κ² - 1) / (κ² + 1)
        return super().q_axis_over_F / f.power(self._excess_on_axis, 1 + _POWER_IF_TALL * tallness)

    @property
    def q95_over_F(self) -> Tensor:
        """A map's error lies most where its slope is least, and those places count most in q."""
        return super().q95_over_F * f.exp(-_POWER_AT_95 * f.log(self._excess_at_95))

    @property
    def checks(self) -> dict[str, Tensor]:
        on_axis, innermost = self._plasma.surfaces.flatness
        is_even = abs(on_axis / innermost - 1) < _MOST_FLATTENING
        return {
            "q_axis": is_even * (abs(self._excess_on_axis - 1) < _MOST_EXCESS_ON_AXIS),
            "q95": abs(self._excess_at_95 - 1) < _MOST_EXCESS_AT_95,
        }


class OfField(Integrals):
    """For a reconstruction, which has only ψ."""

    @cached_property
    def _field(self) -> tuple[Tensor, Tensor]:
        """∮ B_R dR and ∮ B_Z dZ on the inner surfaces, for a depth of -1."""
        of_R, of_Z = self._plasma.surfaces.field_terms(np.s_[: len(NODES) - 1])
        return of_R.sum(1), of_Z.sum(1)

    @cached_property
    def _edge(self) -> tuple[Tensor, Tensor]:
        """∮ B_p dl and ∮ B_p² R² dZ round the boundary."""
        outline, (_, B_R, B_Z) = self._plasma.outline, self._plasma.on_boundary
        R, (dR, dZ) = outline.R[::2], outline.steps(POINTS // 2)
        return (B_R * dR + B_Z * dZ).sum(), ((B_R * B_R + B_Z * B_Z) * R * R * dZ).sum()

    def _energy(self, squares: Tensor) -> Tensor:
        depth = self._plasma.depth
        return np.pi / MU0 * depth * depth * (squares @ _weights(NODES[:-1], 0))

    @property
    def Ip(self) -> Tensor:
        return -self._edge[0] / MU0

    @property
    def pressure(self) -> Tensor:
        """By the virial theorem for a stretching along R, which the toroidal field drops out of."""
        return np.pi / (2 * MU0) * self._edge[1] - self._energy(self._field[1])

    @property
    def poloidal_energy(self) -> Tensor:
        return self._energy(self._field[0]) + self._energy(self._field[1])

    def F(self, vacuum: Tensor, psi_norm: float) -> Tensor:
        """FF′ carries the current that p′ leaves, where p′ is taken to fall as 1 - ψ̂."""
        surfaces, depth, falling = self._plasma.surfaces, self._plasma.depth, 1 - PROFILE_NODES
        volumes, inverse_radii = surfaces.volumes[:-1], surfaces.inverse_radii[:-1]
        currents = concatenate([(self._field[0] + self._field[1]) * depth / MU0, self.Ip[None]])
        unit = volumes @ (_to_nodes(0) @ (falling * _integral(0)))
        of_pressure = self.pressure / (depth * unit) * (volumes @ (_to_nodes(1) * falling))
        rest = currents @ _to_nodes(1) - of_pressure / (2 * np.pi)
        ffprime = MU0 * rest / (inverse_radii @ _to_nodes(1))
        return f.sqrt(vacuum * vacuum + 2 * depth * (ffprime @ _integral(psi_norm)))


def _to_terms(nodes: Doubles) -> np.ndarray:
    """From values at some ψ̂ to the terms of Chebyshev's series through them."""
    return np.linalg.inv(chebyshev.chebvander(2 * nodes - 1, len(nodes) - 1))


@cache
def _to_nodes(order: int) -> Doubles:
    """From what the surfaces enclose to that, or its slope by ψ̂, at the PROFILE_NODES."""
    terms = chebyshev.chebder(_to_terms(np.r_[0, NODES])[:, 1:], order, 2)
    return chebyshev.chebval(2 * PROFILE_NODES - 1, terms)


def _weights(nodes: Doubles, start: float) -> Doubles:
    """Of values at some ψ̂, in the integral from that ψ̂ to 1."""
    integrated = chebyshev.chebint(_to_terms(nodes), lbnd=2 * start - 1, scl=0.5)
    return np.array(chebyshev.chebval(1, integrated))


_integral = cache(partial(_weights, PROFILE_NODES))
