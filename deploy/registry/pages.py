"""The Markdown that someone browsing MLflow sees of a model.

Links are relative to wherever MLflow is served. A database may hold only 5,000 characters of a
description, so each section is kept short.
"""

import posixpath
import re
from collections.abc import Collection, Mapping
from urllib.parse import quote

from mlflow.entities import RunInfo

from psiforge._src.deploy.format.card import Card
from psiforge._src.deploy.format.files import GRAPH, GRAPH_RECORD
from psiforge._src.deploy.registry.names import is_imported
from psiforge._src.deploy.registry.pictures import CURVES, FLUX
from psiforge._src.deploy.registry.tags import DIGITS, Summary, deployed_artifacts
from psiforge._src.surrogates.evaluation.metrics import Score
from psiforge._src.surrogates.reports.formatting import percent
from psiforge._src.surrogates.tasks.reconstruction import Reconstruction
from psiforge._src.surrogates.tracking.addresses import chart_page, run_page
from psiforge._src.surrogates.tracking.runs import LOSSES

DATASET, MODEL_FOLDER = "dataset.md", "model"  # among a run's files
ABOUT_A_NAME = (
    "Tokamak flux maps. A version's `error` is its mean relative L2 error on the test split of its "
    "`data`, and `cases` counts its training cases. The tag below is that of the last version to "
    "win the alias `champion`, by beating the holder on equal data."
)

_METRICS = {  # with the format of each
    "rel_l2": ("relative L2", ".4%"),
    "rel_l1": ("relative L1", ".4%"),
    "mae": ("MAE in Wb/rad", ".2e"),
    "boundary": ("boundary in m", ".2e"),
}
_PADDING = "\N{EM SPACE}\N{WORD JOINER}"  # MLflow pads no cells, and strips a space at the end
_LONGEST_TEXT = 120


def describe_dataset(card: Card, folders: list[str]) -> str:
    """The page of a model's training data, with a list for each of its datasets."""
    lines = ["# Training data"]
    for place, part in enumerate(card.dataset.parts or [card.dataset]):
        facts = {key: each for key, each in part.items() if key not in ("space", "extent")}
        facts |= {"machine": part.machine and part.machine.get("name")}
        facts |= {"folder": folders[place] if folders else None}
        ranges = dict(part.space or part.training_extent())
        if "anchors" in ranges:
            ranges["anchors"] = len(ranges["anchors"])
        lines += ["", f"## {_text(part.label)}", ""]
        shown = {key: each for key, each in (facts | ranges).items() if each is not None}
        lines += [f"- {_text(key)}: {_text(str(each))}" for key, each in shown.items()]
    return "\n".join(lines) + "\n"


