"""The psiforge command."""

import json
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from typing import Any

import psiforge
from factory.errors import ExportError, InputError, SolveError, TrainingError
from psiforge.arguments import parse_arguments
from psiforge.summaries import SUMMARIES

_FUNCTIONS = {"solve": "solve_file", "predict": "predict_file"}
_RESUMABLE = ("run", "generate", "train", "tune")


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0, or 2 for bad input, 1 for any other failure and 130 after Ctrl-C."""
    options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    command, as_json = options.pop("command"), options.pop("json", False)
    try:
        if command == "ui":
            return _serve(options, as_json)
        result = _call(command, options)
    except InputError as error:
        return _fail(2, str(error))
    except (SolveError, TrainingError, ExportError, OSError) as error:
        return _fail(1, str(error))
    except KeyboardInterrupt:
        advice = " Run the same command to continue." if command in _RESUMABLE else ""
        return _fail(128 + signal.SIGINT, f"Stopped.{advice}")
    print(json.dumps(result) if as_json else SUMMARIES[command](result))
    return 1 if "ok" not in result.get("statuses", ["ok"]) else 0


def _call(command: str, options: dict[str, Any]) -> dict[str, Any]:
    with redirect_stdout(sys.stderr):  # whatever libraries print must not mix with the result
        result = getattr(psiforge, _FUNCTIONS.get(command, command))(**options)
    return result.summary() if command == "generate" else result


def _serve(options: dict[str, Any], as_json: bool) -> int:
    """Being stopped is how this command ends, and it must take its servers with it."""
    for name in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, signal.default_int_handler)
    with suppress(KeyboardInterrupt), psiforge.ui(**options) as pages:
        addresses = pages.addresses
        print(json.dumps(addresses) if as_json else SUMMARIES["ui"](addresses), flush=True)
        pages.wait()
    return 0


def _fail(status: int, message: str) -> int:
    print(f"psiforge: {message}", file=sys.stderr)
    return status
