"""The error checks that are the same for all weights, exported once for any grid."""

from pathlib import Path

from psiforge._src.factory.equilibrium.limits import PARAMETERS
from psiforge._src.factory.problems.shapes import SHAPE_INPUTS

COLUMNS = {
    "plain": [*PARAMETERS, "beta0"],
    "general": [*PARAMETERS, "beta0", "hollow"],
    "shapes": SHAPE_INPUTS,
}
FILES = {kind: Path(__file__).with_name(f"{kind}.onnx") for kind in COLUMNS}
