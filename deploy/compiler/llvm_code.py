"""A program in LLVM's language, which the llvmlite that numba brings turns into machine code."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product

import numpy as np

from psiforge._src.deploy.compiler.code import BLOCK, CONSTANTS, LANES, WORK, Address, Code, Value

ENTRY = "run"

_FLOATS, _WORDS, _FLAGS = (f"<{LANES} x {kind}>" for kind in ("float", "i32", "i1"))
_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_COMPARISONS = {"less": "olt", "less_equal": "ole", "equal": "oeq", "unequal": "une"}
_SHIFTS = {"to_exponent": ("shl", 23), "from_exponent": ("lshr", 23), "to_sign": ("shl", 31)}
_INTRINSICS = {"multiply_add": "fmuladd", "sqrt": "sqrt"}
_DECLARATIONS = f"""
declare {_FLOATS} @llvm.fmuladd.v{LANES}f32({_FLOATS}, {_FLOATS}, {_FLOATS})
declare {_FLOATS} @llvm.sqrt.v{LANES}f32({_FLOATS})
declare float @llvm.vector.reduce.fadd.v{LANES}f32(float, {_FLOATS})
declare i64 @llvm.smin.i64(i64, i64)
"""
# Numbers below 1e-38 count as zero meanwhile, or an x86 would take far longer over them.
_FLUSHING = (
    """
declare void @llvm.x86.sse.stmxcsr(ptr)
declare void @llvm.x86.sse.ldmxcsr(ptr)
""",
    """
