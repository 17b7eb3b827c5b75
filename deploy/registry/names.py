"""What models and their training data are called in the registry. This imports no MLflow."""

import hashlib
import json
import re
from functools import cache

from psiforge._base.errors import InputError
from psiforge._src.deploy import shipped
from psiforge._src.deploy.format.files import CARD, WEIGHTS, ModelFiles
from psiforge._src.factory.dataset.manifest import TrainingData
from psiforge._src.factory.dataset.presets import PRESETS
from psiforge._src.surrogates.models import registered_name
from psiforge._src.surrogates.tasks import DEFAULT_TASK

PAPERS_SPACE = "iid"

_LONGEST_NAME, _LONGEST_LABEL, _NAMED_PARTS = 100, 32, 3
_FOLDER_DIGEST = re.compile(r"-[0-9a-f]{8}$")  # ends a folder's name, unless the user chose that


def checked_name(name: object) -> str:
    """A user's name for a model. Raises InputError unless it is safe in addresses and queries."""
    if not (isinstance(name, str) and re.fullmatch(r"[^\W_][\w.-]*", name)):
        example = (isinstance(name, str) and _as_name(name)) or "diiid"
        raise InputError(
            f"name = {name!r} must start with a letter or a digit, and hold only letters, digits "
            f"and the signs . _ and -, as in {example}."
        )
    if len(name) > _LONGEST_NAME:
        raise InputError(f"name has {len(name):,} characters, and may have {_LONGEST_NAME}.")
    if name.lower() in shipped.FOLDERS:
        raise InputError(f"name = {name!r} belongs to a shipped model. Choose another.")
    return name


def default_name(architecture: str, data: TrainingData, task: str = DEFAULT_TASK.name) -> str:
    """The names of the data, the architecture and the task, but for the paper's space and task."""
    label, network = data_label(data), registered_name(architecture)
    name = network if label == PAPERS_SPACE else f"{label}-{network}"
    return name if task == DEFAULT_TASK.name else f"{name}-{task}"


def name_of(files: ModelFiles) -> str:
    """The name under which a model is registered, unless the user gives one."""
    card = files.card
    return shipped_name(files) or default_name(card.architecture, card.dataset, card.task)


def shipped_name(files: ModelFiles) -> str | None:
    """The name of the shipped model that has these weights, if any has."""
    return _shipped_weights().get(files.hashes[WEIGHTS])


def data_label(data: TrainingData) -> str:
    """A short name for training data, which says so if they are imported or combined."""
    if data.parts:
        labels = list(dict.fromkeys(map(data_label, data.parts)))
        return "-".join([*labels[:_NAMED_PARTS], "combined"])
    if (space := data.drawn_from()) and space.preset:
        return space.preset
    given = _FOLDER_DIGEST.sub("", data.name or "")
    label = _as_name(given) or ("imported" if is_imported(data) else data.problem_name)
    # A name that the user did not choose, or a preset's on other cases, does not identify the data.
    if label != data.name or label in PRESETS:
        label += f"-{origin(data)[:4]}"
    return f"{label}-imported" if is_imported(data) and "imported" not in label else label


def is_imported(data: TrainingData) -> bool:
    """Whether any of the labels are a user's own maps."""
    return data.find_problem().solver is None


def origin(data: TrainingData) -> str:
    """A digest that two stored datasets share only if their cases and their physics are alike.

    For a space that is its definition, whatever the count, the seed and the splits. Nothing is
    known of how given cases were chosen, or imported maps made, so those are alike only themselves.
    """
    if not (space := data.drawn_from()):
        return data.hash
    definition = json.dumps(space.to_dict() | {"splits": None}, sort_keys=True)
    return hashlib.sha256(definition.encode()).hexdigest()


def _as_name(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-._")[:_LONGEST_LABEL].rstrip("-._")


@cache
def _shipped_weights() -> dict[str, str]:
    return {
        json.loads((folder / CARD).read_bytes())["sha256"][WEIGHTS]: name
        for name, folder in shipped.FOLDERS.items()
    }
