"""psiforge deploy."""

from typing import TYPE_CHECKING

from psiforge._base.checks import check_choice
from psiforge._base.storage.folders import claimed
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import output_folder
from psiforge._src.deploy.format.card import Artifact
from psiforge._src.deploy.format.files import WEIGHTS
from psiforge._src.deploy.format.reference_outputs import TOLERANCES
from psiforge._src.deploy.loading import ModelSource, model_files, registry_uri
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.targets import DEFAULT_TARGET, find_target

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.architecture import Architecture


class DeployResult(Artifact):
    """What `deploy` built, and what was measured of it. It also reads as a dictionary.

    Attributes:
        target: The kind of artifact.
        path: The deployed folder, which `load` opens.
        artifact: The artifact's main file in that folder.
        inputs: The names of an input row's columns.
        uri: The version in the registry that it is stored with, as models:/NAME/VERSION.
        precision: float32 or float16.
        verified: Whether it has run here, and reproduced the torch definition.
        rel_l2_against_torch: Its worst relative L2 difference from that, if it has run.
        latency: `median_us`, `p99_us` and `worst_us` of one case [µs], if it has run.
    """

    target: str
    path: str
    artifact: str
    inputs: list[str]
    uri: str


def deploy(
    model: ModelSource,
    target: str = DEFAULT_TARGET.name,
    out: PathLike | Location | None = None,
    precision: str = "float32",
    architecture: "str | type[Architecture] | None" = None,
) -> DeployResult:
    """Build an artifact, check it, write it to a folder, and store it with the model's version.

    Args:
        model: Whatever `load` takes.
        target: onnx, torchscript or tensorrt.
        out: A new folder. By default it is in the workspace.
        precision: Of the network: float32, or float16, which may be off by up to 1e-2.
        architecture: The model's class again, if it is your own. Only torchscript and float16
            need it.

    Returns:
        Where the artifact is, its difference from the torch definition, and its latency.

    Raises:
        InputError: If there is no such model or target, or the target's library is missing.
        ExportError: If the artifact can't be built, or misses the torch definition.
        ServiceError: If MLflow fails. The folder is complete all the same.
    """
    kind = find_target(target)
    check_choice("precision", precision, tuple(TOLERANCES))
    files = Model(model_files(model)).files  # opening the model checks its graph on this machine
    plan = {"kind": "deployment", "target": target, "precision": precision}
    plan["weights_sha256"] = files.hashes[WEIGHTS]
    folder = output_folder(out, "deployments", f"{files.name}-{target}", plan)
    with claimed(folder, plan):
        # MLflow takes seconds to import, so bad input is refused before it is.
        from psiforge._src.deploy.registry.versions import attach_artifact
        from psiforge._src.surrogates.tracking.errors import failing_plainly

        deployed = kind.build(files, precision, architecture)
        deployed.write(folder)
        with failing_plainly(folder):
            uri = attach_artifact(deployed, kind, files, registry_uri(model))
    return DeployResult(
        **deployed.artifacts[target],
        target=target,
        path=str(folder),
        artifact=str(folder / kind.file),
        inputs=files.card.inputs,
        uri=uri,
    )
