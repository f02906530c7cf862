"""Files of the right length whose end was never written, as a stopped download leaves them."""

from pathlib import Path

import numpy as np

from .limits import damaged, read_part, read_pieces

_SHORTEST = 64
# Headers are padded with zeros.
_HEADER = 1024


def zero_tail(file: Path, run: int = 32) -> int:
    """Count the zero bytes at a file's end; give 0 if ``run`` of them occur before that too.

    A scan or picture that has zeros for its background has them in other places as well.
    """
    size = file.stat().st_size
    if size < _HEADER or any(read_part(file, -_SHORTEST)):
        return 0
    start, at, before = None, min(_HEADER, size // 8), b""
    for piece in read_pieces(file, at):
        words = np.frombuffer(piece, np.uint64, len(piece) // run * (run // 8))
        if start is not None:
            if words.any():
                return 0
        elif not words.all():
            empty = np.logical_and.reduce([words[k :: run // 8] == 0 for k in range(run // 8)])
            if empty.any():
                first = int(empty.argmax())
                # With nothing before the zeros, this is a blank picture.
                if not empty[first:].all() or not (first or before):
                    return 0
                start = at - len(before) + len((before + piece[: first * run]).rstrip(b"\0"))
        at, before = at + len(piece), piece[-run:]
    return 0 if start is None else size - start


def check_zero_tail(file: Path, row: int = 0, padding: int = 0, spare: int = 0) -> None:
    """Refuse data that ends in zeros and has no others, unless they could be whole rows.

    ``row`` is the bytes in a row of pixels or in a record, and ``padding`` those after the data.
    Where that is unknown, ``spare`` is the most that it can be.
    """
    count = zero_tail(file, 8 if row > _SHORTEST else 32) - padding
    if count >= max(_SHORTEST, spare) and not (row and fills_rows(count, row)):
        raise ends_in_zeros(count)


def fills_rows(count: int, row: int) -> bool:
    """Say whether ``count`` zero bytes are less than a row, or whole rows and a little more."""
    # A round number ends in zero bytes, and a picture may have a black edge too thin to be a run.
    return count < row or count % row < (16 if row > _SHORTEST else 8 if row >= 24 else 4)


def ends_in_zeros(count: int) -> ValueError:
    """Make the error for a file whose last ``count`` bytes were not written."""
    return damaged(f"its last {count:,} bytes are zeros")
