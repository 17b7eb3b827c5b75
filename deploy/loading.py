"""Finding a model by what the user calls it."""

from collections.abc import Callable
from contextlib import suppress

from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.deploy import shipped
from psiforge._src.deploy.format.files import CARD, ModelFiles
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.targets.verification import measure

ModelSource = PathLike | Location | Model


def load(source: ModelSource | None = None, runtime: str | None = None) -> Model:
    """The shipped model; or one by its name, its folder, models:/NAME@ALIAS or models:/NAME/3.

    `runtime` is onnx (the default), tensorrt, or cuda for compiled torch on a GPU. One that misses
    the model's stored answers is refused. An engine is native code, so ask for tensorrt only with
    a model that you trust.
    """
    if isinstance(source, Model) and runtime is None:
        return source
    files, store = _find(shipped.FOLDERS[shipped.DEFAULT] if source is None else source, runtime)
    model = Model(files, runtime or "onnx")
    if runtime == "tensorrt" and not (record := files.card[runtime])["verified"]:
        record |= measure(model.runtime, files.answers, runtime, record["precision"], InputError)
        with suppress(OSError):  # a read-only copy is checked on every load all the same
            store(files)
    return model


def model_files(source: ModelSource) -> ModelFiles:
    """What `load` would run, for a caller that does not run it."""
    return _find(source, None)[0]


def _find(
    source: ModelSource, runtime: str | None
) -> tuple[ModelFiles, Callable[[ModelFiles], object]]:
    """The files, and how to store a changed card where they came from."""
    if isinstance(source, Model):
        return source.files, lambda _: None
    if str(source).startswith("models:"):
        from psiforge._src.deploy.registry.versions import (  # MLflow is slow to import
            attach_artifact,
            download,
        )

        files = download(str(source), "tensorrt" if runtime == "tensorrt" else None)
        return files, lambda changed: attach_artifact(changed, "tensorrt")
    folder = Location.of(source)
    # A model of the user's own in a folder of that name must not be passed over.
    if isinstance(source, str) and source in shipped.FOLDERS and not (folder / CARD).is_file():
        folder = Location.of(shipped.FOLDERS[source])
    return ModelFiles.read(folder), lambda changed: changed.write_card(folder)
