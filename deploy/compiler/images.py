"""ONNX's operations on images, which are (n, channels, height, width)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor, take, tensor

_ONES, _NO_PADS = (1, 1), (0, 0, 0, 0)


def convolution(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    kernel_shape: Sequence[int] = (),
    group: int = 1,
    **how: Any,
) -> Tensor:
    """One matrix product of each place's window. Channels are innermost, since images are small."""
    windows = _windows(x, weights.shape[2:], 0, **how)
    n, height, width = windows.shape[:3]
    grouped = windows.reshape(*windows.shape[:5], group, -1).transpose(5, 0, 1, 2, 3, 4, 6)
    matrices = weights.reshape(group, -1, *weights.shape[1:]).transpose(0, 3, 4, 2, 1)
    rows = grouped.reshape(group, n * height * width, -1)
    sums = rows @ matrices.reshape(group, rows.shape[2], -1) + (
        bias.reshape(group, 1, -1) if bias else 0
    )
    return sums.transpose(1, 0, 2).reshape(n, height, width, -1).transpose(0, 3, 1, 2)


def max_pool(
    x: Tensor, *, kernel_shape: Sequence[int], storage_order: int = 0, **how: Any
) -> Tensor:
    return _windows(x, kernel_shape, -math.inf, **how).max(3).max(3).transpose(0, 3, 1, 2)


def _windows(
    x: Tensor,
    kernel: Sequence[int],
    fill: float,
    strides: Sequence[int] = _ONES,
    pads: Sequence[int] = _NO_PADS,
    dilations: Sequence[int] = _ONES,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> Tensor:
    """(n, height, width, *kernel, channels)."""
    if len(x.shape) != 4 or auto_pad != "NOTSET":
        raise NotImplementedError("other than two axes, or automatic padding")
    spans, widths = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)], []
    for axis, (span, step) in enumerate(zip(spans, strides, strict=True)):
        before, after, length = pads[axis], pads[axis + 2], x.shape[axis + 2]
        last = math.ceil((before + length + after - span) / step) * step
        if ceil_mode and last < before + length:
            after = last + span - before - length
        widths.append((before, after))
    padded = f.pad(x.transpose(0, 2, 3, 1), [(0, 0), *widths], fill)
    windows = padded.viewed(lambda a: sliding_window_view(a, spans, (1, 2)))
    chosen = windows[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]
    return chosen.transpose(0, 1, 2, 4, 5, 3)


def resize(
    x: Tensor, roi: Tensor | None, scales: Tensor | None, sizes: Tensor | None = None, **how: Any
) -> Tensor:
    """Only by repeating each element a whole number of times."""
    factors = sizes.data / np.array(x.shape) if sizes else tensor(scales or 1).data
    method = [how.get(key) for key in ("mode", "coordinate_transformation_mode", "nearest_mode")]
    if method != ["nearest", "asymmetric", "floor"] or (factors % 1).any():
        raise NotImplementedError("interpolation, or a factor that is not whole")
    x = x.viewed(lambda a: np.moveaxis(a, 1, -1))
    for axis, factor in enumerate(np.r_[factors[:1], factors[2:], factors[1]].astype(int).tolist()):
        head, length, tail = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        repeated = x.reshape(*head, length, 1, *tail).expand(*head, length, factor, *tail)
        x = repeated.reshape(*head, -1, *tail)
    return x.viewed(lambda a: np.moveaxis(a, -1, 1))


def grid_sample(
    x: Tensor,
    grid: Tensor,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Tensor:
    if (align_corners, mode, padding_mode, x.shape[0]) != (1, "linear", "zeros", 1):
        raise NotImplementedError("other than linear interpolation between aligned corners")
    _, channels, height, width = x.shape
    firsts, weights = [], []
    for axis, count in ((1, height), (0, width)):
        position = (grid[..., axis].reshape(-1) + 1) * ((count - 1) / 2)
        firsts.append(first := f.floor(position).clip(0, count - 2))
        weights.append([f.maximum(1 - abs(position - first - k), 0) for k in (0, 1)])
    offsets = np.add.outer([[0, 1], [width, width + 1]], np.arange(channels) * height * width)
    corners = take(x, firsts[0] * width + firsts[1], offsets)
    rows = [corners[k, 0] * weights[1][0] + corners[k, 1] * weights[1][1] for k in (0, 1)]
    return (rows[0] * weights[0][0] + rows[1] * weights[0][1]).reshape(1, -1, *grid.shape[1:3])
