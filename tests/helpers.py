import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import psiforge as pf
from factory.equilibrium.limits import EXAMPLE

ROOT = Path(__file__).parent.parent
SMALL_GRID = (33, 41)


def example(**changes):
    return pf.Case.parametric(**EXAMPLE | changes)


def distance(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


def python(*arguments, **options):
    """Run a new interpreter, which must succeed, and return what it prints."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def command_json(*arguments, **options):
    return json.loads(python("-m", "psiforge", *arguments, "--json", **options))
