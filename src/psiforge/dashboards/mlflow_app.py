"""MLflow's web application, set up to open on trainings and not on language models."""

import json
from pathlib import Path
from wsgiref.types import WSGIApplication

from mlflow.server import app, handlers, security
from werkzeug import Response
from werkzeug.utils import redirect

from psiforge._base.storage.workspace import artifact_root, tracking_uri
from psiforge._src.surrogates.tracking import addresses, runs

# MLflow keeps these preferences in the browser, and has no setting for their defaults.
_PREFERENCES = {
    "mlflow.workflowType_v1": addresses.WORKFLOW_TYPE,
    "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": True,  # its panel would cut the tables off
}
_SET_DEFAULTS = (
    f"<script>for (const [key, value] of Object.entries({json.dumps(_PREFERENCES)})) "
    "localStorage[key] ??= JSON.stringify(value)</script>"
)


def application() -> WSGIApplication:
    """The application, on the workspace's database or the user's own."""
    with runs.failing_plainly():
        client = runs.connect()  # which creates the database, or follows its move
        handlers.initialize_backend_stores(tracking_uri(), tracking_uri(), artifact_root())

    @app.route(addresses.RUNS_PATH)
    def our_runs() -> Response:
        """The experiment has no id before its first run, so this looks it up on each request."""
        found = client.get_experiment_by_name(runs.experiment_name())
        page = addresses.runs_page(found.experiment_id) if found else addresses.EXPERIMENTS_PAGE
        return redirect(f"/{page}")

    app.view_functions["serve"] = _first_page
    security.init_security_middleware(app)
    return app


def _first_page() -> str:
    page = Path(str(app.static_folder), "index.html").read_text()
    return page.replace("</head>", f"{_SET_DEFAULTS}</head>")
