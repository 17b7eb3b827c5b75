"""The tensors of each table of cases."""

from collections.abc import Callable

from torch import Tensor

from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.equilibrium.table import CaseTable, ParametricTable
from psiforge._src.surrogates.inputs.features import FeatureMap
from psiforge._src.surrogates.inputs.machine import MachineFeatures, MachineTensors
from psiforge._src.surrogates.inputs.parametric import ParametricFeatures, ParametricTensors
from psiforge._src.surrogates.inputs.shapes import ShapeTensors, shape_features
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors

type _Family = tuple[type[CaseTensors], Callable[[InputSpec], FeatureMap]]

_FAMILIES: dict[type[CaseTable], _Family] = {
    ParametricTable: (ParametricTensors, ParametricFeatures),
    ShapeTable: (ShapeTensors, shape_features),
    MachineTable: (MachineTensors, MachineFeatures),
}


def _family(spec: InputSpec) -> _Family:
    """Each machine's table is a class of its own, so a table may belong by its base class."""
    return next(_FAMILIES[kind] for kind in spec.problem.table.__mro__ if kind in _FAMILIES)


def tensors_of(spec: InputSpec, parameters: Tensor) -> CaseTensors:
    """The cases that rows of a model's inputs describe."""
    return _family(spec)[0].of(spec, parameters)


def own_features(spec: InputSpec) -> FeatureMap:
    """The features that describe this kind of case fully, at the least cost."""
    return _family(spec)[1](spec)
