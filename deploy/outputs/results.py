"""What `flux` returns when it is asked for outputs."""

from typing import Self

import numpy as np


class Outputs(dict[str, np.ndarray]):
    """An array for each output that was asked for, with a row for each case.

    It is a dict whose keys also read as attributes. docs/deployment.md has their shapes and units.
    The derivatives of `q95` are `q95_jacobian`, with a second axis for the inputs.

    Attributes:
        ok: Whether each case is good. All the numbers of any other are NaN.
        error_estimate: The estimated error of each case's flux map.
    """

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in self:
            raise AttributeError(f"{name} is not among these outputs: {', '.join(self)}.")
        return self[name]

    def blanked(self) -> Self:
        """Write NaN in the rows of the cases that are not ok, and return the same outputs."""
        if not (ok := self["ok"]).all():
            for values in (each for each in self.values() if each is not ok):
                values[~ok] = np.nan
        return self
