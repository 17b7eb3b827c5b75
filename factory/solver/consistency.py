"""Checks of a solution against itself, before it is handed out."""

import numpy as np

from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.flux_functions import lowest_pressure
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.equilibrium.free_case import AnyCase
from psiforge._src.factory.equilibrium.profiles import TabulatedProfiles
from psiforge._src.factory.solver import failures

_MIRRORED = 0.1  # a scale this near to -1 only turns an equilibrium to the other direction of Ip
_NOTABLE = 0.05  # of the current
_POINTS, _NEIGHBOURHOOD = 81, 7  # across the box, and round a peak
_CURRENT = 0.02  # relative; the field is infinite at a corner that points inwards


def check_signs(case: AnyCase, box: Box, psi_axis: float, scale: float, report: np.void) -> None:
    """Fail the report if the profiles' scale shows that p′ or FF′ has the wrong sign."""
    if (lowest := lowest_pressure(case, box, psi_axis, scale)) is not None:
        report["status"], report["detail"] = failures.NEGATIVE_PRESSURE, lowest
    elif scale < 0 and abs(scale + 1) > _MIRRORED and isinstance(case.profiles, TabulatedProfiles):
        # A p′ of the wrong sign that outweighs FF′ turns both round, and so keeps p positive.
        pressure, field = case.profiles.table(box.R).sum(1)
        if field / (pressure + field) < -_NOTABLE:
            report["status"], report["detail"] = failures.OPPOSED, scale


def blame_signs(case: AnyCase, box: Box, report: np.void) -> None:
    """Give a failed report the plainer cause, if p′ has the wrong sign."""
    pressure, field = case.profiles.table(box.R).sum(1) * case.Ip
    if pressure < -_NOTABLE * field < 0:
        report["status"] = failures.WRONG_PPRIME


def check_surfaces(case: Case, flux_map: FluxMap, report: np.void) -> None:
    """Fail the report unless the flux has one axis, nested surfaces and the case's current.

    Only an answer on a grid needs this. The aligned method can't give any other kind.
    """
    from scipy import ndimage  # slow to import

    R, Z = case.boundary.box.lines(_POINTS, _POINTS)
    height = flux_map(R[:, None], Z) / flux_map.axis[0]
    peaks = (height == ndimage.maximum_filter(height, _NEIGHBOURHOOD)) & (height > 0.02)
    if ndimage.label(peaks, np.ones((3, 3)))[1] > 1:
        report["status"] = failures.DOUBLET
    elif not abs(flux_map.enclosed_current() / case.Ip - 1) < _CURRENT:
        report["status"] = failures.INCONSISTENT
