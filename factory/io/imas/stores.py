"""The formats in which IMAS data are stored, behind one interface."""

import gzip
import importlib
import json
import logging
import math
import re
import tempfile
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any

from psiforge._base.checks import unique_keys
from psiforge._base.errors import InputError, ServiceError
from psiforge._base.storage.location import Location
from psiforge._src.factory.io.imas.ascii import parse_ascii
from psiforge._src.factory.io.text_files import check_size, read_text

Tree = dict[str, Any]  # structures as dictionaries, and their arrays as lists

NETCDF_LOCK = threading.RLock()  # netCDF's library crashes if two threads enter it

_MOST_BYTES = 200_000_000  # of text, and of one array
_SIGNALS = ("data", "data_error_upper", "data_error_lower", "time", "validity_timed")
# OMAS may wrap an array, or a value that has an uncertainty, in an object with one of these keys.
_WRAPPERS = ("__ndarray_tolist__", "__udarray_tolist_avg__", "__ufloat__")
_TIME_SLICES = re.compile(rb'"time_slice"\s*:')


class Store(ABC):
    """An open file. A path in it looks like equilibrium/time_slice/0/time."""

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether the file has the structure (IDS) of that name."""

    @abstractmethod
    def count(self, path: str) -> int:
        """The length of an array of structures, which is 0 if the file lacks it."""

    @abstractmethod
    def value(self, path: str) -> Any:
        """A number, an array or a text, or None if the file lacks it. Nothing else is read."""

    @abstractmethod
    def whole(self, name: str, traces: bool) -> Any:
        """All of a structure that the file has. Its signals against time may be left out."""

    def tree(self, names: Sequence[str], traces: bool = False) -> Tree:
        """Those of the named structures that the file has."""
        return {name: self.whole(name, traces) for name in names if self.has(name)}


class _Parsed(Store):
    """A text file, which has been parsed whole."""

    def __init__(self, content: Any) -> None:
        if not isinstance(content, dict):
            raise InputError("it must hold one object, whose keys name IMAS's structures.")
        self._content = content

    def has(self, name: str) -> bool:
        return name in self._content

    def count(self, path: str) -> int:
        return len(items) if isinstance(items := self.value(path), list) else 0

    def value(self, path: str) -> Any:
        node: Any = self._content
        for key in path.split("/"):
            if isinstance(node, list) and key.isdecimal() and int(key) < len(node):
                node = node[int(key)]
            else:
                node = node.get(key) if isinstance(node, dict) else None
        return node

    def whole(self, name: str, traces: bool) -> Any:
        return self._content[name]


class _Hdf5(Store):
    """HDF5 in OMAS's layout, which has a group for each structure."""

    def __init__(self, root: Any, h5py: ModuleType) -> None:
        if "HDF5_BACKEND_VERSION" in root.attrs:
            raise InputError(
                "it belongs to IMAS-Core's HDF5 back end. Convert its folder to netCDF, as in: "
                "imas convert 'imas:hdf5?path=FOLDER' 4.1.1 shot.nc"
            )
        self._root, self._h5py = root, h5py

    def has(self, name: str) -> bool:
        return name in self._root

    def count(self, path: str) -> int:
        with _naming_damage("HDF5"):
            return len(node) if isinstance(node := self._root.get(path), self._h5py.Group) else 0

    def value(self, path: str) -> Any:
        with _naming_damage("HDF5"):
            node = self._root.get(path)
            return self._array(node) if isinstance(node, self._h5py.Dataset) else None

    def whole(self, name: str, traces: bool) -> Any:
        def plain(node: Any) -> Any:
            if isinstance(node, self._h5py.Dataset):
                return self._array(node).tolist()
            if all(key.isdecimal() for key in node) and len(node):
                return [plain(node[key]) for key in sorted(node, key=int)]
            content = {key: plain(node[key]) for key in node if key not in _SIGNALS}
            return content | {key: node[key][()] for key in _SIGNALS if traces and key in node}

        with _naming_damage("HDF5"):
            return plain(self._root[name])

    def _array(self, node: Any) -> Any:
        if node.nbytes > _MOST_BYTES:
            raise InputError(f"its {node.name} passes the limit of {_MOST_BYTES / 1e6:.0f} MB.")
        return (node.asstr() if self._h5py.check_string_dtype(node.dtype) else node)[...]


