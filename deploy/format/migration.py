"""Models of format 1, whose graphs and answers lack the error check."""

from psiforge._base.errors import InputError
from psiforge._src.deploy.format.card import FORMAT_VERSION
from psiforge._src.deploy.format.files import ANSWERS, GRAPH, GRAPH_RECORD, ModelFiles
from psiforge._src.deploy.format.reference_outputs import BUILD_CASES, ReferenceOutputs
from psiforge._src.deploy.runtimes.onnx import OnnxRuntime, SeparateCheck
from psiforge._src.deploy.runtimes.verification import measure


def checked_graph(files: ModelFiles) -> bytes:
    """The model's graph with the check in it. This needs neither torch nor the network's class."""
    if files.checked:
        return files.graph
    from psiforge._src.deploy.checks.graphs import (  # onnx is slow to import
        stored_check,
        with_check,
    )

    return with_check(files.graph, stored_check(files.spec, files.encoding))


def upgraded(files: ModelFiles) -> ModelFiles:
    """The model in today's format. An older one loses its other artifacts, which lack the check."""
    if files.checked:
        return files
    graph, record = checked_graph(files), files.card.onnx
    runtime = OnnxRuntime(graph, files.spec, files.encoding)
    measured = measure(runtime, files.answers, GRAPH, record.precision, InputError)
    rows, psi, in_range, _ = files.answers
    check = SeparateCheck(graph)
    answers = ReferenceOutputs.at(rows, lambda _: (psi, *check(rows, psi, in_range)), files.spec)
    content = {ANSWERS: answers.to_bytes(files.example_rows(BUILD_CASES))}
    old = files.without_exports()
    new = ModelFiles(old.card.replace(format_version=FORMAT_VERSION), old.content | content)
    timed = {name: measured[name] for name in ("measured_on", "latency")}
    return new.with_artifact(GRAPH_RECORD, record | timed, {GRAPH: graph})
