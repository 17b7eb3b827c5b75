"""Tokamak equilibria and their neural surrogates.

Each name is imported on first use, so that `import psiforge` is instant. `__init__.pyi` lists them.
"""

import lazy_loader

from psiforge._base.processes.privacy import disable_telemetry

disable_telemetry()  # before any library is imported

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
