"""Reading an IMAS file's data structures into nested dictionaries and lists."""

import gzip
import importlib
import json
import logging
import tempfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from psiforge._base.checks import unique_keys
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location
from psiforge._src.factory.io.text_files import check_size, read_text

Tree = dict[str, Any]
_MOST_BYTES = 200_000_000
_SIGNALS = ("data", "data_error_upper", "data_error_lower", "time", "validity_timed")


def read_json(file: Location) -> Any:
    """Read a JSON file, which is compressed if its name ends in .gz."""
    if file.suffix != ".gz":
        return json.loads(read_text(file, _MOST_BYTES), object_pairs_hook=unique_keys)
    try:
        with file.open() as stream, gzip.open(stream) as unpacked:
            content = unpacked.read(_MOST_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it cannot be unpacked ({error}). Copy it again.") from None
    if len(content) > _MOST_BYTES:
        raise InputError(f"it unpacks to more than the limit of {_MOST_BYTES / 1e6:.0f} MB.")
    return json.loads(content, object_pairs_hook=unique_keys)


def read_hdf5(file: Location, names: Sequence[str], traces: bool) -> Tree:
    """Read the named structures from HDF5 in OMAS's layout, and if asked their time traces."""
    h5py = _extra("h5py")

    def plain(node: Any) -> Any:
        if isinstance(node, h5py.Dataset):
            return (node.asstr() if h5py.check_string_dtype(node.dtype) else node)[...].tolist()
        if all(key.isdecimal() for key in node) and len(node):
            return [plain(node[key]) for key in sorted(node, key=int)]
        content = {key: plain(node[key]) for key in node if key not in _SIGNALS}
        return content | {key: node[key][()] for key in _SIGNALS if traces and key in node}

    try:
        with file.open() as stream, h5py.File(stream) as root:
            return {name: plain(root[name]) for name in names if name in root}
    except OSError as error:
        raise InputError(f"it is not a whole HDF5 file ({error}). Copy it again.") from None


def read_netcdf(file: Location, names: Sequence[str], traces: bool) -> Tree:
    """Read the named structures from IMAS netCDF, and if asked their time traces."""
    imas = imas_python()

    def plain(node: Any) -> Any:
        if isinstance(node, imas.ids_struct_array.IDSStructArray):
            return [plain(item) for item in node]
        if isinstance(node, imas.ids_structure.IDSStructure):
            parts = {part.metadata.name: part for part in node.iter_nonempty_()}
            content = {key: plain(part) for key, part in parts.items() if key not in _SIGNALS}
            return content | {key: parts[key].value for key in _SIGNALS if traces and key in parts}
        return node.value.tolist() if hasattr(node.value, "tolist") else node.value

    check_size(file, 10 * _MOST_BYTES)
    with tempfile.TemporaryDirectory() as folder:  # the library opens only local paths
        (path := Path(folder) / "copy.nc").write_bytes(file.read_bytes())
        try:
            with imas.DBEntry(str(path), "r") as entry:
                present = [name for name in names if 0 in entry.list_all_occurrences(name)]
                return {name: plain(entry.get(name, autoconvert=False)) for name in present}
        except (OSError, imas.exception.InvalidNetCDFEntry) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"it is not a whole IMAS netCDF file ({cause}).") from None


BINARY_READERS: dict[str, Callable[[Location, Sequence[str], bool], Tree]] = {
    ".h5": read_hdf5,
    ".hdf5": read_hdf5,
    ".nc": read_netcdf,
}


def imas_python() -> ModuleType:
    """IMAS-Python, without its chatter."""
    imas = _extra("imas")
    logging.getLogger("imas").setLevel(logging.WARNING)
    return imas


def _extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            "this format needs psiforge's extra `imas`. In psiforge's folder, run: "
            "pip install '.[imas]'"
        ) from None
