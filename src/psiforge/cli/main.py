"""The psiforge command."""

import json
import os
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from typing import Any

import psiforge
from psiforge._base.errors import ExportError, InputError, SolveError, TrainingError
from psiforge._base.processes.privacy import without_credentials
from psiforge._base.storage.workspace import results_home
from psiforge.cli.arguments import parse_arguments
from psiforge.cli.interrupts import interruptible
from psiforge.cli.summaries import SUMMARIES, summarise

_FUNCTIONS = {
    "solve": "solve_file",
    "predict": "predict_file",
    "import": "import_dataset",
    "reconstruct": "reconstruct_file",
}
_RESUMABLE = ("run", "generate", "train", "tune")
_CONTINUE = "Run the same command to continue."
_COMPLETE = "To complete a light installation, install psiforge again without --no-deps."


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, or 2 for bad input, 1 for another failure and 130 after Ctrl-C."""
    options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    command, as_json = options.pop("command"), options.pop("json", False)
    resumable = command in _RESUMABLE
    try:
        if command == "ui":
            return _serve(options, as_json)
        result = _call(command, options)
        text = json.dumps(result) if as_json else summarise(command, result)
    except InputError as error:
        return _fail(2, str(error))
    except OSError as error:
        return _fail(1, f"{str(error).rstrip('.')}. {_CONTINUE}" if resumable else str(error))
    except (SolveError, TrainingError, ExportError) as error:
        return _fail(1, str(error))
    except ModuleNotFoundError as error:
        package = (error.name or str(error)).partition(".")[0]
        return _fail(1, f"This needs the package {package}, which is not installed. {_COMPLETE}")
    except KeyboardInterrupt:
        advice = _CONTINUE if resumable else "Run the same command to start again."
        return _fail(128 + signal.SIGINT, f"Stopped. {advice}")
    print(text)
    return 1 if "ok" not in result.get("statuses", ["ok"]) else 0


def _call(command: str, options: dict[str, Any]) -> dict[str, Any]:
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:
        _say(f"This job runs on {socket.gethostname()}, with the workspace {results_home()}.")
    # Whatever libraries print must not mix with the result.
    with interruptible(), redirect_stdout(sys.stderr):
        result = getattr(psiforge, _FUNCTIONS.get(command, command))(**options)
    return result if isinstance(result, dict) else result.summary()


def _serve(options: dict[str, Any], as_json: bool) -> int:
    """Run `psiforge ui`, which ends normally by being stopped, and then stops its servers."""
    with suppress(KeyboardInterrupt), interruptible(), psiforge.ui(**options) as pages:
        addresses = pages.addresses
        print(json.dumps(addresses) if as_json else SUMMARIES["ui"](addresses), flush=True)
        pages.wait()
    return 0


def _say(message: str) -> None:
    print(without_credentials(message), file=sys.stderr)


def _fail(status: int, message: str) -> int:
    _say(f"psiforge: {message}")
    return status
