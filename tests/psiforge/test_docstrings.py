"""Every public name explains itself, and the examples in its docstring run."""

import doctest
import inspect
import re
from functools import cached_property

import pytest

import psiforge as pf

NEEDS_RAY = re.compile(r"\bpf\.(generate|import_dataset|run|train|tune)\(")


def public_objects():
    """Each public class and function, and each method and property that our classes define."""
    for name in pf.__all__:
        if callable(value := getattr(pf, name)):
            yield name, value
        for member in dir(value) if inspect.isclass(value) else ():
            owner = next((each for each in value.__mro__ if member in vars(each)), object)
            if not member.startswith("_") and owner.__module__.startswith("psiforge"):
                found = getattr(value, member, None)
                if inspect.isroutine(found) or isinstance(found, property | cached_property):
                    yield f"{name}.{member}", found


def run_example(name, text, folder, monkeypatch):
    monkeypatch.chdir(folder)
    test = doctest.DocTestParser().get_doctest(text, {}, name, name, 0)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(test, out=report.append).failed, "".join(report)


EXAMPLES = {name: value.__doc__ for name, value in public_objects() if ">>>" in str(value.__doc__)}
ON_RAY = [name for name, text in EXAMPLES.items() if NEEDS_RAY.search(text)]


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in ON_RAY])
def test_example_runs(name, tmp_path, monkeypatch):
    run_example(name, EXAMPLES[name], tmp_path, monkeypatch)


@pytest.mark.parametrize("name", ON_RAY)
def test_example_runs_on_ray(name, cluster, tmp_path, monkeypatch):
    run_example(name, EXAMPLES[name], tmp_path, monkeypatch)
