"""The tensors of each table of cases."""

from collections.abc import Callable

from torch import Tensor

from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.equilibrium.table import CaseTable, ParametricTable
from psiforge._src.surrogates.inputs.features import FeatureMap
from psiforge._src.surrogates.inputs.parametric import ParametricFeatures, ParametricTensors
from psiforge._src.surrogates.inputs.shapes import ShapeTensors, shape_features
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors

_FAMILIES: dict[type[CaseTable], tuple[type[CaseTensors], Callable[[InputSpec], FeatureMap]]] = {
    ParametricTable: (ParametricTensors, ParametricFeatures),
    ShapeTable: (ShapeTensors, shape_features),
}


def tensors_of(spec: InputSpec, parameters: Tensor) -> CaseTensors:
    """The cases that rows of a model's inputs describe."""
    return _FAMILIES[spec.problem.table][0].of(spec, parameters)


def own_features(spec: InputSpec) -> FeatureMap:
    """The features that describe this kind of case fully, at the least cost."""
    return _FAMILIES[spec.problem.table][1](spec)
