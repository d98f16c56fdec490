"""A call's arguments, from a function's parameters to the line that is approved."""

import inspect
import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ._answers import mistaken


def encode(arguments: Mapping[str, object]) -> bytes:
    """Returns a line of JSON from which the same values, of the same types, can be read back."""
    plain = dict(arguments)
    try:
        _check(plain, "arguments")
        return json.dumps(plain, ensure_ascii=False, allow_nan=False).encode() + b"\n"
    except (ValueError, RecursionError) as error:
        raise mistaken(f"JSON cannot carry these arguments: {error}") from None


def _check(value: object, path: str) -> None:
    # A subclass will not do: it can hold or do more than an approver would see.
    if type(value) is dict:
        for name, member in value.items():
            if type(name) is not str:
                raise ValueError(f"{path} has the key {name!r}: use a str")
            _check(member, f"{path}[{name!r}]")
    elif type(value) is list:
        for index, item in enumerate(value):
            _check(item, f"{path}[{index}]")
    elif value is not None and type(value) not in (str, int, float, bool):
        raise ValueError(f"{path} is of type {type(value).__name__}: use a str, int, float, bool, None, list or dict")


class Parameters:
    """Sorts what a function is called with into its call's arguments, its id, and what is omitted."""

    def __init__(self, function: Callable[..., object], id: str | None, omit: Collection[str]) -> None:
        self._signature = inspect.signature(function)
        self._id = id.split(".") if id is not None else []
        self._omit = [omit] if isinstance(omit, str) else list(omit)
        self._rest = None
        for name, parameter in self._signature.parameters.items():
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise TypeError(f"a guarded function takes its arguments by name, which {name!r} cannot")
            if parameter.kind is parameter.VAR_KEYWORD:
                self._rest = name
        for name in (*self._id[:1], *self._omit):
            if name not in self._signature.parameters or name == self._rest:
                raise TypeError(f"the guarded function has no parameter {name!r}")

    def split(
        self, args: tuple[object, ...], kwargs: dict[str, Any]
    ) -> tuple[dict[str, Any], str | None, dict[str, Any]]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        if self._rest:
            arguments.update(arguments.pop(self._rest))
        id = self._find_id(arguments)
        omitted = {name: arguments.pop(name) for name in self._omit}
        return arguments, id, omitted

    def _find_id(self, arguments: dict[str, Any]) -> str | None:
        if not self._id:
            return None
        id = arguments[self._id[0]]
        for attribute in self._id[1:]:
            id = getattr(id, attribute)
        if not isinstance(id, str):
            # To go on without one would let a repeat run again.
            raise mistaken(f"the call's id, {'.'.join(self._id)}, is {type(id).__name__} and must be a str")
        return id
