"""Trained models beside each other, the solver and the paper."""
