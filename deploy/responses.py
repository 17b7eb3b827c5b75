"""A machine's model as a differentiable function, and its response to each coil."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.errors import InputError
from psiforge._base.records import Record
from psiforge._src.deploy.differentiable import FluxAtPoints
from psiforge._src.deploy.outputs.wall import GAPS, along
from psiforge._src.deploy.plasma_shape import Shape, ShapeNear
from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium
from psiforge._src.factory.equilibrium.table import as_numbers
from psiforge._src.surrogates.inputs.spec import MachineSpec
from psiforge._src.surrogates.models.surrogate import Surrogate

_MOST_GAPS = 10_000


class Response(Record):
    """A case's derivatives by each circuit's amperes a turn, with Ip and the profiles held.

    The first axis of each array runs over the circuits. It also reads as a dictionary.

    Attributes:
        circuits: Their names.
        psi: Of the flux map [Wb/rad/A], as (circuits, nR, nZ).
        psi_axis: Of ψ on the axis.
        psi_boundary: Of ψ on the boundary.
        axis: Of the axis's R and Z [m/A], as (circuits, 2).
        x_points: Of R and Z of the primary X-point and the next, as (circuits, 2, 2), or NaN.
        gaps: Of each point's distance from the boundary, as (circuits, points).
        points: Those points' R and Z [m], as (points, 2).
    """

    circuits: list[str]
    psi: Doubles
    psi_axis: Doubles
    psi_boundary: Doubles
    axis: Doubles
    x_points: Doubles
    gaps: Doubles
    points: Doubles


class WholeFlux(FluxAtPoints):
    """Called with (rows, R, Z), it gives the whole flux at points within the machine's box."""

    def __init__(self, surrogate: Surrogate) -> None:
        super().__init__(surrogate)
        assert isinstance(surrogate.spec, MachineSpec)
        self._machine = surrogate.spec.machine

    def flux(self, parameters: Tensor | ArrayLike) -> Tensor:
        """ψ [Wb/rad] on the model's grid: (nR, nZ) for one row of inputs, or (n, nR, nZ)."""
        given = self._as_tensor(parameters)
        psi = self.surrogate.unchecked(self._rows(given))[0]
        return psi.reshape(given.shape[:-1] + psi.shape[1:])

    def _rows(self, given: Tensor) -> Tensor:
        width = len(self.surrogate.spec.inputs)
        if given.dim() not in (1, 2) or given.shape[-1] != width:
            raise InputError(
                f"The cases have the shape {tuple(given.shape)}. It must be (n, {width}) or "
                f"({width},), as model.inputs gives."
            )
        return torch.atleast_2d(given)

    def _in_box(self, cases: Any, R: Tensor, Z: Tensor) -> tuple[Tensor, Tensor]:
        return super()._in_box(cases, R, Z - self._machine.box.Z)


class MachineFlux(WholeFlux):
    """The same for a model from currents and profiles, with its plasma's shape and response."""

    def __init__(self, surrogate: Surrogate, inputs: Callable[[Any], Floats]) -> None:
        super().__init__(surrogate)
        self._inputs = inputs

    def shape(self, parameters: Tensor | ArrayLike, points: ArrayLike | None = None) -> Shape:
        """The plasma of one row of inputs, or of n rows, as tensors with first derivatives.

        Args:
            parameters: As `model.inputs` gives them.
            points: A row of R and Z [m] for each gap. By default 32 lie evenly along the limiter.

        Returns:
            `psi_axis`, `psi_boundary`, `axis`, `x_points` and `gaps`. A gap is a point's distance
            from the boundary, and is negative inside it.

        Raises:
            SolveError: If a row's flux map holds no plasma.
        """
        given, places = self._as_tensor(parameters), self._points(points)
        rows = self._rows(given)
        shapes = [
            self._shape_near(row, psi, places)(psi)
            for row, psi in zip(rows, self.flux(rows), strict=True)
        ]
        return (
            shapes[0] if given.dim() == 1 else Shape(*map(torch.stack, zip(*shapes, strict=True)))
        )

    def response(self, case: Any, points: ArrayLike | None = None) -> Response:
        """How one case's flux and shape change with each circuit's current.

        Args:
            case: A FreeBoundaryCase, or its row of inputs.
            points: Those of the gaps, as `shape` takes them.

        Raises:
            InputError: If the model does not vouch for the case, as `flux` would flag it.
        """
        rows, places = self._as_tensor(self._inputs(case)), self._points(points)
        if len(rows) != 1:
            raise InputError(f"response takes one case, and was given {len(rows):,}.")
        if not self.surrogate(rows)[1]:
            raise InputError(
                "The network does not answer this case within the tolerance, so its derivatives "
                "would mislead. Take differences of solve, or train on a space that holds the case."
            )
        row, circuits = rows[0], list(self._machine.circuits)
        near = self._shape_near(row, self.flux(row), places)

        def of_currents(currents: Tensor) -> tuple[Tensor, ...]:
            psi = self.flux(torch.cat([row[:1], currents, row[1 + len(circuits) :]]))
            return psi, *near(psi)

        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch's own
            slopes = torch.func.jacfwd(of_currents)(row[1 : 1 + len(circuits)])
        arrays = (each.movedim(-1, 0).contiguous().cpu().numpy() for each in slopes)
        named = dict(zip(("psi", *Shape._fields), arrays, strict=True))
        named["x_points"][:, near(self.flux(row)).x_points.isnan().cpu().numpy()] = math.nan
        return Response(circuits=circuits, **named, points=places)

    def _points(self, points: ArrayLike | None) -> Doubles:
        if points is None:
            return along(self._machine.limiter.T, GAPS)
        places = np.atleast_2d(as_numbers("points", points))
        if places.shape[1:] != (2,) or len(places) > _MOST_GAPS or not np.isfinite(places).all():
            raise InputError(
                f"points has the shape {places.shape}. It must have up to {_MOST_GAPS:,} rows, "
                "each of a finite R and Z in metres."
            )
        return places

    def _shape_near(self, row: Tensor, psi: Tensor, points: Doubles) -> ShapeNear:
        spec, values = self.surrogate.spec, row.detach().cpu().numpy()[None]
        case = spec.problem.table.from_array(values, spec.inputs)[0]
        field = psi.detach().float().cpu().numpy()
        return ShapeNear(FreeBoundaryEquilibrium(case, field, math.nan, "surrogate"), points)
