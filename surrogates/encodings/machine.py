"""The encoding of a machine's free-boundary cases, where g follows from I / Ip and the profiles."""

import torch
from torch import Tensor

from psiforge._src.surrogates.encodings.whole_flux import Sources, WholeFluxEncoding
from psiforge._src.surrogates.inputs.machine import MachineFeatures, MachineTensors
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.models.architecture import Architecture

_FAINTEST = 0.1  # a combination that varies less than this share of the coils' flux stays small
_PROFILE_WEIGHT = 0.3  # of the profiles' variation, beside 1 for that of the coils' flux
_LEAST_VARIANCE = 1e-4  # of the currents or of the profiles, over their mean square


class MachineEncoding(WholeFluxEncoding):
    def __init__(self, spec: InputSpec, architecture: type[Architecture]) -> None:
        features = MachineFeatures(spec)
        super().__init__(spec, architecture, features.count)
        self.features = features

    def sources(self, network: Architecture, tensors: CaseTensors) -> Sources:
        assert isinstance(tensors, MachineTensors)
        values = self._values(network, self.whitening(self.features(tensors)))
        return Sources(tensors.column["Ip"], tensors.currents, values)

    def fit(self, tensors: CaseTensors, psi: Tensor) -> None:
        assert isinstance(tensors, MachineTensors)
        _, covered = self._fit_fields(psi, tensors.column["Ip"], tensors.currents)
        self._fit_whitening(self.features(tensors).double(), covered.double())

    def _fit_whitening(self, features: Tensor, covered: Tensor) -> None:
        """A current counts by the field that it makes where plasmas lie, whatever its turns."""
        share, coils = covered.flatten() / covered.sum(), self.coils.flatten(1).double()
        varying = (coils - (coils @ share)[:, None]) * share.sqrt()  # a constant flux does nothing
        to_flux = torch.linalg.qr(varying.T).R.T
        ratios, moments = features.tensor_split([len(coils)], dim=1)
        to_flux = to_flux / _size(ratios @ to_flux)
        same = torch.eye(moments.shape[1]).to(moments) * _PROFILE_WEIGHT
        units = torch.block_diag(to_flux, same / _size(moments))
        self.whitening.fit(features, units, _FAINTEST, self._feature_spread)


def _size(values: Tensor) -> Tensor:
    """The root of the rows' total variance. Rows that are all alike must not magnify rounding."""
    return (
        values.var(0, correction=0).sum() + _LEAST_VARIANCE * values.square().mean(0).sum()
    ).sqrt()
