"""Closing the gaps between a sheet's table and its stray cells, before the sheet is loaded.

calamine takes 32 bytes for every cell between a sheet's corners, and ends the process if it cannot
have them. One cell at CL1048576 makes that 3 GB.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from itertools import pairwise
from typing import IO
from zipfile import ZipFile, ZipInfo

from spa_core.logs.opening import CHUNK_BYTES

_FEW_CELLS = 2_000_000
_CELLS_PER_FILLED = 8
_GAP = 2
"""In a sheet that is nearly empty, used rows or columns are left at most this far apart."""
_LARGE_PART = 1_000_000
_SHEET = re.compile(r"sheets/[^/]*\.xml$")
_DIMENSION = re.compile(rb'dimension ref="[A-Z]+[0-9]+:([A-Z]{1,3})([0-9]{1,7})"')
_CELL = re.compile(rb"""\sr=["']([A-Z]{1,3})([0-9]{1,7})["']""")
_PLACE = re.compile(rb"""(\sr=["']|\sref=["']|(?<=[0-9]):)([A-Z]{0,3})([0-9]{1,7})(?=["':])""")
_TAG = re.compile(rb"<(?:\w+:)?(?:c|row|mergeCell)\s[^>]*")
# In ods, one element stands for a run of empty rows.
_EMPTY_ROWS = re.compile(
    rb'(table:number-rows-repeated=")[0-9]{5,}("[^>]*(?:/>|>(?:<table:table-cell[^>]*/>)*</))'
    rb"(?!table:table-row>\s*</table:table>)"
)

_Rewrite = Callable[[bytes], bytes]


def rewrites(archive: ZipFile) -> dict[str, _Rewrite]:
    """For each part of a workbook that has wide gaps, what closes them in a piece of that part."""
    found: dict[str, _Rewrite] = {}
    for part in archive.infolist():
        if part.filename == "content.xml":
            if any(map(_EMPTY_ROWS.search, _pieces(archive, part))):
                found[part.filename] = partial(_EMPTY_ROWS.sub, rb"\g<1>1\2")
        elif _SHEET.search(part.filename) and (rewrite := _closing(archive, part)):
            found[part.filename] = rewrite
    return found


def write_rewritten(archive: ZipFile, changes: dict[str, _Rewrite], file: IO[bytes]) -> None:
    """Write a copy of a workbook, with the changes that `rewrites` gave."""
    with ZipFile(file, "w") as copy:
        for part in archive.infolist():
            with copy.open(part.filename, "w") as target:
                target.writelines(map(changes.get(part.filename, bytes), _pieces(archive, part)))


def _pieces(archive: ZipFile, part: ZipInfo) -> Iterator[bytes]:
    """A part in pieces that each end with a row, so that no tag is cut."""
    held = bytearray()
    with archive.open(part) as file:
        while chunk := file.read(CHUNK_BYTES):
            before, end, after = chunk.rpartition(b"row><")
            if end:
                yield bytes(held + before + b"row>")
                held = bytearray(b"<")
            held += after
    yield bytes(held)


def _is_dense(archive: ZipFile, part: ZipInfo) -> bool:
    """Whether a large sheet states a size that suits its bytes, which spares going through it."""
    with archive.open(part) as file:
        size = _DIMENSION.search(file.read(4096))
    if size is None or part.file_size < _LARGE_PART:
        return False
    return _column_number(size[1]) * int(size[2]) < part.file_size / 4


def _closing(archive: ZipFile, part: ZipInfo) -> _Rewrite | None:
    if _is_dense(archive, part):
        return None
    letters: set[bytes] = set()
    digits: set[bytes] = set()
    filled = 0
    for piece in _pieces(archive, part):
        cells = _CELL.findall(piece)
        letters.update(column for column, _ in cells)
        digits.update(row for _, row in cells)
        filled += len(cells)
    columns, rows = set(map(_column_number, letters)), set(map(int, digits))
    if not filled or max(columns) * max(rows) < _FEW_CELLS + _CELLS_PER_FILLED * filled:
        return None
    new_column, new_row = _renumbering(columns), _renumbering(rows)

    def place(match: re.Match[bytes]) -> bytes:
        column = match[2] and _column_letters(new_column(_column_number(match[2])))
        return b"%s%s%d" % (match[1], column, new_row(int(match[3])))

    return partial(_TAG.sub, lambda tag: _PLACE.sub(place, tag[0]))


def _renumbering(used: Collection[int]) -> Callable[[int], int]:
    """Each row's or column's new number. An unused one gets that of the used one before it."""
    old, new = [0, *sorted(used)], [0]
    for before, number in pairwise(old):
        new.append(new[-1] + min(number - before, _GAP))
    return lambda number: max(new[bisect_right(old, number) - 1], 1)


@cache
def _column_number(letters: bytes) -> int:
    return _column_number(letters[:-1]) * 26 + letters[-1] - ord("A") + 1 if letters else 0


@cache
def _column_letters(number: int) -> bytes:
    rest, last = divmod(number - 1, 26)
    return _column_letters(rest) + bytes([ord("A") + last]) if number else b""
