"""Finding a model by what the user calls it."""

from deploy.files import ModelFiles
from deploy.model import Model
from factory.storage import Location, PathLike


def load(source: PathLike | Location | Model) -> Model:
    """A model from its folder, or a registered one: models:/NAME@ALIAS or models:/NAME/VERSION."""
    if isinstance(source, Model):
        return source
    if str(source).startswith("models:"):
        from deploy.registry import download  # MLflow is slow to import

        return Model(download(str(source)))
    return Model(ModelFiles.read(Location.of(source)))
