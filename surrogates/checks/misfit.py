"""How well a reconstructed flux explains the measurements that it came from.

Each signal is linear in the flux, so one matrix gives them all from a few nodes. The misfit is the
rms of what is left, as a share of the signals. It also rises where one channel is far further off
than the others, where the plasma is unlike those of training, and where most channels are dead.
"""

import torch
from torch import Tensor

from psiforge._src.surrogates.checks.check import ErrorCheck, sampled_nodes
from psiforge._src.surrogates.checks.evidence import Evidence
from psiforge._src.surrogates.inputs.noise import MOST_MISFIT, deviations
from psiforge._src.surrogates.inputs.sensors import SensorTensors
from psiforge._src.surrogates.inputs.spec import InputSpec, SensorSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.inputs.whitening import Whitening

_SAMPLED_NODES = (12, 16)  # of the flux, at least
_CASES = 8192
_FAINTEST = 1e-4  # a pattern of the flux beside the strongest, below which rounding would show
_MOST_RMS = 4  # of the residuals, in units of the usual noise
_MOST_RATIO = 6  # of the worst residual over the others' rms, or over the usual noise if greater
_MOST_DEAD = 0.5  # of the channels
_MOMENTS = 6  # of the plasma's own signals, which tell where it lies and what shape it has
_NEAR = 0.999  # the share of the training cases that lie within the reach


class MisfitCheck(ErrorCheck):
    """The check of a model that reconstructs. Until it is calibrated, it accepts no case."""

    tolerance = MOST_MISFIT
    to_channels: Tensor  # (nodes, channels)
    noise: Tensor  # of each channel, over Ip
    to_moments: Tensor  # (channels, moments), from signals over Ip; the reach is a length of 1

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        assert isinstance(spec, SensorSpec)
        self._machine, channels = spec.machine, len(spec.inputs)
        self._sampled, nodes = sampled_nodes(spec.grid, _SAMPLED_NODES)
        self.register_buffer("to_channels", torch.zeros(nodes, channels))
        self.register_buffer("noise", torch.ones(channels))
        self.register_buffer("to_moments", torch.zeros(channels, _MOMENTS))

    def estimate(self, cases: CaseTensors, psi: Tensor) -> Tensor:
        assert isinstance(cases, SensorTensors)
        explained = self._nodes(psi) @ self.to_channels
        Ip, is_dead = explained[:, :1], cases.dead
        squares = torch.where(is_dead, 0, (cases.rows - explained) / (Ip * self.noise)).square()
        dead = is_dead.to(psi.dtype).sum(1, keepdim=True)
        live = len(self.noise) - dead
        total, worst = squares.sum(1, keepdim=True), squares.amax(1, keepdim=True)
        others = ((total - worst) / (live - 1)).clamp(min=1)
        faults = [
            worst / others / _MOST_RATIO**2,
            (explained @ self.to_moments / Ip).square().sum(1, keepdim=True),
            dead / (_MOST_DEAD * len(self.noise)),
        ]
        # Each of these is 1 at its limit, and must leave the misfit as it is well within that.
        excess = torch.cat(faults, dim=1).pow(8).sum(1, keepdim=True)
        return MOST_MISFIT * (total / live / _MOST_RMS**2 + excess).sqrt()

    @torch.no_grad()
    def calibrate(self, evidence: Evidence) -> None:
        task, spec = evidence.task, evidence.spec
        parts = [
            (self._nodes(predictions.psi), torch.from_numpy(task.rows(spec, predictions.cases)))
            for predictions in evidence.against_labels("train", min(evidence.count, _CASES))
        ]
        flux, exact = (torch.cat(each).double() for each in zip(*parts, strict=True))
        Ip = exact[:, :1]
        noise = torch.from_numpy(deviations(self._machine, exact.numpy())) / Ip
        self.to_channels.copy_(torch.linalg.pinv(flux / Ip, rtol=_FAINTEST) @ (exact / Ip))
        explained = flux @ self.to_channels.double()
        self.noise.copy_((noise.square() + ((explained - exact) / Ip).square()).mean(0).sqrt())
        self._fit_moments(explained / explained[:, :1])

    def _nodes(self, psi: Tensor) -> Tensor:
        return psi[:, *self._sampled].flatten(1)

    def _fit_moments(self, ratios: Tensor) -> None:
        """The first ratio is always 1, so its row of the matrix takes the mean away."""
        coils = torch.tensor(self._machine.coil_signals.T)
        sensors = coils.shape[1]
        to_own = torch.cat([coils.new_zeros(1, sensors), -coils, torch.eye(sensors)])
        to_own, whitening = to_own / self.noise[-sensors:], Whitening(sensors).double()
        whitening.fit(ratios @ to_own, torch.eye(sensors).double(), 1)
        to_moments = to_own @ whitening.matrix[:, -_MOMENTS:]
        to_moments[0] += whitening.offset[-_MOMENTS:]
        reach = (ratios @ to_moments).norm(dim=1).quantile(_NEAR, interpolation="higher")
        self.to_moments.copy_(to_moments / reach)
