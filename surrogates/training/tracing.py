"""A CPU's counterpart of a CUDA graph: a forward and backward pass as one flat list of kernels.

Modules, autograd and the sums that involve only constants take up to a third of a small
batch's time. A trace leaves them out. It calls the same kernels, so its results are the same.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.fx.experimental.proxy_tensor import make_fx

from psiforge._src.surrogates.training.samples import Samples

type _Pass = Callable[..., Sequence[Tensor]]  # to the loss, and then each weight's gradient

_ALIASES = ("detach", "alias")
_METHODS = ("view", "expand")
_FUNCTIONS = (
    *("mm", "addmm", "bmm", "t", "transpose", "permute", "unsqueeze", "squeeze", "cat", "sum"),
    *("add", "sub", "mul", "div", "neg", "pow", "sin", "cos", "relu"),
)


class Traced(nn.Module):
    """A loss whose passes are traced, once for each size of batch.

    The loss must run the same operations on any data, and only its weights may change.
    """

    def __init__(self, loss: nn.Module) -> None:
        super().__init__()
        self.loss = loss
        self._weights = {name: w for name, w in loss.named_parameters() if w.requires_grad}
        self._passes: dict[int, _Pass] = {}

    def forward(self, parameters: Tensor, psi: Tensor) -> Tensor:
        results = self._results(parameters, psi)
        return _Known.apply(results, *self._weights.values())

    def set_gradients(self, passes: Sequence[Samples]) -> Tensor:
        """Give each weight its gradient, without autograd. Returns the passes' total loss."""
        sums = self._results(*passes[0])
        for each in passes[1:]:
            sums = torch._foreach_add([*sums], [*self._results(*each)])
        loss, *gradients = sums
        for w, gradient in zip(self._weights.values(), gradients, strict=True):
            w.grad = gradient
        return loss

    def _results(self, parameters: Tensor, psi: Tensor) -> Sequence[Tensor]:
        if len(psi) not in self._passes:
            self._passes[len(psi)] = self._trace(parameters, psi)
        with torch.inference_mode():
            return self._passes[len(psi)](parameters, psi, *self._weights.values())

    def _trace(self, *batch: Tensor) -> _Pass:
        def both_ways(*tensors: Tensor) -> Sequence[Tensor]:
            cases, weights = tensors[: len(batch)], tensors[len(batch) :]
            named = dict(zip(self._weights, weights, strict=True))
            loss = torch.func.functional_call(self.loss, named, cases)
            return loss.detach(), *map(Tensor.contiguous, torch.autograd.grad(loss, weights))

        return _streamlined(make_fx(both_ways)(*batch, *self._weights.values()))


class _Known(torch.autograd.Function):
    """Hands finished gradients to autograd, whose hooks are how DDP shares them."""

    @staticmethod
    def forward(ctx: Any, results: Sequence[Tensor], *weights: Tensor) -> Tensor:
        loss, *ctx.gradients = results
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        return None, *torch._foreach_mul(ctx.gradients, slopes[0])


def _streamlined(trace: fx.GraphModule) -> _Pass:
    """The same trace, with its constants worked out once, and less time spent on each call."""
    trace.graph.eliminate_dead_code()
    _fold_constants(trace)
    for node in list(trace.graph.nodes):
        name = getattr(node.target, "_opname", None)
        if name in _ALIASES:
            node.replace_all_uses_with(node.args[0])
            trace.graph.erase_node(node)
        elif name in _METHODS:
            node.op, node.target = "call_method", name
        elif name in _FUNCTIONS:  # which are several times quicker to call than torch.ops
            node.target = getattr(torch, name)
    trace.recompile()
    return trace


def _fold_constants(trace: fx.GraphModule) -> None:
    """Store each result that depends on neither the batch nor the weights."""
    calls = trace.graph.find_nodes(op="get_attr") + [
        node for node in trace.graph.nodes if node.op == "call_function"
    ]
    written = _written(calls)
    known: dict[fx.Node, Any] = {}
    for node in calls:
        if node.op == "get_attr":
            known[node] = getattr(trace, node.target)
        elif node not in written and all(each in known for each in node.all_input_nodes):
            arguments, options = fx.map_arg((node.args, node.kwargs), known.__getitem__)
            known[node] = node.target(*arguments, **options)
    for node, value in known.items():
        if isinstance(value, Tensor):
            setattr(trace, name := f"known_{node.name}", value)
            node.op, node.target, node.args, node.kwargs = "get_attr", name, (), {}
    trace.graph.eliminate_dead_code()


def _written(calls: list[fx.Node]) -> set[fx.Node]:
    """The results that a later operation may overwrite, directly or through a view."""
    written: set[fx.Node] = set()
    for node in reversed(calls):
        if node.is_impure() or node in written:
            written |= {node, *node.all_input_nodes[:1]}
    return written
