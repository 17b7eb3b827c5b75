"""Cases near a machine's training cases, which its network has not seen."""

import torch
from torch import Tensor

from psiforge._src.surrogates.inputs.machine import MachineTensors


def disturbed(cases: MachineTensors, count: int, random: torch.Generator) -> Tensor:
    """So many rows of inputs, each a training case that is changed in some of four ways.

    Most still hold a plasma. They range from the familiar to what the network can't answer.
    """

    def chosen(values: Tensor) -> Tensor:
        return values[torch.randint(len(values), (count,), generator=random)]

    def sizes(least: float, most: float, chance: float, columns: int = 1) -> Tensor:
        """Random changes of either sign, log-uniform in size. Each is made with that chance."""
        level, sign, use = torch.rand(3, count, columns, generator=random)
        return least * (most / least) ** level * (sign - 0.5).sign() * (use < chance)

    ratios, circuits = cases.currents / cases.column["Ip"], cases.currents.shape[1]
    Ip, currents, profiles = chosen(cases.rows).tensor_split([1, 1 + circuits], dim=1)
    along_the_data = sizes(0.1, 0.7, 1) * (chosen(ratios) - chosen(ratios))
    one_by_one = sizes(0.02, 1, 0.7 / circuits, circuits) * ratios.std(0, correction=0)
    currents = (currents + Ip * (along_the_data + one_by_one)) * (1 + sizes(0.02, 0.5, 0.15))
    others = chosen(cases.rows)[:, 1 + circuits :]
    profiles = torch.where(sizes(1, 1, 0.15) != 0, others, profiles)
    return torch.cat([Ip, currents, profiles], dim=1)
