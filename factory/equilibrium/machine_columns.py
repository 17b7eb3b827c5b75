"""The columns that a batch of a machine's plasmas has, whoever found them."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._src.factory.equilibrium.batch import Batch


class MachineColumns(Batch):
    """Each column is asked for on first use."""

    @abstractmethod
    def _column(self, name: str) -> np.ndarray: ...

    @cached_property
    def axes(self) -> Doubles:
        """`psi_axis`, `R_axis` and `Z_axis`, as the rows of one array of shape (3, n)."""
        return np.array([self._column(name) for name in ("psi_axis", "R_axis", "Z_axis")])

    @cached_property
    def psi_boundary(self) -> Doubles:
        """ψ on each plasma's edge [Wb/rad], of shape (n,)."""
        return self._column("psi_boundary")

    @cached_property
    def limited(self) -> Flags:
        """Whether the limiter sets each plasma's edge, of shape (n,)."""
        return self._column("limited")

    @cached_property
    def topology(self) -> np.ndarray:
        """For each case, "limited", "single null" or "double null", or "" if it is not ok."""
        return self._column("topology")

    @cached_property
    def x_points(self) -> Doubles:
        """R and Z [m] of each plasma's two innermost X-points, as (n, 2, 2), padded with NaN."""
        return self._column("x_points")[:, :2]
