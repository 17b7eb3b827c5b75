"""The loops that work out a graph.

Every tensor is stored densely, and vectors run along its last axis. Where that is no multiple of a
vector, the last vector overlaps the one before. Where it is shorter than one, the further lanes
hold the next row's values or nothing of use, and rows are stored in order so that they do no harm.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._src.deploy.compiler.arithmetic import combined, extreme
from psiforge._src.deploy.compiler.code import BLOCK, CONSTANTS, LANES, WORK, Address, Code, Value
from psiforge._src.deploy.compiler.graph import (
    ELEMENTWISE,
    REDUCTIONS,
    Shape,
    Tensor,
    dense_strides,
    tensor,
    uniform,
)
from psiforge._src.deploy.compiler.schedule import Step, schedule

_TILE = 6  # vectors of sums that AVX2's 16 registers hold beside the factors
_CHAINS = 4  # independent sums that hide an addition's latency
_UNROLLED = 16  # the most offsets of a `take` that are written out


class Program(NamedTuple):
    """What a program needs beside its code."""

    constants: Floats
    work_size: int  # in floats


class _Access(NamedTuple):
    """Elements in memory, with a stride for each axis of a loop."""

    address: Address
    strides: Shape

    def at(self, indices: Sequence[Value | int]) -> Address:
        address = self.address
        for index, stride in zip(indices, self.strides, strict=False):
            address = address.plus(index, stride)
        return address


def write_program(code: Code, outputs: Mapping[str, Tensor]) -> Program:
    """Write the kernels that fill a buffer of each output's name."""
    plan = schedule(outputs)
    writer = _Writer(code, plan.homes)
    for step in plan.steps:
        ops = dict.fromkeys(node.op for node in step.nodes)
        with code.kernel(f"{', '.join(ops)} -> {list(step.result.shape)}"):
            writer.write(step)
    for node, name in plan.copies:
        with code.kernel("output"):
            writer.copy(_Access(Address(name), dense_strides(node.shape)), node)
    constants = np.concatenate([*writer.constants, np.zeros(LANES, np.float32)])
    return Program(constants, plan.work_size + LANES)


def _merged(shape: Shape, accesses: Sequence[_Access]) -> tuple[Shape, list[_Access]]:
    """The same loop with the fewest axes, but at least one."""
    axes: list[tuple[int, list[int]]] = []
    for axis, length in enumerate(shape):
        strides = [each.strides[axis] for each in accesses]
        if axes and axes[-1][1] == [stride * length for stride in strides]:
            axes[-1] = axes[-1][0] * length, strides
        elif length > 1:
            axes.append((length, strides))
    axes = axes or [(1, [0] * len(accesses))]
    merged = [_Access(a.address, tuple(s[n] for _, s in axes)) for n, a in enumerate(accesses)]
    return tuple(length for length, _ in axes), merged


