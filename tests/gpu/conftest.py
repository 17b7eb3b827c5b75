"""These tests need a GPU, and neither Ray nor MLflow."""

import pytest
import torch

from factory.dataset.generate import generate_dataset
from factory.dataset.plan import DatasetPlan
from factory.dataset.space import Space
from factory.solver.settings import LABEL_TOLERANCE, Settings
from factory.storage import Location
from tests.helpers import SMALL_GRID


@pytest.fixture(scope="session")
def gpu():
    if not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(scope="session")
def cases(gpu, tmp_path_factory):
    plan = DatasetPlan(Space.load("iid"), 5000, 3, Settings(SMALL_GRID, LABEL_TOLERANCE))
    return generate_dataset(plan, Location.of(tmp_path_factory.mktemp("cases")), without_ray=True)
