"""A model's card. docs/registry.md describes the format."""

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
    """What was measured of a file that runs the model. It also reads as a dictionary.

    Attributes:
        file: The name of the artifact's main file.
        other_files: The names of its other files, if it has several.
        inputs: The names of its input's columns, if its outputs were chosen or it is C.
        outputs: The names of those outputs, which its flag follows.
        precision: float32 or float16.
        libraries: The version of each library that built it.
        target_gpu: The GPUs that it is built for.
        verified: Whether it has run, and reproduced the torch definition.
        measured_on: The device on which it was checked and timed, if it has run.
        rel_l2_against_torch: Its worst relative L2 difference from the definition, if it has run.
        latency: `median_us`, `p99_us` and `worst_us` of one case [µs], if it has run.
    """

    file: str
    other_files: list[str] | None = None
    inputs: list[str] | None = None
    outputs: list[str] | None = None
    precision: str
    libraries: dict[str, str]
    target_gpu: str
    verified: bool
    measured_on: str | None
    rel_l2_against_torch: float | None
    latency: dict[str, float] | None

    @property
    def has_chosen_outputs(self) -> bool:
        """Whether it gives anything other than the flux map."""
        return self.outputs not in (None, ["psi"])


class InitialModel(Record):
    """The model whose weights a training started from. It also reads as a dictionary."""

    source: str  # as it was given
    weights_sha256: str


class Card(Record):
    """What a model is, how it was trained and how good it is. It also reads as a dictionary.

    Attributes:
        format_version: The version of the model's format.
        psiforge: The version of psiforge that made the model.
        problem: The kind of case that it takes, and where its labels came from.
        task: What its network sees and predicts.
        architecture: The name of one of ours, or package:Class.
        code: A fingerprint of the code, if the class is the user's own.
        width: The width with which the architecture was built.
        parameter_count: How many weights the network has.
        recipe: The settings of its training.
        inputs: The names of an input row's columns.
        fixed: The parameters that did not vary in its data, and are no inputs.
        trained_range: The range of the cases that it was trained on.
        grid: The output's points in R and Z.
        workers: How many workers trained it.
        device: What they trained on: cpu or cuda.
        dataset: The data that it was trained on.
        init: The model whose weights the training started from, if any.
        loss: The name of the user's own loss, if any.
        onnx: What was measured of its ONNX graph. Each other artifact is under its target's name.
        scores: Its Score on each split.
        derived_errors: The network's relative errors in q and l_i, and the count of their cases.
        output_errors: Each output's errors against the solver, in a shipped or a deployed model.
        history: The losses, the validation error and the seconds of each epoch. A study's
            winner may have several epochs to an entry, which then names its last as `epoch`.
        sha256: The hash of each of its files.
    """

    format_version: int = FORMAT_VERSION
    psiforge: str
    problem: str
    task: str
    architecture: str
    code: str | None
    width: int
    parameter_count: int
    recipe: TrainingRecipe
    inputs: list[str]
    fixed: dict[str, float]
    trained_range: Extent
    grid: list[int]
    workers: int
    device: str
    dataset: TrainingData
    init: InitialModel | None = None
    loss: str | None = None
    onnx: Artifact
    scores: dict[str, Score]
    derived_errors: dict[str, Any] | None = None
    output_errors: dict[str, Any] | None = None
    history: list[dict[str, float]]
    sha256: dict[str, str]

    @property
    def training_cases(self) -> int:
        """How many cases it was trained on."""
        return self.recipe.subset or self.dataset.count_trained()
