"""The failures that a user can act on."""


class InputError(ValueError):
    """Something that the user gave is not allowed. The message says what is."""


class SolveError(RuntimeError):
    """A valid case could not be solved to its tolerance. The message gives the cause."""


class NoEquilibriumError(InputError, SolveError):
    """Solving showed that the inputs contradict each other. The message says which."""


class ExportError(RuntimeError):
    """An exported graph does not reproduce the torch model."""


class ServiceError(OSError):
    """A disk, an object store, Ray or MLflow failed. Finished work is kept."""


class TrainingError(RuntimeError):
    """Training could not finish. The message says why."""
