"""The models that come with the package, a folder each."""

from pathlib import Path

DEFAULT, ANY_SHAPE = "wide", "any-shape"
FOLDERS = {name: Path(__file__).with_name(name) for name in (DEFAULT, ANY_SHAPE)}
