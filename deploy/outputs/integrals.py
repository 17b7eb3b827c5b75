"""What the scalars are made of: a plasma's pressure, its field's energy, F, and q over F."""

from abc import ABC, abstractmethod
from functools import cache, cached_property, partial

import numpy as np
from numpy.polynomial import chebyshev

from psiforge._base.arrays import Doubles
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor, concatenate
from psiforge._src.deploy.outputs.outline import POINTS, along_sides
from psiforge._src.deploy.outputs.plasma import NODES, Plasma
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.profile_table import PROFILE_NODES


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
    @abstractmethod
    def q_axis_over_F(self) -> Tensor: ...

    @property
    def q95_over_F(self) -> Tensor:
        return self._plasma.surfaces.q95_times_depth_over_F / abs(self._plasma.depth)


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

    @property
    def q_axis_over_F(self) -> Tensor:
        """The current on the axis gives ψ's curvature far better than a network's map does."""
        surfaces = self._plasma.surfaces
        R = surfaces.R_axis
        density = self._scale * (R * self._pprime[0] + self._ffprime[0] / (MU0 * R))
        return surfaces.core[0] / abs(MU0 * R * R * density)

    @property
    def q95_over_F(self) -> Tensor:
        """Likewise, the current within the surface gives the mean slope of ψ on it."""
        of_R, of_Z = self._plasma.surfaces.field_terms(np.s_[-1:])
        enclosed = self._Ip - self._scale * (self._density @ _integral(0.95))
        return super().q95_over_F * (of_R + of_Z).sum() * self._plasma.depth / (MU0 * enclosed)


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
        flux, outline = self._plasma.flux, self._plasma.outline
        steps = along_sides(POINTS, POINTS // 2, 1)
        R, Z = (each[::2] for each in outline)
        i, j = flux.place(R, Z)
        (B_R, B_Z), dR, dZ = (
            flux.field(flux.patch(i, j), i, j),
            outline.R @ steps,
            outline.Z @ steps,
        )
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

    @property
    def q_axis_over_F(self) -> Tensor:
        surfaces = self._plasma.surfaces
        return surfaces.core[1] / abs(2 * np.pi * surfaces.R_axis * self._plasma.depth)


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
