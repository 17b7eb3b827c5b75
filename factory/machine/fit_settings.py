"""What a reconstruction fits, beside the coils' currents."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.checks import check_whole
from psiforge._base.errors import InputError
from psiforge._src.factory.machine.values import numbers

MOST_TERMS = 7  # of each profile
FAULTY = 4.5  # standard deviations; by chance, one slice in a thousand has a channel so far off


class Expansion(NamedTuple):
    """A basis as the fit takes it. With coefficients a and b, J = r Σ a P(ψ̂) + Σ b F(ψ̂) / r.

    Here r is R over the major radius that `Basis.expansion` was given, and J is in A/m².
    """

    pressure_terms: Doubles  # (term, ψ̂): each P
    current_terms: Doubles  # each F
    prior: Doubles  # (row, term): sums of the coefficients, each with a standard deviation of 1
    expected: Doubles  # the value of each of those sums
    is_relative: bool  # whether the prior's unit of J is the plasma's mean current density
    units: Doubles  # the step of each coefficient by which singular values are measured
    cutoff: float  # singular values below this share of the largest are dropped


class Basis(ABC):
    """The functions of ψ̂ of which p′ and FF′ are made, and what is assumed about their weights."""

    @abstractmethod
    def expansion(self, psi_norm: Doubles, R0: float) -> Expansion:
        """Tabulate the basis.

        Args:
            psi_norm: The values of ψ̂.
            R0: The machine's major radius [m].

        Returns:
            The terms and their prior, as the fit takes them.
        """


@dataclass(frozen=True)
class SmoothBasis(Basis):
    """The default basis: any smooth profiles, with or without a pedestal, under a Gaussian prior.

    Magnetic sensors tell only a few moments of the current. The prior stands for the rest, so the
    error bars include what is not known of the profiles' shapes.
    """

    def expansion(self, psi_norm: Doubles, R0: float) -> Expansion:
        # The problems import this module.
        from psiforge._src.factory.problems.profile_prior import profile_prior

        pressure, current, prior, expected = profile_prior(psi_norm)
        return Expansion(pressure, current, prior, expected, True, np.ones(len(prior)), 0.0)


@dataclass(frozen=True)
class PolynomialBasis(Basis):
    """EFIT's basis, in which p′ and FF′ are polynomials in ψ̂. A k-file brings its own.

    The error bars then hold only if the true profiles are such polynomials.

    Args:
        pprime_terms: The number of coefficients of p′, from 1 to 7 (EFIT's KPPCUR).
        ffprime_terms: The same for FF′ (KFFCUR).
        pprime_edge: 1 if p′ is 0 on the edge, or 0 if it is free there (PCURBD). The n-th of k
            terms is ψ̂ⁿ less this number times ψ̂ᵏ, where n counts from 0.
        ffprime_edge: The same for FF′ (FCURBD).
        constraints: Soft constraints (CALPA and CGAMA). Each row has a weight for each coefficient
            of p′ [Pa rad/Wb] and then of FF′/μ0, and last the value that their sum should have.
            The square of the difference is added to what the fit minimises.
        cutoff: Singular values of the fit below this share of the largest are dropped (CONDIN).
        cell_area: The area [m²] of a cell of EFIT's grid. Singular values are measured with the
            coefficients in amperes a cell, as EFIT has them.

    Raises:
        InputError: A value is outside its limits.
    """

    pprime_terms: int = 2
    ffprime_terms: int = 2
    pprime_edge: float = 1.0
    ffprime_edge: float = 1.0
    constraints: Sequence[Sequence[float]] = ()
    cutoff: float = 0.0
    cell_area: float = 1e-3

    def __post_init__(self) -> None:
        check_whole("pprime_terms", self.pprime_terms, 1, MOST_TERMS)
        check_whole("ffprime_terms", self.ffprime_terms, 1, MOST_TERMS)
        for name in ("pprime_edge", "ffprime_edge", "cutoff", "cell_area"):
            if not 0 <= numbers(name, value := getattr(self, name), 1)[0] <= 1:
                raise InputError(f"{name} = {value:g} must be from 0 to 1.")
        if not self.cell_area:
            raise InputError("cell_area = 0 must be positive.")
        width = self.pprime_terms + self.ffprime_terms + 1
        rows = (numbers("A row of constraints", row, width).tolist() for row in self.constraints)
        vars(self)["constraints"] = tuple(map(tuple, rows))

    def expansion(self, psi_norm: Doubles, R0: float) -> Expansion:
        counts, edges = (
            (self.pprime_terms, self.ffprime_terms),
            (self.pprime_edge, self.ffprime_edge),
        )
        pressure, current = (
            psi_norm ** np.arange(count)[:, None] - edge * psi_norm**count
            for count, edge in zip(counts, edges, strict=True)
        )
        factors = np.repeat([R0, 1 / R0], counts)  # from p′ and FF′/μ0 to the coefficients of J
        rows = np.reshape(self.constraints, (-1, len(factors) + 1))
        prior, units = rows[:, :-1] / factors, factors / self.cell_area
        return Expansion(pressure, current, prior, rows[:, -1], False, units, self.cutoff)


@dataclass(frozen=True)
class FitSettings:
    """How a plasma is fitted to its measurements. A k-file brings its own.

    Args:
        basis: A SmoothBasis or a PolynomialBasis, for p′ and FF′.
        vertical_shift: Whether a rigid vertical shift of the current is fitted (EFIT's FITDELZ).
        reference_loop: The name of a flux loop against which the others were measured, if there is
            one. Its error is then common to them all, and is fitted (FITSIREF).
        drop_above: A channel that is so many standard deviations from what the others imply is
            left out, and the plasma is fitted again. With `math.inf`, every channel stays in.
        unsupported: What a file asked for that the fit does not do, in words.

    Raises:
        InputError: A value is outside its limits.

    Example:
        >>> import psiforge as pf
        >>> pf.FitSettings(pf.PolynomialBasis(pprime_terms=1, ffprime_terms=2)).vertical_shift
        True
    """

    basis: Basis = SmoothBasis()
    vertical_shift: bool = True
    reference_loop: str | None = None
    drop_above: float = FAULTY
    unsupported: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.basis, Basis):
            raise InputError(
                f"basis = {self.basis!r:.60} must be a SmoothBasis or a PolynomialBasis."
            )
        if not (isinstance(self.drop_above, int | float) and self.drop_above >= 3):
            raise InputError(
                f"drop_above = {self.drop_above!r:.60} must be at least 3 standard deviations."
            )
        vars(self)["unsupported"] = tuple(self.unsupported)
