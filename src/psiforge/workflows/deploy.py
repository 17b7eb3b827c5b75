"""psiforge deploy."""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from psiforge._base.storage.folders import claimed
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import output_folder
from psiforge._src.deploy.format.card import Artifact
from psiforge._src.deploy.format.files import WEIGHTS
from psiforge._src.deploy.loading import ModelSource, model_files, registry_uri
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.outputs.selection import MAP, Selection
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
    outputs: str | Sequence[str] | None = None,
    points: PathLike | ArrayLike | None = None,
    jacobian: bool = False,
    name: str | None = None,
) -> DeployResult:
    """Build an artifact, check it, write it to a folder, and store it with the model's version.

    Args:
        model: Whatever `load` takes.
        target: onnx, c, torchscript or tensorrt.
        out: A new folder. By default it is in the workspace.
        precision: Of the network: float32, or float16, which may be off by up to 1e-2.
        architecture: The model's class again, if it is your own. Only torchscript and float16
            need it.
        outputs: What the artifact gives beside its flag, as a list or with commas between: psi,
            which is the default, psi_axis, psi_boundary, axis, x_points, boundary, gaps, q95,
            q_axis, li3, beta_p, beta_N, stored_energy and volume.
        points: A table with the columns R and Z, or rows of both [m]. The artifact then gives
            psi_at, B_R and B_Z there, and the map only if `outputs` names it.
        jacobian: Whether it also gives each output's derivatives by the inputs.
        name: How the identifiers of the C start. By default they are unique to the model.

    Returns:
        Where the artifact is, its difference from the torch definition, and its latency.

    Raises:
        InputError: If there is no such model or target, or the target's library is missing.
        ExportError: If the artifact can't be built, or misses the torch definition.
        ServiceError: If MLflow fails. The folder is complete all the same.
    """
    kind = find_target(target)
    selection = Selection.of(outputs, points, jacobian)
    kind.check(precision, selection, name)
    files = Model(model_files(model)).files  # opening the model checks its graph on this machine
    selection.check(files.spec)
    plan = {"kind": "deployment", "target": target, "precision": precision}
    plan["weights_sha256"] = files.hashes[WEIGHTS]
    if selection != MAP or name is not None:
        plan |= {"outputs": ",".join(selection.results), "name": str(name)}
        plan["points_sha256"] = hashlib.sha256(repr(selection.points).encode()).hexdigest()
    folder = output_folder(out, "deployments", f"{files.name}-{target}", plan)
    with claimed(folder, plan):
        # MLflow takes seconds to import, so bad input is refused before it is.
        from psiforge._src.deploy.registry.versions import attach_artifact
        from psiforge._src.surrogates.tracking.errors import failing_plainly

        deployed = kind.build(files, precision, architecture, selection, name)
        deployed.write(folder)
        with failing_plainly(folder):
            uri = attach_artifact(deployed, kind, files, registry_uri(model))
    record: dict[str, Any] = {"inputs": files.card.inputs} | deployed.artifacts[target]
    return DeployResult(
        **record,
        target=target,
        path=str(folder),
        artifact=str(folder / kind.file),
        uri=uri,
    )
