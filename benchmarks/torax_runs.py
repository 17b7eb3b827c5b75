"""TORAX's side of benchmarks/torax_check.py. It runs in TORAX's own environment.

For each file that is named, it prints TORAX's toroidal flux, volume and q on its faces, as JSON.
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from torax._src.fvm.cell_variable import CellVariable
from torax._src.geometry import eqdsk
from torax._src.geometry.imas import IMASConfig
from torax._src.physics.psi_calculations import calc_q_face


class _ClosedContours:
    """numpy, with a `gradient` that counts the point at which a contour closes only once."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    @staticmethod
    def gradient(closed: np.ndarray) -> np.ndarray:
        return np.append((np.roll(closed[:-1], -1) - np.roll(closed[:-1], 1)) / 2, 0)


def _profiles(config: Any) -> list[list[float]]:
    """On the inner faces. TORAX starts from the ψ that it integrates from the enclosed current."""
    geo = config.build_geometry()
    psi = CellVariable(value=geo.psi_from_Ip, face_centers=geo.rho_face_norm)
    columns = geo.Phi_face, geo.volume_face, calc_q_face(geo, psi) / geo.q_correction_factor
    return [np.asarray(column)[1:-1].tolist() for column in columns]


def _readings(file: Path) -> dict[str, list[list[float]]]:
    if file.suffix == ".nc":
        return {"IMAS": _profiles(IMASConfig(imas_filepath=str(file)))}
    config = partial(
        eqdsk.EQDSKConfig, geometry_directory=str(file.parent), geometry_file=file.name, cocos=1
    )
    readings = {"G-EQDSK": _profiles(config())}
    with mock.patch.object(eqdsk, "np", _ClosedContours()):
        readings["contours closed"] = _profiles(config())
        readings["and 1,000 surfaces"] = _profiles(config(n_surfaces=1000))
    return readings


if __name__ == "__main__":
    print(json.dumps([_readings(Path(name)) for name in sys.argv[1:]]))
