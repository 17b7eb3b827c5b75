"""The paper's recipe for its five architectures, cut down to about ten minutes each on 2 cores."""

import psiforge as pf
from psiforge._base.cluster.connection import ray_cluster

_EPOCHS = {"mlp": 26, "cnn": 138, "fno": 228, "kan": 26, "transformer": 25}


def main() -> None:
    with ray_cluster():
        datasets = [pf.generate("iid", 1_000, seed=0), pf.generate("ood", 200, seed=1)]
        folders = [
            pf.train(name, datasets[0], recipe="paper", epochs=epochs)["path"]
            for name, epochs in _EPOCHS.items()
        ]
    report = pf.compare(folders, datasets)
    for folder, model in zip(folders, report["models"], strict=True):
        history = pf.load(folder).card.history
        print(
            model["label"],
            f"{model['parameter_count']:,} parameters, {len(history)} epochs,",
            f"{sum(entry['seconds'] for entry in history):.0f} s:",
            *(f"{score['rel_l2']['mean']:.2%}" for score in model["scores"].values()),
        )
    print(report["path"])


if __name__ == "__main__":
    main()
