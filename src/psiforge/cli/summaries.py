"""Each command's result, in words."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Result = dict[str, Any]

_STATISTICS = ("mean", "median", "p99", "max")
_NO_WRAPPING = 1_000_000  # columns; a row stays on one line, however narrow the terminal is


def summarise(command: str, result: Result) -> str:
    """A command's result as text that can be printed, even if a file's name is not UTF-8."""
    return SUMMARIES[command](result).encode(errors="backslashreplace").decode()


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"


def _short(path: str) -> str:
    """Shorten a path to a relative one, if it lies below the current folder."""
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path


def _table(rows: list[list[str]]) -> str:
    """Lay out rows as plain text, with the first column to the left and the others to the right."""
    from rich.console import Console  # `solve` and `predict` print no table, and need no rich.
    from rich.table import Column, Table
    from rich.text import Text

    table = Table.grid(Column(), *(Column(justify="right") for _ in rows[0][1:]), padding=(0, 2))
    for row in rows:
        table.add_row(*map(Text, row))  # As Text, a user's [brackets] are not read as markup.
    console = Console(width=_NO_WRAPPING, color_system=None, force_terminal=False)
    with console.capture() as captured:
        console.print(table)
    return captured.get().removesuffix("\n")


def _percentages(errors: dict[str, float]) -> list[str]:
    return [f"{errors[name]:.4%}" for name in _STATISTICS]


def _answers(result: Result) -> str:
    if "psi_axis" in result:
        scale = result["profile_scale"]
        scaled = f"p′ and FF′ were scaled by {scale:.4f} to meet Ip.\n" if scale else ""
        return scaled + (
            "The {source} gives psi_axis = {psi_axis:.6g} Wb/rad at R = {R_axis:.5f} m, "
            "with an estimated error of {error_estimate:.1e}.\nWrote {path}"
        ).format(**result)
    statuses, sources = _counts(result["statuses"]), _counts(result["sources"])
    return f"Cases: {statuses}. Answered by: {sources}.\nWrote {result['path']}"


def _reconstruct(result: Result) -> str:
    lines = [f"Times: {_counts(result['statuses'])}. Answered by: {_counts(result['sources'])}."]
    if faulty := result["faulty"]:
        named = ", ".join(f"{name} ({count:,})" for name, count in faulty.items())
        lines.append(f"Channels that contradict the others, and at how many times: {named}.")
    if (distance := result["boundary_distance"]) is not None:
        lines.append(
            f"The boundary lies {1e3 * distance:.2f} mm from the other code's, on average."
        )
    return "\n".join([*lines, f"Wrote {result['path']}", f"Report: {_short(result['report'])}"])


def _generate(result: Result) -> str:
    skipped = f" Files skipped: {len(result['skipped']):,}." if result.get("skipped") else ""
    return (
        f"Cases: {_counts(result['statuses'])}. Splits: {_counts(result['splits'])}.{skipped}\n"
        f"Dataset: {_short(result['path'])} ({result['bytes'] / 1e6:,.1f} MB)"
    )


def _import(result: Result) -> str:
    if "splits" in result:
        return _generate(result)
    return f"Equilibria: {_counts(result['statuses'])}.\nWrote {result['path']}"


def _evaluate(result: Result) -> str:
    rows = [
        ["", *_STATISTICS],
        ["relative L1", *_percentages(result["rel_l1"])],
        ["relative L2", *_percentages(result["rel_l2"])],
        ["MAE [Wb/rad]", *(f"{result['mae'][name]:.2e}" for name in _STATISTICS)],
    ]
    if "boundary" in result:
        rows += [["largest in the plasma", *_percentages(result["in_plasma"])]]
        rows += [["boundary [mm]", *(f"{1e3 * result['boundary'][x]:.2f}" for x in _STATISTICS)]]
    heading = "{count:,} {split} cases, and {unlabelled:,} without a label".format(**result)
    return f"{heading}\n{_table(rows)}"


def _registered(result: Result) -> str:
    standing = "the champion" if result["champion"] else "which does not displace the champion"
    return f"Model:   {_short(result['path'])}, registered as {result['uri']}, {standing}"


def _train(result: Result) -> str:
    rows = [[split, *_percentages(score["rel_l2"])] for split, score in result["scores"].items()]
    return f"{_table([['relative L2', *_STATISTICS], *rows])}\n{_registered(result)}"


def _models(result: Result) -> str:
    if not result["models"]:
        return (
            f"No models are registered in {result['registry']}. Train one with psiforge run or "
            "psiforge train, or set PSIFORGE_HOME to another workspace."
        )
    rows = [["name", "version", "aliases", "space", "cases", "grid", "error", "artifacts"]]
    for each in result["models"]:
        trained = ["?"] * 4
        if each["space"]:
            error = f"{each['error']:.4%}" + ("" if each["split"] == "test" else " (validation)")
            grid = "x".join(map(str, each["grid"]))
            trained = [each["space"], f"{each['training_cases']:,}", grid, error]
        aliases, artifacts = (", ".join(each[key]) for key in ("aliases", "artifacts"))
        rows.append([each["name"], str(each["version"]), aliases, *trained, artifacts])
    return (
        f"{_table(rows)}\nThe error is the mean relative L2 on each model's own test split. "
        "Load one as models:/NAME/VERSION or models:/NAME@ALIAS."
    )


def _deploy(result: Result) -> str:
    check = "unverified, since it could not run here"
    if result["verified"]:
        check = "within {rel_l2_against_torch:.0e} of torch, {latency[median_us]:,.0f} µs a case"
    stored = f"{check.format(**result)}, stored with {result['uri']}"
    return f"Runtime: {_short(result['artifact'])} ({result['precision']}), {stored}"


def _bench(result: Result) -> str:
    def times(latency: Result) -> list[str]:
        return [f"{latency[name]:,.1f}" for name in ("median_us", "p99_us", "worst_us")]

    def optional(value: float | None) -> str:
        return "" if value is None else f"{value:,.0f}"

    heading = ["one case", "p99", "worst", "in bulk", "p99", "worst", "paper", "on GPU, fields/s"]
    rows = [
        [
            f"{row['model']}: {row['runtime']}",
            *times(row["one"]),
            *times(row["bulk"]),
            *(optional(row.get(key)) for key in ("paper_us", "fields_per_second_on_device")),
        ]
        for row in result["rows"]
    ]
    devices = ", ".join(dict.fromkeys(row["device"] for row in result["rows"]))
    return (
        f"{_table([['µs a case, host to host', *heading], *rows])}\n"
        f"On {devices}. The paper's figures are for one case, on a Xeon 6530 or an RTX 4090."
    )


def _ui(addresses: Result) -> str:
    from psiforge._base.cluster import ray_dashboard  # no other command should wait for psutil

    notes = {"ray": f" ({ray_dashboard.note()})"}
    return "\n".join(f"{name}: {url}{notes.get(name, '')}" for name, url in addresses.items())


def _tune(result: Result) -> str:
    winners = result["winners"]
    columns: dict[str, tuple[str, str]] = {
        "iid_rel_l2": ("test L2", "{:.4%}"),
        "iid_rel_l1": ("test L1", "{:.4%}"),
        "ood_rel_l2": ("ood L2", "{:.4%}"),
        "ood_rel_l1": ("ood L1", "{:.4%}"),
        "validation_error": ("validation L2", "{:.4%}"),
        "latency_us": ("latency", "{:,.0f} µs"),
        "parameters": ("parameters", "{:,}"),
        "model": ("registered as", "{}"),
    }
    columns = {key: column for key, column in columns.items() if winners[0][key] is not None}
    rows = [
        [winner["name"], *(form.format(winner[key]) for key, (_, form) in columns.items())]
        for winner in winners
    ]
    lines = [_table([["winner", *(heading for heading, _ in columns.values())], *rows]), ""]
    lines += [f"No trial completed at {point}." for point in result["without_winner"]]
    if ratios := [each["value"] / each["ours"] for each in result["paper"] if each["ours"]]:
        below = sum(ratio > 1 for ratio in ratios)
        lines.append(f"Paper:   below {below} of the {len(ratios)} quoted errors at these points")
    lines += _data_scaling(result)
    budget = "{trials} a point, of up to {samples:,} samples".format(**result["budget"])
    if (rounds := result["budget"]["rounds"]) > 1:
        settled = sum(winner["settled"] for winner in winners)
        budget = f"{settled} of {len(winners)} winners settled within {rounds} rounds"
    lines.append(f"Trials:  {_counts(result['states'])} ({budget})")
    lines += [f"Table:   {_short(result['table'])}", f"Report:  {_short(result['report'])}"]
    return "\n".join(lines)


def _data_scaling(result: Result) -> list[str]:
    lines = [
        "Knee:    {architecture}'s error falls as cases^-{exponent:.2f}, and levels off at "
        "{floor:.4%} from {knee:,.0f} cases".format(**law)
        for law in result["power_laws"]
        if law["knee"] and law["error"] == "iid_rel_l2"
    ]
    return lines + [
        "Cases:   {cases:,.0f} give {architecture} the {paper_value:.3%} that the paper's "
        "{paper_architecture} has with 60,000".format(**match)
        for match in result["matches"]
        if match["cases"] and match["error"] == "iid_rel_l2"
    ]


def _validate(result: Result) -> str:
    pairs = ("surrogate_vs_file", "surrogate_vs_solver", "solver_vs_file")
    rows = [
        ["relative L2", *(pair.replace("_", " ") for pair in pairs), "predict", "profile scale"]
    ]
    remarks = []
    for row in result["files"]:
        errors = ["-" if row[pair] is None else f"{row[pair]:.3%}" for pair in pairs]
        answer = "-" if row["error"] else row["answered_by"] or "refuses"
        scale = f"{row['profile_scale']:.4f}" if row["profile_scale"] else "-"
        rows.append([name := row["name"], *errors, answer, scale])
        remarks += [f"{name}: {note}" for note in row["notes"]]
        remarks += [f"{name} failed: {row['error']}"] if row["error"] else []
    return "\n".join([_table(rows), *remarks, f"Report:  {_short(result['path'])}"])


def _means(result: Result) -> str:
    models = result["models"]
    rows = [
        [
            model["label"],
            *(f"{s['rel_l2']['mean']:.4%}" if s else "n/a" for s in model["scores"].values()),
            *(f"{model[key]:,}" for key in ("training_cases", "parameter_count")),
            str(model["seed"]),
        ]
        for model in models
    ]
    heading = ["mean relative L2", *models[0]["scores"], "training cases", "parameters", "seed"]
    return _table([heading, *rows])


def _compare(result: Result) -> str:
    lines = [_means(result)]
    for model in result["models"]:
        lines += [
            f"n/a:     {model['label']} on {n}: {why}" for n, why in model["unscored"].items()
        ]
    lines += [f"Warning: {flag}" for flag in result["flags"]]
    lines += [f"Note:    {note}" for note in result["notes"]]
    return "\n".join([*lines, f"Report:  {_short(result['path'])}"])


def _program() -> str:
    """How to call psiforge from the user's shell."""
    ours = str(Path(sys.executable).with_name("psiforge"))
    return "psiforge" if shutil.which("psiforge") == ours else shlex.quote(_short(ours))


