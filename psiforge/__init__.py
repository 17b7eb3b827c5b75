"""Tokamak equilibria and their neural surrogates.

Each name is imported on first use, so that `import psiforge` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from factory.errors import InputError as InputError
from factory.errors import SolveError as SolveError

if TYPE_CHECKING:
    from deploy.loading import load as load
    from deploy.model import Model as Model
    from factory.case_files import read_cases as read_cases
    from factory.dataset.reader import Dataset as Dataset
    from factory.equilibrium.batch import Batch as Batch
    from factory.equilibrium.boundary import MillerBoundary as MillerBoundary
    from factory.equilibrium.case import Case as Case
    from factory.equilibrium.equilibrium import Equilibrium as Equilibrium
    from factory.equilibrium.geqdsk.reading import read_geqdsk as read_geqdsk
    from factory.equilibrium.point_boundary import PointBoundary as PointBoundary
    from factory.equilibrium.profiles import PowerProfiles as PowerProfiles
    from factory.equilibrium.profiles import TabulatedProfiles as TabulatedProfiles
    from factory.solver.solve import solve as solve
    from factory.solver.solve import solve_many as solve_many
    from psiforge.workflows.bench import bench as bench
    from psiforge.workflows.compare import compare as compare
    from psiforge.workflows.deploy import deploy as deploy
    from psiforge.workflows.evaluate import evaluate as evaluate
    from psiforge.workflows.generate import generate as generate
    from psiforge.workflows.predict import predict_file as predict_file
    from psiforge.workflows.run import run as run
    from psiforge.workflows.solve import solve_file as solve_file
    from psiforge.workflows.train import train as train
    from psiforge.workflows.tune import tune as tune
    from psiforge.workflows.ui import ui as ui
    from psiforge.workflows.validate import validate as validate
    from surrogates.models.architecture import Architecture as Architecture

_MODULES = {
    "Architecture": "surrogates.models.architecture",
    "Batch": "factory.equilibrium.batch",
    "Case": "factory.equilibrium.case",
    "Dataset": "factory.dataset.reader",
    "Equilibrium": "factory.equilibrium.equilibrium",
    "MillerBoundary": "factory.equilibrium.boundary",
    "Model": "deploy.model",
    "PointBoundary": "factory.equilibrium.point_boundary",
    "PowerProfiles": "factory.equilibrium.profiles",
    "TabulatedProfiles": "factory.equilibrium.profiles",
    "bench": "psiforge.workflows.bench",
    "compare": "psiforge.workflows.compare",
    "deploy": "psiforge.workflows.deploy",
    "evaluate": "psiforge.workflows.evaluate",
    "generate": "psiforge.workflows.generate",
    "load": "deploy.loading",
    "predict_file": "psiforge.workflows.predict",
    "read_cases": "factory.case_files",
    "read_geqdsk": "factory.equilibrium.geqdsk.reading",
    "run": "psiforge.workflows.run",
    "solve": "factory.solver.solve",
    "solve_file": "psiforge.workflows.solve",
    "solve_many": "factory.solver.solve",
    "train": "psiforge.workflows.train",
    "tune": "psiforge.workflows.tune",
    "ui": "psiforge.workflows.ui",
    "validate": "psiforge.workflows.validate",
}

if not TYPE_CHECKING:
    __all__ = ["InputError", "SolveError", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'psiforge' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_MODULES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return ["InputError", "SolveError", *_MODULES]
