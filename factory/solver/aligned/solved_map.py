"""The method's answer, with what the next solve of a transport loop can start from."""

from typing import Any, NamedTuple

from psiforge._src.factory.equilibrium.boundary import Boundary
from psiforge._src.factory.equilibrium.contour_map import ContourMap
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.mesh import nested
from psiforge._src.factory.solver.aligned.jacobian import NO_FACTORS, Factors


class Verdict(NamedTuple):
    """What a comparison with a coarser mesh showed. It stands while the surfaces move little."""

    error_estimate: float
    tolerance: float  # for which the mesh was chosen
    drift: float = 0.0  # how far the surfaces have moved since, in the box's coordinates


class SolvedMap(ContourMap):
    """A ContourMap that the solver made."""

    def __init__(
        self,
        boundary: Boundary,
        contours: nested.Contours,
        unit: float,
        verdict: Verdict,
        factors: Factors,
    ) -> None:
        super().__init__(boundary, contours, unit)
        self.verdict, self.factors = verdict, factors

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the Jacobian, which is ten times as large as the rest."""
        return vars(self) | {"factors": NO_FACTORS}


def drop_jacobian(flux_map: FluxMap | None) -> None:
    """Free the Jacobian of an answer that ends its chain, so that a list of many stays small."""
    if isinstance(flux_map, SolvedMap):
        flux_map.factors = NO_FACTORS
