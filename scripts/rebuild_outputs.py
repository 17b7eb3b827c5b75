"""Measures the errors of the shipped models' outputs for their cards, and labels their graphs."""

from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.files import GRAPH, ModelFiles
from psiforge._src.deploy.outputs.errors import output_errors
from psiforge._src.deploy.outputs.selection import MAP
from psiforge._src.deploy.shipped import FOLDERS
from psiforge._src.deploy.targets.onnx_metadata import with_metadata

_CASES, _TOLERANCE = 2000, 2e-4


def main() -> None:
    for name, folder in FOLDERS.items():
        files = ModelFiles.read(Location.of(folder))
        card = files.card.replace(output_errors=output_errors(files, _CASES, _TOLERANCE))
        graph = with_metadata(files.graph, files.spec, MAP)
        ModelFiles(card, files.content | {GRAPH: graph}).write(Location.of(folder))
        print(name, card.output_errors, flush=True)


if __name__ == "__main__":
    main()
