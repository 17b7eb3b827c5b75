"""G-EQDSK files. docs/machines.md has what is read and written."""
