"""A program in C99. vectors.h has the operations that it calls."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from psiforge._src.deploy.compiler.code import LANES, Address, Code, Value


def literal(value: float) -> str:
    """The shortest text that C reads as that float32."""
    if math.isfinite(value):
        return f"{np.float32(value)!s}f"
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


class CCode(Code):
    """Each kernel is a function of `parameters`. `buffers` has a pointer's text for some names."""

    def __init__(self, parameters: str, buffers: Mapping[str, str]) -> None:
        super().__init__()
        self._parameters, self._buffers, self._depth = parameters, buffers, 0
        self.kernels: list[str] = []

    def _write(self, line: str) -> None:
        self.lines.append("  " * self._depth + line)

    @contextmanager
    def _block(self, heading: str) -> Iterator[None]:
        self._write(f"{heading} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self._write("}")

    def _new(self, text: str, kind: str = "vec") -> Value:
        name = self.new_name(kind[0])
        self._write(f"const {kind} {name} = {text};")
        return name

    def _float(self, address: Address) -> str:
        terms = [index if n == 1 else f"{n} * {index}" for index, n in address.terms]
        buffer = self._buffers.get(address.buffer, address.buffer)
        return f"{buffer}[{' + '.join([str(address.offset), *terms])}]"

    @contextmanager
    def kernel(self, description: str) -> Iterator[None]:
        self.kernels.append(f"step_{len(self.kernels) + 1}")
        self.lines += ["", f"/* {description} */"]
        with self._block(f"STEP {self.kernels[-1]}({self._parameters})"):
            self._write("UNUSED;")
            yield

    @contextmanager
    def _loop(self, count: int) -> Iterator[Value]:
        name = self.new_name("i")
        with self._block(f"for (long {name} = 0; {name} < {count}; {name}++)"):
            yield name

    def _start(self, index: Value, step: int, offset: int, last: int) -> Value:
        return self._new(f"at_most({step} * {index} + {offset}, {last})", "long")

    def index_at(self, address: Address) -> Value:
        return self._new(f"(long){self._float(address)}", "long")

    def number(self, value: float) -> Value:
        return f"splat({literal(value)})"

    def bits(self, pattern: int) -> Value:
        return f"splat_bits({pattern:#x}u)"

    def splat(self, address: Address) -> Value:
        return self._new(f"splat({self._float(address)})")

    def load(self, address: Address, count: int = LANES) -> Value:
        source = f"&{self._float(address)}"
        return self._new(f"load({source})" if count == LANES else f"load_some({source}, {count})")

    def store(self, address: Address, vector: Value, count: int = LANES) -> None:
        args = f"&{self._float(address)}, {vector}"
        self._write(f"store({args});" if count == LANES else f"store_some({args}, {count});")

    def store_sum(self, address: Address, vector: Value) -> None:
        self._write(f"{self._float(address)} = sum_of({vector});")

    def transpose(self, to: Sequence[Address], sources: Sequence[Address]) -> None:
        self._write(f"transpose({', '.join(f'&{self._float(x)}' for x in (*to, *sources))});")

    def move(self, to: Address, source: Address) -> None:
        self._write(f"{self._float(to)} = {self._float(source)};")

    def call(self, op: str, *vectors: Value) -> Value:
        return self._new(f"v_{op}({', '.join(vectors)})")

    def variable(self, initial: Value) -> Value:
        name = self.new_name("sum")
        self._write(f"vec {name} = {initial};")
        return name

    def get(self, variable: Value) -> Value:
        return variable

    def set(self, variable: Value, vector: Value) -> None:
        self._write(f"{variable} = {vector};")
