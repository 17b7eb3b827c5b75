"""Checking and timing an artifact, for its record on the card."""

from typing import Any

from psiforge._src.deploy.format.reference_outputs import ReferenceOutputs
from psiforge._src.deploy.runtimes.latency import latency
from psiforge._src.deploy.runtimes.runtime import Runtime

TIMED_SECONDS = 0.1

UNVERIFIED = {"verified": False} | dict.fromkeys(("measured_on", "rel_l2_against_torch", "latency"))


def measure(
    runtime: Runtime, answers: ReferenceOutputs, file: str, precision: str, fault: type[Exception]
) -> dict[str, Any]:
    """The record of a file that has run. Raises `fault` unless it reproduces the answers."""
    errors = answers.require(runtime, precision, file, fault)
    return {
        "verified": True,
        "measured_on": runtime.device,
        "checked_cases": len(errors),
        "rel_l2_against_torch": float(errors.max()),
        "latency": latency(lambda: runtime(answers.rows[:1]), TIMED_SECONDS),
    }
