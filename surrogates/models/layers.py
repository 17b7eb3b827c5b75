"""Small parts that the encodings and the architectures share."""

import numpy.typing as npt
import torch
from torch import Tensor, nn

# On an AMD processor MKL leaves AVX-512 unused, so oneDNN is twice as quick. With AVX2 alone, MKL
# is the quicker, by up to a quarter.
_PREFERS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512"


class Module(nn.Module):
    def constants(self, **arrays: Tensor | npt.ArrayLike) -> None:
        """Keep arrays as float32 attributes, which follow the module's device and are not stored.

        Args:
            **arrays: Each attribute's values, by its name.
        """
        for name, values in arrays.items():
            self.register_buffer(name, torch.as_tensor(values).float(), persistent=False)


class Pointwise(nn.Linear):
    """A linear layer over the last of four axes."""

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cuda or not (self.training and _PREFERS_ONEDNN):
            return super().forward(input)
        # As a convolution it goes to oneDNN. The dilation changes nothing else, and without it
        # torch avoids oneDNN on small batches.
        kernel = self.weight[:, :, None, None]
        return torch.conv2d(input.movedim(3, 1), kernel, self.bias, dilation=2).movedim(1, 3)


def at_every_node(features: Tensor, coordinates: Tensor) -> Tensor:
    """(n, columns, rows, features + 2): each case's features beside each node's coordinates."""
    broadcast = features[:, None, None].expand(-1, *coordinates.shape[1:3], -1)
    return torch.cat([broadcast, coordinates], dim=3)
