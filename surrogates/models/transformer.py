"""The Transformer, with linear attention."""

import math

from torch import Tensor, nn
from torch.nn import functional

from psiforge._src.surrogates.models.architecture import Architecture
from psiforge._src.surrogates.models.layers import Pointwise, at_every_node

_ENCODER_BLOCKS, _DECODER_BLOCKS, _HEADS = 2, 2, 2
_STRIDE = 3  # the encoder's tokens are every third node each way; they differ only in position


def linear_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Σ_n (φ(q_m) · φ(k_n)) v_n / Σ_n φ(q_m) · φ(k_n), with φ = elu + 1: the paper's equation 17.

    Each argument is (..., tokens, channels). Summing over n first makes the cost linear in tokens.
    """
    query, key = functional.elu(query) + 1, functional.elu(key) + 1
    return query @ (key.mT @ value) / (query * key.sum(-2, keepdim=True)).sum(-1, keepdim=True)


class _Block(nn.Module):
    """Attention and then a feed-forward network, each normalised first and added to its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = _HEADS * math.ceil(width / _HEADS)
        self.query = Pointwise(width, inner)
        self.key_and_value = Pointwise(width, 2 * inner)
        self.merge = Pointwise(inner, width, bias=False)
        self.feed_forward = nn.Sequential(
            Pointwise(width, 2 * width), nn.SiLU(), Pointwise(2 * width, width, bias=False)
        )

    def forward(self, tokens: Tensor, source: Tensor | None = None) -> Tensor:
        """Tokens are (n, columns, rows, width). They attend to `source`, or else to each other."""
        own = _normalised(tokens)
        key, value = self.key_and_value(own if source is None else source).chunk(2, dim=3)
        attended = linear_attention(_heads(self.query(own)), _heads(key), _heads(value))
        merged = attended.transpose(1, 2).flatten(2).unflatten(1, tokens.shape[1:3])
        tokens = tokens + self.merge(merged)
        return tokens + self.feed_forward(_normalised(tokens))


def _heads(tokens: Tensor) -> Tensor:
    return tokens.flatten(1, 2).unflatten(2, (_HEADS, -1)).transpose(1, 2)


def _normalised(tokens: Tensor) -> Tensor:
    return functional.layer_norm(tokens, tokens.shape[3:])


class Transformer(Architecture):
    """An encoder's tokens hold the features and coordinates, and attend to each other. A decoder's
    tokens start from each node's position alone, and learn of the case by attending to those."""

    def __init__(self, features: int, nodes: tuple[int, int], width: int) -> None:
        super().__init__(features, nodes, width)
        self.embed = Pointwise(features + 2, width)
        self.position = nn.Sequential(nn.Linear(2, width), nn.SiLU(), Pointwise(width, width))
        self.encoder = nn.Sequential(*(_Block(width) for _ in range(_ENCODER_BLOCKS)))
        self.decoder = nn.ModuleList(_Block(width) for _ in range(_DECODER_BLOCKS))
        self.project = nn.Linear(width, 1)

    def forward(self, features: Tensor, coordinates: Tensor) -> Tensor:
        tokens = self.position(coordinates)
        sparse = (slice(None), slice(None, None, _STRIDE), slice(None, None, _STRIDE))
        embedded = self.embed(at_every_node(features, coordinates[sparse]))
        encoded = self.encoder(embedded + tokens[sparse])
        for block in self.decoder:
            tokens = block(tokens, encoded)
        return self.project(tokens).squeeze(3)
