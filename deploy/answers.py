"""Cases with the right answers, which every artifact must reproduce."""

import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from factory.arrays import Doubles, Flags, Floats
from factory.dataset.sampling import draw_cases
from factory.dataset.space import Space
from surrogates.domain import Domain
from surrogates.metrics import relative_l2

# Relative L2, against the torch definition in float32.
TOLERANCES = {"float32": 1e-5, "float16": 1e-2}
STORED_CASES, BUILD_CASES = 4, 64

Network = Callable[[Floats], tuple[Floats, Flags]]


def sample_rows(space: Space, domain: Domain, count: int) -> Floats:
    return draw_cases(space, count, 0).columns(domain.inputs).astype(np.float32)


class Answers(NamedTuple):
    rows: Floats
    psi: Floats
    in_range: Flags

    @classmethod
    def of(cls, reference: Network, space: Space, domain: Domain, count: int) -> "Answers":
        rows = sample_rows(space, domain, count)
        beyond = "kappa" if domain.any_shape else "m_f"
        rows[1, domain.inputs.index(beyond)] = 1.1 * domain.trained_range[beyond][1]  # out of range
        return cls(rows, *reference(rows))

    @classmethod
    def from_bytes(cls, content: bytes) -> "Answers":
        arrays = np.load(io.BytesIO(content), allow_pickle=False)
        return cls(arrays["parameters"], arrays["psi"], arrays["in_range"])

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, parameters=self.rows, psi=self.psi, in_range=self.in_range)
        return file.getvalue()

    def errors_of(self, network: Network) -> Doubles:
        """Relative L2 of each case, and infinite for a wrong flag. The first runs on its own."""
        parts = network(self.rows[:1]), network(self.rows[1:])
        psi, in_range = (np.concatenate(output) for output in zip(*parts, strict=True))
        errors = np.where(in_range == self.in_range, 0.0, np.inf)
        differing = (psi != self.psi).any((1, 2))  # an untrained network may give zero in both
        errors[differing] += relative_l2(psi[differing], self.psi[differing])
        return errors

    def require(
        self, network: Network, precision: str, name: str, fault: type[Exception]
    ) -> Doubles:
        """The errors, unless one is too large."""
        errors, allowed = self.errors_of(network), TOLERANCES[precision]
        if not errors.max() <= allowed:
            raise fault(
                f"{name} misses the right answers (relative L2 {errors.max():.1e}, allowed "
                f"{allowed:g}), so it is refused. Build it again with the library versions in "
                "requirements.txt, from a network that treats each case of a batch apart."
            )
        return errors
