"""What an installation needs, and what it adds: a few packages at least, and one import name."""

import json
import re
import subprocess
import sys
import tomllib

import ray

import psiforge as pf
from tests.helpers import ROOT, python

LIGHT = [
    line for line in (ROOT / "requirements-light.txt").read_text().splitlines() if line[0] != "#"
]
FOLDERS = ("tune", "deploy", "factory", "surrogates")

# Every installed package is hidden from this program, but for those that its first argument names.
HIDING = """
import sys
from importlib.machinery import PathFinder

allowed = sys.argv.pop(1).split()

class LightFinder(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        spec = super().find_spec(name, path, target)
        is_installed = "site-packages" in repr(spec)
        return None if is_installed and name.partition(".")[0] not in allowed else spec

sys.meta_path[sys.meta_path.index(PathFinder)] = LightFinder
"""
USES = """
import psiforge as pf
from psiforge.cli.main import main

examples, stored = sys.argv[1:]
case = pf.Case.parametric(
    R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2, B0=4
)
pf.solve(case).write_geqdsk("a.geqdsk")
from_file = pf.read_geqdsk("a.geqdsk").case
assert abs(pf.solve(from_file).q(0.95) / pf.solve(case).q(0.95) - 1) < 0.01
assert pf.load().predict(case).source == "surrogate"
assert pf.load().flux(case).ok[0] and pf.load().flux(case, outputs="q95").ok[0]
assert pf.load("any-shape").predict(from_file).source == "surrogate"
assert pf.load(f"{stored}/v2/model").predict_many([case]).ok.all()
for command in (["solve"], ["predict", "wide"]):
    assert main([*command, f"{examples}/cases.csv", "--out", "a.parquet"]) == 0
    assert main([*command, f"{examples}/case.toml", "--out", "a.npz"]) == 0
assert main(["predict", "any-shape", "a.geqdsk", "--out", "b.geqdsk"]) == 0
print("Beyond the light installation:", file=sys.stderr)
assert main(["solve", "a.geqdsk", "--out", "a.png"]) == 1
assert main(["generate", "iid", "--count", "10", "--out", "data"]) == 1
assert main(["run"]) == 1
"""


def test_light_requirements_are_among_the_ordinary_ones():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(LIGHT) <= set(project["dependencies"])


def test_light_installation_solves_and_predicts_and_says_what_else_needs(tmp_path):
    names = [re.match(r"[\w-]+", line)[0].replace("-", "_") for line in LIGHT]
    allowed = " ".join([*names, "llvmlite", "psiforge"])  # numba brings llvmlite
    program = [
        sys.executable,
        "-c",
        HIDING + USES,
        allowed,
        ROOT / "examples",
        ROOT / "tests/stored",
    ]
    done = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    complaints = done.stderr.partition("Beyond the light installation:\n")[2].splitlines()
    assert len(complaints) == 3
    assert all("without --no-deps" in line for line in complaints)
    assert "the package matplotlib" in complaints[0]
    assert not list(tmp_path.glob("*.png"))


def test_users_modules_may_have_the_names_of_our_folders(cluster, tmp_path):
    for name in FOLDERS:
        (tmp_path / f"{name}.py").write_text(f"raise RuntimeError('my own {name}.py was run')")
    (tmp_path / "script.py").write_text(
        "import json, sys, ray, psiforge as pf\n"
        "case = pf.read_cases(sys.argv[1])[0]\n"
        "def work():\n"
        "    return [pf.solve(case).source, pf.load().predict(case).source, sys.path]\n"
        "ray.init(sys.argv[2], log_to_driver=False)\n"
        "assert all(hasattr(pf, name) for name in pf.__all__)\n"
        "print(json.dumps([work(), ray.get(ray.remote(work).remote())]))\n"
    )
    address = ray.get_runtime_context().gcs_address
    printed = python("script.py", ROOT / "examples/case.toml", address, cwd=tmp_path)
    for *sources, path in json.loads(printed):
        assert sources == ["solver", "surrogate"]
        assert str(tmp_path) in path


def test_version_is_the_same_everywhere():
    assert python("-m", "psiforge", "--version") == f"psiforge {pf.__version__}\n"
    assert f"\nversion: {pf.__version__}\n" in (ROOT / "CITATION.cff").read_text()
