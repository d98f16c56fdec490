"""Reads JSON into the dataclasses of _model, by their annotations: steps 3 to 6 of "Reading a payload"."""

import dataclasses
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_args, get_origin

from . import _limits as limits
from ._encodings import Checkpoint, Id, Time, exact_base64, parse_checkpoint, parse_id, parse_time
from ._errors import CheckError, require
from ._json import Json
from ._model import Object

T = TypeVar("T")

_FROM_STRING: dict[object, Callable[[str], object]] = {
    str: str,
    Id: parse_id,
    Time: parse_time,
    bytes: exact_base64,
    Checkpoint: parse_checkpoint,
}


class _Member(NamedTuple):
    attribute: str
    annotation: Any
    required: bool


@cache
def _members(record: Any) -> dict[str, _Member]:  # noqa: ANN401
    """Names a dataclass's members as JSON does: not_before is notBefore, and class_ is class."""
    return {
        re.sub(r"(?<=.)_(.?)", lambda found: found[1].upper(), field.name): _Member(
            field.name,
            get_args(field.type)[0] if field.default is None else field.type,
            field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING,
        )
        for field in dataclasses.fields(record)
    }


def check_scalars(value: Json) -> None:
    """Refuses null, and any number that is not an int."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, str):
                check_scalars(item)
    elif isinstance(value, float):
        is_int = value.is_integer() and 0 <= value <= limits.INT
        require(is_int, "statement_malformed", "a number is not a whole one from 0 to 2^53 - 1")
    else:
        require(value is not None, "statement_malformed", "it has a null, or is nested too deeply")


class Reader:
    """Reads the parts of one document. A wrong type fails at once; other faults rank lower, and wait for finish."""

    def __init__(self) -> None:
        self._unknown = ""
        self._misspelt = ""

    def finish(self) -> None:
        require(not self._unknown, "unsupported", f"{self._unknown} is unknown to this release")
        require(not self._misspelt, "statement_malformed", self._misspelt)

    def read(self, record: type[T], value: Json, path: str = "") -> T:
        """The result may be used only once finish has passed."""
        result: T = self._value(record, value, path)
        return result

    def _value(self, wanted: Any, value: Json, path: str) -> Any:  # noqa: ANN401
        if isinstance(value, str):
            if wanted in _FROM_STRING:
                try:
                    return _FROM_STRING[wanted](value)
                except ValueError as error:
                    raise CheckError("statement_malformed", f"{path}: {error}") from None
        elif isinstance(value, bool):
            if wanted is bool:
                return value
        elif isinstance(value, float):
            if wanted is int:
                return int(value)
        elif isinstance(value, list):
            if get_origin(wanted) is tuple:
                return tuple([self._value(get_args(wanted)[0], item, path + "[]") for item in value])
        elif isinstance(value, dict):
            if wanted == Object:
                return value
            if dataclasses.is_dataclass(wanted):
                return self._record(wanted, value, path)
            if get_origin(wanted) is dict:
                return {name: self._value(get_args(wanted)[1], item, f"{path}.{name}") for name, item in value.items()}
        raise CheckError("statement_malformed", f"{path or 'the whole'} has the wrong type")

    def _record(self, record: Any, value: dict[str, Json], path: str) -> object:  # noqa: ANN401
        members = _members(record)
        if unknown := value.keys() - members.keys():
            self._unknown = f"{path}.{min(unknown)}"
        attributes = {}
        for name, member in members.items():
            if name in value:
                attributes[member.attribute] = self._value(member.annotation, value[name], f"{path}.{name}")
                if not member.required and not value[name]:
                    self._misspelt = f"{path}.{name} is empty, and must then be absent"
            elif member.required:
                attributes[member.attribute] = None
                self._misspelt = f"{path}.{name} is missing"
        return record(**attributes)


def read(record: type[T], value: Json) -> T:
    check_scalars(value)
    reader = Reader()
    result = reader.read(record, value)
    reader.finish()
    return result
