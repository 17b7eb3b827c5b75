"""The spaces that have names, as a TOML file would give them."""

from typing import Any

from psiforge._src.factory.equilibrium.limits import EXPONENTS

_MOSTLY_TRAINING = {"splits": {"train": 0.96, "validation": 0.02, "test": 0.02}}

PRESETS: dict[str, dict[str, Any]] = {
    "iid": {
        "R0": [1.0, 1.5],
        "a": [0.3, 0.5],
        "kappa": [1.0, 2.5],
        "delta": [-0.5, 0.5],
        "Ip": [1e6, 2e6],
    }
    | {name: [1, 8] for name in EXPONENTS},
    "ood": {
        "R0": [0.65, 2.0],
        "a": [0.1, 0.6],
        "kappa": [0.5, 3.0],
        "delta": [-0.9, 0.9],
        "Ip": [5e5, 3e6],
    }
    | {name: [1, 16] for name in EXPONENTS}
    | {"splits": {"test": 1.0}},
    # Size and current scale out. The flux changes fastest at small exponents, so they are favoured.
    "wide": {
        "R0": 1.0,
        "a": [0.05, 0.93],
        "kappa": [0.5, 3.0],
        "delta": [-0.9, 0.9],
        "Ip": 1e6,
        "beta0": [0.0, 1.0],
    }
    | {name: [1.0, 16.0] for name in EXPONENTS}
    | {"skew": dict.fromkeys(EXPONENTS, 2)}
    | _MOSTLY_TRAINING,
    # The machine's published ranges, which do not include its profiles.
    "exl50u": {
        "R0": [0.6, 0.8],
        "a": [0.4, 0.47],
        "kappa": [1.5, 2.1],
        "delta": [0.2, 0.4],
        "Ip": [4e5, 1e6],
    }
    | {name: [1.0, 8.0] for name in EXPONENTS},
    "shapes": {
        "family": "shapes",
        "R0": 1.0,
        "epsilon": [0.12, 0.85],
        "kappa": [0.85, 3.0],
        "delta": [-0.7, 0.85],
        "Ip": 1e6,
        "beta0": [0.0, 1.4],
        "spread": [0.0, 1.0],
        "variety": [0.0, 1.0],
    }
    | _MOSTLY_TRAINING,
}
