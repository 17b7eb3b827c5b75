"""psiforge deploy."""

from typing import TYPE_CHECKING, Any

from deploy.answers import TOLERANCES
from deploy.files import ARTIFACTS, WEIGHTS
from deploy.loading import Source, model_files
from deploy.model import Model
from factory.checks import check_choice
from factory.folders import claimed
from factory.storage import Location, PathLike
from psiforge.workflows.outputs import output_folder

if TYPE_CHECKING:
    from surrogates.models.architecture import Architecture


def deploy(
    model: Source,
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
        from deploy.artifacts import build
        from deploy.registry import attach_artifact
        from surrogates.tracking_errors import failing_plainly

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
