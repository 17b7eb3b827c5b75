"""What the code around a network needs to know of its encoding, without importing torch."""

from typing import NamedTuple


class Traits(NamedTuple):
    module: str  # its class, which imports torch
    scaled: bool  # takes size and current out exactly, and makes ψ vanish on the boundary
    loss: str  # what training minimises
    # Batch sizes. A network that works on the whole grid needs 300 times more memory a case.
    cached_cases: int  # that a CPU should take at once
    bulk_cases: int  # that a benchmark times together
    engine_cases: int  # that an engine reserves memory for
    any_grid: bool = True  # whether its weights serve on another grid


_HERE = __package__
ENCODINGS = {
    "tuned": Traits(f"{_HERE}.tuned:TunedEncoding", True, "relative L2", 8, 256, 4096),
    "lean": Traits(f"{_HERE}.lean:LeanEncoding", True, "relative L2", 8, 256, 4096),
    "paper": Traits(f"{_HERE}.paper:PaperEncoding", False, "MSE [(Wb/rad)²]", 1, 4, 32, False),
    "machine": Traits(
        f"{_HERE}.machine:MachineEncoding", True, "root of weighted L2", 16, 256, 4096, False
    ),
    "sensors": Traits(
        f"{_HERE}.sensors:SensorEncoding", True, "root of weighted L2", 16, 256, 4096, False
    ),
}
