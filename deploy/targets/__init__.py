"""One file for each kind of artifact that the torch definition becomes."""