def _run(result: Result) -> str:
    papers, scores = result["paper"], [result[key] for key in ("iid", "ood") if key in result]
    rows = [["relative L2", "cases", "no label", *_STATISTICS]]
    rows += [
        [f"{space} test", f"{s['count']:,}", str(s["unlabelled"]), *_percentages(s["rel_l2"])]
        for space, s in zip(result["datasets"], scores, strict=True)
    ]
    if "reconstruction" in result:
        s = result["reconstruction"]["scores"]["test"]
        rows.append(
            ["from sensors", f"{s['count']:,}", str(s["unlabelled"]), *_percentages(s["rel_l2"])]
        )
    if papers:
        best = [f"{100 * p['rel_l2']:#.3g}% ({p['architecture']})" for p in papers.values()]
        rows = [[*row, cell] for row, cell in zip(rows, ["paper's best mean", *best], strict=True)]
    psiforge, model = _program(), result["model"]["uri"]
    folders = [shlex.quote(_short(each["path"])) for each in result["datasets"].values()]
    all_models = f"\n{_means(result['report'])}\n" if len(result["report"]["models"]) > 1 else ""
    registered = [_registered(result[key]) for key in ("model", "reconstruction") if key in result]
    deployed = [_deploy(result[key]) for key in ("deployment", "controller") if key in result]
    return f"""{all_models}
{_table(rows)}

{"\n".join([*registered, *deployed])}
Report:  {_short(result["report"]["path"])}
Picture: {_short(result["picture"])}
Time:    {result["seconds"]:.0f} s

To go on:
  {psiforge} predict {model} {shlex.quote(_short(result["example"]))} --out flux.png
  {psiforge} evaluate {model} --data {folders[-1]}
  {psiforge} train fno --data {folders[0]}"""


SUMMARIES: dict[str, Callable[[Result], str]] = {
    "run": _run,
    "solve": _answers,
    "generate": _generate,
    "import": _import,
    "train": _train,
    "models": _models,
    "evaluate": _evaluate,
    "compare": _compare,
    "tune": _tune,
    "deploy": _deploy,
    "predict": _answers,
    "reconstruct": _reconstruct,
    "validate": _validate,
    "bench": _bench,
    "ui": _ui,
}
