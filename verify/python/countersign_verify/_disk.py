"""The command's files."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedReader

from . import _limits as limits
from ._errors import InputError
from ._state import State

if sys.platform != "win32":
    import fcntl


@contextmanager
def about(path: str) -> Iterator[None]:
    """Names the file in any error."""
    name = "standard input" if path == "-" else path or '""'
    try:
        yield
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}", error.reason) from None


def _open(path: str) -> BufferedReader:
    return open(0, "rb", closefd=False) if path == "-" else open(path, "rb")


def read(path: str) -> bytes:
    """Stops soon after the limit on a file's size, which the caller then finds broken."""
    chunks: list[bytes] = []
    with _open(path) as file:
        while len(chunks) <= limits.FILE_BYTES >> 20 and (chunk := file.read(1 << 20)):
            chunks.append(chunk)
    return b"".join(chunks)


def digest(path: str) -> str:
    with _open(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Makes runs that share a state take turns, so that none writes back an older one. Windows has no flock."""
    with ExitStack() as stack:
        with about(path):
            lock = stack.enter_context(open(path + ".lock", "ab"))
            if sys.platform != "win32":
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def load_state(path: str) -> State:
    try:
        return State.decode(read(path))
    except FileNotFoundError:
        return State()


def save_state(path: str, state: State) -> None:
    """Replaces the file in one step, so that a crash leaves the old state or the new."""
    path = os.path.realpath(path)
    descriptor, temporary = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".state-")
    try:
        with open(descriptor, "wb") as file:
            file.write(state.encode())
            file.flush()
            os.fsync(descriptor)
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise
