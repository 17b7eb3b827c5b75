"""Nested training state as safetensors, so that resuming never unpickles."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file

_FILE = "state.safetensors"


def save_state(state: dict[str, Any], folder: str) -> None:
    tensors: dict[str, torch.Tensor] = {}

    def set_aside(tensor: torch.Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = tensor.detach().cpu().contiguous()
        return {"tensor": name}

    skeleton = json.dumps(state, default=set_aside)
    save_file(tensors, Path(folder) / _FILE, {"skeleton": skeleton})


def load_state(folder: str) -> dict[str, Any]:
    with safe_open(Path(folder) / _FILE, "pt") as file:

        def restore(entry: dict[str, Any]) -> Any:
            if list(entry) == ["tensor"]:
                return file.get_tensor(entry["tensor"]).clone()  # aligned, or it may round apart
            # JSON has turned the optimiser's parameter numbers into text.
            return {int(key) if key.isdecimal() else key: value for key, value in entry.items()}

        return json.loads(file.metadata()["skeleton"], object_hook=restore)
