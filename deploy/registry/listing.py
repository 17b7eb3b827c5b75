"""Every version in the registry, as the rows of a table."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.entities import PagedList

from psiforge._base.errors import InputError
from psiforge._src.deploy.format.files import GRAPH_RECORD
from psiforge._src.deploy.registry.storage import download_card, uri_of
from psiforge._src.deploy.registry.tags import WEIGHTS_TAG, Summary, deployed_artifacts
from psiforge._src.surrogates.tracking import runs
from psiforge._src.surrogates.tracking.errors import failing_plainly


@failing_plainly()
def registered_versions() -> list[dict[str, Any]]:
    """A row for each of our versions, by name and number. A server may hold other models too."""
    client = runs.connect()
    # A search for versions does not give their aliases.
    aliases = {model.name: model.aliases for model in _all(client.search_registered_models)}
    rows = [
        {
            "name": version.name,
            "version": int(version.version),
            "uri": uri_of(version),
            "aliases": sorted(
                alias
                for alias, number in aliases.get(version.name, {}).items()
                if str(number) == str(version.version)
            ),
            **_summary(client, version),
            "artifacts": list(dict.fromkeys([GRAPH_RECORD, *deployed_artifacts(version.tags)])),
        }
        for version in _all(client.search_model_versions)
        if WEIGHTS_TAG in version.tags
    ]
    return sorted(rows, key=lambda row: (row["name"], row["version"]))


def _summary(client: MlflowClient, version: ModelVersion) -> dict[str, Any]:
    with suppress(InputError):  # a version whose files are gone is listed all the same
        return Summary.of_card(download_card(client, version))
    return dict.fromkeys(Summary.__annotations__)


def _all[Item](search: Callable[..., PagedList[Item]]) -> Iterator[Item]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
