"""Fine-tune the shipped model on another code's flux maps."""

import numpy as np

import psiforge as pf

random = np.random.default_rng(0)


def draw(count: int) -> np.ndarray:
    """Rows of R0, a, kappa, delta, Ip and the four exponents."""
    low, high = [1, 0.3, 1, -0.5, 1e6, 1, 1, 1, 1], [1.5, 0.5, 2.5, 0.5, 2e6, 8, 8, 8, 8]
    return random.uniform(low, high, (count, 9))


def other_code(cases: np.ndarray) -> np.ndarray:
    """This stands for your code. Its maps are a few per cent more peaked than our solver's."""
    ours = pf.solve_many(cases, grid=(65, 65), tolerance=1e-4)
    depth, across = ours.psi / ours.psi_axis[:, None, None], np.linspace(-1, 1, 65)[:, None]
    return ours.psi * (1 + 0.03 * depth + 0.02 * across)


cases = draw(1_500)
data = pf.Dataset.from_arrays(cases, other_code(cases))
print(f"Before: {pf.evaluate('wide', data).rel_l2.mean:.3%}")

trained = pf.train("spectral", data, init="wide", epochs=40)
print(f"After:  {trained.scores['test'].rel_l2.mean:.3%}")

fresh = draw(500)
answers = pf.load(trained.uri).predict_many(fresh)
print(f"The network answers {answers.ok.mean():.0%} of fresh cases, and marks the rest.")
