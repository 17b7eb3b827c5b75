"""A model as it is stored. docs/deployment.md describes the format."""
