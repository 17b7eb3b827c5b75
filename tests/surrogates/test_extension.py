"""A new problem and a new task each take one class and one entry, as docs/code_layout.md says."""

import torch

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.packaging import scored_model
from psiforge._src.deploy.training_request import TrainingRequest
from psiforge._src.factory.dataset.card import finish
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.shard import write_shard
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.problems import PROBLEMS
from psiforge._src.factory.problems.parametric import Parametric
from psiforge._src.factory.problems.problem import Solver
from psiforge._src.surrogates.tasks import TASKS
from psiforge._src.surrogates.tasks.forward import Forward
from psiforge._src.surrogates.training.loop import Training
from tests.helpers import SMALL_GRID, example


def by_sor(solve):
    return lambda cases, grid, tolerance, **_: solve(cases, grid, tolerance, "sor")


class BySor(Parametric):
    name = "by-sor"
    solver = Solver(3e-3, by_sor(pf.solve), by_sor(pf.solve_many))


class InPerCent(Forward):
    name = "in-per-cent"

    def errors(self, predicted, label):
        return 100 * super().errors(predicted, label)


def test_they_reach_the_dataset_the_card_the_scores_and_the_guard(monkeypatch, tmp_path):
    monkeypatch.setitem(PROBLEMS, BySor.name, BySor())
    monkeypatch.setitem(TASKS, InPerCent.name, InPerCent())
    space, folder = Space.from_dict({"base": "iid", "family": "by-sor"}), Location.of(tmp_path)
    config = DatasetConfig.of(space, 20, 0, SMALL_GRID)
    (folder / "data" / "_plan.json").write_json(config.to_dict())
    shard = write_shard(config, folder / "data", 0)  # in this process, which knows the problem
    data = finish(folder / "data", config.to_dict() | {"shards": [shard]})
    settings = {"encoding": "lean", "epochs": 1}
    asked = TrainingRequest("spectral", data, InPerCent.name, "tuned", settings, 3000, None, None)
    loop = Training(asked.config, asked.recipe, data, torch.device("cpu"))
    list(loop.epochs())
    trained = scored_model(asked.config, loop.state(), asked.recipe, data, asked.facts())
    trained.files.write(folder / "model")

    model = pf.load(tmp_path / "model")
    assert (model.card.problem, model.card.task) == ("by-sor", "in-per-cent")
    assert pf.evaluate(model, tmp_path / "data").rel_l2.mean > 5
    answer = model.predict(example())
    assert (answer.psi == pf.solve(example(), SMALL_GRID, method="sor").psi).all()
