"""Which nodes are worked out together in one loop, and where each result lies in memory."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from psiforge._src.deploy.compiler.code import LANES, WORK, Address
from psiforge._src.deploy.compiler.graph import ELEMENTWISE, Tensor, dense_strides, ordered

_LONGEST_EPILOGUE = 16  # nodes that may follow a matrix product, whose tile repeats their code
_LONGEST_LOOP = 128  # nodes


class Step(NamedTuple):
    """One kernel. Of its nodes it stores only those that are read elsewhere."""

    nodes: list[Tensor]
    stored: list[Tensor]  # of one shape; only a step that is wholly elementwise has several

    @property
    def result(self) -> Tensor:
        return self.nodes[-1]


class Schedule(NamedTuple):
    steps: list[Step]
    homes: dict[Tensor, Address]  # of each input and each step's result
    copies: list[tuple[Tensor, str]]  # the outputs that no step writes in their own place
    work_size: int  # in floats; the first vector is any kernel's scratch


def schedule(outputs: Mapping[str, Tensor]) -> Schedule:
    """Plan the work for these outputs, each of which gets a buffer of its name."""
    order = ordered(outputs.values())
    steps = _joined(_fused(order, set(outputs.values())), set(outputs.values()))
    homes = {node: Address(node.data) for node in order if node.op == "input"}
    copies = []
    for name, node in outputs.items():
        base, _, strides = node.place
        whole = (node.size, strides) == (base.size, dense_strides(node.shape))
        if whole and base.op != "constant" and base not in homes:
            homes[base] = Address(name)
        else:
            copies.append((node, name))
    return Schedule(steps, homes, copies, _allocate(steps, homes, [node for node, _ in copies]))


def _fused(order: Sequence[Tensor], outputs: set[Tensor]) -> list[Step]:
    """A node joins its readers if they all stand in one elementwise loop of its own size."""
    readers = defaultdict(list)
    for node in order:
        for arg in node.args:
            readers[arg].append(node)
    roots: dict[Tensor, Tensor] = {}
    sizes, has_product = Counter[Tensor](), set()
    for node in reversed(order):
        roots[node] = node
        loops = {roots[each] for each in readers[node]}
        direct = all(each.op in ELEMENTWISE and each.size == node.size for each in readers[node])
        if len(loops) == 1 and direct and node not in outputs:
            (root,) = loops
            if node.op in ELEMENTWISE:
                roots[node] = root
            elif (
                node.op == "matmul" and root not in has_product and sizes[root] < _LONGEST_EPILOGUE
            ):
                roots[node] = root
                has_product.add(root)
        sizes[roots[node]] += 1
    members = defaultdict(list)
    for node in order:
        members[roots[node]].append(node)
    stored = (node for node in order if node.op not in ("input", "constant", "view"))
    return [Step(members[node], [node]) for node in stored if roots[node] is node]


def _joined(steps: Sequence[Step], outputs: set[Tensor]) -> list[Step]:
    """Neighbouring elementwise loops of one shape become one, whose values stay in registers."""
    groups: list[list[Tensor]] = []
    for step in steps:
        if groups and _can_follow(groups[-1], step.nodes):
            groups[-1] += step.nodes
        else:
            groups.append(list(step.nodes))
    needed = {each.place[0] for each in outputs}
    for nodes in groups:
        needed |= {arg.place[0] for node in nodes for arg in node.args} - set(nodes)
    return [Step(nodes, [node for node in nodes if node in needed]) for nodes in groups]


def _can_follow(first: Sequence[Tensor], second: Sequence[Tensor]) -> bool:
    if first[-1].shape != second[-1].shape or len(first) + len(second) > _LONGEST_LOOP:
        return False
    viewed = {arg.place[0] for node in second for arg in node.args if arg.op == "view"}
    ops = {node.op for node in (*first, *second)}
    return ops <= {*ELEMENTWISE} - {"copy"} and viewed.isdisjoint(first)


def _allocate(steps: Sequence[Step], homes: dict[Tensor, Address], kept: Sequence[Tensor]) -> int:
    """Give each result the first gap that fits, for as long as it is needed. Returns the size."""
    last_read = {
        arg.place[0]: number
        for number, step in enumerate(steps)
        for node in step.nodes
        for arg in node.args
    } | {node.place[0]: len(steps) for node in kept}
    used: list[tuple[int, int, int]] = []  # start, end and last step
    size = LANES
    for number, node in ((n, node) for n, step in enumerate(steps) for node in step.stored):
        if node in homes:
            continue
        # A row that is shorter than a vector is stored as a whole one, which needs room to spare.
        length, start = (node.size + 2 * LANES - 2) // LANES * LANES, LANES
        used = sorted(each for each in used if each[2] >= number)
        for low, high, _ in used:
            if low - start >= length:
                break
            start = high
        used.append((start, start + length, last_read[node]))
        homes[node], size = Address(WORK, start), max(size, start + length)
    return size
