"""Nested training state as one safetensors file, so that resuming never unpickles."""

import json
from typing import Any

import safetensors.torch
import torch

from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location

_SKELETON = "skeleton"  # JSON, with a name in place of each tensor


def save_state(state: dict[str, Any], file: Location) -> None:
    tensors: dict[str, torch.Tensor] = {}

    def set_aside(tensor: torch.Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = tensor.detach().cpu().contiguous()
        return {"tensor": name}

    skeleton = bytearray(json.dumps(state, default=set_aside).encode())
    tensors[_SKELETON] = torch.frombuffer(skeleton, dtype=torch.uint8)
    file.write_bytes(safetensors.torch.save(tensors))


def load_state(file: Location) -> dict[str, Any]:
    try:
        tensors = safetensors.torch.load(file.read_bytes())
    except safetensors.SafetensorError:
        raise InputError(f"{file} is damaged. Delete it, to train from the start.") from None

    def restore(entry: dict[str, Any]) -> Any:
        if list(entry) == ["tensor"]:
            return tensors[entry["tensor"]].clone()  # aligned, or it may round apart
        # JSON has turned the optimiser's parameter numbers into text.
        return {int(key) if key.isdecimal() else key: value for key, value in entry.items()}

    return json.loads(tensors[_SKELETON].numpy().tobytes(), object_hook=restore)
