"""Files of results, in each format. docs/files.md describes them."""
