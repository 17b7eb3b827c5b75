"""What a network is trained to do, with one file for each task."""

from psiforge._base.checks import check_choice
from psiforge._src.surrogates.tasks.forward import Forward
from psiforge._src.surrogates.tasks.reconstruction import Reconstruction
from psiforge._src.surrogates.tasks.task import Task

DEFAULT_TASK = Forward()
TASKS: dict[str, Task] = {each.name: each for each in (DEFAULT_TASK, Reconstruction())}


def find_task(name: str) -> Task:
    """The task of that name. Raises InputError if there is none."""
    check_choice("task", name, tuple(TASKS))
    return TASKS[name]
