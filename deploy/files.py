"""A model as it is stored: a card, weights and an ONNX graph. docs/surrogates.md has the format."""

import hashlib
from dataclasses import dataclass
from typing import Any

from factory.errors import InputError
from factory.storage import Location, read_versioned
from surrogates.domain import Domain
from surrogates.models import registered_name

FORMAT_VERSION = 1
CARD, WEIGHTS, GRAPH = "card.json", "weights.safetensors", "model.onnx"


@dataclass(frozen=True)
class ModelFiles:
    card: dict[str, Any]
    weights: bytes
    graph: bytes

    @classmethod
    def read(cls, folder: Location) -> "ModelFiles":
        if not (folder / CARD).is_file():
            raise InputError(
                f"There is no model at {folder}: it has no {CARD}. Give a folder that psiforge "
                "train has finished, or a registered model such as models:/spectral@champion."
            )
        card = read_versioned(folder / CARD, "model", FORMAT_VERSION)
        files = cls(card, (folder / WEIGHTS).read_bytes(), (folder / GRAPH).read_bytes())
        for name, digest in files.hashes.items():
            if digest != card["sha256"][name]:
                raise InputError(
                    f"{folder / name} is not the file that its card describes. Copy it again."
                )
        return files

    def write(self, folder: Location) -> None:
        (folder / WEIGHTS).write_bytes(self.weights)
        (folder / GRAPH).write_bytes(self.graph)
        header = {"kind": "model", "format_version": FORMAT_VERSION}
        (folder / CARD).write_json(header | self.card | {"sha256": self.hashes})

    @property
    def hashes(self) -> dict[str, str]:
        return {
            WEIGHTS: hashlib.sha256(self.weights).hexdigest(),
            GRAPH: hashlib.sha256(self.graph).hexdigest(),
        }

    @property
    def name(self) -> str:
        return registered_name(self.card["architecture"])

    @property
    def domain(self) -> Domain:
        return Domain(**{name: self.card[name] for name in Domain.__annotations__})
