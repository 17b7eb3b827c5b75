"""The interpolant of a ψ that is held as its flux surfaces."""

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.boundary import Boundary
from psiforge._src.factory.equilibrium.flux_map import FluxMap, Point
from psiforge._src.factory.mesh import nested
from psiforge._src.factory.mesh.peak import Peak


class ContourMap(FluxMap):
    """ψ on the solver's own flux surfaces, which keeps a pedestal as sharp as the solve did."""

    def __init__(self, boundary: Boundary, contours: nested.Contours, unit: float) -> None:
        self.boundary, self.box, self.contours, self.unit = boundary, boundary.box, contours, unit
        self.peak = Peak(contours.peak, contours.x, 0.0 if boundary.symmetric else contours.y)

    def derivatives(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        (x, y), (_, _, w, h) = self.box.coordinates(R, Z), self.box
        scales = self.unit / np.array([1, w, h, w * w, w * h, h * h])
        found = nested.sample(x.flatten(), y.flatten(), *self.contours) * scales[:, None]
        return found.reshape(6, *x.shape)

    def trace(self, axis: Point, dR: Doubles, dZ: Doubles, psi_norm: Doubles) -> Doubles:
        _, _, w, h = self.box
        found = nested.trace(dR / w, dZ / h, np.sqrt(psi_norm), *self.contours)
        found[1] *= self.unit / w
        found[2] *= self.unit / h
        return found
