"""Typed records that are also dictionaries, so that they read and store as JSON does."""

import re
from collections.abc import Mapping
from functools import cache
from inspect import get_annotations
from types import UnionType
from typing import Any, Self, dataclass_transform, get_args, get_origin, get_type_hints

_REQUIRED = object()


@dataclass_transform(kw_only_default=True, eq_default=False)
class Record(dict[str, Any]):
    """A dictionary whose keys are declared as a dataclass's fields are, and read as attributes.

    A field that has a default may be absent from the dictionary. Keys that are not declared are
    kept, so that a record loses nothing of a stored file.
    """

    def __init_subclass__(cls) -> None:
        for name in get_annotations(cls):
            # The field's entry under "Attributes:" becomes its own docstring, for `help`.
            entry = re.search(rf"^    {name}: (.+(?:\n {{8}}.+)*)", cls.__doc__ or "", re.M)
            setattr(cls, name, _field(name, vars(cls).get(name, _REQUIRED), entry and entry[1]))

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> Self:
        """Make a record of the plain data in `content`, whose parts become records as declared."""
        types = _field_types(cls)
        return cls(**{key: _typed(value, types.get(key)) for key, value in content.items()})

    def replace(self, **changes: Any) -> Self:
        """Make a copy in which the fields that `changes` names are changed or added."""
        return type(self)(**self | changes)


def _field(name: str, default: object, doc: str | None) -> property:
    def read(record: Record) -> Any:
        if (value := record.get(name, default)) is _REQUIRED:
            raise AttributeError(f"This {type(record).__name__} has no {name}.")
        return value

    return property(read, lambda record, value: record.__setitem__(name, value), doc=doc)


_field_types = cache(get_type_hints)


def _typed(value: Any, kind: Any) -> Any:
    if isinstance(kind, UnionType):  # an optional field, whose own type comes first
        kind = get_args(kind)[0]
    if _is_record(kind) and isinstance(value, Mapping):
        return kind.of(value)
    if get_origin(kind) in (list, dict) and _is_record(item := get_args(kind)[-1]):
        if isinstance(value, Mapping):
            return {key: _typed(each, item) for key, each in value.items()}
        if isinstance(value, list):
            return [_typed(each, item) for each in value]
    return value


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Record)
