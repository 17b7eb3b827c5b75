"""The rule by which a new version takes the alias `champion` from its holder."""

from psiforge._base.errors import InputError
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.registry.names import origin
from psiforge._src.factory.dataset.reader import Dataset

CHAMPION = "champion"

_SPLIT = "validation"  # a test split never chooses a model


def beats(model: Model, dataset: Dataset, holder: ModelFiles) -> bool:
    """Whether a model serves the holder's users better.

    A model that wins on its own cases may be far off on theirs, or follow other physics. So it
    must have been trained on each kind of data that the holder was, and must win on each.

    Args:
        model: The new version.
        dataset: What it was trained on.
        holder: The champion.

    Raises:
        InputError: If the two can't be compared. The message says why.
    """
    ours, theirs = model.card, holder.card
    origins = [origin(part) for part in ours.dataset.parts or [ours.dataset]]
    wanted = {origin(part) for part in theirs.dataset.parts or [theirs.dataset]}
    alike = (ours.problem, ours.task, list(ours.grid)) == (theirs.problem, theirs.task, theirs.grid)
    if not (alike and wanted <= set(origins)):
        raise InputError("It was trained on another space or grid, or on other imported data.")
    if ours.dataset.hash == theirs.dataset.hash:
        return ours.scores[_SPLIT].rel_l2.mean < theirs.scores[_SPLIT].rel_l2.mean
    rival = Model(holder)

    def wins_on(part: Dataset) -> bool:
        score = ours.scores[_SPLIT] if part == dataset else model.score(part, _SPLIT)
        return score.rel_l2.mean < rival.score(part, _SPLIT).rel_l2.mean

    contested = [
        part
        for part, its_origin in zip(dataset.parts, origins, strict=True)
        if its_origin in wanted and _SPLIT in part.summary().splits
    ]
    return bool(contested) and all(map(wins_on, contested))
