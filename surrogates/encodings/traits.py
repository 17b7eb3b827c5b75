"""What the code around a network needs to know of its encoding, without importing torch."""

from typing import NamedTuple


class Traits(NamedTuple):
    scaled: bool  # takes size and current out exactly, and makes ψ vanish on the boundary
    loss: str  # what training minimises
    # Batch sizes. A network that works on the whole grid needs 300 times more memory a case.
    cached_cases: int  # that a CPU should take at once
    bulk_cases: int  # that a benchmark times together
    engine_cases: int  # that an engine reserves memory for


_SCALED = Traits(True, "relative L2", cached_cases=8, bulk_cases=256, engine_cases=4096)
ENCODINGS = {
    "tuned": _SCALED,
    "lean": _SCALED,
    "paper": Traits(False, "MSE [(Wb/rad)²]", cached_cases=1, bulk_cases=4, engine_cases=32),
}
