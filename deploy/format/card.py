"""A model's card. docs/deployment.md describes the format."""

from typing import Any

from psiforge._base.records import Record
from psiforge._src.factory.dataset.manifest import TrainingData
from psiforge._src.factory.problems.problem import Extent
from psiforge._src.surrogates.evaluation.metrics import Score

FORMAT_VERSION = 2


class TrainingRecipe(Record):
    """How a model was trained. It also reads as a dictionary."""

    name: str  # tuned, paper, or the encoding and the optimiser
    encoding: str
    optimiser: str
    epochs: int
    batch_size: int  # over all workers
    learning_rate: float  # at its peak
    seed: int
    subset: int | None  # if it trained on only so many of the first training cases


class Artifact(Record):
    """What was measured of a file that runs the model. It also reads as a dictionary."""

    file: str
    other_files: list[str] | None = None  # if the artifact has several
    precision: str
    libraries: dict[str, str]  # the version of each that built it
    target_gpu: str
    verified: bool  # whether it has run, and reproduced the torch definition
    measured_on: str | None
    rel_l2_against_torch: float | None
    latency: dict[str, float] | None  # `median_us`, `p99_us` and `worst_us` of one case


class InitialModel(Record):
    """The model whose weights a training started from. It also reads as a dictionary."""

    source: str  # as it was given
    weights_sha256: str


class Card(Record):
    """What a model is, how it was trained and how good it is. It also reads as a dictionary."""

    format_version: int = FORMAT_VERSION
    psiforge: str  # the version that made it
    problem: str  # the kind of case that it takes, and where its labels came from
    task: str
    architecture: str  # one of ours, or package:Class
    code: str | None  # a fingerprint, for a class of the user's own
    width: int
    parameter_count: int
    recipe: TrainingRecipe
    inputs: list[str]  # the names of an input row's columns
    fixed: dict[str, float]  # the parameters that did not vary, and are no inputs
    trained_range: Extent
    grid: list[int]  # the output's points in R and Z
    workers: int
    device: str  # that it was trained on: cpu or cuda
    dataset: TrainingData
    init: InitialModel | None = None
    loss: str | None = None  # the name of a user's own
    onnx: Artifact  # each other artifact stands under its target's name
    scores: dict[str, Score]  # by the split
    derived_errors: dict[str, Any] | None = None  # of q and l_i, and the `count` of their cases
    history: list[
        dict[str, float]
    ]  # the losses, the validation error and the seconds of each epoch
    sha256: dict[str, str]  # of each file

    @property
    def training_cases(self) -> int:
        """How many cases it was trained on."""
        return self.recipe.subset or self.dataset.count_trained()
