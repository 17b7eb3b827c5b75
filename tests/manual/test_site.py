"""The site's settings, tried on a few small pages. `make docs` applies them to the real ones."""

import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from tests.manual.snippets import PAGES, ROOT

README = "# Front\n\n## The manual\n\n| Guides | |\n|---|---|\n| [One](docs/one.md) | a page |\n"
GOOD = """# One

## The paper's β_N

[a heading](#the-papers-β_n), [a page](../README.md#the-manual) and [a file](../a.toml)
"""
BROKEN = {
    "[a](absent.md)": "absent",
    "[a](../README.md#no-such-heading)": "no-such-heading",
    "[a](#nor-this)": "nor-this",
    "[a](../examples/gone.py)": "gone.py",
    "![a](lost.png)": "lost.png",
    '<img src="mislaid.png">': "mislaid.png",
}


def build(folder, **pages):
    """Build with the Makefile's own command."""
    (folder / "docs").mkdir()
    (folder / "a.toml").touch()
    (folder / "README.md").write_text(README)
    for name, text in pages.items():
        (folder / f"docs/{name}.md").write_text(text)
    (options,) = re.findall(r"sphinx-build (.*)", (ROOT / "Makefile").read_text())
    words = [str(ROOT / word) if word == "docs" else word for word in options.split()]
    command = [sys.executable, "-m", "sphinx", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_each_broken_link_fails_the_build(tmp_path):
    done = build(tmp_path, one="\n\n".join([GOOD, *BROKEN]), unlisted="# Unlisted")
    assert done.returncode
    assert [name for name in [*BROKEN.values(), "unlisted"] if name not in done.stderr] == []


def test_site_is_searched_and_read_without_other_hosts(tmp_path, browser):
    done = build(tmp_path, one=GOOD)
    assert done.returncode == 0, done.stderr
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "build/site/index.html").as_uri())
    page.fill("input[name=q]", "heading")
    page.keyboard.press("Enter")
    page.click("#search-results a")
    page.click("text=a page")
    page.wait_for_url("**/README.html#the-manual")
    assert [url for url in requests if not url.startswith(("file:", "data:"))] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page_embeds_nothing_from_other_hosts(page):
    assert not re.findall(r"""src=["']?(?:\w+:)?//""", MarkdownIt().render(page.read_text()))
