"""The errors that section 4.3 of arXiv 2608.23217 quotes from its Figure 13, as fractions."""

from typing import NamedTuple

from psiforge._src.surrogates.reports.paper import PAPER


class PaperValue(NamedTuple):
    """An error that the paper states for one architecture at one size."""

    axis: str  # cases, or parameters
    size: int
    architecture: str
    error: str  # a column of the table of trials
    value: float


# At the two ends of each curve. Three sizes on ood are not named, and are taken to be those ends:
# the cnn's last, and both of the transformer's.
_ENDS = {"cases": (10_000, 60_000), "parameters": (10_000, 1_000_000)}
_AT_ENDS: dict[tuple[str, str], dict[str, tuple[float, ...]]] = {
    ("cases", "iid_rel_l1"): {
        "cnn": (1.04e-2, 2.46e-3),
        "fno": (7.23e-3,),
        "transformer": (4.23e-3, 2.01e-3),
    },
    ("cases", "ood_rel_l1"): {
        "cnn": (8.73e-2, 4.26e-2),
        "fno": (6.48e-2, 4.18e-2),
        "transformer": (6e-2, 6.48e-2),
    },
    ("parameters", "iid_rel_l1"): {
        "cnn": (3.035e-3, 1.928e-3),
        "fno": (2.739e-3, 1.566e-3),
        "transformer": (2.006e-3, 1.935e-3),
    },
    ("parameters", "iid_rel_l2"): {
        "cnn": (3.245e-3, 2.418e-3),
        "fno": (2.966e-3, 1.928e-3),
        "transformer": (2.414e-3, 2.395e-3),
    },
    ("parameters", "ood_rel_l1"): {
        "cnn": (0.0431, 0.0652),
        "fno": (0.0391, 0.0763),
        "transformer": (0.0575, 0.0668),
    },
    ("parameters", "ood_rel_l2"): {
        "cnn": (0.0422, 0.0624),
        "fno": (0.0384, 0.0705),
        "transformer": (0.0531, 0.0617),
    },
}
PAPER_VALUES = sorted(
    [
        PaperValue(axis, size, architecture, error, value)
        for (axis, error), curves in _AT_ENDS.items()
        for architecture, values in curves.items()
        for size, value in zip(_ENDS[axis], values, strict=False)
    ]
    + [PaperValue("cases", 40_000, "fno", "iid_rel_l1", 2.36e-3)]
)


def with_all_cases(architecture: str, space: str) -> tuple[str, float]:
    """The paper's architecture to match, and its relative L2 error with 60,000 training cases.

    That is the same architecture if the paper has it, and otherwise its best on that space.
    """
    if architecture not in PAPER:
        architecture = min(PAPER, key=lambda name: PAPER[name].test_l2[space])
    return architecture, PAPER[architecture].test_l2[space]
