"""The training loop, with its data, its optimisers and its checkpoints."""
