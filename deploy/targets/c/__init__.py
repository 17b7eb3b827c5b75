"""C99 that needs only libm, for a control system."""

from functools import partial
from typing import TYPE_CHECKING

from psiforge._base.progress import announce
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.outputs.selection import MAP, Selection
from psiforge._src.deploy.runtimes.runtime import Runtime, UnavailableError
from psiforge._src.deploy.runtimes.verification import TIMED_SECONDS
from psiforge._src.deploy.targets.c.names import identifier
from psiforge._src.deploy.targets.target import Definition, Target, TimedRuntimes

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.surrogate import Surrogate


class C(Target):
    """A header, one source file with the weights, and a program that checks and times them."""

    name, file = "c", "model.c"
    libraries = ("psiforge",)
    loadable = False  # a stored source is code, so we compile only what we just wrote
    precisions, names_its_code = ("float32",), True

    def check(self, precision: str, selection: Selection, name: str | None) -> None:
        super().check(precision, selection, name)
        if name is not None:
            identifier(name)

    def export(self, files: ModelFiles, definition: Definition, precision: str) -> ModelFiles:
        return self.export_outputs(files, definition, MAP)

    def export_outputs(
        self,
        files: ModelFiles,
        definition: Definition,
        selection: Selection,
        name: str | None = None,
    ) -> ModelFiles:
        from psiforge._src.deploy.targets.c.building import BuiltProgram
        from psiforge._src.deploy.targets.c.sources import Sources

        reference = self.reference(files, definition, selection)
        sources = Sources(files, selection, reference.graph, name)
        content = sources.of_model() | sources.selftest(reference)
        files = self.added(files, content, "float32", selection, target_gpu="none", **sources.facts)
        try:
            program = BuiltProgram(content, reference.graph)
        except UnavailableError as error:
            announce(f"The C is written, but could not be checked here. {error}")
            return files
        measured = reference.measure(program, self.file)
        measured |= {"latency": program.latency(reference.rows[:1], TIMED_SECONDS)}
        measured["libraries"] = files.artifacts[self.name].libraries | program.compiler
        return files.with_artifact(self.name, files.artifacts[self.name] | measured)

    def open(self, files: ModelFiles) -> Runtime:
        """The map, from C that is written anew."""
        from psiforge._src.deploy.targets.c.building import CRuntime

        return CRuntime(files)

    def timed_runtimes(self, files: ModelFiles, surrogate: "Surrogate | None") -> TimedRuntimes:
        return {self.name: partial(self.open, files)}
