"""From the bytes of a text format to its numbers, in one pass, and checks on such text."""

import re
from codecs import BOM_UTF8
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._jit import exact_kernel
from .limits import LARGE_TEXT, damaged, read_part

# What came before a token, and whether it is a word; one bit each.
SPACE, LINE, WORD, SLASH, SECOND_SLASH = 1, 2, 4, 8, 16

_POWERS = np.array([float(f"1e{k}") for k in range(310)])
_HASH_MASK = 2**52 - 1


@exact_kernel
def _scan(
    text: NDArray[np.uint8],
    gaps: NDArray[np.uint8],
    values: NDArray[np.float64],
    marks: NDArray[np.uint8],
) -> tuple[int, int]:
    """Fill ``values`` and ``marks``; give their count and the place where the last token starts.

    ``text`` ends with a line feed, which stops every inner loop.
    """
    # Unsigned places spare the test for a negative index.
    one = np.uint64(1)
    i = start = count = np.uint64(0)
    end, room = np.uint64(len(text)), np.uint64(len(values))
    mark = LINE
    while i < end and count < room:
        c = text[i]
        gap = gaps[c]
        if gap:
            mark |= gap + (mark & gap & SLASH)
            i += one
            continue
        if c == 35:  # "#"
            while gaps[text[i]] != LINE:
                i += one
            continue
        start = i
        sign = -1.0 if c == 45 else 1.0
        i += np.uint64((c == 45) | (c == 43))
        whole = digits = power = after_point = 0
        while True:
            c = text[i]
            if 48 <= c <= 57:
                digits = 1
                if whole < 10**17:
                    whole = whole * 10 + (c - 48)
                    power -= after_point
                else:
                    power += 1 - after_point
            elif (c | 2) == 46 and after_point == 0 and gaps[c] == 0:  # "." or ","
                after_point = 1
            else:
                break
            i += one
        if (c | 32) == 101:  # "e" or "E"
            i += one
            direction = -1 if text[i] == 45 else 1
            i += np.uint64((text[i] == 45) | (text[i] == 43))
            exponent, first = 0, i
            while 48 <= text[i] <= 57 and exponent < 9999:
                exponent = exponent * 10 + (text[i] - 48)
                i += one
            power += direction * exponent
            digits = digits if i > first else 0
        if digits and gaps[text[i]]:
            size = -power if power < 0 else power
            factor = _POWERS[size if size < 309 else 309]
            values[count] = sign * (whole / factor if power < 0 else whole * factor)
        else:
            i, whole = start, 0
            while gaps[text[i]] == 0:
                whole = (whole * 257 + (text[i] | 32)) & _HASH_MASK
                i += one
            values[count] = whole
            mark |= WORD
        marks[count] = mark
        count += one
        mark = 0
    return count, start  # type: ignore[return-value]


def word(letters: bytes) -> float:
    """Give the value that stands for a word, in either case, among the tokens."""
    code = 0
    for letter in letters:
        code = (code * 257 + (letter | 32)) & _HASH_MASK
    return float(code)


_NOT_FINITE = [
    word(sign + name)
    for sign in (b"", b"-", b"+")
    for name in b"nan inf infinity nan(ind) 1.#qnan 1.#qnan0 1.#ind 1.#ind00".split()
]


@cache
def _gaps(separators: bytes) -> NDArray[np.uint8]:
    table = np.zeros(256, np.uint8)
    table[list(b" \t\f\v\x1a" + separators)] = SPACE
    table[list(b"\r\n")] = LINE
    table[ord("/")] *= SLASH
    return table


def text_tail(file: Path) -> bytes:
    """Give the last lines of a text format, having checked that both of its ends are text."""
    tail = read_part(file, -4000)
    # A copy that stops early can leave the rest of the file as zeros. One zero ends a C string.
    if tail.endswith(b"\0\0"):
        raise damaged("it ends in zero bytes")
    if b"\0" in read_part(file, 256).removesuffix(b"\0"):
        raise ValueError("This is not plain text; save the file as ASCII or UTF-8.")
    return tail


def read_text(file: Path) -> bytes:
    """Read the bytes of a text format."""
    text_tail(file)
    return file.read_bytes().removeprefix(BOM_UTF8)


def plain_lines(text: bytes) -> str:
    """Give text as trimesh needs it: line feeds, spaces, no indents, and decimal points."""
    text = text.translate(bytes.maketrans(b"\r\t,", b"\n ."))
    return re.sub("\n +", "\n", f"\n{text.decode('latin-1')}\n")


