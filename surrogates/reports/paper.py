"""What arXiv 2608.23217 reports: its Table 4, and its section 4.2. Errors are fractions."""

from typing import NamedTuple

PAPER_SPACES = ("iid", "ood")


class PaperRow(NamedTuple):
    """One architecture's figures."""

    train_l1: float
    train_l2: float
    minutes: int  # of training, on seven GPUs
    test_l1: float
    test_l2: dict[str, float]  # by parameter space
    parameters: int  # roughly


PAPER = {
    "mlp": PaperRow(0.00408, 0.00442, 324, 0.00411, {"iid": 0.00444, "ood": 0.078}, 100_000),
    "kan": PaperRow(0.00218, 0.00252, 4008, 0.00220, {"iid": 0.00253, "ood": 0.672}, 10_000),
    "fno": PaperRow(0.00233, 0.00262, 728, 0.00236, {"iid": 0.00266, "ood": 0.040}, 100_000),
    "cnn": PaperRow(0.00242, 0.00281, 762, 0.00246, {"iid": 0.00284, "ood": 0.043}, 100_000),
    "transformer": PaperRow(
        0.00188, 0.00230, 3035, 0.00201, {"iid": 0.00242, "ood": 0.058}, 100_000
    ),
}


def best_of_paper(space: str) -> dict[str, float | str]:
    """The lowest test error on one of its spaces, and the architecture that has it."""
    error, architecture = min((row.test_l2[space], name) for name, row in PAPER.items())
    return {"rel_l2": error, "architecture": architecture}


# Table 5: the time for one case, by our name for each runtime.
_RUNTIMES = ("torch", "torch, GPU", "torchscript, GPU", "onnx, GPU", "tensorrt, GPU")
MILLISECONDS = {
    name: dict(zip(_RUNTIMES, times, strict=False))
    for name, times in {
        "mlp": (2.8, 0.3, 0.2, 0.5, 0.2),
        "kan": (795, 2.0, 0.6, 8.7, 0.4),
        "fno": (642.1, 4.4, 3.5),
        "cnn": (26.8, 2.9, 1.8, 2.2, 0.7),
        "transformer": (3947.3, 6.2, 3.1, 6.36, 0.6),
    }.items()
}
SOLVER_MILLISECONDS = 10_200
