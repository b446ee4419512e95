"""Writing files so that they appear whole or not at all, and never in place of a user's own."""

import errno
import json
import mmap
import os
import re
import socket
import tempfile
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..morphology import MEASUREMENT

FORMAT = 1
"""The version of every file that simfit writes for users to keep."""

MOCK_CUBE = "simfit mock galaxies"
"""The OBJECT in the header of a cube of mocks."""

_HOST = f"{zlib.crc32(socket.gethostname().encode()):x}"
_ABANDONED = 24 * 3600  # seconds without a write, for files whose process is on another machine
_MARKS = {
    ".ecsv": b"{format: ",
    ".fits": MOCK_CUBE.encode(),
    ".html": b"<footer>Made by simfit",
    ".json": b'"format": ',
    ".nc": b"simfit",
    ".npz": b"manifest.npy",
    ".png": b"Software\0simfit",
}


def check_format(found: Any, path: Path | str) -> None:
    """Refuse a file of simfit's whose ``format`` this version does not know."""
    if found != FORMAT:
        raise InputError(f"{path} has format {found}, but this simfit reads format {FORMAT}; upgrade simfit")


def check_measurement(found: Any, path: Path | str) -> None:
    """Refuse a file that rests on a version of the measurement which this simfit cannot repeat."""
    if found not in range(1, MEASUREMENT + 1):
        raise InputError(f"{path} has version {found} of the measurement; upgrade simfit")


def read_summary(path: Path) -> dict[str, Any]:
    """A summary.json, from the file or from its folder."""
    path = path / "summary.json" if path.is_dir() else path
    summary = json.loads(path.read_bytes())
    check_format(summary.get("format", FORMAT), path)
    return summary


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Report a failure under the name that the user gave, rather than a temporary one."""
    try:
        yield
    except OSError as error:
        if str(error.strerror).startswith("cannot "):  # another file's failure, which is named already
            raise
        number = error.errno or errno.ENOSPC  # NumPy's short writes carry no reason
        raise OSError(number, f"cannot write {path}: {os.strerror(number)}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of ``path`` if the block succeeds."""
    partial = path.with_name(f".partial-{_HOST}-{os.getpid()}-{uuid.uuid4().hex}{path.suffix}")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _clear_partials_once(path.parent)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def clear_partials(folder: Path) -> None:
    """Remove the temporary files that killed runs left. Those of runs still going stay."""
    for path in folder.glob(".partial-*"):
        if found := re.match(r"\.partial-(?:(\w+)-(\d+)-)?[0-9a-f]{32}", path.name):
            with suppress(OSError):  # another run may get there first
                ended = found[1] == _HOST and not _is_running(int(found[2]))
                if ended or time.time() - path.stat().st_mtime > _ABANDONED:
                    path.unlink()


_clear_partials_once = lru_cache(maxsize=1024)(clear_partials)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


def is_ours(path: Path) -> bool:
    """Whether a report, a figure or a file of results bears the mark that simfit gives its kind."""
    if not path.stat().st_size:
        return True  # nothing to lose
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(_MARKS[path.suffix.lower()]) >= 0


def check_folder(folder: Path, name: Path | None = None) -> None:
    """Refuse, before any work, a folder that cannot be made or written to. Errors give ``name``."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"cannot write {name or folder}: {error.strerror}") from error
    clear_partials(folder)


def check_replaceable(
    paths: Iterable[Path], inputs: Iterable[Path], overwrite: bool, ours: Callable[[Path], bool] = is_ours
) -> None:
    """Refuse to replace any of ``inputs``; and without ``overwrite``, a file that is not ``ours``."""
    if not (existing := [path for path in paths if path.exists()]):
        return
    read = {_identity(path) for path in inputs if path.exists()}
    for path in existing:
        if _identity(path) in read:
            raise InputError(f"{path} is one of the inputs, and is never replaced; write elsewhere")
    for path in existing:
        if not path.is_file() or not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}: it is {'read-only' if path.is_file() else 'not a file'}")
        if not (overwrite or ours(path)):
            raise InputError(
                f"{path} exists, and this command did not write it; choose another name, or pass --overwrite"
            )


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name and link that a file has."""
    status = path.stat()
    return status.st_dev, status.st_ino
