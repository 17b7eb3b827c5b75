"""The coordinate conventions of Sauter and Medvedev (2013)."""

import math
from typing import NamedTuple

from psiforge._base.errors import InputError

_ALL = (*range(1, 9), *range(11, 19))


class Cocos(NamedTuple):
    """How a convention's signs and units differ from ours."""

    phi: int  # 1 if φ runs anticlockwise seen from above, as ours does
    flux: float  # its ψ over ours
    q: int  # the sign of q, where Ip and B0 have the same

    @classmethod
    def of(cls, number: int) -> "Cocos":
        if isinstance(number, bool) or number not in _ALL:
            raise InputError(f"cocos = {number!r} must be from 1 to 8, or from 11 to 18.")
        kind = number % 10
        phi, rising = 1 if kind % 2 else -1, 1 if kind in (1, 2, 5, 6) else -1
        flux = -rising * phi * (2 * math.pi if number > 10 else 1)
        return cls(phi, flux, 1 if kind in (1, 2, 7, 8) else -1)