%mode = alloca i32
%flushing = alloca i32
call void @llvm.x86.sse.stmxcsr(ptr %mode)
store i32 40896, ptr %flushing
call void @llvm.x86.sse.ldmxcsr(ptr %flushing)
""",
    "call void @llvm.x86.sse.ldmxcsr(ptr %mode)",
)


class LlvmCode(Code):
    """`sizes` has the floats that each input and output takes for one case, by its name."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        super().__init__()
        self._sizes, self._kernels, self._entry = sizes, list[str](), 0
        self._parameters = ", ".join(f"ptr %{name}" for name in (CONSTANTS, WORK, *sizes))

    def module(self) -> str:
        """With `run(cases, constants, work, *buffers)`, whose buffers have a row for each case."""
        is_x86 = platform.machine().lower() in ("x86_64", "amd64")
        declared, before, after = _FLUSHING if is_x86 else ("", "", "")
        rows = ", ".join(f"ptr %{name}.row" for name in self._sizes)
        lines = [
            *(_DECLARATIONS, declared, *self.lines),
            f"define void @{ENTRY}(i64 %cases, {self._parameters}) nounwind {{",
            *("entry:", before, "br label %next", "next:"),
            "%case = phi i64 [0, %entry], [%following, %body]",
            "%more = icmp slt i64 %case, %cases",
            *("br i1 %more, label %body, label %done", "body:"),
            *(
                f"%{name}.row = getelementptr [{size} x float], ptr %{name}, i64 %case"
                for name, size in self._sizes.items()
            ),
            *(
                f"call void @{name}(ptr %{CONSTANTS}, ptr %{WORK}, {rows})"
                for name in self._kernels
            ),
            *("%following = add i64 %case, 1", "br label %next", "done:", after, "ret void", "}"),
        ]
        return "\n".join(lines)

    def _new(self, instruction: str) -> Value:
        name = self.new_name("%v.")
        self.lines.append(f"{name} = {instruction}")
        return name

    def _slot(self, kind: str) -> Value:
        """Room for a variable. LLVM keeps it in a register only if it is made at the start."""
        name = self.new_name("%slot.")
        self.lines.insert(self._entry, f"{name} = alloca {kind}")
        return name

    def _pointer(self, address: Address) -> Value:
        pointer = f"%{address.buffer}"
        for index, stride in (*address.terms, (address.offset, 1)):
            scaled = index if stride == 1 else self._new(f"mul nsw i64 {index}, {stride}")
            pointer = self._new(f"getelementptr inbounds float, ptr {pointer}, i64 {scaled}")
        return pointer

    def _words(self, vector: Value) -> Value:
        return self._new(f"bitcast {_FLOATS} {vector} to {_WORDS}")

    def _floats(self, words: Value) -> Value:
        return self._new(f"bitcast {_WORDS} {words} to {_FLOATS}")

    def _lanes(
        self, vector: Value, length: int, chosen: list[int], more: Value = "poison"
    ) -> Value:
        kind, lanes = f"<{length} x float>", ", ".join(f"i32 {lane}" for lane in chosen)
        mask = f"<{len(chosen)} x i32> <{lanes}>"
        return self._new(f"shufflevector {kind} {vector}, {kind} {more}, {mask}")

    @contextmanager
    def kernel(self, description: str) -> Iterator[None]:
        self._kernels.append(self.new_name("step"))
        name = self._kernels[-1]
        self.lines.append(f"define internal void @{name}({self._parameters}) noinline nounwind {{")
        self._entry = len(self.lines)
        yield
        self.lines += ["ret void", "}"]

    @contextmanager
    def _loop(self, count: int) -> Iterator[Value]:
        counter, label = self._slot("i64"), self.new_name("loop.")
        self.lines += [f"store i64 0, ptr {counter}", f"br label %{label}", f"{label}:"]
        index = self._new(f"load i64, ptr {counter}")
        yield index
        following = self._new(f"add nsw nuw i64 {index}, 1")
        more = self._new(f"icmp ne i64 {following}, {count}")
        self.lines.append(f"store i64 {following}, ptr {counter}")
        self.lines += [f"br i1 {more}, label %{label}, label %{label}.end", f"{label}.end:"]

    def _start(self, index: Value, step: int, offset: int, last: int) -> Value:
        start = self._new(f"add nsw i64 {self._new(f'mul nsw i64 {index}, {step}')}, {offset}")
        return self._new(f"call i64 @llvm.smin.i64(i64 {start}, i64 {last})")

    def index_at(self, address: Address) -> Value:
        value = self._new(f"load float, ptr {self._pointer(address)}")
        return self._new(f"fptosi float {value} to i64")

    def number(self, value: float) -> Value:
        return self.bits(int(np.float32(value).view(np.uint32)))

    def bits(self, pattern: int) -> Value:
        return f"bitcast ({_WORDS} splat (i32 {pattern}) to {_FLOATS})"

    def splat(self, address: Address) -> Value:
        value = self._new(f"load float, ptr {self._pointer(address)}")
        first = self._new(f"insertelement {_FLOATS} poison, float {value}, i32 0")
        return self._new(
            f"shufflevector {_FLOATS} {first}, {_FLOATS} poison, {_WORDS} zeroinitializer"
        )

    def load(self, address: Address, count: int = LANES) -> Value:
        loaded = self._new(f"load <{count} x float>, ptr {self._pointer(address)}, align 4")
        if count == LANES:
            return loaded
        return self._lanes(loaded, count, [min(lane, count - 1) for lane in range(LANES)])

    def store(self, address: Address, vector: Value, count: int = LANES) -> None:
        stored = vector if count == LANES else self._lanes(vector, LANES, list(range(count)))
        pointer = self._pointer(address)
        self.lines.append(f"store <{count} x float> {stored}, ptr {pointer}, align 4")

    def store_sum(self, address: Address, vector: Value) -> None:
        function = f"@llvm.vector.reduce.fadd.v{LANES}f32"
        total = self._new(f"call reassoc float {function}(float -0.0, {_FLOATS} {vector})")
        self.lines.append(f"store float {total}, ptr {self._pointer(address)}")

    def transpose(self, to: Sequence[Address], sources: Sequence[Address]) -> None:
        kind = f"<{BLOCK} x float>"
        rows = [self._new(f"load {kind}, ptr {self._pointer(x)}, align 4") for x in sources]
        for _ in range(2):  # interleaving the rows twice turns them
            pairs = product(zip(rows[:2], rows[2:], strict=True), ([0, 4, 1, 5], [2, 6, 3, 7]))
            rows = [self._lanes(one, BLOCK, chosen, other) for (one, other), chosen in pairs]
        for row, address in zip(rows, to, strict=True):
            self.lines.append(f"store {kind} {row}, ptr {self._pointer(address)}, align 4")

    def move(self, to: Address, source: Address) -> None:
        value, pointer = self._new(f"load float, ptr {self._pointer(source)}"), self._pointer(to)
        self.lines.append(f"store float {value}, ptr {pointer}")

    def call(self, op: str, *vectors: Value) -> Value:
        a, b = vectors[0], vectors[-1]
        if op in _ARITHMETIC:
            return self._new(f"{_ARITHMETIC[op]} {_FLOATS} {a}, {b}")
        if op in _INTRINSICS:
            args = ", ".join(f"{_FLOATS} {each}" for each in vectors)
            return self._new(f"call {_FLOATS} @llvm.{_INTRINSICS[op]}.v{LANES}f32({args})")
        if op in _COMPARISONS:
            flags = self._new(f"fcmp {_COMPARISONS[op]} {_FLOATS} {a}, {b}")
            return self._floats(self._new(f"sext {_FLAGS} {flags} to {_WORDS}"))
        if op in _SHIFTS:
            shift, places = _SHIFTS[op]
            return self._floats(
                self._new(f"{shift} {_WORDS} {self._words(a)}, splat (i32 {places})")
            )
        if op.startswith("bits_"):
            return self._floats(self._new(f"{op[5:]} {_WORDS} {self._words(a)}, {self._words(b)}"))
        if op == "select":
            flags = self._new(f"icmp slt {_WORDS} {self._words(a)}, zeroinitializer")
            return self._new(f"select {_FLAGS} {flags}, {_FLOATS} {vectors[1]}, {_FLOATS} {b}")
        flags = self._new(f"fcmp {'ogt' if op == 'greater_of' else 'olt'} {_FLOATS} {b}, {a}")
        return self._new(f"select {_FLAGS} {flags}, {_FLOATS} {b}, {_FLOATS} {a}")

    def variable(self, initial: Value) -> Value:
        self.set(name := self._slot(_FLOATS), initial)
        return name

    def get(self, variable: Value) -> Value:
        return self._new(f"load {_FLOATS}, ptr {variable}")

    def set(self, variable: Value, vector: Value) -> None:
        self.lines.append(f"store {_FLOATS} {vector}, ptr {variable}")
