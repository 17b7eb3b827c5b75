"""A version's tags. MLflow's lists show them in each row, so they are few and short."""

from collections.abc import Mapping

from psiforge._base.records import Record
from psiforge._src.deploy.format.card import Artifact, Card
from psiforge._src.deploy.format.files import WEIGHTS, ModelFiles
from psiforge._src.deploy.registry.names import data_label
from psiforge._src.surrogates.reports.formatting import percent

DIGITS = 2  # of an error, which is all that a row has room for
WEIGHTS_TAG = "weights_sha256"  # by which a folder finds its versions
_ARTIFACT = ".artifact"


class Summary(Record):
    """What a model is and how good, in the few figures of a table's row."""

    architecture: str
    space: str  # the name of its training data
    training_cases: int
    grid: list[int]
    error: float  # mean relative L2, as a fraction
    split: str  # of that error: test, or validation if the data had no test cases

    @classmethod
    def of_card(cls, card: Card) -> "Summary":
        """The summary of a model's card."""
        split = "test" if "test" in card.scores else "validation"
        return cls(
            architecture=card.architecture,
            space=data_label(card.dataset),
            training_cases=card.training_cases,
            grid=list(card.grid),
            error=card.scores[split].rel_l2.mean,
            split=split,
        )


def name_tags(card: Card) -> dict[str, str]:
    """The tag by which a name shows its champion. The list of names has room for only one."""
    summary = Summary.of_card(card)
    return {"error": f"{percent(summary.error, DIGITS)} on {summary.space}"}


def version_tags(files: ModelFiles) -> dict[str, str]:
    """The tags of a new version, in the order in which its row shows them."""
    summary = Summary.of_card(files.card)
    return {
        "error": percent(summary.error, DIGITS),
        "data": summary.space,
        "cases": f"{summary.training_cases:,}",
        WEIGHTS_TAG: files.hashes[WEIGHTS],
    }


def artifact_label(target: str, record: Artifact) -> str:
    """What an artifact's tags start with, and its folder in the run is called."""
    return target if record.precision == "float32" else f"{target}-{record.precision}"


def artifact_tags(label: str, record: Artifact, run_id: str, folder: str) -> dict[str, str]:
    """The tags of an artifact that is stored in that folder of a run."""
    unknown, latency = "unknown until its first load", record.latency
    facts = {
        "artifact": f"runs:/{run_id}/{folder}/{record.file}",
        "libraries": ", ".join(map(" ".join, record.libraries.items())),
        "target_gpu": record.target_gpu,
        "precision": record.precision,
        "verified": str(record.verified).lower(),
        "measured_on": record.measured_on or unknown,
        "rel_l2_against_torch": f"{record.rel_l2_against_torch:.2e}" if latency else unknown,
        "latency_us": f"{latency['median_us']:.1f}" if latency else unknown,
    }
    facts |= {"outputs": ", ".join(record.outputs)} if record.outputs else {}
    return {f"{label}.{key}": value for key, value in facts.items()}


def deployed_artifacts(tags: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """For the label of each artifact that a version's tags name, its run and its file's path."""
    addresses = {
        key.removesuffix(_ARTIFACT): value.removeprefix("runs:/").partition("/")
        for key, value in sorted(tags.items())
        if key.endswith(_ARTIFACT)
    }
    return {label: (run_id, path) for label, (run_id, _, path) in addresses.items()}
