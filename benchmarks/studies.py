"""The share of the cores' time that a study spends training, with trials of about 30 s."""

import tempfile
from pathlib import Path

import pyarrow.parquet as pq

import psiforge as pf
from psiforge._base.processes.privacy import environment
from psiforge._base.processes.threads import usable_cores

# With one rate and batch, no trial is worse than another, so none is stopped.
_STUDY = """
architectures = "spectral"
trials = 12
samples = 900_000
data = { count = 10_000 }
ood = { count = 1_000 }
ranges = { learning_rate = 2.5e-3, batch_size = 512 }
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, environment({"PSIFORGE_HOME": folder}):
        (file := Path(folder) / "study.toml").write_text(_STUDY)
        result = pf.tune(file)
        trials = pq.read_table(result["table"]).to_pydict()
    sweep, training = max(trials["ended"]) - min(trials["started"]), result["training_seconds"]
    print(f"{result['states']}, of {training / len(trials['name']):.0f} s each")
    for name, seconds in (("first trial to last", sweep), ("the whole call", result["seconds"])):
        print(f"{name}: {seconds:.0f} s, {training / (usable_cores() * seconds):.0%} training")


if __name__ == "__main__":
    main()
