"""The command."""

import argparse
import io
import json
import os
import re
import sys
from contextlib import nullcontext
from datetime import datetime
from typing import NoReturn

from . import _disk
from ._errors import InputError
from ._page import page
from ._report import EXIT_CODES, Report, gravity
from ._state import State
from ._text import render, visible
from ._verifier import Verifier

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:[0-5]\d)", re.ASCII)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see --help")


class _Once(argparse.Action):
    """Neither an unset variable in a script nor a second value may switch a check off."""

    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: object, option: str | None = None
    ) -> None:
        if not str(value).strip():
            parser.error(f"{option} is empty")
        if getattr(args, self.dest) is not None:
            parser.error(f"{option} is given twice, and takes one value")
        setattr(args, self.dest, value)


class _Each(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: object, option: str | None = None
    ) -> None:
        if not str(value).strip():
            parser.error(f"{option} is empty")
        setattr(args, self.dest, [*(getattr(args, self.dest) or []), value])


def _time(text: str) -> datetime:
    full = text if "T" in text else text + "T00:00:00Z"
    try:
        if _RFC_3339.fullmatch(full):
            return datetime.fromisoformat(full).replace(microsecond=0)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f'"{text}" is not a time like 2027-01-04T10:00:00Z, or a date like 2027-01-04')


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="countersign-verify",
        description="Verifies Countersign packets offline.",
        epilog="Exit codes: 0 valid, 1 invalid, 2 wrong usage or unreadable input, 4 unconfirmed, 5 incomplete.",
        allow_abbrev=False,
    )
    parser.add_argument("packets", nargs="*", metavar="PACKET", help="a packet file, or - for standard input")
    parser.register("action", None, _Once)
    parser.add_argument("--root", required=True, metavar="FINGERPRINT", help="the root that you trust")
    parser.add_argument("--journal", metavar="FILE", help="a newer journal, to read with each packet")
    parser.add_argument(
        "--artifact", action=_Each, metavar="FILE", help="a file that each packet must name; repeatable"
    )
    parser.add_argument("--digest", metavar="sha256:HEX", help="in place of --artifact, for what has no file")
    parser.add_argument("--at", type=_time, metavar="TIME", help="replaces the clock: RFC 3339, or a date")
    parser.add_argument("--allow-stale", action="store_true", help="accepts an expired head, and old cosignatures")
    parser.add_argument("--state", metavar="FILE", help="remembers the newest head, and refuses an older journal")
    parser.add_argument("--witness-policy", metavar="FILE", help="the witnesses that must have cosigned the log")
    parser.add_argument("--html", metavar="FILE", help="also writes the result as a printable page")
    parser.add_argument("--json", action="store_true", help="prints one line of JSON for each packet")
    # parse_intermixed_args mishandles "--", so what follows that is added by hand.
    end = argv.index("--") if "--" in argv else len(argv)
    args = parser.parse_intermixed_args(argv[:end])
    args.packets += argv[end + 1 :]
    if not args.packets:
        parser.error("name at least one PACKET")
    if args.artifact and args.digest:
        parser.error("give --artifact or --digest, not both")
    if "-" in (args.state, args.html):
        parser.error("--state and --html must each name a file")
    paths = (*args.packets, args.journal, *(args.artifact or []), args.state, args.witness_policy)
    inputs = [path for path in paths if path]
    if inputs.count("-") > 1:
        parser.error("only one file can be standard input")
    if args.html and os.path.realpath(args.html) in map(os.path.realpath, inputs):
        parser.error(f"--html would overwrite the input {args.html}")
    return args


def _verify(args: argparse.Namespace) -> list[Report]:
    journal = state = policy = None
    if args.journal is not None:
        with _disk.about(args.journal):
            journal = _disk.read(args.journal)
    artifacts = []
    for path in args.artifact or []:
        with _disk.about(path):
            artifacts.append(_disk.digest(path))
    if args.state is not None:
        with _disk.about(args.state):
            state = _disk.load_state(args.state)
    if args.witness_policy is not None:
        with _disk.about(args.witness_policy):
            policy = _disk.read(args.witness_policy)
    verifier = Verifier(
        args.root,
        journal=journal,
        artifact=artifacts or args.digest,
        at=args.at,
        allow_stale=args.allow_stale,
        state=state,
        witness_policy=policy,
    )
    reports = []
    for path in args.packets:
        with _disk.about(path):
            reports.append(verifier.verify(_disk.read(path)))
    if verifier.state and (verifier.state != state or state == State()):
        with _disk.about(args.state):
            _disk.save_state(args.state, verifier.state)
    return reports


def _json_line(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def run(argv: list[str]) -> int:
    """Runs the command, and returns its exit code."""
    try:
        args = _parse(argv)
        with _disk.locked(args.state) if args.state else nullcontext():
            reports = _verify(args)
        texts = list(map(render, args.packets, reports))
        if args.html:
            with _disk.about(args.html), open(args.html, "wb") as file:
                file.write(page(args.root, texts))
    except InputError as error:
        if "--json" in argv:
            print(_json_line({"reason": error.reason, "message": str(error)}))
        print("countersign-verify:", visible(str(error)), file=sys.stderr)
        return 2
    if args.json:
        results = zip(args.packets, reports, strict=True)
        print("\n".join(_json_line({"packet": path, **report}) for path, report in results))
    else:
        print("\n\n".join(texts))
    return EXIT_CODES[max((report["verdict"] for report in reports), key=gravity)]


def main() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        return run(sys.argv[1:])
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        print("countersign-verify: the input does not fit in memory", file=sys.stderr)
    except OSError as error:
        # Otherwise Python would try the write again as it exits, and change the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        print(f"countersign-verify: cannot write the result: {error.strerror}", file=sys.stderr)
    return 2
