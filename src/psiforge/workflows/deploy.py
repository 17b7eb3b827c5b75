"""psiforge deploy."""

from typing import TYPE_CHECKING, Any

from psiforge._base.checks import check_choice
from psiforge._base.storage.folders import claimed
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import output_folder
from psiforge._src.deploy.format.files import ARTIFACTS, WEIGHTS
from psiforge._src.deploy.format.reference_outputs import TOLERANCES
from psiforge._src.deploy.loading import ModelSource, model_files
from psiforge._src.deploy.model import Model

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.architecture import Architecture


def deploy(
    model: ModelSource,
    target: str = "onnx",
    out: PathLike | Location | None = None,
    precision: str = "float32",
    architecture: "str | type[Architecture] | None" = None,
) -> dict[str, Any]:
    """Build an artifact, check it, write it to a folder, and store it with the model's version.

    For a class of your own, torchscript and float16 need that `architecture` again.
    """
    check_choice("target", target, tuple(ARTIFACTS))
    check_choice("precision", precision, tuple(TOLERANCES))
    files = Model(model_files(model)).files  # whose graph has thereby been checked here
    plan = {"kind": "deployment", "target": target, "precision": precision}
    plan["weights_sha256"] = files.hashes[WEIGHTS]
    folder = output_folder(out, "deployments", f"{files.name}-{target}", plan)
    with claimed(folder, plan):
        # Torch and MLflow take seconds to import, so bad input is refused before they are.
        from psiforge._src.deploy.registry.versions import attach_artifact
        from psiforge._src.deploy.targets.artifacts import build
        from psiforge._src.surrogates.tracking.errors import failing_plainly

        deployed = build(files, target, precision, architecture)
        deployed.write(folder)
        with failing_plainly(folder):
            uri = attach_artifact(deployed, target, files)
    return deployed.card[target] | {
        "target": target,
        "path": str(folder),
        "artifact": str(folder / ARTIFACTS[target]),
        "inputs": files.card["inputs"],
        "uri": uri,
    }
