"""A model as it is stored: a card and its files. docs/registry.md has the format."""

import hashlib
import io
import re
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
GRAPH, GRAPH_RECORD = "model.onnx", "onnx"  # the artifact that every model has, and its card's key
WHOLE_GRAPH = "map.onnx"  # takes that graph in, where model.onnx has chosen outputs


@dataclass(frozen=True)
class ModelFiles:
    """A stored model, held in memory."""

    card: Card
    content: dict[str, bytes]  # by the file's name

    @classmethod
    def read(cls, folder: Location) -> "ModelFiles":
        """Read a model's folder. Raises InputError if a file is not as its card describes."""
        if not (folder / CARD).is_file():
            raise InputError(
                f"There is no model at {folder}: it has no {CARD}. Give a folder that psiforge "
                "train has finished, a registered model such as models:/spectral@champion, or "
                "a shipped one: wide or any-shape."
            )
        card = read_card(folder / CARD)
        files = cls(
            card, {name: (folder / name).read_bytes() for name in _file_names(card, folder)}
        )
        for name, digest in files.hashes.items():
            if digest != card.sha256.get(name):
                raise InputError(
                    f"{folder / name} is not the file that its card describes. Copy it again."
                )
        for name in {GRAPH, WHOLE_GRAPH} & files.content.keys():
            refuse_external_data(files.content[name], folder / name)
        return files

    def write(self, folder: Location) -> None:
        for name, content in self.content.items():
            (folder / name).write_bytes(content)
        self.write_card(folder)

    def write_card(self, folder: Location) -> None:
        header = {"kind": "model", "format_version": FORMAT_VERSION}
        (folder / CARD).write_json(header | self.card | {"sha256": self.hashes})

    def with_artifact(
        self, target: str, record: dict[str, Any], content: dict[str, bytes] | None = None
    ) -> "ModelFiles":
        """A copy with an artifact's record, and any of its files, added or replaced."""
        card = self.card.replace(**{target: Artifact(**record)})
        return ModelFiles(card, self.content | (content or {}))

    def without_exports(self) -> "ModelFiles":
        """The model as training left it, with no artifact but the graph."""
        exports = self.artifacts.keys() - {GRAPH_RECORD}
        card = Card(**{key: value for key, value in self.card.items() if key not in exports})
        card.onnx = Artifact.of(card.onnx.get("map", card.onnx))
        content = {name: self.content[name] for name in (WEIGHTS, ANSWERS)}
        return ModelFiles(card, content | {GRAPH: self.graph})

    @property
    def graph(self) -> bytes:
        """The ONNX graph that gives the flux map and the flag."""
        return self.content.get(WHOLE_GRAPH) or self.content[GRAPH]

    @property
    def artifacts(self) -> dict[str, Artifact]:
        """The record of each artifact, by its target's name."""
        return _artifacts(self.card)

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
        """The architecture's name, as a folder's name may hold it."""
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
        problem = stored_problem(card.problem, card.get("dataset", {}).get("machine"))
        kind = self.task.spec_type(problem)
        return kind(problem, card.inputs, card.fixed, card.trained_range, card.grid)

    def example_rows(self, count: int) -> Floats:
        """Inputs of some training cases, which repeat if more are wanted than are stored."""
        stored = self._stored("examples")
        if stored is None:  # release 0.1.0 stored none, and trained only on spaces
            space = self.card.dataset.drawn_from()
            assert space
            return self.task.rows(self.spec, space.examples(count))
        return stored[np.arange(count) % len(stored)]

    def examples(self, count: int) -> CaseTable:
        """Some training cases, which repeat if more are wanted than are stored."""
        if (cases := self._stored("cases")) is not None:
            return self.spec.problem.table(cases).repeated(count)
        spec, rows = self.spec, self.example_rows(count)
        fixed = np.tile(list(spec.fixed.values()), (count, 1))
        return spec.problem.table.from_array(np.c_[rows, fixed], [*spec.inputs, *spec.fixed])

    def _stored(self, name: str) -> Any:
        return np.load(io.BytesIO(self.content[ANSWERS]), allow_pickle=False).get(name)


def read_card(file: Location) -> Card:
    """A card of any format up to today's."""
    card = Card.of(read_versioned(file, "model", FORMAT_VERSION))
    if "problem" not in card:  # release 0.1.0 named neither
        card.problem, card.task = card.dataset.problem_name, DEFAULT_TASK.name
    return card


def _artifacts(card: Card) -> dict[str, Artifact]:
    """The card lists its own artifacts, so the format does not change with the table of targets."""
    records = {key: value for key, value in card.items() if isinstance(value, dict)}
    return {key: Artifact.of(record) for key, record in records.items() if "file" in record}


def _file_names(card: Card, folder: Location) -> list[str]:
    names = [WEIGHTS, ANSWERS, GRAPH]
    for record in _artifacts(card).values():
        names += [record.file, *(record.other_files or ())]
    for name in names:
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]*", name)):
            raise InputError(
                f"{folder / CARD} names {name!r}, which is no file in its folder. Copy it again."
            )
    return list(dict.fromkeys(names))
