"""A model as it is stored: a card and its files. docs/deployment.md has the format."""

import hashlib
import io
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.errors import InputError
from psiforge._base.storage.folders import read_versioned
from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.card import FORMAT_VERSION, Artifact, Card
from psiforge._src.deploy.format.external_data import refuse_external_data
from psiforge._src.deploy.format.reference_outputs import ReferenceOutputs
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems import stored_problem
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.models import registered_name
from psiforge._src.surrogates.tasks import DEFAULT_TASK, find_task
from psiforge._src.surrogates.tasks.task import Task

CARD, WEIGHTS, ANSWERS = "card.json", "weights.safetensors", "answers.npz"
ARTIFACTS = {"onnx": "model.onnx", "torchscript": "model.pt", "tensorrt": "model.engine"}
GRAPH = ARTIFACTS["onnx"]


@dataclass(frozen=True)
class ModelFiles:
    card: Card
    content: dict[str, bytes]  # by the file's name

    @classmethod
    def read(cls, folder: Location) -> "ModelFiles":
        if not (folder / CARD).is_file():
            raise InputError(
                f"There is no model at {folder}: it has no {CARD}. Give a folder that psiforge "
                "train has finished, a registered model such as models:/spectral@champion, or "
                "a shipped one: wide or any-shape."
            )
        card = Card.of(read_versioned(folder / CARD, "model", FORMAT_VERSION))
        if "problem" not in card:  # release 0.1.0 named neither
            card.problem, card.task = card.dataset.problem_name, DEFAULT_TASK.name
        names = [WEIGHTS, ANSWERS, *(ARTIFACTS[target] for target in ARTIFACTS if target in card)]
        files = cls(card, {name: (folder / name).read_bytes() for name in names})
        for name, digest in files.hashes.items():
            if digest != card.sha256.get(name):
                raise InputError(
                    f"{folder / name} is not the file that its card describes. Copy it again."
                )
        refuse_external_data(files.content.get(GRAPH, b""), folder / GRAPH)
        return files

    def write(self, folder: Location) -> None:
        for name, content in self.content.items():
            (folder / name).write_bytes(content)
        self.write_card(folder)

    def write_card(self, folder: Location) -> None:
        header = {"kind": "model", "format_version": FORMAT_VERSION}
        (folder / CARD).write_json(header | self.card | {"sha256": self.hashes})

    def with_artifact(self, target: str, content: bytes, record: dict[str, Any]) -> "ModelFiles":
        return ModelFiles(
            self.card.replace(**{target: Artifact(**record)}),
            self.content | {ARTIFACTS[target]: content},
        )

    def without_exports(self) -> "ModelFiles":
        """As training left it: with no artifact but the graph."""
        return ModelFiles(
            Card(
                **{key: self.card[key] for key in self.card if ARTIFACTS.get(key, GRAPH) == GRAPH}
            ),
            {name: self.content[name] for name in (WEIGHTS, ANSWERS, GRAPH)},
        )

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {name: hashlib.sha256(file).hexdigest() for name, file in self.content.items()}

    @cached_property
    def answers(self) -> ReferenceOutputs:
        return ReferenceOutputs.from_bytes(self.content[ANSWERS])

    @property
    def checked(self) -> bool:
        """Whether the artifacts hold the error check. In format 1 they test only the range."""
        return self.card.format_version > 1

    @property
    def name(self) -> str:
        return registered_name(self.card.architecture)

    @property
    def encoding(self) -> str:
        return self.card.recipe.encoding

    @property
    def task(self) -> Task:
        return find_task(self.card.task)

    @cached_property
    def spec(self) -> InputSpec:
        card = self.card
        problem = stored_problem(card.problem)
        return InputSpec(problem, card.inputs, card.fixed, card.trained_range, card.grid)

    def example_rows(self, count: int) -> Floats:
        """Inputs of some training cases, which repeat if more are wanted than are stored."""
        stored = np.load(io.BytesIO(self.content[ANSWERS]), allow_pickle=False).get("examples")
        if stored is None:  # release 0.1.0 stored none, and trained only on spaces
            space = self.card.dataset.drawn_from()
            assert space
            return self.task.rows(self.spec, space.examples(count))
        return stored[np.arange(count) % len(stored)]

    def examples(self, count: int) -> CaseTable:
        """The same, as cases."""
        spec, rows = self.spec, self.example_rows(count)
        fixed = np.tile(list(spec.fixed.values()), (count, 1))
        return spec.problem.table.from_array(np.c_[rows, fixed], [*spec.inputs, *spec.fixed])
