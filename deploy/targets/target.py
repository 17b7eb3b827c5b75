"""The interface of a kind of artifact."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from psiforge._base.errors import ExportError, InputError
from psiforge._src.deploy.format.card import Artifact
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.format.migration import upgraded
from psiforge._src.deploy.format.reference_outputs import BUILD_CASES, ReferenceOutputs
from psiforge._src.deploy.runtimes.backend import Backend
from psiforge._src.deploy.runtimes.runtime import Runtime
from psiforge._src.deploy.runtimes.verification import UNVERIFIED, measure

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.architecture import Architecture
    from psiforge._src.surrogates.models.surrogate import Surrogate

type Definition = Callable[[], "Surrogate"]  # restores the torch definition, if that is needed
type TimedRuntimes = dict[str, Callable[[], Runtime]]


class Target(Backend):
    """A kind of artifact: how its files are built from the torch definition, and how they open.

    A new one is a subclass and an entry in `TARGETS`. `load` imports every target's module, so
    each imports torch and its own library only within its methods.
    """

    file: str  # the artifact's main file
    libraries: tuple[str, ...] = ("torch",)  # the packages whose versions go on the card
    loadable = True  # whether `load` offers it as a runtime
    needs_deployment = True

    def build(
        self,
        files: ModelFiles,
        precision: str = "float32",
        architecture: "str | type[Architecture] | None" = None,
    ) -> ModelFiles:
        """The model in today's format, with this artifact in place of any that `deploy` added.

        Args:
            files: The model.
            precision: Of the network: float32 or float16.
            architecture: The model's class again, if it is a user's own.

        Raises:
            ExportError: If the artifact can't be built, or misses the torch definition.
        """
        from psiforge._src.deploy.format.definition import restore  # torch is slow to import

        files = upgraded(files.without_exports())
        return self.export(files, partial(restore, files, architecture), precision)

    @abstractmethod
    def export(self, files: ModelFiles, definition: Definition, precision: str) -> ModelFiles:
        """The model with this artifact added, usually by `added` and then `verified`."""

    @abstractmethod
    def timed_runtimes(self, files: ModelFiles, surrogate: "Surrogate | None") -> TimedRuntimes:
        """The rows of `bench`, by name. There is no definition for a user's own class."""

    def variant(self, record: Artifact) -> str | None:
        """What tells apart builds of one model that the registry must keep side by side."""
        return None

    def precision(self, files: ModelFiles) -> str:
        return files.artifacts[self.name].precision

    def stored(self, files: ModelFiles) -> bytes:
        """The main file. Raises InputError if the model was not deployed for this target."""
        if self.name not in files.artifacts:
            raise InputError(
                f"This model has no {self.file}. Run psiforge deploy with --target {self.name}."
            )
        return files.content[self.file]

    def added(
        self, files: ModelFiles, content: dict[str, bytes], precision: str, **facts: Any
    ) -> ModelFiles:
        """The model with this artifact's files, by name, and a record that says it has not run."""
        record = {
            "file": self.file,
            "precision": precision,
            "libraries": {name: version(name) for name in self.libraries},
            "target_gpu": "any, or none",
        }
        if others := [name for name in content if name != self.file]:
            record["other_files"] = others
        return files.with_artifact(self.name, record | facts | UNVERIFIED, content)

    def verified(self, files: ModelFiles, surrogate: "Surrogate | None" = None) -> ModelFiles:
        """Run the artifact, and record its error and its latency.

        It must match the definition on many cases, or without that, the model's stored answers.
        """
        from psiforge._src.deploy.format.definition import on_cpu  # torch is slow to import

        answers, record = files.answers, files.artifacts[self.name]
        if surrogate is not None:
            rows = files.example_rows(BUILD_CASES)
            answers = ReferenceOutputs.of(on_cpu(surrogate).results, rows, files.spec)
        measured = measure(self.open(files), answers, self.file, record.precision, ExportError)
        return files.with_artifact(self.name, record | measured)