class _Writer:
    def __init__(self, code: Code, homes: dict[Tensor, Address]) -> None:
        self._code, self._homes = code, homes
        self.constants: list[Floats] = []
        self._stored = 0
        self._panels: dict[Tensor, dict[int, Address]] = defaultdict(dict)  # by matrix and width

    def write(self, step: Step) -> None:
        node = step.result
        if node.op in REDUCTIONS:
            self._reduce(node)
        elif node.op == "take":
            self._take(node)
        elif node.op == "concatenate":
            to = self._access(node, node.shape)
            for part in node.args:
                self.copy(to, part)
                to = to._replace(
                    address=to.address.plus(part.shape[node.data], to.strides[node.data])
                )
        elif node.op == "copy" and len(step.nodes) == 1:
            self.copy(self._access(node, node.shape), node.args[0])
        elif products := [each for each in step.nodes if each.op == "matmul"]:
            if len(step.nodes) > 1 or not self._dot_products(node):
                self._product(step, products[0])
        else:
            self._elementwise(step)

    def copy(self, to: _Access, node: Tensor) -> None:
        """Write exactly the node's elements."""
        shape, (to, source) = _merged(node.shape, [to, self._access(node, node.shape)])
        if shape[-1] < LANES or to.strides[-1] != 1 or source.strides[-1] not in (0, 1):
            with self._loops(shape) as indices:
                self._code.move(to.at(indices), source.at(indices))
            return
        with self._loops(shape[:-1]) as rows, self._vectors(shape[-1]) as column:
            self._store(to, [*rows, column], self._load(source, [*rows, column], LANES), LANES)

    def _elementwise(self, step: Step) -> None:
        leaves, whole = self._leaves(step), step.result.shape
        shape, accesses = _merged(whole, [self._access(x, whole) for x in (*leaves, *step.stored)])
        sources, targets = accesses[: len(leaves)], accesses[len(leaves) :]
        with self._loops(shape[:-1]) as rows, self._vectors(shape[-1]) as column:
            pairs, indices = zip(leaves, sources, strict=True), [*rows, column]
            known = {leaf: self._load(source, indices, shape[-1]) for leaf, source in pairs}
            for to, value in zip(targets, combined(self._code, step, known), strict=True):
                self._store(to, indices, value, shape[-1])

    def _product(self, step: Step, node: Tensor) -> None:
        """Each tile of sums stays in registers, until the step's other nodes have been applied."""
        code, leaves, whole = self._code, self._leaves(step), step.result.shape
        (a, b), columns = node.args, whole[-1]
        terms, vectors = a.shape[-1], math.ceil(columns / LANES)
        packed = b.op == "constant" and b.size == terms * columns
        accesses = [
            self._access(a, (*whole[:-1], terms)),
            _Access(Address(CONSTANTS), (0,) * len(whole))
            if packed
            else self._access(b, (*whole[:-2], terms, columns)),
            *(self._access(each, whole) for each in (step.result, *leaves)),
        ]
        lasts, down = [each.strides[-1] for each in accesses], accesses[1].strides[-2]
        accesses[1] = accesses[1]._replace(strides=(*accesses[1].strides[:-2], 0))
        shape, accesses = _merged(whole[:-1], accesses)
        pairs = zip(accesses, lasts, strict=True)
        left, right, to, *sources = (_Access(x.address, (*x.strides, last)) for x, last in pairs)
        height = 1 if right.strides[-2] else _even_part(shape[-1], _TILE)
        width = _even_part(vectors, _TILE // height)
        chains = max(_CHAINS // (height * width), 1) if terms >= LANES else 1
        panels = self._packed(b.reshape(terms, columns), width) if packed else None
        with (
            self._loops(shape[:-1]) as outer,
            code.loop(math.ceil(shape[-1] / height)) as band,
            code.loop(math.ceil(vectors / width)) as panel,
        ):
            top, last = code.start(band, height, 0, shape[-1] - height), max(columns - LANES, 0)
            starts = [code.start(panel, width * LANES, j * LANES, last) for j in range(width)]
            tile = list(product(range(height), range(width)))
            sums = [[code.variable(code.number(0)) for _ in tile] for _ in range(chains)]

            def add_term(chain: int, group: Value | int, k: int) -> None:
                if panels:
                    row = panels.plus(panel, terms * width * LANES)
                    row = row.plus(group, chains * width * LANES).plus(k, width * LANES)
                    factors = [code.load(row.plus(j, LANES)) for j in range(width)]
                else:
                    row = right.address.plus(group, chains * down).plus(k, down)
                    moved = right._replace(address=row)
                    factors = [self._load(moved, [*outer, top, j], columns) for j in starts]
                corner = left.at([*outer, top, k]).plus(group, chains * left.strides[-1])
                for (i, j), total in zip(tile, sums[chain], strict=True):
                    factor = code.splat(corner.plus(i, left.strides[-2]))
                    code.set(total, code.call("multiply_add", factor, factors[j], code.get(total)))

            with code.loop(terms // chains) as group:
                for chain in range(chains):
                    add_term(chain, group, chain)
            for chain in range(terms % chains):
                add_term(chain, terms // chains, chain)
            for (i, j), parts in zip(tile, zip(*sums, strict=True), strict=True):
                out, *ins = (
                    x._replace(address=x.address.plus(i, x.strides[-2])) for x in (to, *sources)
                )
                indices = [*outer, top, starts[j]]
                known = {
                    x: self._load(y, indices, columns) for x, y in zip(leaves, ins, strict=True)
                }
                known[node] = self._fold("sum", list(map(code.get, parts)))
                self._store(out, indices, combined(code, step, known)[0], columns)

    def _dot_products(self, node: Tensor) -> bool:
        """Multiply a row by a matrix whose transpose is stored already, if that is so.

        An iteration that uses both then reads one copy, which may stay in the nearest cache.
        """
        code, (a, b) = self._code, node.args
        (terms, columns), row = b.shape[-2:], self._access(a, a.shape)
        is_row = (a.size, node.size, row.strides[-1]) == (terms, columns, 1)
        if b.op != "constant" or not is_row or terms <= max(columns, LANES):
            return False
        if not (stored := self._panels.get(b.reshape(terms, columns).transpose())):
            return False
        (width, panels), vectors = next(iter(stored.items())), math.ceil(terms / LANES)
        height = _even_part(columns, _CHAINS)
        is_new = self._home(tensor(np.arange(LANES) >= vectors * LANES - terms))
        with code.loop(math.ceil(columns / height)) as band:
            top = code.start(band, height, 0, columns - height)
            sums = [code.number(0)] * height
            for k in range(vectors):
                factor = code.load(row.address.plus(min(k * LANES, terms - LANES)))
                if (k + 1) * LANES > terms:  # it overlaps the vector before
                    factor = code.call("multiply", factor, code.load(is_new))
                first = panels.plus(k // width * columns * width + k % width, LANES)
                for i, total in enumerate(sums):
                    weights = code.load(first.plus(top, width * LANES).plus(i, width * LANES))
                    sums[i] = code.call("multiply_add", factor, weights, total)
            for i, total in enumerate(sums):
                code.store_sum(self._homes[node].plus(top).plus(i), total)
        return True

    def _reduce(self, node: Tensor) -> None:
        code, (source,), axis = self._code, node.args, node.data
        length, access = source.shape[axis], self._access(source, source.shape)
        step, rest = access.strides[axis], access.strides[:axis] + access.strides[axis + 1 :]
        accesses = [self._access(node, node.shape), _Access(access.address, rest)]
        shape, (to, across) = _merged(node.shape, accesses)
        if math.prod(source.shape[axis + 1 :]) > 1:
            with self._loops(shape[:-1]) as rows, self._vectors(shape[-1]) as column:
                first = _Access(across.at([*rows, column]), (step, across.strides[-1]))
                total = self._accumulate(node.op, first, length, shape[-1])
                self._store(to, [*rows, column], total, shape[-1])
            return
        with self._loops(shape) as indices:
            start, scratch = across.at(indices), Address(WORK)
            lanes = [start.plus(k, step) for k in range(length % LANES)]
            if length >= LANES:
                after = _Access(start.plus(length % LANES, step), (LANES * step, step))
                total = self._accumulate(node.op, after, length // LANES, LANES)
                (code.store_sum if node.op == "sum" else code.store)(scratch, total)
                lanes += [scratch.plus(k) for k in range(1 if node.op == "sum" else LANES)]
            code.store(to.at(indices), self._fold(node.op, list(map(code.splat, lanes))), 1)

    def _accumulate(self, op: str, rows: _Access, count: int, columns: int) -> Value:
        """The reduction of so many rows of one vector."""
        code, chains = self._code, min(_CHAINS, count)
        groups, (step, _) = count // chains, rows.strides
        totals = [code.variable(self._load(rows, [k, 0], columns)) for k in range(chains)]
        if groups > 1:
            with code.loop(groups - 1) as group:
                moved = rows._replace(address=rows.address.plus(group, chains * step))
                for k, total in enumerate(totals):
                    term = self._load(moved, [chains + k, 0], columns)
                    code.set(total, self._fold(op, [code.get(total), term]))
        rest = [self._load(rows, [k, 0], columns) for k in range(groups * chains, count)]
        return self._fold(op, [*map(code.get, totals), *rest])

    def _fold(self, op: str, values: Sequence[Value]) -> Value:
        if len(values) == 1:
            return values[0]
        a, b = (self._fold(op, part) for part in (values[::2], values[1::2]))
        if op == "sum":
            return self._code.call("add", a, b)
        return extreme(self._code, op == "amax", a, b)

    def _take(self, node: Tensor) -> None:
        code, (values, index), offsets = self._code, node.args, node.data
        source, to = self._access(values, values.shape), self._homes[node]
        stride, rows = source.strides[0], _Access(to, dense_strides(index.shape))
        shape, (rows, places) = _merged(index.shape, [rows, self._access(index, index.shape)])
        runs = np.add.outer(offsets[::BLOCK], range(BLOCK)).ravel().tolist() == list(offsets)
        if runs and stride == 1 and len(offsets) <= _UNROLLED and shape[-1] >= BLOCK:
            with self._loops(shape[:-1]) as outer, code.loop(math.ceil(shape[-1] / BLOCK)) as block:
                indices = [*outer, code.start(block, BLOCK, 0, shape[-1] - BLOCK)]
                chosen = [places.at(indices).plus(n, places.strides[-1]) for n in range(BLOCK)]
                firsts = [source.address.plus(code.index_at(each)) for each in chosen]
                for k in range(0, len(offsets), BLOCK):
                    outs = [rows.at(indices).plus(k + n, index.size) for n in range(BLOCK)]
                    code.transpose(outs, [each.plus(offsets[k]) for each in firsts])
            return
        table = self._home(tensor(offsets)) if len(offsets) > _UNROLLED else None
        with code.loop(len(offsets) if table else 1) as group:
            start = source.address
            if table:
                start, offsets = start.plus(code.index_at(table.plus(group)), stride), [0]
            with self._loops(shape) as indices:
                first = start.plus(code.index_at(places.at(indices)), stride)
                for k, offset in enumerate(offsets):
                    out = rows.at(indices).plus(group, index.size).plus(k, index.size)
                    code.move(out, first.plus(offset, stride))

    def _leaves(self, step: Step) -> list[Tensor]:
        """What a step's elementwise nodes read from memory."""
        args = (arg for node in step.nodes if node.op in ELEMENTWISE for arg in node.args)
        return [x for x in dict.fromkeys(args) if x not in step.nodes and uniform(x) is None]

    def _access(self, node: Tensor, shape: Shape) -> _Access:
        base, offset, strides = node.place
        return _Access(self._home(base).plus(offset), (0,) * (len(shape) - len(strides)) + strides)

    def _home(self, node: Tensor) -> Address:
        if node not in self._homes:
            self._homes[node] = self._constant(node.data)
        return self._homes[node]

    def _constant(self, values: np.ndarray) -> Address:
        address = Address(CONSTANTS, self._stored)
        self.constants.append(np.pad(values.ravel(), (0, -values.size % LANES)))
        self._stored += self.constants[-1].size
        return address

    def _packed(self, node: Tensor, width: int) -> Address:
        """A constant matrix in the order in which the product's loops read it."""
        if width in (stored := self._panels[node]):
            return stored[width]
        count = math.ceil(node.shape[1] / (LANES * width)) * width
        matrix = np.pad(node.data, ((0, 0), (0, max(LANES - node.shape[1], 0))))
        starts = np.minimum(np.arange(count) * LANES, matrix.shape[1] - LANES)
        columns = np.add.outer(starts, np.arange(LANES)).reshape(-1, width * LANES)
        stored[width] = self._constant(matrix[:, columns].transpose(1, 0, 2))
        return stored[width]

    def _load(self, source: _Access, indices: Sequence[Value | int], columns: int) -> Value:
        address, stride, count = source.at(indices), source.strides[-1], min(columns, LANES)
        if stride == 0:
            return self._code.splat(address)
        if stride == 1:
            return self._code.load(address, LANES if address.buffer in (WORK, CONSTANTS) else count)
        with self._code.loop(count) as lane:
            self._code.move(Address(WORK).plus(lane), address.plus(lane, stride))
        return self._code.load(Address(WORK))

    def _store(
        self, to: _Access, indices: Sequence[Value | int], value: Value, columns: int
    ) -> None:
        count = LANES if to.address.buffer == WORK else min(columns, LANES)
        self._code.store(to.at(indices), value, count)

    @contextmanager
    def _loops(self, shape: Shape) -> Iterator[list[Value | int]]:
        with ExitStack() as loops:
            yield [loops.enter_context(self._code.loop(count)) for count in shape]

    @contextmanager
    def _vectors(self, columns: int) -> Iterator[Value | int]:
        """A loop over a row, which gives the column at which each vector starts."""
        with self._code.loop(math.ceil(columns / LANES)) as index:
            yield self._code.start(index, LANES, 0, max(columns - LANES, 0))


def _even_part(length: int, most: int) -> int:
    """The size of the fewest equal parts that cover a length, and so overlap the least."""
    return math.ceil(length / math.ceil(length / most))
