"""Which part of the gain is the encoding, and which the optimiser.

`spectral` is the one architecture that a CPU can train for long on the paper's whole grid.
"""

from itertools import product

import psiforge as pf
from psiforge._base.cluster.connection import ray_cluster
from psiforge._src.surrogates.training.recipe import OPTIMISERS

_EPOCHS, _BATCH_SIZE = 30, 64


def main() -> None:
    with ray_cluster():
        iid, ood = pf.generate("iid", 25_000, seed=0), pf.generate("ood", 2_500, seed=1)
        for encoding, optimiser in product(iid.problem.encodings, OPTIMISERS):
            trained = pf.train(
                "spectral",
                iid,
                epochs=_EPOCHS,
                batch_size=_BATCH_SIZE,
                encoding=encoding,
                optimiser=optimiser,
            )
            model = pf.load(trained["path"])
            errors = [pf.evaluate(model, data)["rel_l2"]["mean"] for data in (iid, ood)]
            print(encoding, optimiser, *(f"{e:.4%}" for e in errors))


if __name__ == "__main__":
    main()
