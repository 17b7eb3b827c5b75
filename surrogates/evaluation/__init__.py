"""How far a model's answers are from the labels."""
