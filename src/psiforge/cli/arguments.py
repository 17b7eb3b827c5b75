"""The command line's grammar. An option that is left out takes its Python function's default."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from psiforge._base.processes.privacy import without_credentials
from psiforge._base.version import __version__
from psiforge._src.surrogates.models import ARCHITECTURES

_CASES = "a TOML, JSON, CSV or Parquet file of cases, a G-EQDSK or IMAS file, or a folder of them"
_EQUILIBRIA = "a G-EQDSK or IMAS file, or a folder of them"
_MODEL = "a model's folder, models:/NAME@ALIAS, or a shipped one: wide or any-shape"
_COCOS = "of a G-EQDSK file read, for the direction of φ (default: odd, so anticlockwise)"
_RECIPE = "tuned (the default), or paper"
_RESULTS = "a .csv or .parquet table with a row for each case; or .npz, .nc (IMAS), .geqdsk or .png"
_DICTIONARY = "of an IMAS file written: 4 (the default), 3, or a version such as 3.39.0"
_FOLDER = "a new folder, or one that this same command began (default: in the workspace)"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {without_credentials(message)}. See {self.prog} --help.\n")


def _grid(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*[xX×,]\s*(\d+)\s*", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} must be the points in R and Z, as in 101x161")
    return int(match[1]), int(match[2])


def _count(text: str) -> int:
    try:
        return round(float(text))
    except ValueError, OverflowError:
        raise argparse.ArgumentTypeError(f"{text!r} must be a number, such as 1e5") from None


def _tolerance_or_none(text: str) -> float | None:
    try:
        return None if text.lower() == "none" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} must be a number, or none") from None


def parse_arguments(words: Sequence[str]) -> dict[str, Any]:
    words = list(words)
    if "--grid" in words:  # `--grid 101 161` is as good as `--grid 101x161`
        sizes = slice(words.index("--grid") + 1, words.index("--grid") + 3)
        if words[sizes] and all(word.isdecimal() for word in words[sizes]):
            words[sizes] = ["x".join(words[sizes])]
    return vars(_build_parser().parse_args(words))


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="psiforge", description="Tokamak equilibria and their neural surrogates.")
    parser.add_argument("--version", action="version", version=f"psiforge {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        sub.add_argument("--json", action="store_true", help="print the result as one JSON object")
        return sub

    def solver_options(sub: argparse.ArgumentParser, grid: str, tolerance: str) -> None:
        sub.add_argument("--grid", type=_grid, help=f"points in R and Z (default: {grid})")
        sub.add_argument(
            "--tolerance", type=float, help=f"on the relative L2 error (default: {tolerance})"
        )

    def reading_options(sub: argparse.ArgumentParser) -> None:
        sub.add_argument("--cocos", type=int, help=_COCOS)
        sub.add_argument(
            "--time", type=float, help="read only the IMAS slice nearest to it [s] (default: all)"
        )

    def file_options(sub: argparse.ArgumentParser) -> None:
        reading_options(sub)
        sub.add_argument(
            "--no-maps", dest="maps", action="store_false", help="leave ψ out of a .parquet file"
        )
        sub.add_argument(
            "--no-scalars",
            dest="scalars",
            action="store_false",
            help="leave q95, β and the like out of a table, which saves their time",
        )
        sub.add_argument("--dictionary", help=_DICTIONARY)
        sub.add_argument("--out-cocos", type=int, help="of a G-EQDSK file written (default: 1)")
        sub.add_argument("--positive", action="store_true", help="write Ip and B0 as positive")

    sub = command("run", "do the whole job: generate, train, register, deploy, evaluate, report")
    sub.add_argument(
        "--preset",
        help="quick (the default); paper: 110,000 cases, six models; or machine: "
        "from the example machine's coils to its flux",
    )
    sub.add_argument("--recipe", help=_RECIPE)
    sub.add_argument("--out", help=_FOLDER)

    sub = command("solve", "solve files of cases")
    sub.add_argument("cases", nargs="+", metavar="file", help=_CASES)
    sub.add_argument("--out", required=True, help=_RESULTS)
    solver_options(sub, "101x161; a machine 65x129; G-EQDSK 129x129 or finer", "1e-3")
    sub.add_argument("--method", help="multigrid (the default), or the paper's plain sor")
    file_options(sub)

    sub = command("generate", "solve a sample of a parameter space into Parquet shards, on Ray")
    sub.add_argument(
        "space",
        nargs="*",
        help="iid, ood, wide, shapes, exl50u, a TOML file, or G-EQDSK or IMAS files; or a "
        "machine's file or example, which a TOML file of ranges may follow",
    )
    sub.add_argument("--limiter", help="a G-EQDSK, IMAS or machine file with the machine's limiter")
    sub.add_argument("--count", type=int, help="how many cases to draw from the space")
    sub.add_argument("--cases", help="a table of cases to solve, in place of a space")
    sub.add_argument("--seed", type=int, help="of the sample (default: 0)")
    sub.add_argument("--out", help=_FOLDER)
    solver_options(sub, "101x161, and 65x129 for a machine", "3e-5; shapes 1e-4; a machine 5e-3")

    sub = command("import", "make a dataset or a table of scalars from G-EQDSK or IMAS files")
    sub.add_argument("files", nargs="+", metavar="file", help=_EQUILIBRIA)
    sub.add_argument("--out", help=f"a .csv or .parquet table; or for a dataset, {_FOLDER}")
    sub.add_argument(
        "--split-by", help="what stays in one split: file (the default), shot, folder or time"
    )
    sub.add_argument("--seed", type=int, help="of the splits (default: 0)")
    sub.add_argument("--grid", type=_grid, help="points in R and Z (default: 101x161)")
    reading_options(sub)

    def data_option(sub: argparse.ArgumentParser) -> None:
        sub.add_argument(
            "--data", required=True, nargs="+", action="extend", help="folders of datasets"
        )

    sub = command("train", "train a surrogate with Ray Train, and register it in MLflow")
    sub.add_argument("architecture", help=f"{', '.join(ARCHITECTURES)}, or mypackage:Net")
    data_option(sub)
    sub.add_argument(
        "--name", help="in the registry (default: DATA-ARCHITECTURE, or for iid the architecture)"
    )
    sub.add_argument("--init", help=f"a model to start from: {_MODEL}")
    sub.add_argument("--loss", help="a function of your own, as mypackage:my_loss")
    sub.add_argument(
        "--task", help="forward (the default), or reconstruction from a machine's sensors"
    )
    sub.add_argument("--out", help=_FOLDER)
    sub.add_argument("--recipe", help=_RECIPE)
    sub.add_argument("--encoding", help="tuned, lean or paper (default: the recipe's)")
    sub.add_argument("--optimiser", help="soap or adam (default: the recipe's)")
    sub.add_argument("--parameters", type=_count, help="how many (default: 1e5, and 1e4 for kan)")
    sub.add_argument("--workers", type=int, help="default: one for each GPU, or two on CPUs")
    sub.add_argument("--epochs", type=int, help="default: the optimiser's, for this architecture")
    sub.add_argument("--batch-size", type=int, help="over all workers (default: likewise)")
    sub.add_argument("--learning-rate", type=float, help="at its peak (default: likewise)")
    sub.add_argument("--seed", type=int, help="of the weights and the data order (default: 0)")

    command("models", "list the registered models: their versions, data, errors and artifacts")

    sub = command("evaluate", "score a model's network on a dataset")
    sub.add_argument("model", help=_MODEL)
    data_option(sub)
    sub.add_argument("--split", help="train, validation or test (the default)")

    sub = command("compare", "write the paper's tables and figures for models, as an HTML report")
    sub.add_argument("models", nargs="+", metavar="model", help=_MODEL)
    data_option(sub)
    sub.add_argument("--out", help="an .html file (default: in the workspace)")

    sub = command("tune", "run a scaling study or a search, with Ray Tune and Optuna")
    sub.add_argument("study", help="quick, data-scaling, model-scaling, search or a TOML file")
    sub.add_argument("--out", help=_FOLDER)
    sub.add_argument("--architectures", nargs="+", help="in place of the study's, as are the rest")
    sub.add_argument("--data", help="a dataset's folder, to train, validate and test on")
    sub.add_argument("--ood", help="a dataset's folder, to test extrapolation on")
    sub.add_argument("--trials", type=int, help="at each point")
    sub.add_argument("--samples", type=_count, help="of a trial: its cases times its epochs")
    sub.add_argument("--seeds", type=int, help="how many, each tuned apart")
    sub.add_argument("--workers", type=int, help="of a trial; several make it a Ray Train run")
    sub.add_argument("--gpus", type=float, help="of a trial: 0, a share such as 0.25, or several")
    sub.add_argument("--task", help="forward (the default), or reconstruction")

    sub = command("deploy", "build a model's runtime, and check it against torch")
    sub.add_argument("model", help=_MODEL)
    sub.add_argument("--target", help="onnx (the default), c, torchscript or tensorrt")
    sub.add_argument(
        "--outputs",
        help="with commas between: psi (the default), psi_axis, psi_boundary, axis, x_points, "
        "boundary, gaps, q95, q_axis, li3, beta_p, beta_N, stored_energy, volume",
    )
    sub.add_argument("--points", help="a table of R and Z, at which it gives psi_at, B_R and B_Z")
    sub.add_argument("--jacobian", action="store_true", help="add the derivatives by the inputs")
    sub.add_argument("--name", help="how the C's identifiers start (default: unique to the model)")
    sub.add_argument("--precision", help="float32 (the default), or float16")
    sub.add_argument("--architecture", help="mypackage:Net, where your own class is needed again")
    sub.add_argument("--out", help=_FOLDER)

    sub = command("predict", "answer files of cases with a model, or the solver where it can't")
    sub.add_argument("model", help=_MODEL)
    sub.add_argument("cases", nargs="+", metavar="file", help=_CASES)
    sub.add_argument("--out", required=True, help=_RESULTS)
    sub.add_argument(
        "--tolerance", type=_tolerance_or_none, help="default: 5e-3; none for the network alone"
    )
    file_options(sub)

    sub = command("reconstruct", "find a discharge's equilibria from its magnetic measurements")
    sub.add_argument(
        "files",
        nargs="+",
        metavar="file",
        help="a k-file or a folder of them, IMAS data or a table",
    )
    sub.add_argument("--machine", required=True, help="its file, or example")
    sub.add_argument("--limiter", help="a G-EQDSK, IMAS or machine file with the machine's limiter")
    sub.add_argument("--model", help="one of the task reconstruction, to answer where it can")
    sub.add_argument(
        "--out",
        required=True,
        help="a .csv or .parquet table, IMAS as .nc, one .geqdsk file, or a folder for many",
    )
    sub.add_argument("--report", help="an .html file (default: in that folder, or the workspace)")
    sub.add_argument(
        "--compare", nargs="+", metavar="FILE", help="another code's G-EQDSK or IMAS files"
    )
    sub.add_argument(
        "--f-vacuum", dest="F_vacuum", type=float, help="R B_φ [T m], if files lack it"
    )
    sub.add_argument("--efit-grid", type=int, help="that the k-files are for (default: 65)")
    sub.add_argument(
        "--no-error-bars",
        dest="error_bars",
        action="store_false",
        help="they take most of the time",
    )
    sub.add_argument("--out-cocos", type=int, help="of the G-EQDSK files written (default: 1)")
    sub.add_argument("--dictionary", help=_DICTIONARY)

    sub = command("validate", "compare G-EQDSK or IMAS files with the solver and a surrogate")
    sub.add_argument("files", nargs="+", metavar="file", help=_EQUILIBRIA)
    sub.add_argument("--model", help="one for shapes (default: any-shape)")
    sub.add_argument("--out", help="an .html file (default: in the workspace)")
    reading_options(sub)

    sub = command("bench", "time models on every runtime that is present, beside the solver")
    sub.add_argument(
        "models",
        nargs="*",
        metavar="model",
        help=f"{_MODEL}; or an architecture (default: wide, and all six)",
    )
    sub.add_argument(
        "--encoding", help="of those architectures: tuned (the default), lean or paper"
    )
    sub.add_argument("--seconds", type=float, help="for each figure (default: 0.5)")

    sub = command("ui", "serve MLflow, Optuna and TensorBoard behind a token, until Ctrl-C")
    sub.add_argument("--port", type=int, help="MLflow's (default: 5000, or any that is free)")
    return parser
