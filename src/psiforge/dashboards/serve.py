"""The dashboards of `psiforge ui`. Each runs in a process of its own, inside the token's check.

Their own servers would need a proxy in front, and would leave an open port behind it.
"""

import logging
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from wsgiref.types import WSGIApplication

from psiforge._base.errors import InputError
from psiforge._base.processes.servers import LOOPBACK
from psiforge._base.storage.workspace import tensorboard_folder
from psiforge._src.surrogates.tracking.addresses import MODELS_PAGE

TOKEN_VARIABLE = "PSIFORGE_UI_TOKEN"
READY = "Listening on"


@dataclass(frozen=True)
class Dashboard:
    """A library's web application, and where it is served."""

    application: Callable[[], WSGIApplication]  # it imports its library, which takes seconds
    port: int  # the usual one
    path: str = "/"  # of its first page
    fragment: str = ""  # of that page's address


def _mlflow() -> WSGIApplication:
    os.environ["MLFLOW_ENABLE_AI_GATEWAY"] = "false"
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    from psiforge.dashboards.mlflow_app import application

    return application()


def _optuna() -> WSGIApplication:
    import optuna_dashboard

    from psiforge._src.tune.optuna_store import open_store

    # Given an address, it would not create the tables, and so could not start before any study.
    return optuna_dashboard.wsgi(open_store())


def _tensorboard() -> WSGIApplication:
    from tensorboard import main_lib, program

    main_lib.global_init()
    board = program.TensorBoard(server_class=lambda application, flags: application)
    # Its fast loader would be one more server, with no token.
    board.configure(logdir=str(tensorboard_folder()), reload_interval=2, load_fast="false")
    board._fix_mime_types()
    return board._make_server()


DASHBOARDS = {
    "mlflow": Dashboard(_mlflow, 5000, fragment=MODELS_PAGE),
    "optuna": Dashboard(_optuna, 8080, "/dashboard"),
    "tensorboard": Dashboard(_tensorboard, 6006),
}


def _serve(name: str, port: int) -> None:
    from werkzeug.serving import make_server

    from psiforge.dashboards.token_check import TokenCheck

    token = os.environ.pop(TOKEN_VARIABLE)
    checked = TokenCheck(DASHBOARDS[name].application(), token, f"psiforge-{port}")
    logging.getLogger("werkzeug").disabled = True  # it logs each address, and so the token
    server = make_server(LOOPBACK, port, checked, threaded=True)
    print(f"{READY} {LOOPBACK}:{port}")
    server.serve_forever()


if __name__ == "__main__":
    try:
        _serve(sys.argv[1], int(sys.argv[2]))
    except (InputError, OSError) as error:
        sys.exit(str(error))
