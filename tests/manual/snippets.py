"""Finding and running the manual's snippets. docs/contributing.md has the rules.

`python -m tests.manual.snippets PAGE FOLDER` runs one page at its full size.
"""

import contextlib
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from psiforge.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
RUN, SHOWN = ("python", "sh"), ("c", "csv", "json", "text", "toml", "yaml")
REASONS = (
    "needs your own files",
    "needs a cluster",
    "needs a GPU",
    "installs packages",
    "serves until it is stopped",
    "is a full benchmark",
)

# The shell hands each psiforge command back to this process, which has the imports and the Ray.
_PRELUDE = """set -euo pipefail
psiforge() {{ echo "${{PWD@Q}} ${{*@Q}}" >&{0}; read -r status <&{0}; return "$status"; }}
"""


@dataclass(frozen=True)
class Snippet:
    page: Path
    line: int  # of its opening fence
    language: str
    code: str
    reason: str | None  # why it is not run

    @property
    def file(self):
        """The name under which it is saved, if its first line is a comment that gives one."""
        named = re.match(r"# ([\w-]+\.[a-z]+)\n", self.code)
        return named and named[1]


def snippets_of(page):
    """Each fenced block. An unknown language or marker is an error, so that none is missed."""
    text = page.read_text()
    lines, found = text.splitlines(), []
    for token in MarkdownIt().parse(text):
        if token.type == "fence":
            line, language = token.map[0] + 1, token.info.strip()
            marker = re.fullmatch(r"\s*<!-- not run: (.*) -->", lines[line - 2])
            where, reason = f"{page.name}, line {line}", marker and marker[1]
            assert language in RUN + SHOWN, f"{where}: the language must be one of {RUN + SHOWN}"
            assert reason in (None, *REASONS), f"{where}: the reason must be one of {REASONS}"
            found.append(Snippet(page, line, language, token.content, reason))
    return found


def runnable(page):
    return [each for each in snippets_of(page) if each.language in RUN and not each.reason]


def run_page(page, folder):
    """Follow a page from top to bottom in that folder, and return its Python names."""
    shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
    names = {"__name__": "__main__"}
    with contextlib.chdir(folder):
        for snippet in snippets_of(page):
            if snippet.file:
                Path(snippet.file).write_text(snippet.code)
            elif snippet.language == "python" and not snippet.reason:
                # The padding makes a traceback show the page's own lines.
                exec(compile("\n" * snippet.line + snippet.code, page, "exec"), names)
            elif snippet.language == "sh" and not snippet.reason:
                _run_shell(snippet)
    return names


def _run_shell(snippet):
    ours, theirs = socket.socketpair()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with theirs:
        shell = subprocess.Popen(
            ["bash", "-c", _PRELUDE.format(theirs.fileno()) + snippet.code],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            env=os.environ | {"PATH": path, "LC_ALL": "C.UTF-8"},
        )
    with shell, ours, ours.makefile() as requests:
        for request in requests:
            ours.sendall(f"{_command(*shlex.split(request))}\n".encode())
    if shell.returncode:
        raise subprocess.CalledProcessError(shell.returncode, f"{snippet.page}:{snippet.line}")


def _command(folder, *arguments):
    with contextlib.chdir(folder):
        try:
            return main(arguments)
        except SystemExit as stop:  # as after --help, or an unknown option
            return stop.code


if __name__ == "__main__":
    run_page(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute())
