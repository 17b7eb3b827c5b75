"""psiforge models."""

from psiforge._base.records import Record
from psiforge._base.storage.relocation import registry_exists
from psiforge._base.storage.uri_secrets import public_part
from psiforge._base.storage.workspace import tracking_server, workspace


class RegisteredVersion(Record):
    """One version of a registered model. It also reads as a dictionary.

    Attributes:
        name: The registered model's name.
        version: The version's number.
        uri: Its address for `load`, as models:/NAME/VERSION.
        aliases: Such as champion.
        architecture: The network's. This and the next five are None if the version's files are
            gone.
        space: The name of its training data: a preset's, or else the dataset's own. It says so if
            the data are imported or combined.
        training_cases: How many cases it was trained on.
        grid: The points of its fields, in R and Z.
        error: Its mean relative L2 error, as a fraction.
        split: Where that was measured: test, or validation if the data had no test cases.
        artifacts: onnx, and each target that it was deployed for, as in torchscript-float16.
    """

    name: str
    version: int
    uri: str
    aliases: list[str]
    architecture: str | None
    space: str | None
    training_cases: int | None
    grid: list[int] | None
    error: float | None
    split: str | None
    artifacts: list[str]


class ModelsResult(Record):
    """What `models` returns. It also reads as a dictionary.

    Attributes:
        registry: The workspace's folder, or the address of your own MLflow.
        models: Every version, by name and number.
    """

    registry: str
    models: list[RegisteredVersion]


def models() -> ModelsResult:
    """List the versions in the registry. This does not create a workspace.

    Returns:
        Each version's name, number, aliases, training data, error and artifacts.

    Raises:
        ServiceError: If MLflow fails.

    Example:
        >>> import psiforge as pf
        >>> champions = [each.uri for each in pf.models().models if "champion" in each.aliases]
    """
    rows = []
    if registry_exists():
        from psiforge._src.deploy.registry import listing  # MLflow is slow to import

        rows = listing.registered_versions()
    registry = public_part(server) if (server := tracking_server()) else str(workspace())
    return ModelsResult.of({"registry": registry, "models": rows})
