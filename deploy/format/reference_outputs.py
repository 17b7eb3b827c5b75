"""Cases with the right answers, which every artifact must reproduce."""

import io
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._src.factory.solver.settings import PREDICT_TOLERANCE
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.inputs.spec import InputSpec

# Relative L2, against the torch definition in float32.
TOLERANCES = {"float32": 1e-5, "float16": 1e-2}
# How far such a difference in ψ may move the estimate of its error.
_MARGINS = {"float32": 5e-4, "float16": 0.1}
STORED_CASES, BUILD_CASES = 4, 64

Network = Callable[[Floats], tuple[Floats, Flags]]
Estimating = Callable[[Floats], Sequence[np.ndarray]]  # gives the estimated errors as well


class ReferenceOutputs(NamedTuple):
    rows: Floats
    psi: Floats
    in_range: Flags
    error_estimate: Floats  # infinite outside the trained range

    @classmethod
    def of(cls, reference: Estimating, examples: Floats, spec: InputSpec) -> "ReferenceOutputs":
        """For rows of examples, the second of which is moved out of the trained range."""
        rows = examples.copy()
        spec.move_out_of_range(rows[1])
        return cls.at(rows, reference, spec)

    @classmethod
    def at(cls, rows: Floats, reference: Estimating, spec: InputSpec) -> "ReferenceOutputs":
        psi, in_range, estimate = reference(rows)
        return cls(rows, psi, in_range, np.where(spec.contains(rows), estimate, np.inf))

    @classmethod
    def from_bytes(cls, content: bytes) -> "ReferenceOutputs":
        arrays = np.load(io.BytesIO(content), allow_pickle=False)
        in_range = arrays["in_range"]
        # Format 1 had no check, so a case that it calls in range may now go either way.
        unknown = np.where(in_range, PREDICT_TOLERANCE, np.inf)
        estimate = arrays.get("error_estimate", unknown)
        return cls(arrays["parameters"], arrays["psi"], in_range, estimate)

    def to_bytes(self, examples: Floats, **more: Doubles) -> bytes:
        """The file, which also holds further rows of the training data."""
        file, arrays = io.BytesIO(), self._asdict()
        arrays |= more
        np.savez_compressed(file, parameters=arrays.pop("rows"), examples=examples, **arrays)
        return file.getvalue()

    def borderline(self, precision: str) -> Flags:
        """The cases whose flags that precision's rounding may turn, so that either is right."""
        return abs(self.error_estimate - PREDICT_TOLERANCE) <= _MARGINS[precision]

    def errors_of(self, network: Network, precision: str = "float32") -> Doubles:
        """Relative L2 of each case, and infinite for a wrong flag. The first runs on its own."""
        parts = network(self.rows[:1]), network(self.rows[1:])
        psi, in_range = (np.concatenate(output) for output in zip(*parts, strict=True))
        errors = np.where((in_range == self.in_range) | self.borderline(precision), 0.0, np.inf)
        differing = (psi != self.psi).any((1, 2))  # an untrained network may give zero in both
        errors[differing] += relative_l2(psi[differing], self.psi[differing])
        return errors

    def require(
        self, network: Network, precision: str, name: str, fault: type[Exception]
    ) -> Doubles:
        """The errors, unless one is too large."""
        errors, allowed = self.errors_of(network, precision), TOLERANCES[precision]
        if not errors.max() <= allowed:
            raise fault(
                f"{name} misses the right answers (relative L2 {errors.max():.1e}, allowed "
                f"{allowed:g}), so it is refused. Build it again with the library versions in "
                "requirements.txt, from a network that treats each case of a batch apart."
            )
        return errors
