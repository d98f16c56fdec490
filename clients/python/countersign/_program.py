"""Starts the program, and holds the conversation of `countersign guard --stdio`."""

import asyncio
import inspect
import json
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from subprocess import PIPE
from typing import IO, Any, TypeVar

from ._answers import CountersignError, Ending, Result, mistaken, parse

T = TypeVar("T")


@dataclass(frozen=True)
class Command:
    argv: list[str]
    env: Mapping[str, str] | None

    def run(self, line: bytes = b"") -> Ending:
        with self._starting():
            done = subprocess.run(self.argv, input=line, env=self.env, capture_output=True, check=False)
        return Ending(done.returncode, done.stdout, done.stderr)

    def guard(self, line: bytes, function: Callable[..., T]) -> Result[T]:
        # A file, unlike a pipe, cannot fill up while nobody reads it.
        with tempfile.TemporaryFile() as complaints:
            with self._starting():
                process = subprocess.Popen(self.argv, stdin=PIPE, stdout=PIPE, stderr=complaints, env=self.env)
            assert process.stdin and process.stdout
            try:
                with suppress(BrokenPipeError):  # Its answer says why it did not listen.
                    process.stdin.write(line)
                    process.stdin.flush()
                turn = _Turn(process.stdout.readline())
                if turn.action:
                    with turn.running():
                        turn.returned(function(**json.loads(line)))
                with suppress(BrokenPipeError), process.stdin:
                    process.stdin.write(turn.report)
                rest = process.stdout.read()
                return turn.end(process.wait(), rest, complaints)
            finally:
                process.terminate()
                with suppress(BrokenPipeError):
                    process.stdin.close()
                process.stdout.close()
                process.wait()

    async def aguard(self, line: bytes, function: Callable[..., Awaitable[T]]) -> Result[T]:
        with tempfile.TemporaryFile() as complaints:
            with self._starting():
                process = await asyncio.create_subprocess_exec(
                    *self.argv, stdin=PIPE, stdout=PIPE, stderr=complaints, env=self.env, limit=sys.maxsize
                )
            assert process.stdin and process.stdout
            try:
                process.stdin.write(line)
                turn = _Turn(await process.stdout.readline())
                if turn.action:
                    with turn.running():
                        turn.returned(await function(**json.loads(line)))
                    process.stdin.write(turn.report)
                process.stdin.close()
                rest = await process.stdout.read()
                return turn.end(await process.wait(), rest, complaints)
            finally:
                with suppress(ProcessLookupError):
                    process.terminate()
                process.stdin.close()
                await process.wait()

    @contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise mistaken(f"a name or id cannot go on a command line: {error}") from None
        except OSError as error:
            raise CountersignError(
                f"cannot start {self.argv[0]}: {error.strerror}. Put countersign on PATH, or name it with program="
            ) from error


class _Turn:
    """What follows from the program's first line. It has an `action` only if the function may run."""

    def __init__(self, first: bytes) -> None:
        said = parse(first)
        admitted = first.endswith(b"\n") and said.get("admitted") is True and isinstance(said.get("action"), str)
        self.action: str | None = said["action"] if admitted else None
        self.report = b""
        self._first = first
        self._value: Any = None
        self._error: Exception | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        # An interrupt or a cancellation is no Exception. It passes, and leaves the outcome unknown.
        try:
            yield
        except Exception as error:  # noqa: BLE001 (end raises it)
            self._error = error
        if self._error is None:
            self.report = _line({"reply": _as_json(self._value)})
        else:
            self.report = _line({"error": f"{type(self._error).__name__}: {self._error}"})

    def returned(self, value: object) -> None:
        if inspect.iscoroutine(value):
            value.close()
        if inspect.isawaitable(value) or inspect.isgenerator(value) or inspect.isasyncgen(value):
            raise TypeError(f"the function returned a {type(value).__name__}: it must do its work before it returns")
        self._value = value

    def end(self, code: int, rest: bytes, complaints: IO[bytes]) -> Result[Any]:
        if self._error is not None:
            raise self._error
        complaints.seek(0)
        ending = Ending(code, rest if self.action else self._first + rest, complaints.read())
        if not self.action:
            result = ending.result()
            if not result.repeated:
                raise ending.odd()
            return result
        try:
            return replace(ending.result(), reply=self._value)
        except CountersignError as error:
            # Whatever went wrong, the caller must not take it to mean that nothing ran.
            message = f"the function ran as action {self.action}, but that may not be recorded: {error}"
            raise CountersignError(message, "unconfirmed", error.reason, self.action) from error


def _as_json(value: object) -> object:
    """Returns what a repeat will get. The function has run, so no value may be refused."""
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=str))
    except (TypeError, ValueError):
        return str(value)


def _line(report: dict[str, object]) -> bytes:
    return json.dumps(report, ensure_ascii=False).encode(errors="replace") + b"\n"
