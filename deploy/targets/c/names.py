"""Users' text within C source."""

import re

from psiforge._base.errors import InputError

_LONGEST_NAME = 40


def comment(text: object) -> str:
    """Text that can neither end a comment, nor continue a line, nor make a trigraph."""
    return re.sub(r"[^ A-Za-z0-9_.,:;%^+=()'-]", "_", str(text))


def identifier(name: object) -> str:
    """A name as the start of C's identifiers. Raises InputError if nothing of it is left."""
    words = re.findall(r"[A-Za-z0-9]+", name) if isinstance(name, str) else []
    if not words:
        raise InputError(
            f"name = {name!r} must have a letter from A to Z or a digit, as in shape1."
        )
    text = "_".join(words)[:_LONGEST_NAME].rstrip("_")
    return f"model_{text}" if text[0].isdigit() else text
