"""The addresses of MLflow's pages, as the part after a server's own. This imports no MLflow."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

if TYPE_CHECKING:
    from mlflow.entities import RunInfo

# Without this, MLflow opens an experiment on its empty page for the traces of language models.
WORKFLOW_TYPE = "machine_learning"
_WORKFLOW = f"?workflowType={WORKFLOW_TYPE}"

RUNS_PATH = "/runs"  # on the server of `psiforge ui`, this leads to our experiment's runs
MODELS_PAGE = f"#/models{_WORKFLOW}"
EXPERIMENTS_PAGE = f"#/experiments{_WORKFLOW}"


def runs_page(experiment_id: str) -> str:
    """The list of an experiment's runs."""
    return f"#/experiments/{experiment_id}/runs{_WORKFLOW}"


def run_page(run: "RunInfo", tab: str | None = None) -> str:
    """A run's page, or one of its tabs, such as "artifacts/PATH"."""
    page = f"#/experiments/{run.experiment_id}/runs/{run.run_id}"
    return f"{page}/{tab}{_WORKFLOW}" if tab else page + _WORKFLOW


def chart_page(run: "RunInfo", metrics: Sequence[str]) -> str:
    """One chart of some of a run's metrics over the epochs, on a logarithmic scale."""
    chosen = {
        "runs": [run.run_id],
        "experiments": [run.experiment_id],
        "metric": metrics[0],
        "plot_metric_keys": metrics,
    }
    query = {key: json.dumps(value) for key, value in chosen.items()}
    return f"#/metric{_WORKFLOW}&{urlencode(query, quote_via=quote)}&x_axis=step&y_axis_scale=log"
