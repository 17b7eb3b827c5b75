"""A model as a differentiable function of its parameters, at points fixed in space."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.arguments import check_row_shape
from psiforge._src.factory.equilibrium.limits import DEFAULTS
from psiforge._src.surrogates.models.surrogate import Surrogate


class FluxAtPoints(nn.Module):
    """It computes in float64, so that higher derivatives and finite differences are clean."""

    def __init__(self, surrogate: Surrogate) -> None:
        super().__init__()
        if not surrogate.tensors(torch.ones(1, len(surrogate.spec.inputs))).takes_any_heights:
            raise InputError("torch() needs a model of the nine parameters, such as wide.")
        self.surrogate = surrogate.double()

    def forward(
        self, parameters: Tensor | ArrayLike, R: Tensor | ArrayLike, Z: Tensor | ArrayLike
    ) -> Tensor:
        """ψ [Wb/rad] of one row of parameters, or of n rows, at points R, Z [m] that broadcast.

        The result has the points' shape, after n if there are n rows. It is 0 outside the plasma.
        """
        model, like = self.surrogate, self.surrogate.low
        given, radii, heights = (
            torch.as_tensor(values, dtype=like.dtype, device=like.device)
            for values in (parameters, R, Z)
        )
        try:
            radii, heights = torch.broadcast_tensors(radii, heights)
        except RuntimeError:
            raise InputError(
                f"R and Z have the shapes {tuple(radii.shape)} and {tuple(heights.shape)}, which "
                "must broadcast. For a grid, give R[:, None] and Z."
            ) from None
        rows = torch.atleast_2d(given)
        check_row_shape(tuple(rows.shape), model.spec.inputs, model.spec.problem.table)
        defaults = rows.new_tensor([DEFAULTS[name] for name in model.spec.inputs[rows.shape[1] :]])
        tensors = model.tensors(torch.cat([rows, defaults.expand(len(rows), -1)], dim=1))
        R0, a, kappa = (tensors.column[name] for name in ("R0", "a", "kappa"))
        x, y = (radii.flatten() - R0) / a, heights.flatten() / (kappa * a)
        psi = model.encoding.flux_at(model.network, tensors, x, y)
        psi = psi.reshape(given.shape[:-1] + radii.shape)
        single = isinstance(parameters, Tensor) and parameters.dtype == torch.float32
        return psi.float() if single else psi
