"""An equilibrium's case in terms of its pressure and its current, so that either can be changed."""

from dataclasses import replace

import numpy as np

from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.transport_profiles import CurrentName, TransportProfiles

_EVEN = np.linspace(0, 1, 257)
_NODES = (_EVEN + np.sin(np.pi / 2 * _EVEN)) / 2  # closer at the edge, for a pedestal


def is_given_by(case: Case, *kinds: CurrentName) -> bool:
    """Whether the case has a pressure, and beside it one of those profiles."""
    return isinstance(case.profiles, TransportProfiles) and case.profiles.kind in kinds


def with_current_density(solved: Equilibrium) -> Case:
    """The case that holds ⟨j·B⟩ against ρ_tor or, without B0, the toroidal density against ψ̂."""
    if solved.case.B0 is not None:
        return _in_rho(solved, "j_parallel")
    found = solved.profiles(_NODES)
    profiles = TransportProfiles(found["pressure"], "j_tor", found["j_tor"], "psi_norm", _NODES)
    return replace(solved.case, profiles=profiles)


def with_safety_factor(solved: Equilibrium) -> Case:
    """The case that holds q against ρ_tor."""
    return _in_rho(solved, "q")


def _in_rho(solved: Equilibrium, kind: CurrentName) -> Case:
    found = solved.profiles(rho_tor=_NODES)
    profiles = TransportProfiles(found["pressure"], kind, found[kind], "rho_tor", _NODES)
    return replace(solved.case, profiles=profiles)


def profiles_of(case: Case) -> TransportProfiles:
    """The profiles of a case that is known to be in this form."""
    assert isinstance(case.profiles, TransportProfiles)
    return case.profiles


def with_scaled_pressure(case: Case, factor: float) -> Case:
    """A case in this form with its whole pressure, that on the boundary too, times a factor."""
    profiles = profiles_of(case).scaled(pressure=factor)
    return replace(case, profiles=profiles, edge_pressure=factor * case.edge_pressure)
