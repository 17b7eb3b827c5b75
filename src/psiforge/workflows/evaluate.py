"""psiforge evaluate."""

from psiforge._src.deploy.loading import ModelSource, load
from psiforge._src.factory.dataset.combined import Datasets, open_datasets
from psiforge._src.surrogates.evaluation.metrics import Score


def evaluate(model: ModelSource, data: Datasets, split: str = "test") -> Score:
    """Score a model's network on a split of one dataset, or of several together.

    The network answers every case, in or out of its range. If the model has another grid than the
    data, its fields are interpolated onto the data's.

    Args:
        model: Whatever `load` takes.
        data: A dataset or its folder, or a list of them.
        split: train, validation or test.

    Returns:
        The errors `rel_l1`, `rel_l2` and `mae`, each with its `mean`, `median`, `p99` and `max`.
        A machine's model also has `in_plasma` and `boundary`.

    Raises:
        InputError: If the split is empty, or the model does not take its kind of case.

    Example:
        >>> import psiforge as pf
        >>> cases = [[1.25, 0.4, 1.7, delta / 10, 1.5e6, 2, 2, 2, 2] for delta in range(5)]
        >>> data = pf.Dataset.from_arrays(cases, pf.solve_many(cases).psi, "solved")
        >>> pf.evaluate("wide", data).rel_l2.mean < 1e-3
        True
    """
    dataset = open_datasets(data)
    return load(model).score(dataset, split)
