"""What the kernels ask of a language: loops with fixed counts, and arithmetic on vectors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

# One register of AVX-512, two of AVX2, or four of SSE or NEON. So one program serves them all.
LANES = 16
BLOCK = 4  # floats that every processor with vectors can shuffle in one register
WORK, CONSTANTS = "w", "constants"  # the buffers beside the inputs and the outputs

type Value = str  # the name of a vector, or of an index, in the code


class Address(NamedTuple):
    """A float's place in a buffer: an offset, plus multiples of some indices."""

    buffer: str
    offset: int = 0
    terms: tuple[tuple[Value, int], ...] = ()

    def plus(self, index: Value | int, stride: int = 1) -> "Address":
        if isinstance(index, int):
            return self._replace(offset=self.offset + index * stride)
        return self._replace(terms=(*self.terms, (index, stride))) if stride else self


class Code(ABC):
    """A program as it is being written.

    A mask is a vector whose lanes have all bits set or none. `call` knows these operations:

    - add, subtract, multiply, divide, sqrt, and multiply_add(a, b, c), which is a b + c.
    - greater_of(a, b) and lesser_of(a, b), which give a if either is NaN.
    - less, less_equal, equal and unequal, which give masks; and select(mask, a, b).
    - bits_and, bits_or and bits_xor; to_exponent, from_exponent and to_sign, which shift each
      lane's bits 23 places to the left, 23 to the right, and 31 to the left.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names = 0

    def new_name(self, prefix: str) -> Value:
        self._names += 1
        return f"{prefix}{self._names}"

    @contextmanager
    def loop(self, count: int) -> Iterator[Value | int]:
        """Repeat the code that is written meanwhile, for an index from 0 to count - 1."""
        if count == 1:
            yield 0
        else:
            with self._loop(count) as index:
                yield index

    def start(self, index: Value | int, step: int, offset: int, last: int) -> Value | int:
        """The index `index * step + offset`, but no more than `last`."""
        if isinstance(index, int):
            return min(index * step + offset, last)
        return self._start(index, step, offset, last)

    @abstractmethod
    def kernel(self, description: str) -> AbstractContextManager[None]:
        """Make the program's next step of the code that is written meanwhile."""

    @abstractmethod
    def _loop(self, count: int) -> AbstractContextManager[Value]: ...

    @abstractmethod
    def _start(self, index: Value, step: int, offset: int, last: int) -> Value: ...

    @abstractmethod
    def index_at(self, address: Address) -> Value:
        """A float that is known to lie within a buffer's size, as an index."""

    @abstractmethod
    def number(self, value: float) -> Value:
        """A vector with that value in every lane."""

    @abstractmethod
    def bits(self, pattern: int) -> Value:
        """A vector with these 32 bits in every lane."""

    @abstractmethod
    def splat(self, address: Address) -> Value:
        """A vector with the float at that address in every lane."""

    @abstractmethod
    def load(self, address: Address, count: int = LANES) -> Value:
        """A vector whose first lanes are so many floats from that address on."""

    @abstractmethod
    def store(self, address: Address, vector: Value, count: int = LANES) -> None:
        """Write so many of a vector's first lanes."""

    @abstractmethod
    def store_sum(self, address: Address, vector: Value) -> None:
        """Write the sum of a vector's lanes."""

    @abstractmethod
    def transpose(self, to: Sequence[Address], sources: Sequence[Address]) -> None:
        """Copy a square of BLOCK rows, each of which starts at an address, as its columns."""

    @abstractmethod
    def move(self, to: Address, source: Address) -> None:
        """Copy one float."""

    @abstractmethod
    def call(self, op: str, *vectors: Value) -> Value: ...

    @abstractmethod
    def variable(self, initial: Value) -> Value:
        """A vector that a loop may change."""

    @abstractmethod
    def get(self, variable: Value) -> Value: ...

    @abstractmethod
    def set(self, variable: Value, vector: Value) -> None: ...
