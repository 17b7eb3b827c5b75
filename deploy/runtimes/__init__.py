"""One file for each way to run a model. Each imports only its own library."""
