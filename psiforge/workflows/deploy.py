"""psiforge deploy."""

from typing import Any

from deploy.files import GRAPH, WEIGHTS
from deploy.loading import load
from deploy.model import Model
from factory.equilibrium.limits import check_choice
from factory.storage import Location, PathLike, check_folder, claim_folder
from psiforge.workflows.outputs import output_folder
from surrogates.models import ARCHITECTURES

_TARGETS = ("onnx",)


def deploy(
    model: PathLike | Model, target: str = "onnx", out: PathLike | Location | None = None
) -> dict[str, Any]:
    """Build a runtime from a model's weights, check it against torch, and write it to a folder.

    If the model is registered, the result is also stored with its version.
    """
    check_choice("target", target, _TARGETS)
    files = load(model).files
    plan = {"kind": "deployment", "target": target, "weights_sha256": files.hashes[WEIGHTS]}
    folder = output_folder(out, "deployments", f"{files.name}-{target}", plan)
    check_folder(folder, plan)

    # Torch and MLflow take seconds to import, so bad input is refused before they are.
    from deploy.onnx_export import restore, with_onnx
    from deploy.registry import attach_deployment

    # A card must not choose what is imported, so a user's own class keeps its checked graph.
    if files.card["architecture"] in ARCHITECTURES:
        files = with_onnx(files, restore(files))
    claim_folder(folder, plan)
    files.write(folder)
    return {
        "path": str(folder),
        "graph": str(folder / GRAPH),
        "inputs": files.card["inputs"],
        "rel_l2_against_torch": files.card[target]["rel_l2_against_torch"],
        "uri": attach_deployment(files, target),
    }
