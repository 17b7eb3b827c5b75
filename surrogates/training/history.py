"""A training's history, which has an entry for each validation."""

from collections.abc import Sequence


def epochs_of(history: Sequence[dict[str, float]]) -> list[int]:
    """The epochs after which the entries were made. Entries that name none are one epoch apart."""
    return [int(entry.get("epoch", number)) for number, entry in enumerate(history, 1)]


def last_epoch(history: Sequence[dict[str, float]]) -> int:
    """How many epochs a history of at least one entry covers."""
    return int(history[-1].get("epoch", len(history)))
