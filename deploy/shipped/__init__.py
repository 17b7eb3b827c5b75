"""The models that come with the package, a folder each."""

from pathlib import Path

DEFAULT = "wide"
FOLDERS = {DEFAULT: Path(__file__).with_name(DEFAULT)}
