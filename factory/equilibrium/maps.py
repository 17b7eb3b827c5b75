"""A flux map that is known only on its case's grid, such as a network's, as an equilibrium."""

from psiforge._base.arrays import Floats
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.free_case import AnyCase, FreeBoundaryCase
from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium


def equilibrium_of(case: AnyCase, psi: Floats, error_estimate: float, source: str) -> Equilibrium:
    """The kind of equilibrium that such a case has."""
    if isinstance(case, FreeBoundaryCase):
        return FreeBoundaryEquilibrium(case, psi, error_estimate, source)
    return Equilibrium(case, psi, error_estimate, source)