def describe_version(card: Card, uri: str, run: RunInfo, pictures: Collection[str]) -> str:
    """A version's page. The list of versions shows only its first words."""
    summary = Summary.of_card(card)
    paragraphs = [
        f"{percent(summary.error, DIGITS)} on {_text(summary.space)}: the mean relative L2 error "
        f"of its {summary.split} split. {_network(card)}",
        _training(card, run),
        f'```python\nimport psiforge as pf\n\nmodel = pf.load("{uri}")\n```',
        artifacts_section(run, {}),
        scores_section(card, {}),
        "#### Pictures",
        _picture(run, FLUX) if FLUX in pictures else "",
        loss_curves(run) if CURVES in pictures else "",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def loss_curves(run: RunInfo) -> str:
    """The picture of a run's loss curves, and a link to MLflow's own chart of them."""
    return f"[Zoom into the loss curves]({chart_page(run, LOSSES)})\n\n{_picture(run, CURVES)}"


def artifacts_section(run: RunInfo, tags: Mapping[str, str]) -> str:
    """A table with a link to the graph, and to each artifact that a version's tags name."""
    paths = {GRAPH_RECORD: f"{MODEL_FOLDER}/{GRAPH}"}
    paths |= {label: path for label, (_, path) in deployed_artifacts(tags).items()}
    rows = [["target", "file", "µs a case", "folder"]]
    for label, path in paths.items():
        folder, file = posixpath.split(path)
        rows.append(
            [
                _text(label),
                f"[{_text(file)}]({_download(run, path)})",
                _text(tags.get(f"{label}.latency_us", "")),
                f"[browse]({run_page(run, f'artifacts/{quote(folder)}')})",
            ]
        )
    return f"#### Artifacts\n\n{_table(rows)}"


def scores_section(card: Card, others: Mapping[str, Score]) -> str:
    """A table of the card's scores, and of any others that were measured since."""
    against = "the data's own maps" if is_imported(card.dataset) else "our solver"
    rows = [
        [f"error against {against}", "cases scored", "mean", "median", "99th percentile", "worst"]
    ]
    for metric, (words, style) in _METRICS.items():
        for split, score in (card.scores | dict(others)).items():
            if metric in score:
                figures = (format(value, style) for value in score[metric].values())
                rows.append([f"{words}, {_text(split)}", f"{score.count:,}", *figures])
    derived = dict(card.derived_errors or {})
    count = derived.pop("count", 0)
    for name, errors in derived.items():
        figures = (f"{value:.3%}" for value in errors.values())
        rows.append([f"relative, in {_text(name)}", f"{count:,}", *figures])
    return f"#### Scores\n\n{_table(rows)}"


def with_section(description: str, section: str) -> str:
    """A description with one table replaced or added. Whatever a user wrote round it is kept."""
    heading = re.escape(section.partition("\n")[0])
    changed, found = re.subn(
        rf"(?m)^{heading}\s*(\n\|.*)+", lambda _: section, description, count=1
    )
    return changed if found else f"{description.rstrip()}\n\n{section}\n"


def _network(card: Card) -> str:
    inputs = dict.fromkeys(re.sub(r"_\d+$", "[...]", name) for name in card.inputs)
    if card.task == Reconstruction.name:  # the channels' own names would fill the page
        inputs = dict.fromkeys(["Ip", "the circuits' currents", "the flux loops", "the probes"])
    return (
        f"This {_text(card.architecture)} network of {card.parameter_count:,} parameters gives ψ "
        f"in Wb/rad on {card.grid[0]} × {card.grid[1]} points from {_text(', '.join(inputs))}, in "
        "SI units."
    )


def _training(card: Card, run: RunInfo) -> str:
    ranges = [f"{name} {low:.4g} to {high:.4g}" for name, (low, high) in card.trained_range.items()]
    if card.dataset.machine:  # a range for each of its circuits would fill the page
        ranges = [card.dataset.find_problem().description[-_LONGEST_TEXT:]]
    sentences = [
        f"It was trained on {card.training_cases:,} cases of "
        f"[this dataset]({run_page(run, f'artifacts/{DATASET}')}), by [this run]({run_page(run)}), "
        f"for {_text(', '.join(ranges))}."
    ]
    if card.init:
        sentences.append(f"It was fine-tuned from {_text(card.init.source[-_LONGEST_TEXT:])}.")
    if card.loss:
        sentences.append(f"Its loss was {_text(card.loss[-_LONGEST_TEXT:])}.")
    return " ".join(sentences)


def _picture(run: RunInfo, name: str) -> str:
    return f"![{name}]({_download(run, name)})"


def _download(run: RunInfo, path: str) -> str:
    return f"get-artifact?path={quote(path)}&run_uuid={run.run_id}"


def _table(rows: list[list[str]]) -> str:
    heading, *body = (f"|{f'{_PADDING}|'.join(row)}|" for row in rows)
    return "\n".join([heading, "|---" * len(rows[0]) + "|", *body])


def _text(text: str) -> str:
    """Text in which whatever Markdown or HTML would act on is written as an entity."""
    return re.sub(r"[^\w ,.-]|_", lambda match: f"&#{ord(match[0])};", text)
