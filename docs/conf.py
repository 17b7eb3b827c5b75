"""Sphinx's settings for the manual's site, which `make docs` builds from the repository's root."""

import sys
from pathlib import Path

import psiforge

sys.path.append(str(Path(__file__).parent.parent))

project = "psiforge"
release = psiforge.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "scripts.site_pages"]

# The pages keep their places in the repository, so that a relative link works in both.
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
exclude_patterns = [".*", "build", "psiforge-runs", "src", "tests"]

myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4
highlight_language = "text"

default_role = "code"  # docstrings put names between single backticks
add_module_names = False
autoclass_content = "both"
autodoc_typehints = "none"  # the docstrings give each argument's form and unit
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "psiforge"
html_copy_source = False
html_show_copyright = False
