"""Telling a comment from a case whose label begins like one, as the shot number #1234 does."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.limits import PARAMETERS
from psiforge._src.factory.io.delimited.cells import could_be_a_case, parse_number
from psiforge._src.factory.io.delimited.header import COMMENT_MARK, Header
from psiforge._src.factory.io.omissions import Omissions

_HASH_AND_SPACE = re.compile(r'\s*"?#+\s')
_NUMBERED = re.compile(r"\s*#\s*\d+\s*")


class Comments:
    """Judges the lines of one table. `body` reads the lines below the header anew."""

    def __init__(
        self, header: Header, body: Callable[[], Iterator[str]], omissions: Omissions
    ) -> None:
        self._header, self._body, self._omissions = header, body, omissions

    def is_comment(self, line: str, number: int) -> bool:
        """Judge a line that begins with a comment's mark, and refuse one that could be a case."""
        cells, is_spaced = self._header.split(line), bool(_HASH_AND_SPACE.match(line))
        is_short = len([*filter(str.strip, cells)]) < len(PARAMETERS)
        if is_short and all(parse_number(cell) is None for cell in cells):
            return True
        if 0 not in self._header.columns.unused:
            # A spreadsheet's #N/A in place of a number is no comment.
            return is_spaced or parse_number(cells[0].lstrip(" #!%/")) is not None
        could_be_label = not is_spaced or _NUMBERED.fullmatch(cells[0])
        if could_be_label and self._every_case_is_marked:
            return False
        if not is_spaced:
            raise InputError(
                f"row {number} begins with {cells[0]!r:.40}, which may be a label or a comment. "
                "Begin the row with '# ' to leave it out, or take the mark off the label."
            )
        if could_be_a_case(cells):
            self._omissions.add_row("comments", number)
        return True

    @cached_property
    def _every_case_is_marked(self) -> bool:
        return all(
            COMMENT_MARK.match(line) or not could_be_a_case(self._header.split(line))
            for line in self._body()
        )