def check_last_number(text: bytes) -> None:
    """Refuse a text with no count or closing word if it stops within a number.

    This shows where the last line is unfinished and those before it all have one layout, or
    all the other numbers have more decimals.
    """
    if text[-1:].isspace():
        return
    # Only the decimals of each number, without the digits themselves.
    layouts = [
        [len(decimals) for decimals in re.findall(rb"\d(?:\.(\d*))?(?!\d)", line)]
        for line in text[-4000:].splitlines()[1:]
    ]
    if len(layouts) > 20 and layouts[-21:-1].count(layouts[-2]) == 20:
        usual, last = layouts[-2:]
        if last[:-1] == usual[:-1] and last < usual:
            raise damaged("its last number is incomplete")
    if number := re.search(rb"[\s,;]-?\d+\.(\d*)\Z", text[-100:]):
        *earlier, _ = re.findall(rb"\d\.(\d*)", text[-1000:])
        sizes = [len(decimals) for decimals in earlier]
        lacking = min(sizes, default=0) - len(number[1])
        # A zero at the end of another number shows that all have one count of decimals.
        fixed = len(set(sizes)) == 1 and any(decimals[1:].endswith(b"0") for decimals in earlier)
        unrounded = len(sizes) > 20 and min(sizes) > 9
        if (fixed and len(sizes) > 7 and lacking > 0) or (unrounded and lacking > 2):
            raise damaged("its last number is incomplete")


def check_last_index(file: Path, tail: bytes) -> None:
    """Refuse a large text if its last number is whole, and a digit shorter than on other lines.

    A small file has too few digits to go by.
    """
    ends = re.findall(rb"[ \t/](\d{1,18})(?:\s*[\r\n]|\Z)", tail)
    if file.stat().st_size > LARGE_TEXT and len(ends) > 20 and re.search(rb"[ \t/]\d+\Z", tail):
        *earlier, last = map(int, ends)
        if 0 < 9 * last < min(earlier):
            raise damaged("its last number is incomplete")


class Tokens:
    """The numbers and words of a text, without its ``#`` comments.

    ``values`` holds each number, or a hash of what is not one, and ``marks`` its bits.
    A comma that is not among ``separators`` is a decimal point.
    """

    def __init__(self, text: bytes, separators: bytes = b"", first_line: int = 1) -> None:
        self._text = text if text.endswith(b"\n") else text + b"\n"
        self._gaps, self._first_line = _gaps(separators), first_line
        # Only the pages that are written take memory.
        self.values, self.marks, _ = self._scan(len(text) // 2 + 1)

    def _scan(self, room: int) -> tuple[NDArray[np.float64], NDArray[np.uint8], int]:
        values, marks = np.empty(room), np.empty(room, np.uint8)
        count, last = _scan(np.frombuffer(self._text, np.uint8), self._gaps, values, marks)
        return values[:count], marks[:count], last

    def lines(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Give the first token, and the count of tokens, of each line that has any."""
        starts = np.flatnonzero((self.marks & LINE) > 0)
        return starts, np.diff(starts, append=len(self.marks))

    def numbers(self, places: NDArray[Any] | slice = slice(None)) -> NDArray[np.float64]:
        """Give the tokens at ``places``, which must be numbers or spell NaN."""
        values, words = self.values[places], (self.marks[places] & WORD) > 0
        if words.any():
            wrong = words & ~np.isin(values, _NOT_FINITE)
            if wrong.any():
                place = np.arange(len(self.marks))[places][wrong][0]
                raise self.error(place, "has text where a number should be")
            values = np.where(words, np.nan, values)
        return values

    def line_at(self, place: int) -> tuple[int, bytes]:
        """Give the number and the text of the line that holds a token."""
        text, at = self._text, self._scan(place + 1)[2]
        start = max(text.rfind(b"\n", 0, at), text.rfind(b"\r", 0, at)) + 1
        number = max(text.count(b"\n", 0, at), text.count(b"\r", 0, at)) + self._first_line
        return number, text[start : start + 1000].splitlines()[0]

    def error(self, place: int, fault: str) -> ValueError:
        """Make an error that quotes the line of a token."""
        number, line = self.line_at(place)
        quoted = line.decode(errors="replace").strip()[:60]
        return ValueError(f"Line {number} ({quoted!r}) {fault}; mend it, or export the file again.")
