"""Elementwise nodes as operations on vectors."""

from collections import Counter
from collections.abc import Mapping

from psiforge._src.deploy.compiler.code import Code, Value
from psiforge._src.deploy.compiler.elementary import FUNCTIONS
from psiforge._src.deploy.compiler.graph import COMPARISONS, Tensor, uniform
from psiforge._src.deploy.compiler.schedule import Step


def extreme(code: Code, greatest: bool, a: Value, b: Value, b_is_number: bool = False) -> Value:
    """The greater or the lesser of two vectors, which is NaN where either is."""
    result = code.call("greater_of" if greatest else "lesser_of", a, b)
    return result if b_is_number else code.call("bits_or", result, code.call("unequal", b, b))


def combined(code: Code, step: Step, known: Mapping[Tensor, Value]) -> list[Value]:
    """The vectors that a step stores, from those known. A comparison stays a mask while it can."""
    nodes, values, masks = step.nodes, dict(known), dict[Tensor, Value]()
    readers = Counter([*step.stored, *(arg for node in nodes for arg in node.args)])
    merged = {}  # for a sum, the product that is worked out with it
    for node in nodes:
        for arg in node.args if node.op == "add" else ():
            if arg.op == "multiply" and arg in nodes and readers[arg] == 1:
                merged[node] = arg

    def value(node: Tensor) -> Value:
        if node in masks and node not in values:
            values[node] = code.call("bits_and", masks[node], code.number(1))
        return values[node] if node in values else code.number(uniform(node) or 0)

    for node in nodes:
        op, args = node.op, node.args
        if node in known or node in merged.values():
            continue
        if node in merged:
            other = args[args[0] is merged[node]]
            values[node] = code.call("multiply_add", *map(value, (*merged[node].args, other)))
        elif op in COMPARISONS:
            masks[node] = code.call(op, *map(value, args))
        elif op == "where":
            mask = masks.get(args[0]) or code.call("unequal", value(args[0]), code.number(0))
            values[node] = code.call("select", mask, *map(value, args[1:]))
        elif op in ("maximum", "minimum"):
            a, b = map(value, args)
            values[node] = extreme(code, op == "maximum", a, b, args[1].op == "constant")
        elif op in FUNCTIONS:
            values[node] = FUNCTIONS[op](code, value(args[0]))
        elif op in ("copy", "frozen"):
            values[node] = value(args[0])
        else:
            values[node] = code.call(op, *map(value, args))
    return list(map(value, step.stored))
