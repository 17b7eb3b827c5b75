"""These tests need a GPU, and neither Ray nor MLflow."""

import pytest
import torch

from psiforge._base.storage.location import Location
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.generate import generate_dataset
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.solver.settings import LABEL_TOLERANCE, Settings
from tests.helpers import SMALL_GRID


@pytest.fixture(scope="session")
def gpu():
    if not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(scope="session")
def cases(gpu, tmp_path_factory):
    plan = DatasetConfig(Space.load("iid"), 5000, 3, Settings(SMALL_GRID, LABEL_TOLERANCE))
    return generate_dataset(plan, Location.of(tmp_path_factory.mktemp("cases")), without_ray=True)
