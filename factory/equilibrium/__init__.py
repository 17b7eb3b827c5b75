"""What a case is, and what a solution of it is."""
