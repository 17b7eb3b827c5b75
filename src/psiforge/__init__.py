"""Tokamak equilibria and their neural surrogates.

Describe a plasma as a `Case`, or read one with `read_geqdsk`. `solve` gives its `Equilibrium`, and
`load` opens a trained model that predicts one. `generate`, `train`, `deploy` and the other
workflows do what the commands of those names do. Units are SI, and ψ is in Wb/rad.

Progress and notes go through the logger "psiforge". Each name is imported on first use, so that
importing the package is instant. `__init__.pyi` lists them.
"""

import lazy_loader

from psiforge._base.processes.privacy import disable_telemetry

disable_telemetry()  # Libraries read their settings as they are imported, so this comes first.

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
