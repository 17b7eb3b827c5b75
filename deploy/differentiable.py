"""A model as a differentiable function of its parameters, at points fixed in space."""

from abc import ABC, abstractmethod

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.arguments import check_row_shape
from psiforge._src.factory.equilibrium.limits import DEFAULTS
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.models.surrogate import Surrogate


class FluxAtPoints(nn.Module, ABC):
    """It computes in float64, so that higher derivatives and finite differences are clean."""

    def __init__(self, surrogate: Surrogate) -> None:
        super().__init__()
        self.surrogate = surrogate.double()

    def forward(
        self, parameters: Tensor | ArrayLike, R: Tensor | ArrayLike, Z: Tensor | ArrayLike
    ) -> Tensor:
        """ψ [Wb/rad] of one row of parameters, or of n rows, at points R, Z [m] that broadcast.

        The result has the points' shape, after n if there are n rows.
        """
        model, (given, radii, heights) = self.surrogate, map(self._as_tensor, (parameters, R, Z))
        try:
            radii, heights = torch.broadcast_tensors(radii, heights)
        except RuntimeError:
            raise InputError(
                f"R and Z have the shapes {tuple(radii.shape)} and {tuple(heights.shape)}, which "
                "must broadcast. For a grid, give R[:, None] and Z."
            ) from None
        tensors = model.tensors(self._rows(given))
        x, y = self._in_box(tensors, radii.flatten(), heights.flatten())
        psi = model.encoding.flux_at(model.network, tensors, x, y)
        psi = psi.reshape(given.shape[:-1] + radii.shape)
        single = isinstance(parameters, Tensor) and parameters.dtype == torch.float32
        return psi.float() if single else psi

    @abstractmethod
    def _rows(self, given: Tensor) -> Tensor:
        """Whole rows of the model's inputs. Raises InputError for a wrong shape."""

    def _in_box(self, cases: CaseTensors, R: Tensor, Z: Tensor) -> tuple[Tensor, Tensor]:
        R0, a, kappa = (cases.column[name] for name in ("R0", "a", "kappa"))
        return (R - R0) / a, Z / (kappa * a)

    def _as_tensor(self, values: Tensor | ArrayLike) -> Tensor:
        like = self.surrogate.low
        return torch.as_tensor(values, dtype=like.dtype, device=like.device)


class ParametricFlux(FluxAtPoints):
    """For the paper's family. ψ is 0 outside the plasma."""

    def __init__(self, surrogate: Surrogate) -> None:
        if not surrogate.tensors(torch.ones(1, len(surrogate.spec.inputs))).takes_any_heights:
            raise InputError(
                "torch() needs a model of the nine parameters, such as wide, or of a machine."
            )
        super().__init__(surrogate)

    def _rows(self, given: Tensor) -> Tensor:
        rows, spec = torch.atleast_2d(given), self.surrogate.spec
        check_row_shape(tuple(rows.shape), spec.inputs, spec.problem.table)
        defaults = rows.new_tensor([DEFAULTS[name] for name in spec.inputs[rows.shape[1] :]])
        return torch.cat([rows, defaults.expand(len(rows), -1)], dim=1)
