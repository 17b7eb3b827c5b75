"""A Sphinx extension for the generated parts of the site: its menu and the two references."""

import contextlib
import inspect
import io
import re
import shutil
from collections.abc import Iterator
from typing import Any
from unittest import mock

from sphinx.application import Sphinx

import psiforge
from psiforge._base.records import Record
from psiforge.cli.arguments import parse_arguments
from psiforge.cli.summaries import SUMMARIES

# A public name goes under the last heading whose pattern its module matches.
_SECTIONS = {
    "Cases and equilibria": "",
    "Files": r"\.io\.|workflows\.(solve|predict)$",
    "Machines and reconstruction": r"machine|free|reconstruct|measurements",
    "Datasets": r"dataset|generate",
    "Training, studies and the registry": r"surrogates|tune|\.(train|run|eval|compare|models|ui)",
    "Using a model": r"deploy|bench|validate",
    "Errors": r"\.errors$|\.runtimes\.",
}
_CODE_OR_MARKUP = re.compile(r"(`[^`]+`|>>>.*(?:\n.+)*)|[|*]|_(?!\w)")


def _menu(readme: str) -> Iterator[str]:
    """Make the menu from the README's tables of pages, whose first heading names each part."""
    manual = readme.partition("\n## The manual\n")[2]
    for caption, rows in re.findall(r"^\| (.+?) \|.*\n\|---.*\n((?:\|.*\n)+)", manual, re.M):
        entries = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", rows, re.M)
        pages = "\n".join(f"{title} <{page}>" for title, page in entries)
        yield f"```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```"


def _commands() -> Iterator[str]:
    for command in SUMMARIES:
        with (
            contextlib.redirect_stdout(text := io.StringIO()),
            contextlib.suppress(SystemExit),
            mock.patch.dict("os.environ", COLUMNS="84", PYTHON_COLORS="0"),
        ):
            parse_arguments([command, "--help"])
        yield f"## psiforge {command}\n\n```text\n{text.getvalue()}```"


def _python() -> Iterator[str]:
    sections: dict[str, list[str]] = {heading: [] for heading in _SECTIONS}
    for name, value in sorted(
        inspect.getmembers(psiforge), key=lambda item: inspect.isclass(item[1])
    ):
        if callable(value):
            *_, heading = (h for h, part in _SECTIONS.items() if re.search(part, value.__module__))
            sections[heading].append(_directive(name, value))
    for heading, entries in sections.items():
        yield f"## {heading}\n\n```{{eval-rst}}\n{'\n\n'.join(entries)}\n```"


def _directive(name: str, value: Any) -> str:
    if not inspect.isclass(value):
        return f".. autofunction:: psiforge.{name}"
    if issubclass(value, Record):  # whose docstring lists its fields
        return f".. autoclass:: psiforge.{name}()"
    # A class also shows what it inherits, unless that has an entry of its own or is not ours.
    bases = value.__mro__[1:]
    public = [base for base in bases if base.__name__ in dir(psiforge)]
    shown_elsewhere = [
        base.__name__
        for base in bases
        if any(issubclass(each, base) for each in public) or "psiforge" not in base.__module__
    ]
    lines = [
        f".. autoclass:: psiforge.{name}",
        ":members:",
        f":inherited-members: {', '.join(shown_elsewhere)}",
    ]
    if public or issubclass(value, Exception):
        lines.append(":show-inheritance:")
    return "\n   ".join(lines)


def _complete_page(app: Sphinx, page: str, source: list[str]) -> None:
    parts = {"README": _menu(source[0]), "docs/commands": _commands(), "docs/python": _python()}
    source[0] = "\n\n".join([source[0], *parts.get(page, ())])


def _keep_formulas(
    app: Sphinx, what: str, name: str, value: Any, options: Any, lines: list[str]
) -> None:
    """Escape what reStructuredText would take for markup, as in |ψ| or (n, *nodes)."""
    text = _CODE_OR_MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", "\n".join(lines))
    lines[:] = text.split("\n")


def _add_front_page(app: Sphinx, error: Exception | None) -> None:
    if not error:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", _complete_page)
    app.connect("autodoc-process-docstring", _keep_formulas, priority=400)  # before Napoleon
    app.connect("build-finished", _add_front_page)
