"""Strict JSON, and its RFC 8785 form.

Every number is read as a float, as RFC 8785 reads it. So no number is a bool, or costs more than its digits.
"""

import json
import math
import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from json.encoder import encode_basestring
from typing import NoReturn, TypeAlias

from . import _limits as limits
from ._errors import InputError

Json: TypeAlias = dict[str, "Json"] | list["Json"] | str | float | bool | None

_SPACE = re.compile(r"[ \t\r\n]*")
_UP_TO_BRACKET = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+([\[\]{}])')
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]|(?P<lone>u[dD][89a-fA-F])|.)")
_CLOSERS = {"[": "]", "{": "}"}


def _object(members: list[tuple[str, Json]]) -> Json:
    result = dict(members)
    if len(result) != len(members):
        raise ValueError("an object has a name twice")
    return result


def _constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=float, parse_constant=_constant)


def _check_unicode(text: str) -> None:
    if not text.isascii() and _SURROGATE.search(text):
        raise ValueError("not UTF-8")
    if "\\u" in text and any(escape["lone"] for escape in _ESCAPE.finditer(text)):
        raise ValueError("a lone surrogate")


def _brackets(text: str) -> Iterator[tuple[int, str]]:
    """Yields each bracket outside a string, with its position. The decoder recurses, so depth is measured first."""
    position = 0
    while found := _UP_TO_BRACKET.match(text, position):
        position = found.end()
        yield position - 1, found[1]


def _values(text: str) -> Iterator[Json]:
    _check_unicode(text)
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        value, position = _DECODER.raw_decode(text, space.end())
        yield value


def parse_sequence(data: bytes) -> list[Json] | None:
    """Returns the values in data, or None if it holds anything else.

    Raises InputError if nesting passes its limit before any other fault.
    """
    text = data.decode(errors="surrogateescape")
    closers: list[str] = []
    for position, bracket in _brackets(text):
        if bracket not in _CLOSERS:
            if not closers:
                return None
            closers.pop()
        elif len(closers) < limits.NESTING:
            closers.append(_CLOSERS[bracket])
        else:
            # Nothing was wrong before this bracket if the text can be finished from here.
            text = text[:position] + "null" + "".join(reversed(closers))
            break
    else:
        closers.clear()
    try:
        values = list(_values(text))
    except ValueError:
        return None
    if closers:
        raise InputError(f"it is nested more than {limits.NESTING} levels deep", "too_large")
    return values


def parse(data: bytes) -> Json:
    """Returns the one value in data, or raises ValueError.

    What lies beyond the nesting limit is checked, and returned as null, which no well-formed payload has.
    """
    text = data.decode()
    _check_unicode(text)
    layers: list[list[str]] = [[]]  # the text so far of each open value that is decoded by itself
    depth = start = 0
    for position, bracket in _brackets(text):
        opens = bracket in _CLOSERS
        depth += 1 if opens else -1
        if not 0 <= depth <= limits.LOOSE_NESTING:
            raise ValueError("unbalanced, or nested too deeply")
        if opens and depth > limits.NESTING * len(layers):
            layers[-1].append(text[start:position] + "null")
            layers.append([])
            start = position
        elif not opens and len(layers) > 1 and depth == limits.NESTING * (len(layers) - 1):
            _DECODER.decode("".join(layers.pop()) + text[start : position + 1])
            start = position + 1
    if depth:
        raise ValueError("it ends too soon")
    value: Json = _DECODER.decode("".join(layers[0]) + text[start:])
    return value


def canonical(value: Json) -> bytes:
    return _canonical(value).encode()


def _canonical(value: Json) -> str:
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, dict):
        names = sorted(value, key=lambda name: name.encode("utf-16-be"))
        return "{" + ",".join([f"{encode_basestring(name)}:{_canonical(value[name])}" for name in names]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_canonical, value)) + "]"
    if isinstance(value, float):
        return _number(value)
    return json.dumps(value)


def _number(number: float) -> str:
    """Writes a number as ECMAScript does. repr has the same digits, but other rules for the exponent."""
    if number.is_integer() and abs(number) <= limits.INT:
        return str(int(number))
    if math.isinf(number):
        number = math.copysign(sys.float_info.max, number)
    return format(Decimal(repr(number).removesuffix(".0")), "f" if 1e-6 <= abs(number) < 1e21 else "e")
