"""What a model takes as input."""
