"""A model as it is stored. docs/registry.md describes the format."""
