"""The client: one method for each of the program's commands."""

import functools
import inspect
import math
import os
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any, ParamSpec, TypeVar, cast

from ._answers import Result, Status, mistaken
from ._arguments import Parameters, encode
from ._program import Command

P = ParamSpec("P")
T = TypeVar("T")


class Countersign:
    """One actor at one work item. It holds no state, so threads and tasks can share it.

    Wherever a method takes an `id`, such as a framework's id for a tool call, the same id, tool and arguments are
    one action for good: it is asked about once, runs once, and every repeat gets the first result.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        actor: str | None = None,
        key: str | os.PathLike[str] | None = None,
        work: str | None = None,
        program: str | os.PathLike[str] = "countersign",
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Takes the program's --home, --as, --key and --work, its path, and its whole environment."""
        self._program = os.fspath(program)
        self._env = env
        self._home = _flag("home", home)
        self._who = _flag("as", actor) + _flag("key", key)
        self._work = _flag("work", work)

    def propose(self, tool: str, arguments: Mapping[str, object], *, id: str) -> Status:
        """Finds or proposes the action for a call, and runs nothing."""
        command = self._command("propose", tool, *self._who, *self._work, *_flag("id", id), "--args=-")
        return command.run(encode(arguments)).status()

    def wait(self, action: str, *, timeout: float | None = None) -> Status:
        """Returns once an action no longer waits. Raises Refused, or Waiting after `timeout` seconds."""
        return self._command("wait", action, *self._who, *_timeout(timeout)).run().status()

    def call(
        self, tool: str, arguments: Mapping[str, object], *, id: str | None = None, wait: bool | float = False
    ) -> Result[str | None]:
        """Has a gateway run a tool. Unless `wait` is True or some seconds, a call that waits raises at once."""
        return self._acting("call", tool, id, wait, "--args=-").run(encode(arguments)).result()

    def perform(
        self,
        tool: str,
        arguments: Mapping[str, object],
        function: Callable[..., T],
        *,
        id: str | None = None,
        wait: bool | float = False,
    ) -> Result[T]:
        """Is like `call`, but runs `function(**arguments)` here, on a copy of the arguments that were admitted."""
        if inspect.iscoroutinefunction(function):
            raise TypeError("an async function needs aperform")
        return self._acting("guard", tool, id, wait, "--stdio").guard(encode(arguments), function)

    async def aperform(
        self,
        tool: str,
        arguments: Mapping[str, object],
        function: Callable[..., Awaitable[T]],
        *,
        id: str | None = None,
        wait: bool | float = False,
    ) -> Result[T]:
        """Is `perform` for an async function."""
        return await self._acting("guard", tool, id, wait, "--stdio").aguard(encode(arguments), function)

    def guard(
        self, tool: str, *, id: str | None = None, omit: Collection[str] = (), wait: bool | float = False
    ) -> Callable[[Callable[P, T]], Callable[P, T]]:
        """Decorates a plain or async function, so that each call goes through `perform` and returns its reply.

        `id` says where among the parameters each call's id is, as in "call_id" or "context.tool_call_id".
        The parameters in `omit`, such as `self`, reach the function without anyone's approval.
        """
        if not isinstance(tool, str):
            raise TypeError('guard takes the name of a tool, as in @countersign.guard("refund")')

        def decorate(function: Callable[P, T]) -> Callable[P, T]:
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise TypeError("a generator cannot be guarded: it does its work after it returns")
            parameters = Parameters(function, id, omit)
            target: Callable[..., Any] = function

            def guarded(*args: object, **kwargs: object) -> object:
                arguments, call, omitted = parameters.split(args, kwargs)
                return self.perform(tool, arguments, functools.partial(target, **omitted), id=call, wait=wait).reply

            async def aguarded(*args: object, **kwargs: object) -> object:
                arguments, call, omitted = parameters.split(args, kwargs)
                result = await self.aperform(tool, arguments, functools.partial(target, **omitted), id=call, wait=wait)
                return result.reply

            wrapper = aguarded if inspect.iscoroutinefunction(target) else guarded
            return cast(Callable[P, T], functools.update_wrapper(wrapper, target))

        return decorate

    def show(self, action: str) -> dict[str, Any]:
        """Returns what `countersign show --json` prints."""
        return self._command("show", action, *self._who).run().answer()

    def packet(self, action: str) -> bytes:
        """Returns the evidence of a call that a gateway ran, as `countersign verify` reads it."""
        ending = self._command("export", action).run()
        ending.check()
        return ending.output

    def _acting(self, verb: str, tool: str, id: str | None, wait: bool | float, source: str) -> Command:
        patience = ["--wait", *_timeout(None if wait is True else wait)] if wait else []
        return self._command(verb, tool, *self._who, *self._work, *_flag("id", id), *patience, source)

    def _command(self, verb: str, subject: str, *flags: str) -> Command:
        if subject.startswith("-"):
            raise mistaken(f"{subject!r} names no tool or action: it starts with a dash")
        return Command([self._program, verb, "--json", *self._home, *flags, subject], self._env)


def _flag(name: str, value: str | os.PathLike[str] | None) -> list[str]:
    if value == "":
        raise mistaken(f"--{name} is empty: give it a value, or leave it out")
    return [] if value is None else [f"--{name}={os.fspath(value)}"]


def _timeout(seconds: float | None) -> list[str]:
    # To the program, a time-out of zero is none.
    return [] if seconds is None else [f"--timeout={max(1, math.ceil(seconds * 1000))}ms"]
