"""Cached machine code never outlives a source that went into it."""

import shutil
import subprocess
import sys

import pytest

from psiforge._base.imports import source_digest
from tests.helpers import ROOT

MODULES = {
    "top/__init__.py": "",
    "top/far.py": "LIMIT = 1\n",
    "top/other.py": "",
    "top/deep/__init__.py": "",
    "top/deep/near.py": "from top.far import LIMIT\n",
}


def digest_after(folder, statement, edited=None):
    for name, text in (MODULES | {"top/deep/entry.py": statement}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "EDITED = 1\n" * (name == edited))
    return source_digest("top.deep.entry", str(folder / "top/deep/entry.py"))


@pytest.mark.parametrize(
    "statement",
    [
        "from top.deep.near import LIMIT\n",
        "from top.deep import (\n    entry,  # (itself)\n    near as other_name,\n)\n",
        "import math, top.deep.near\n",
        "from . import near\n",
        "try:\n    from ..deep.near import LIMIT\nfinally:\n    pass\n",
    ],
)
def test_digest_follows_imports_and_nothing_else(statement, tmp_path):
    digest = digest_after(tmp_path / "a", statement)
    assert digest_after(tmp_path / "b", statement, "top/far.py") != digest
    assert digest_after(tmp_path / "c", statement, "top/other.py") == digest


def test_edited_constant_reaches_a_cached_kernel(tmp_path):
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=lambda *_: ["__pycache__"])
    tmp_path /= "src"
    (tmp_path / "psiforge/probe.py").write_text(
        "from psiforge._base.compiled import entry_point\n"
        "from psiforge._src.factory.equilibrium.limits import MU0\n"
        "@entry_point\n"
        "def constant():\n"
        "    return MU0\n"
    )
    command = [sys.executable, "-c", "from psiforge.probe import constant; print(constant())"]
    subprocess.check_output(command, cwd=tmp_path)
    with (tmp_path / "psiforge/_src/factory/equilibrium/limits.py").open("a") as limits:
        limits.write("MU0 = 2.0\n")
    assert float(subprocess.check_output(command, cwd=tmp_path)) == 2
