"""Masking a table's cells by what their column is called, such as "password" or "cookie"."""

import re
from collections.abc import Sequence
from hashlib import blake2b

from spa_core.logs.masking import MASK, holds_mask, mask_lines
from spa_core.logs.masking.names import least_look
from spa_core.logs.masking.values import Look, look_of

_COOKIES = re.compile(r"(?i)cookies?(?:.?(?:header|string|value))?\W*$")
_QUERY = re.compile(r"(?i)(?:query(?:.?string)?|params|args|search)\W*$")
_URL = re.compile(r"(?i)(?:referr?er|ur[il])\W*$")
_PASSWORD = re.compile(r"(?i)pass|pw")
_SESSION = re.compile(r"(?i)session(?!.?token)|sessid|\bsid\b|login$")


def mask_column(cells: Sequence[str], column: str) -> Sequence[str]:
    """Mask the cells that the column's name marks as secrets. Returns `cells` itself if none is."""
    name = column.removesuffix(":token")  # that is a type
    least = least_look(_SESSION.sub("", name))  # these name sessions and users
    if least is Look.NEVER and not _QUERY.search(name):
        return cells
    distinct = list(dict.fromkeys(cells))
    if least is Look.NEVER:
        masked = [each[1:] for each in mask_lines([f"?{cell}" for cell in distinct])]
    else:
        masked = [MASK if _is_secret(cell.strip(), name, least) else cell for cell in distinct]
    if masked == distinct:
        return cells
    return list(map(dict(zip(distinct, masked, strict=True)).__getitem__, cells))


def mask_cells(cells: Sequence[str], column: str) -> list[str]:
    """Mask all secrets, whether the column's name or the cell's own text shows them."""
    return mask_lines(mask_column(cells, column))


def mask_identifiers(cells: Sequence[str], column: str) -> Sequence[str]:
    """Cells that tell users, sessions or moments apart, with a hash for each key or cookie.

    A mask would make one user of them all. A password does get one, as its hash could be guessed.
    """
    least = least_look(column)
    if least <= Look.WORD and _PASSWORD.search(column):
        return mask_column(cells, column)
    if least > Look.ANY and not any(kind.search(column) for kind in (_COOKIES, _QUERY, _URL)):
        return cells
    distinct = list(dict.fromkeys(cells))
    hashes = {
        cell: blake2b(cell.strip().encode(errors="replace"), digest_size=8).hexdigest()
        for cell, masked in zip(distinct, mask_cells(distinct, column), strict=True)
        if masked != cell
    }
    return list(map(hashes.get, cells, cells)) if hashes else cells


def _is_secret(cell: str, column: str, least: Look) -> bool:
    if not cell or holds_mask(cell):
        return False
    is_cookie = "=" in cell and _COOKIES.search(column)
    return least is Look.ANY or bool(is_cookie) or look_of(cell) >= least
