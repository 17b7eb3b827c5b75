"""Finding a model by what the user calls it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.deploy import shipped
from psiforge._src.deploy.format.files import CARD, ModelFiles
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.runtimes.backend import Backend
from psiforge._src.deploy.runtimes.verification import measure
from psiforge._src.deploy.targets import DEFAULT_TARGET, find_backend, find_target

ModelSource = PathLike | Location | Model


def load(source: ModelSource | None = None, runtime: str | None = None) -> Model:
    """Open a trained model.

    Args:
        source: A model's folder, models:/NAME@ALIAS or models:/NAME/VERSION in the registry, or a
            shipped model: "wide", which is the default, or "any-shape".
        runtime: onnx, tensorrt, or cuda for compiled torch on a GPU. By default the ONNX graph
            runs as machine code that the first call makes, which is quicker. An engine is native
            code, so ask for tensorrt only with a model that you trust.

    Returns:
        The model.

    Raises:
        InputError: If there is no such model, or the runtime misses its stored answers.

    Example:
        >>> import psiforge as pf
        >>> pf.load("wide").card.inputs[:5]
        ['R0', 'a', 'kappa', 'delta', 'Ip']
    """
    if isinstance(source, Model) and runtime is None:
        return source
    backend = find_backend(DEFAULT_TARGET.name if runtime is None else runtime)
    files, store = _find(shipped.FOLDERS[shipped.DEFAULT] if source is None else source, backend)
    model = Model(files, runtime)
    # An artifact that was built for another machine is measured when it first runs.
    if (record := files.artifacts.get(backend.name)) and not record.verified:
        measured = measure(model.runtime, files.answers, record.file, record.precision, InputError)
        files.card[backend.name] |= measured
        with suppress(OSError):  # a read-only copy is checked on every load all the same
            store(files)
    return model


def model_files(source: ModelSource) -> ModelFiles:
    """The files that `load` would open, for a caller that does not run them."""
    return _find(source, DEFAULT_TARGET)[0]


def registry_uri(source: ModelSource) -> str | None:
    """The source as a version's address, or None if it is a folder, a shipped name or a Model."""
    return str(source) if str(source).startswith("models:") else None


def _store_in_registry(uri: str, target: str, files: ModelFiles) -> None:
    from psiforge._src.deploy.registry.versions import attach_artifact  # MLflow is slow to import

    attach_artifact(files, find_target(target), files, uri)


def _find(
    source: ModelSource, backend: Backend
) -> tuple[ModelFiles, Callable[[ModelFiles], object]]:
    """The files, and a function that stores a changed card where they came from."""
    if isinstance(source, Model):
        return source.files, lambda _: None
    if uri := registry_uri(source):
        from psiforge._src.deploy.registry.storage import download  # MLflow is slow to import

        files = download(uri, backend.name if backend.needs_deployment else None)
        return files, partial(_store_in_registry, uri, backend.name)
    folder = Location.of(source)
    # A model of the user's own in a folder of that name must not be passed over.
    if isinstance(source, str) and source in shipped.FOLDERS and not (folder / CARD).is_file():
        folder = Location.of(shipped.FOLDERS[source])
    return ModelFiles.read(folder), lambda changed: changed.write_card(folder)
