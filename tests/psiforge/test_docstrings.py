"""Every public name explains itself, and the examples in its docstring run."""

import doctest
import inspect
import re
from dataclasses import dataclass
from functools import cached_property

import pytest

import psiforge as pf
from psiforge._base import errors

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


def arguments_of(value):
    """The names of a function's arguments, or of those of a class's constructor."""
    if inspect.isclass(value):
        value = value.__init__
    if not inspect.isfunction(inspect.unwrap(getattr(value, "__func__", value))):
        return []
    return [name for name in inspect.signature(value).parameters if name not in ("self", "cls")]


def faults_of(value):
    """What a docstring lacks. An override may rely on its base's docstring, but a class may not."""
    text = value.__doc__ if inspect.isclass(value) else inspect.getdoc(value)
    # `dataclass` makes up a docstring from the signature.
    if not text or text.startswith(f"{getattr(value, '__name__', '')}("):
        return ["a docstring"]
    if inspect.isclass(value):
        text += value.__init__.__doc__ or ""
    return [name for name in arguments_of(value) if not re.search(rf"\b{name}: |`{name}`", text)]


def test_every_public_name_has_a_docstring_that_names_its_arguments():
    objects = dict(public_objects())
    assert {"solve", "Equilibrium.q", "Batch.ok", "Case.parametric"} <= objects.keys()
    assert {name: faults for name, value in objects.items() if (faults := faults_of(value))} == {}


def test_missing_docstring_and_missing_argument_are_found():
    @dataclass
    class Bare:
        size: int

    def partial(first, second):
        """Add `first` to the second number."""

    assert faults_of(Bare) == faults_of(property(lambda _: 0)) == ["a docstring"]
    assert faults_of(partial) == ["second"]


def test_every_error_that_can_reach_a_user_is_exported():
    defined = {name for name, _ in inspect.getmembers(errors, inspect.isclass)}
    assert defined | {"UnavailableError"} <= set(pf.__all__)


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
def test_example_runs_on_ray(name, scaled_down, tmp_path, monkeypatch):
    run_example(name, EXAMPLES[name], tmp_path, monkeypatch)
