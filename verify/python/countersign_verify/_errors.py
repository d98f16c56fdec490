"""The two ways to fail: input that gets no verdict, and a fault that decides one."""

from typing import Literal


class InputError(ValueError):
    """Input that cannot be read, and so has no verdict."""

    def __init__(self, message: str, reason: Literal["bad_input", "too_large"] = "bad_input") -> None:
        super().__init__(message)
        self.reason = reason


class CheckError(Exception):
    """What stops a check: a reason code, and a sentence for people."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def require(condition: object, reason: str, message: str) -> None:
    if not condition:
        raise CheckError(reason, message)
