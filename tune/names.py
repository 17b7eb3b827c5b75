"""What a study and its trials are called. Dashboards cut a name off, so its start must differ."""

import re

from filelock import FileLock

from psiforge._base.storage.location import Location
from psiforge._base.storage.workspace import workspace

_OWNERS = "study-names.json"  # the id of the study that has each name


def study_name(folder: Location) -> str:
    """The name of a new study, which is that of its folder."""
    return "".join(each if each.isprintable() else "_" for each in folder.name) or "study"


def claim_name(name: str, identity: str) -> str:
    """Reserve a study's name in the workspace, whose dashboards all its studies share.

    If another study has that name already, this one gets it with a number in front, as in 2-quick.
    """
    workspace().mkdir(parents=True, exist_ok=True)
    file = Location.of(workspace() / _OWNERS)
    with FileLock(workspace() / ".lock-study-names"):
        owners = file.read_json() if file.is_file() else {}
        claimed, number = name, 1
        while owners.setdefault(claimed, identity) != identity:
            number += 1
            claimed = f"{number}-{name}"
        file.write_json(owners)
    return claimed


def trial_name(place: int, point: str) -> str:
    """The name of a study's trial, of which `place` counts from 1, as in t07-cnn-6k-cases."""
    return f"t{place:02}-{point}"


def with_state(trial: str, state: str) -> str:
    """A trial's name with its state near the start, as in t07-winner-cnn-6k-cases."""
    return re.sub(r"^(t\d+-)?", lambda start: f"{start[0]}{state}-", trial)
