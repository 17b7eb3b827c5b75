"""The interface of a kind of artifact."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from psiforge._base.checks import check_choice
from psiforge._base.errors import ExportError, InputError
from psiforge._src.deploy.format.card import Artifact
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.format.migration import upgraded
from psiforge._src.deploy.format.reference_outputs import BUILD_CASES, TOLERANCES, ReferenceOutputs
from psiforge._src.deploy.outputs.selection import MAP, Selection
from psiforge._src.deploy.runtimes.backend import Backend
from psiforge._src.deploy.runtimes.runtime import Runtime
from psiforge._src.deploy.runtimes.verification import UNVERIFIED, measure
from psiforge._src.surrogates.models import ARCHITECTURES

if TYPE_CHECKING:
    from psiforge._src.deploy.outputs.verification import Reference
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
    precisions = tuple(TOLERANCES)
    names_its_code = False  # whether a user may choose how its identifiers start

    def build(
        self,
        files: ModelFiles,
        precision: str = "float32",
        architecture: "str | type[Architecture] | None" = None,
        selection: Selection = MAP,
        name: str | None = None,
    ) -> ModelFiles:
        """The model in today's format, with this artifact in place of any that `deploy` added.

        Args:
            files: The model.
            precision: Of the network: float32 or float16.
            architecture: The model's class again, if it is a user's own.
            selection: What the artifact is to give.
            name: How its identifiers start, if it `names_its_code`.

        Raises:
            ExportError: If the artifact can't be built, or misses the torch definition.
        """
        from psiforge._src.deploy.format.definition import restore  # torch is slow to import

        files = upgraded(files.without_exports())
        definition = partial(restore, files, architecture)
        if selection == MAP and not self.names_its_code:
            return self.export(files, definition, precision)
        from psiforge._src.deploy.outputs.errors import with_output_errors
        from psiforge._src.deploy.targets.onnx import Onnx

        files = with_output_errors(Onnx().export(files, definition, precision), selection)
        return self.export_outputs(files, definition, selection, name)

    def check(self, precision: str, selection: Selection, name: str | None) -> None:
        """Refuse what `build` can't do, before any work is done."""
        check_choice("precision", precision, tuple(TOLERANCES))
        if precision not in (self.precisions if selection == MAP else ("float32",)):
            what = f"the target {self.name}" if selection == MAP else "chosen outputs"
            raise InputError(f"There is no {precision} for {what}. Leave the precision out.")
        if name is not None and not self.names_its_code:
            raise InputError(f"The target {self.name} takes no name. Leave it out.")

    def export_outputs(
        self,
        files: ModelFiles,
        definition: Definition,
        selection: Selection,
        name: str | None = None,
    ) -> ModelFiles:
        """As `export`, for a float32 artifact that is made of the `reference`'s graph."""
        raise InputError(f"The target {self.name} gives only the map. Leave the outputs out.")

    def reference(
        self, files: ModelFiles, definition: Definition, selection: Selection
    ) -> "Reference":
        """The graph of those outputs, with cases to check it on."""
        from psiforge._src.deploy.format.definition import on_cpu  # torch is slow to import
        from psiforge._src.deploy.outputs.verification import Reference

        answers = files.answers  # which spare a user from giving their own class again
        if files.card.architecture in ARCHITECTURES:
            rows = Reference.rows_for(files, selection)
            answers = ReferenceOutputs.of(on_cpu(definition()).results, rows, files.spec)
        return Reference(files, selection, answers)

    @abstractmethod
    def export(self, files: ModelFiles, definition: Definition, precision: str) -> ModelFiles:
        """The model with this artifact added, usually by `added` and then `verified`."""

    @abstractmethod
    def timed_runtimes(self, files: ModelFiles, surrogate: "Surrogate | None") -> TimedRuntimes:
        """The rows of `bench`, by name. There is no definition for a user's own class."""

    def variant(self, record: Artifact) -> str | None:
        """What tells apart builds of one model that the registry must keep side by side."""
        return "-".join(record.outputs or ()) if record.has_chosen_outputs else None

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
        self,
        files: ModelFiles,
        content: dict[str, bytes],
        precision: str,
        selection: Selection | None = None,
        **facts: Any,
    ) -> ModelFiles:
        """The model with this artifact's files, by name, and a record that says it has not run."""
        record: dict[str, Any] = {
            "file": self.file,
            "precision": precision,
            "libraries": {name: version(name) for name in self.libraries},
            "target_gpu": "any, or none",
        }
        if others := [name for name in content if name != self.file]:
            record["other_files"] = others
        if selection:
            record["inputs"] = [*files.spec.inputs, *selection.field_input(files.spec)]
            record["outputs"] = selection.results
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
