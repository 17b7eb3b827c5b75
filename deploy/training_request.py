"""What a user asks to be trained, checked as far as it can be before torch is imported."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from psiforge._base.checks import check_choice
from psiforge._base.errors import InputError
from psiforge._base.processes.privacy import without_credentials
from psiforge._src.deploy.format.card import InitialModel
from psiforge._src.deploy.format.files import WEIGHTS, ModelFiles
from psiforge._src.deploy.loading import ModelSource, model_files
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.encodings.traits import ENCODINGS
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.models import ARCHITECTURES, architecture_name, find_architecture
from psiforge._src.surrogates.tasks import DEFAULT_TASK, find_task
from psiforge._src.surrogates.training.recipe import RECIPES, Recipe, checked_budget

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.architecture import Architecture
    from psiforge._src.surrogates.models.surrogate import ModelConfig
    from psiforge._src.surrogates.training.loop import Customisation
    from psiforge._src.surrogates.training.losses import UserLoss

_OPTIONS = ("task", "init", "loss")
_FINE_TUNING_SHARE = 0.25  # of the usual rate, which would undo what the model has learned
_PROBE_CASES = 3  # on which a user's loss is tried


class TrainingRequest:
    """The arguments are those of `train`. `settings` has the changes to the recipe."""

    def __init__(
        self,
        architecture: "str | type[Architecture]",
        dataset: Dataset,
        task: str,
        recipe: str,
        settings: dict[str, Any],
        parameters: float | None,
        init: ModelSource | None,
        loss: Callable[..., Any] | str | None,
    ) -> None:
        self._architecture, self.architecture_name = architecture, architecture_name(architecture)
        self.dataset, self._task, self._given_loss = dataset, find_task(task), loss
        for split in ("train", "validation"):
            dataset.shards_of(split)
        dataset.check_sizes()
        check_choice("recipe", recipe, tuple(RECIPES))
        self._budget = None if parameters is None else checked_budget(parameters)
        self._init, self._init_name = None if init is None else model_files(init), str(init)
        usual = self._task.encodings(dataset.problem)[0] if recipe == "tuned" else None
        usual = self._init.encoding if self._init else usual
        settings = settings | {"encoding": settings["encoding"] or usual}
        cases = dataset.summary().splits["train"]
        self.recipe = Recipe.of(self.architecture_name, cases, recipe, **settings)
        if self._init and settings["learning_rate"] is None:
            rate = _FINE_TUNING_SHARE * self.recipe.learning_rate
            self.recipe = replace(self.recipe, learning_rate=rate)
        self._spec = self._spec_from(self._init) if self._init else self._spec_for()

    @cached_property
    def config(self) -> "ModelConfig":
        """The model but for its weights."""
        from psiforge._src.surrogates.models.surrogate import ModelConfig

        architecture, rest = find_architecture(self._architecture), (self._spec, self._task)
        if self._init:
            return ModelConfig(architecture, self._init.card.width, self.recipe.encoding, *rest)
        return ModelConfig.for_budget(architecture, self._budget, self.recipe.encoding, *rest)

    @cached_property
    def plan(self) -> dict[str, Any]:
        """Everything that decides the weights."""
        plan: dict[str, Any] = {"kind": "model", "architecture": self.architecture_name}
        plan["dataset_hash"] = self.dataset.hash
        if self.architecture_name not in ARCHITECTURES:
            from psiforge._src.deploy.format.packaging import checked_fingerprint

            plan["code"] = checked_fingerprint(self.config, self.dataset)
        return plan | asdict(self.recipe) | {"parameters": self._budget} | self._optional_plan()

    @property
    def identity(self) -> dict[str, Any]:
        """The plan without its unused options, so that each release names a folder alike."""
        return {key: each for key, each in self.plan.items() if each or key not in _OPTIONS}

    def customisation(self) -> "Customisation":
        """The initial weights and the loss. Weights that don't fit their class are refused."""
        from psiforge._src.deploy.format.definition import restore
        from psiforge._src.surrogates.training.loop import Customisation

        weights = restore(self._init, self._architecture).state_dict() if self._init else None
        return Customisation(weights, self._loss)

    def facts(self) -> dict[str, Any]:
        """What the model's card says of this request."""
        facts = {"code": self.plan.get("code"), "dataset": self.dataset.identity}
        if self._init:
            source = without_credentials(self._init_name)
            facts["init"] = InitialModel(source=source, weights_sha256=self._init.hashes[WEIGHTS])
        return facts | ({"loss": self._loss.name} if self._loss else {})

    def _optional_plan(self) -> dict[str, Any]:
        return {
            "task": None if self._task == DEFAULT_TASK else self._task.name,
            "init": self._init and self._init.hashes[WEIGHTS],
            "loss": self._loss and self._loss_fingerprint(self._loss),
        }

    @cached_property
    def _loss(self) -> "UserLoss | None":
        if self._given_loss is None:
            return None
        from psiforge._src.surrogates.training.losses import UserLoss

        return UserLoss(self._given_loss)

    def _loss_fingerprint(self, loss: "UserLoss") -> str:
        import torch

        from psiforge._src.surrogates.training.losses import LossContext

        model, (cases, psi) = self.config.initial(0), next(self.dataset.read("train"))
        rows = torch.from_numpy(self._task.rows(self._spec, cases[:_PROBE_CASES]))
        labels = torch.tensor(psi[:_PROBE_CASES, *model.encoding.sampled])
        return loss.fingerprint(labels, LossContext.of(model.encoding, model.tensors(rows)))

    def _spec_for(self, inputs: list[str] | None = None) -> InputSpec:
        data = self.dataset
        return self._task.input_spec(data, data.grid, self.recipe.encoding, inputs or ())

    def _spec_from(self, init: ModelFiles) -> InputSpec:
        """The inputs of a model that starts from another, if it can."""
        name, card, theirs = without_credentials(self._init_name), init.card, init.spec
        asked = {
            "architecture": (self.architecture_name, card.architecture),
            "task": (self._task.name, card.task),
            "encoding": (self.recipe.encoding, init.encoding),
            "parameters": (self._budget or card.parameter_count, card.parameter_count),
        }
        for key, (ours, its) in asked.items():
            if ours != its:
                raise InputError(f"{key} = {ours}, but {name} has {its}. Give that, or no init.")
        if theirs.problem.table is not self.dataset.problem.table:
            raise InputError(
                f"{name} is for {theirs.problem.description}, and {self.dataset} for "
                f"{self.dataset.problem.description}. Start from a model of the data's kind: "
                "wide for the nine parameters, or any-shape for other cases."
            )
        spec = self._spec_for(theirs.inputs)
        if new := [each for each in spec.inputs if each not in theirs.inputs]:
            raise InputError(f"{new[0]} varies in the data, and is no input of {name}. Train anew.")
        traits = ENCODINGS[init.encoding]
        fits_grid = traits.any_grid or spec.grid == theirs.grid
        if not (fits_grid and (traits.scaled or spec.trained_range == theirs.trained_range)):
            raise InputError(
                f"{name} has the {init.encoding} encoding, which is tied to its grid"
                f"{'' if traits.scaled else ' and its range'}. Give it data with the same, or "
                "train anew."
            )
        return spec
