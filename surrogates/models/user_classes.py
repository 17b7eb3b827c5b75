"""Checks of a user's own architecture, made before any time is spent on training it."""

import hashlib

import torch

from psiforge._base.errors import InputError
from psiforge._src.surrogates.models.surrogate import Surrogate

_CASES = 3


def check_architecture(surrogate: Surrogate) -> None:
    """Refuse a network that gives the wrong shape, or has weights that nothing would train."""
    network, name = surrogate.network, type(surrogate.network).__name__
    features, coordinates = _inputs(surrogate)
    output, expected = network(features, coordinates), tuple(coordinates.shape[:3])
    if tuple(output.shape) != expected:
        raise InputError(
            f"{name}.forward returned the shape {tuple(output.shape)} for coordinates of shape "
            f"{tuple(coordinates.shape)}. It must return a value at each node: {expected}."
        )
    if not output.requires_grad:
        raise InputError(f"{name} has no weights that its output depends on. Give it some.")
    output.sum().backward()
    for label, weights in network.named_parameters():
        if weights.requires_grad and weights.grad is None:
            raise InputError(f"{name} never uses its weights {label}. Use or remove them.")


def fingerprint(surrogate: Surrogate) -> str:
    """A hash of what the network computes and starts from, so that edited code trains anew."""
    network = surrogate.network
    graph = torch.export.export(network, _inputs(surrogate)).graph
    digest = hashlib.sha256(f"{graph} {network.gains} {surrogate.encoding.nodes}".encode())
    for tensor in (*network.parameters(), *network.buffers()):
        digest.update(tensor.detach().half().numpy().tobytes())  # coarse, as machines round apart
    return digest.hexdigest()[:12]


def _inputs(surrogate: Surrogate) -> tuple[torch.Tensor, torch.Tensor]:
    encoding = surrogate.encoding
    return torch.ones(_CASES, encoding.feature_count), torch.ones(_CASES, *encoding.nodes, 2)
