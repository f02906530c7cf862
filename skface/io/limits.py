"""What the readers refuse to start on, and how they name the file at fault."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path

import numpy as np

MAX_PIXELS = 20_000 * 20_000
MAX_VERTICES = 30_000_000
MAX_FACES = 2 * MAX_VERTICES
MAX_FILE_BYTES = 8 * 2**30
# Of a point: x, y and z, with at most an index, an intensity, a colour and a normal.
MOST_COLUMNS = 12
PIECE = 2**18
# Below this many bytes, parsing finds a missing end soon enough.
LARGE_TEXT = 2**25

PathLike = str | os.PathLike[str]


def check_count(count: int, limit: int, what: str) -> None:
    """Refuse a count from a header before anything of that size is made."""
    if count < 0:
        raise damaged(f"it claims {count} {what}")
    if count > limit:
        raise ValueError(f"The file claims {count:,} {what}; the limit is {limit:,}.")


def check_positive(name: str, value: object, meaning: str) -> None:
    """Refuse an option that is given and is not a positive number."""
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < float("inf")):
        raise ValueError(f"{name} is {value!r}; pass {meaning}, above 0.")


def damaged(evidence: object) -> ValueError:
    """Make the error for a file that breaks its format."""
    return ValueError(f"The file is cut short or damaged ({evidence}); copy or export it again.")


@contextmanager
def failing_as_damage(but: type[Exception] = MemoryError) -> Iterator[None]:
    """Catch everything: trimesh fails on a malformed file wherever the fault is first used."""
    try:
        yield
    except but:
        raise
    except Exception as error:
        raise damaged(str(error)[:200] or type(error).__name__) from error


def read_pieces(file: Path, start: int = 0) -> Iterator[bytes]:
    """Give a file in pieces that stay in the processor's cache."""
    with file.open("rb", buffering=0) as stream:
        stream.seek(start)
        while piece := stream.read(PIECE):
            yield piece


def check_lines(file: Path, start: int, line_end: int, count: int) -> None:
    """Find a cut in a large text by counting its lines, which is ten times quicker than parsing."""
    if file.stat().st_size > LARGE_TEXT:
        pieces = (np.frombuffer(piece, np.uint8) for piece in read_pieces(file, start))
        # The last line need not be ended.
        lines = 1 + sum(np.count_nonzero(piece == line_end) for piece in pieces)
        if lines < count:
            raise damaged(f"it has {lines:,} of {count:,} lines")


def read_part(file: Path, count: int) -> bytes:
    """Give a file's first ``count`` bytes or, if that is negative, its last."""
    with file.open("rb", buffering=0) as stream:
        if count < 0:
            stream.seek(max(file.stat().st_size + count, 0))
        return stream.read(abs(count))


@contextmanager
def reading(path: PathLike) -> Iterator[Path]:
    """Check the file's size, and put its name in front of any ``ValueError`` raised inside."""
    file = Path(path)
    try:
        if not file.is_file():
            if not file.exists():
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(file))
            raise ValueError("This is not a file; pass the path of one file.")
        size = file.stat().st_size
        if size == 0:
            raise damaged("it is empty")
        if size > MAX_FILE_BYTES:
            raise ValueError(f"The file has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")
        yield file
    except ValueError as error:
        raise ValueError(f"{file.name}: {error}") from error
