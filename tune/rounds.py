"""Training until the validation error settles.

Each round goes on from the last one's weights for twice as long, with a rate that rises and falls
anew. So every round ends in a finished model, and two such models can be compared.
"""

from collections.abc import Sequence

LEAST_GAIN = 0.1  # of the validation error; a round that gains less is the last
MOST_ROUNDS = 16


def total_length(first: int, rounds: int) -> int:
    """The length of so many rounds together, in the unit of the first one's length."""
    return first * ((1 << rounds) - 1)


def round_lengths(total: int, rounds: int) -> list[int]:
    """The length of each of so many rounds, which add up to `total`."""
    return [total // total_length(1, rounds) << doublings for doublings in range(rounds)]


def has_settled(errors: Sequence[float]) -> bool:
    """Whether training may end, given the validation error after each round so far."""
    return len(errors) > 1 and errors[-1] > (1 - LEAST_GAIN) * errors[-2]