class _Netcdf(Store):
    """IMAS netCDF, through IMAS-Python, in the file's own data dictionary."""

    def __init__(self, entry: Any, imas: ModuleType) -> None:
        self._entry, self._imas, self._lazy = entry, imas, dict[str, Any]()

    def has(self, name: str) -> bool:
        with _in_netcdf():
            return bool(self._entry.list_all_occurrences(name))

    def count(self, path: str) -> int:
        with _in_netcdf():
            return 0 if (node := self._node(path)) is None else len(node)

    def value(self, path: str) -> Any:
        with _in_netcdf():
            node = self._node(path)
            return node.value if node is not None and node.has_value else None

    def whole(self, name: str, traces: bool) -> Any:
        def plain(node: Any) -> Any:
            if isinstance(node, self._imas.ids_struct_array.IDSStructArray):
                return [plain(item) for item in node]
            if isinstance(node, self._imas.ids_structure.IDSStructure):
                parts = {part.metadata.name: part for part in node.iter_nonempty_()}
                content = {key: plain(part) for key, part in parts.items() if key not in _SIGNALS}
                signals = {key: parts[key].value for key in _SIGNALS if traces and key in parts}
                return content | signals
            return node.value.tolist() if hasattr(node.value, "tolist") else node.value

        with _in_netcdf():
            return plain(self._first(name, lazy=False))

    def _first(self, name: str, lazy: bool) -> Any:
        occurrence = self._entry.list_all_occurrences(name)[0]
        return self._entry.get(name, occurrence, lazy=lazy, autoconvert=False)

    def _node(self, path: str) -> Any:
        name, *keys = path.split("/")
        if name not in self._lazy:
            self._lazy[name] = self._first(name, lazy=True) if self.has(name) else None
        node = self._lazy[name]
        for key in keys:
            if node is not None:
                node = node[int(key)] if key.isdecimal() else getattr(node, key, None)
        return node


def read_json(file: Location) -> Any:
    """Read a JSON file, which is compressed if its name ends in .gz."""
    if file.suffix != ".gz":
        return json.loads(read_text(file, _MOST_BYTES), object_pairs_hook=_unwrapped)
    try:
        with file.open() as stream, gzip.open(stream) as unpacked:
            content = unpacked.read(_MOST_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it cannot be unpacked ({error}). Copy it again.") from None
    if len(content) > _MOST_BYTES:
        raise InputError(f"it unpacks to more than the limit of {_MOST_BYTES / 1e6:.0f} MB.")
    return json.loads(content, object_pairs_hook=_unwrapped)


def _unwrapped(pairs: list[tuple[str, Any]]) -> Any:
    content = unique_keys(pairs)
    return next((content[key] for key in _WRAPPERS if key in content), content)


@contextmanager
def _open_hdf5(file: Location) -> Iterator[Store]:
    h5py = _extra("h5py")
    with file.open() as stream:
        with _naming_damage("HDF5"):
            root = h5py.File(stream)
        with root:
            yield _Hdf5(root, h5py)


@contextmanager
def _open_netcdf(file: Location) -> Iterator[Store]:
    imas = imas_python()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "entry.nc"  # The library opens only local files with such a name.
        if file.is_local:
            path.symlink_to(file.path)
        else:
            check_size(file, 10 * _MOST_BYTES)
            path.write_bytes(file.read_bytes())
        with _in_netcdf():
            entry = imas.DBEntry(str(path), "r")
        try:
            yield _Netcdf(entry, imas)
        finally:
            with NETCDF_LOCK:
                entry.close()


def _open_json(file: Location) -> AbstractContextManager[Store]:
    return nullcontext(_Parsed(read_json(file)))


def _open_ascii(file: Location) -> AbstractContextManager[Store]:
    return nullcontext(_Parsed(parse_ascii(read_text(file, _MOST_BYTES))))


# No file of cases, machines or measurements in our own layout has one of these suffixes.
_OPENERS: dict[str, Callable[[Location], AbstractContextManager[Store]]] = {
    ".nc": _open_netcdf,
    ".h5": _open_hdf5,
    ".hdf5": _open_hdf5,
    ".ids": _open_ascii,
}
IMAS_SUFFIXES = tuple(_OPENERS)
JSON_SUFFIXES = (".json", ".gz")


def open_store(file: Location) -> AbstractContextManager[Store]:
    """Open IMAS data in the format that the file's suffix names."""
    if file.suffix not in IMAS_SUFFIXES + JSON_SUFFIXES:
        raise InputError(
            f"the name of an IMAS file must end in {', '.join(IMAS_SUFFIXES)}, .json or .json.gz."
        )
    return _OPENERS.get(file.suffix, _open_json)(file)


def read_structures(file: Location, names: Sequence[str], traces: bool = False) -> Tree:
    """Read those of the named structures that a file has, and if asked their time traces."""
    with open_store(file) as store:
        return store.tree(names, traces)


def looks_like_imas(file: Location) -> bool:
    """Whether a file may hold IMAS equilibria. A .json file may hold our own cases instead."""
    if file.suffix == ".json":
        return file.is_file() and bool(_TIME_SLICES.search(file.read_bytes(_MOST_BYTES)))
    return file.suffix in IMAS_SUFFIXES or file.name.lower().endswith(".json.gz")


def check_time(time: object) -> None:
    if isinstance(time, bool) or not isinstance(time, Real) or not math.isfinite(time):
        raise InputError(f"time = {time!r} must be a number of seconds.")


@contextmanager
def _naming_damage(format: str, *errors: type[Exception]) -> Iterator[None]:
    errors += (OSError, RuntimeError, LookupError)
    try:
        yield
    except ServiceError:
        raise
    except errors as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(f"it is not a whole {format} file ({cause}). Copy it again.") from None


@contextmanager
def _in_netcdf() -> Iterator[None]:
    with NETCDF_LOCK, _naming_damage("IMAS netCDF", imas_python().exception.InvalidNetCDFEntry):
        yield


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
