"""What a reader leaves out of a table, so that the user can be told."""

from dataclasses import dataclass, field

from psiforge._src.factory.equilibrium.headings import unused_note

_NAMED_ROWS = 10


@dataclass
class Omissions:
    """A reader fills this in as it goes."""

    columns: list[str] = field(default_factory=list)  # headings that name no parameter
    rows: dict[str, list[int]] = field(default_factory=dict)  # their numbers, by the reason

    def add_row(self, reason: str, line: int) -> None:
        """Record a row that looks like a case. `reason` completes "Left out as"."""
        self.rows.setdefault(reason, []).append(line)

    def notes(self) -> list[str]:
        """A sentence on the columns, and one on each kind of row."""
        notes = [unused_note(self.columns)] if self.columns else []
        for reason, lines in self.rows.items():
            named = ", ".join(map(str, lines[:_NAMED_ROWS]))
            more = f" and {len(lines) - _NAMED_ROWS:,} more" * (len(lines) > _NAMED_ROWS)
            notes.append(f"Left out as {reason}: row{'s' * (len(lines) > 1)} {named}{more}.")
        return notes
