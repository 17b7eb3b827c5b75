"""The error of a machine's network, estimated by a second, small network.

A residual would need the plasma's edge, whose search takes longer than the prediction. So the small
network learns the error from the case and the predicted flux. It sees training cases, and disturbed
ones that the solver is asked to answer, of which any without a solution counts as far off. The
validation cases then set its scale. Beyond their distance from the middle of the data, a term that
grows with the distance takes over.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from psiforge._src.factory.solver.settings import PREDICT_TOLERANCE
from psiforge._src.surrogates.checks.check import ErrorCheck, sampled_nodes
from psiforge._src.surrogates.checks.disturbances import disturbed
from psiforge._src.surrogates.checks.evidence import MOST_CASES, Evidence, Predictions
from psiforge._src.surrogates.checks.quantile import fitted_quantile, small_network
from psiforge._src.surrogates.inputs.machine import MachineFeatures, MachineTensors
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.inputs.whitening import Whitening

_LEARNED = 0.8  # the quantile; a higher one is learned less well
_COVERED, _NEAR = 0.95, 0.995  # shares of the validation cases
_SAMPLED_NODES = (10, 16)  # of the flux, at least
_SEEN_PATTERNS = 40  # of the flux; fainter ones are not magnified
_TRAINING_CASES = 32_000
_TRIALS_A_CASE, _FEWEST_TRIALS, _MOST_TRIALS = 0.25, 256, 20_000  # disturbed cases
_ERRORS = (1e-8, 0.2)  # beyond these, it does not matter how large one is
_LEAST_SPREAD = 1e-2  # of a feature beside its size, and of a combination beside one alone


class LearnedCheck(ErrorCheck):
    """The check of a machine's forward model. Until it is calibrated, it accepts no case."""

    reach: Tensor  # the distance from the data's middle within which the estimate is not raised

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self._spec, self.features = spec, MachineFeatures(spec)
        self.whitening = Whitening(self.features.count)
        self._sampled, samples = sampled_nodes(spec.grid, _SAMPLED_NODES)
        self.layers = small_network(self.features.count + samples)
        for layer in self.layers[::2]:  # as buffers, they are stored but are no weights to train
            for name, weights in list(layer.named_parameters()):
                delattr(layer, name)
                layer.register_buffer(name, torch.zeros_like(weights))
        self.register_buffer("reach", torch.zeros(1))

    def estimate(self, cases: CaseTensors, psi: Tensor) -> Tensor:
        points, flux = self._inputs(cases, psi)
        beyond = torch.relu(_size(points) - self.reach)
        # The coils' flux may nearly cancel the plasma's, so the error is learned before dividing.
        error = self.layers(torch.cat([points, flux], dim=1)).exp() / _size(flux)
        return error + PREDICT_TOLERANCE * beyond

    @torch.no_grad()
    def calibrate(self, evidence: Evidence) -> None:
        cases, random = evidence.training_cases(), torch.Generator().manual_seed(0)
        assert isinstance(cases, MachineTensors)
        features = self.features(cases).double()
        spreads = features.std(0, correction=0) + _LEAST_SPREAD * features.abs().mean()
        self.whitening.fit(features, torch.diag(1 / spreads), _LEAST_SPREAD)

        count = min(max(int(_TRIALS_A_CASE * evidence.count), _FEWEST_TRIALS), _MOST_TRIALS)
        tried = self._examples(evidence.against_solver(disturbed(cases, count, random)))
        known = self._examples(
            evidence.against_labels("train", min(evidence.count, _TRAINING_CASES))
        )
        points, flux, logarithms = self._examples(evidence.against_labels("validation", MOST_CASES))
        known[2].add_(logarithms.median() - known[2].median())  # it errs less on what it has seen
        self._learn(known[1], *map(torch.cat, zip(tried, known, strict=True)))

        excess = logarithms - self.layers(torch.cat([points, flux], dim=1))
        self.layers[-1].get_buffer("bias").add_(excess.quantile(_COVERED, interpolation="higher"))
        self.reach.copy_(_size(points).quantile(_NEAR, interpolation="higher"))

    def _inputs(self, cases: CaseTensors, psi: Tensor) -> tuple[Tensor, Tensor]:
        """The whitened features, and ψ / Ip at a few nodes."""
        flux = psi[:, *self._sampled].flatten(1) / cases.column["Ip"]
        return self.whitening(self.features(cases)), flux

    def _examples(self, predictions: Iterable[Predictions]) -> list[Tensor]:
        """What `_inputs` gives, and the logarithm of each error before it is divided."""
        parts = []
        for _, rows, psi, errors in predictions:
            points, flux = self._inputs(MachineTensors.of(self._spec, rows), psi)
            parts.append((points, flux, (errors.clamp(*_ERRORS)[:, None] * _size(flux)).log()))
        return [torch.cat(each).float() for each in zip(*parts, strict=True)]

    def _learn(self, usual_flux: Tensor, points: Tensor, flux: Tensor, logarithms: Tensor) -> None:
        """The flux is whitened for learning, and that map then joins the first layer."""
        usual, whitening = usual_flux.double() / _size(usual_flux).mean(), Whitening(flux.shape[1])
        sizes = torch.linalg.svdvals(usual - usual.mean(0))[:_SEEN_PATTERNS] / len(usual) ** 0.5
        units = torch.eye(flux.shape[1]).double() / _size(usual_flux).mean()
        whitening.fit(usual_flux.double(), units, max(float(sizes[-1]), _LEAST_SPREAD**2))
        network = fitted_quantile(torch.cat([points, whitening(flux)], dim=1), logarithms, _LEARNED)
        weights = network.state_dict()
        of_flux = weights["0.weight"][:, points.shape[1] :]
        weights["0.bias"] += of_flux @ whitening.offset
        of_flux.copy_(of_flux @ whitening.matrix.T)
        self.layers.load_state_dict(weights)


def _size(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=1, keepdim=True)
