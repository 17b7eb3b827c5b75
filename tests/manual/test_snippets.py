"""Every snippet of the manual runs, as a reader who follows its page would run it."""

import logging
import os
import re
import subprocess
import sys
from unittest import mock

import matplotlib.pyplot as plt
import pytest
from matplotlib.image import imread

import psiforge as pf
from tests.helpers import TRAINED
from tests.manual.snippets import PAGES, run_page, runnable, snippets_of

NOT_FOUND = 127  # a shell's status for a program that is missing
FOLLOWED = [page for page in PAGES if runnable(page)]


@pytest.fixture(scope="module")
def home(trained, dataset, tmp_path_factory):
    """A workspace for all the pages, whose registry starts with the suite's model."""
    folder = tmp_path_factory.mktemp("manual")
    with mock.patch.dict(os.environ, PSIFORGE_HOME=str(folder)):
        assert pf.train("spectral", dataset, trained.path, **TRAINED).uri == "models:/spectral/1"
        yield folder


@pytest.fixture
def session(tmp_path, monkeypatch):
    """Undoes what a reader's Python session may change."""
    logger = logging.getLogger("psiforge")
    level = logger.level
    monkeypatch.setattr(logger, "handlers", list(logger.handlers))
    monkeypatch.syspath_prepend(tmp_path)
    with mock.patch.dict(os.environ):
        yield
    logger.setLevel(level)
    plt.close("all")
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.mark.parametrize("page", FOLLOWED, ids=lambda page: page.stem)
def test_page_runs(page, home, scaled_down, session, tmp_path):
    try:
        run_page(page, tmp_path)
    except subprocess.CalledProcessError as error:
        if error.returncode == NOT_FOUND:
            pytest.skip(f"{error.cmd} needs a program that is not on PATH")
        raise
    for picture in re.findall(rf"\(({page.stem}-\w+\.png)\)", page.read_text()):
        assert imread(tmp_path / picture).std() > 0.05, f"the page's code does not draw {picture}"


def page_of(text, folder):
    (page := folder / "page.md").write_text(text)
    return page


def test_blocks_share_their_names_files_and_folder(tmp_path):
    text = (
        "```toml\n# one.toml\nR0 = 1\n```\n"
        "```python\nfirst = open('one.toml').read()\n```\n"
        "<!-- not run: needs a GPU -->\n```python\nraise SystemExit\n```\n"
        "- In a list:\n\n  ```sh\n  mkdir 'é b' && cd 'é b'\n"
        "  psiforge solve ../examples/case.to*l --out one.npz\n  ```\n"
        "```python\nsecond = first.upper()\n```\n"
    )
    assert run_page(page_of(text, tmp_path), tmp_path)["second"] == "# ONE.TOML\nR0 = 1\n"
    assert (tmp_path / "é b/one.npz").is_file()


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("python\nimport psiforge\npsiforge.slove", AttributeError),
        ("sh\npsiforge solve absent.csv --out a.npz\ntrue", subprocess.CalledProcessError),
        ("sh\npsiforge models --no-such-option", subprocess.CalledProcessError),
        ("sh\nfalse | cat\ntrue", subprocess.CalledProcessError),
    ],
)
def test_broken_snippet_fails(block, error, tmp_path):
    with pytest.raises(error):
        run_page(page_of(f"```{block}\n```\n", tmp_path), tmp_path)


@pytest.mark.parametrize("start", ["```", "```bash", "~~~py", "<!-- not run: tired -->\n```sh"])
def test_block_cannot_slip_past_the_test(start, tmp_path):
    with pytest.raises(AssertionError, match="must be one of"):
        snippets_of(page_of(f"Text.\n\n{start}\nfalse\n", tmp_path))
