"""Whether fields match a binding's or a standing decision's rules."""

import re
from decimal import Decimal

from ._model import Rule

_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_TOKEN = re.compile(rb"\*+|[^*]")


def matches(fields: dict[str, str], rules: dict[str, Rule]) -> bool:
    return all(name in fields and _holds(rule, fields[name]) for name, rule in rules.items())


def _holds(rule: Rule, value: str) -> bool:
    return (
        (not rule.equals or value in rule.equals)
        and (not rule.pattern or _fits(value.encode(), rule.pattern.encode()))
        and (not rule.min or _at_most(rule.min, value))
        and (not rule.max or _at_most(value, rule.max))
    )


def _at_most(low: str, high: str) -> bool:
    return bool(_DECIMAL.fullmatch(low) and _DECIMAL.fullmatch(high)) and Decimal(low) <= Decimal(high)


def _fits(value: bytes, pattern: bytes) -> bool:
    """Follows every way to match at once, since a regular expression would backtrack on the actor's value.

    Sets of positions are ints: bit i of reached says that the pattern so far can stand for value[:i].
    """
    positions = {byte: _positions(value, byte) for byte in set(pattern + b"/")}
    end = 1 << len(value)
    not_slash = (end - 1) & ~positions[ord("/")]
    for alternative in pattern.split(b"|"):
        reached = 1
        for token in _TOKEN.findall(alternative):
            if token == b"*":
                reached |= ((reached & not_slash) + not_slash) ^ not_slash  # the carry runs up to the next slash
            elif token.startswith(b"**"):
                reached = (reached | -reached) & (2 * end - 1)  # everything from the lowest bit on
            else:
                reached = (reached & positions[token[0]]) << 1
        if reached & end:
            return True
    return False


def _positions(value: bytes, byte: int) -> int:
    digits = b"0" * byte + b"1" + b"0" * (255 - byte)
    return int(b"0" + value.translate(digits)[::-1], 2)
