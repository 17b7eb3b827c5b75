"""The error of a network's flux, estimated from the Grad-Shafranov equation in a fixed time.

With u = ψ / ψ_axis and r = R / R0, the residual against each of a few smooth modes φ is

    ∫ (u_x φ_x + u_y φ_y / κ²) / r dx dy - ∫ j φ dx dy,

where j is the current that the profiles give for this u, scaled to meet Ip. Dividing by the modes'
stiffness gives the change that one step of Picard's iteration would make. The error is a multiple
of that change, which is larger for a peaked or a hollow current. docs/predicting.md has how well
this does. Starting an operation costs more than its arithmetic, so there are few of them.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.surrogates.checks.check import ErrorCheck
from psiforge._src.surrogates.checks.disc import Resolution, disc
from psiforge._src.surrogates.inputs.spec import is_coarse
from psiforge._src.surrogates.inputs.tensors import CaseTensors, envelope

# For each kind of check: the rule, whether a half of the plasma will do, and the error
# over Picard's step, times ∫ u². These and the next few numbers were chosen on draws with seed
# 777 or 2027, which no model is trained on.
_COARSE_RULE, _FINE_RULE = Resolution(20, 0.3, 0.5, 11.2), Resolution(28, 0.2, 0.3, 13.6)
_KINDS = {
    "plain": (_COARSE_RULE, True, 1.9),
    "general": (_FINE_RULE, False, 3.0),
    "shapes": (_FINE_RULE, False, 1.2),
}
_HOLLOW_SAFETY, _AXIS_SAFETY = 8.0, 25.0
_CORE, _AXIS = 0.4, 0.03  # widths in ψ̂
_REVERSAL = 0.8  # how far a negative current is taken to lower ψ's slope at the edge
_TINY = 1e-6
# Linear interpolation blurs ψ by 1/12 of its second differences, on average. This undoes that.
_SHARPENING = np.array([[0, -1, 0], [-1, 16, -1], [0, -1, 0]]) / 12


class ResidualCheck(ErrorCheck):
    """For the paper's family, and the base of the check for any shape."""

    grid_x: Tensor
    grid_y: Tensor
    y: Tensor  # of the rows of points
    # These three give five numbers a row: its middle and half-length, their slopes, and its y.
    of_middles: Tensor
    of_halves: Tensor
    row_heights: Tensor
    to_points: Tensor  # from those to y and x, side by side
    to_x: Tensor
    to_half: Tensor
    to_shear: Tensor
    along_s: Tensor
    along_y: Tensor
    weights: Tensor
    disc_weights: Tensor
    unit_envelope: Tensor
    term_weights: Tensor
    tests: Tensor
    x_share: Tensor
    y_share: Tensor
    to_norm: Tensor
    sharpening: Tensor
    axis: Tensor  # its ψ̂

    def __init__(self, kind: str, grid: Sequence[int]) -> None:
        super().__init__()
        resolution, symmetric, safety = _KINDS[kind]
        self._plain, self._sharpen = kind == "plain", is_coarse(grid)
        rule = disc(resolution, symmetric)
        same, none = np.eye(len(rule.y)), np.zeros((len(rule.y), len(rule.y)))
        of_middle = np.stack([same, none, rule.middle_slope.T, none, none], axis=2)
        of_half = np.stack([none, same, none, rule.half_slope.T, none], axis=2)
        s, one, zero = rule.s, np.ones_like(rule.s), np.zeros_like(rule.s)
        to_x = np.array([one, s, zero, zero, zero])
        term_weights = np.multiply.outer([1, 1, -MU0], rule.weights)[..., None]
        self.constants(
            grid_x=np.linspace(-1, 1, grid[0]),
            grid_y=np.linspace(-1, 1, grid[1]),
            y=rule.y,
            of_middles=of_middle.reshape(len(same), -1),
            of_halves=of_half.reshape(len(same), -1),
            row_heights=np.outer(rule.y, np.eye(5)[4]).ravel(),
            to_points=np.stack([np.outer(np.eye(5)[4], one), to_x], axis=2).reshape(5, -1),
            to_x=to_x,
            to_half=np.outer(np.eye(5)[1], one),
            to_shear=np.array([zero, zero, one, s, zero]),
            along_s=rule.along_s.T.copy(),
            along_y=rule.along_y,
            weights=rule.weights.reshape(-1, 1),
            disc_weights=(rule.weights * np.sqrt(1 - rule.y**2)[:, None]).reshape(-1, 1),
            unit_envelope=np.tile(1 - s * s, len(same)),
            term_weights=term_weights.reshape(-1, 1),
            tests=(term_weights * rule.modes).reshape(-1, len(rule.x_share)),
            x_share=rule.x_share,
            y_share=1 - rule.x_share,
            to_norm=safety * rule.to_norm,
            axis=[0],
            sharpening=_SHARPENING[None, None],
        )

    def estimate(self, tensors: CaseTensors, psi: Tensor) -> Tensor:
        middles, halves = tensors.chords(self.y)
        rows = torch.addmm(self.row_heights, middles, self.of_middles)
        rows = torch.addmm(rows, halves, self.of_halves).unflatten(1, (-1, 5))
        x, half, shear = ((rows @ to).flatten(1) for to in (self.to_x, self.to_half, self.to_shear))
        points = (rows @ self.to_points).unflatten(2, (-1, 2))
        image = psi[:, None]
        # One of the two extremes is the 0 outside the plasma.
        extreme = image.amax((2, 3), keepdim=True) + image.amin((2, 3), keepdim=True)
        field, blurred = self._sample(image, points)
        field, psi_axis = field / extreme, extreme.flatten(1)
        if not self._plain:
            # Interpolation rounds off ψ's kink at the boundary, just where a pedestal lies. The
            # envelope has the same kink, and its true values are known.
            on_grid = envelope(self.grid_x, *tensors.chords(self.grid_y))[:, None]
            sharp_envelope, blurred_envelope = self._sample(on_grid, points)
            slope = blurred / (extreme * blurred_envelope.clamp(min=_TINY))
            exact = (half * half * self.unit_envelope).view_as(field)
            field = field + slope * (exact - sharp_envelope)
        u, r, kappa_squared = field.flatten(1), 1 + tensors.epsilon * x, tensors.kappa.square()

        u_x = (field @ self.along_s).flatten(1) / half
        u_y = ((self.along_y @ field).flatten(1) - shear * u_x) / kappa_squared
        u_x, u_y = u_x / r, u_y / r
        psi_norm = (1 - u).clamp(0, 1)
        density = _density(r, *self._profiles(tensors, psi_norm))
        current = density * half
        total = current @ self.weights
        drive = tensors.current_times_radius / (psi_axis * tensors.kappa)
        terms = torch.cat([u_x - shear * u_y, half * u_y, current * (drive / total)], dim=1)
        stiffness = self.x_share + self.y_share / kappa_squared
        step = (terms @ self.tests / stiffness) @ self.to_norm
        # A narrow channel drifts almost freely, so ∫ u² stands here in place of its root.
        error = torch.linalg.vector_norm(step, dim=1, keepdim=True) / (u * u @ self.disc_weights)
        if self._plain:
            return error

        # Where the current rises away from the axis, a small error in ψ_axis moves much of it. The
        # modes are too smooth to see that error, so the residual is also taken round the axis.
        rise = (density - _density(r, *tensors.profiles(self.axis))) / total
        hollowness = torch.relu(rise * _bump(psi_norm, _CORE) @ self.disc_weights)
        bump, anisotropy = _bump(psi_norm, _AXIS).view_as(field), 1 + 1 / kappa_squared
        test = torch.cat([bump @ self.along_s, self.along_y @ bump, bump], dim=1).flatten(1)
        on_axis = (terms * test @ self.term_weights).abs() / anisotropy
        error = error + hollowness * (_HOLLOW_SAFETY * error + _AXIS_SAFETY * on_axis)

        # A negative current may turn ψ's sign at the edge, and then there is no equilibrium. So
        # ψ's slope there must outweigh it. The slope is relative to that of a uniform current.
        uniform = MU0 * drive / (2 * math.pi * anisotropy)
        margin = slope.flatten(1) / uniform + _REVERSAL * (density / total).clamp(max=0)
        return self._with_faults(error, tensors, total) + torch.relu(-margin.amin(1, keepdim=True))

    def _sample(self, image: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """A field at the points, as (n, 1, y, s): sharpened if the grid is coarse, and not."""
        sharp = blurred = functional.grid_sample(image, points, align_corners=True)
        if self._sharpen:
            image = torch.conv2d(image, self.sharpening, padding=1)
            sharp = functional.grid_sample(image, points, align_corners=True)
        return sharp, blurred

    def _profiles(self, tensors: CaseTensors, psi_norm: Tensor) -> tuple[Tensor, Tensor]:
        """As CaseTensors.profiles, with a row of ψ̂ for each case."""
        return tensors.profiles(psi_norm)

    def _with_faults(self, error: Tensor, tensors: CaseTensors, total: Tensor) -> Tensor:
        """The error, raised for what the residual can't show. The family has nothing such."""
        return error


def _density(r: Tensor, pressure: Tensor, field: Tensor) -> Tensor:
    """The current density, up to a factor."""
    return r * pressure + field / r


def _bump(psi_norm: Tensor, width: float) -> Tensor:
    """A smooth weight, which falls from 1 on the axis to 0 at ψ̂ = width."""
    share = torch.relu(1 - psi_norm / width)
    return share * share * share
