"""Models as versions in MLflow's registry."""
