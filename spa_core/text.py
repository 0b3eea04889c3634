"""Text for people: counts, percentages, and users' text made safe to show."""

import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

from spa_core.errors import InputError

ANY_MASK = re.compile(r"<secret(?:-[0-9]{1,9})?>")
"""What stands for a secret. Recordings and saved predictors may hold one with a number."""

# Controls, line separators, direction overrides and lone surrogates: all act on a terminal.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)

_TIME_UNITS = {"s": 1, "min": 60, "h": 3600, "d": 86400}

# What a spreadsheet would run as a formula.
_FORMULA = re.compile(r"'*\s*(?:=|[-+@].*?(?:[(|!]|\d ?[-+*/^&] ?\$?[A-Z]?\d))", re.DOTALL)


def visible(text: str) -> str:
    """`text` on one line, with every control character replaced by a picture of it."""
    return _UNPRINTABLE.sub(_picture, text)


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code == ord("\n"):
        return "↵"
    return chr(0x2400 + code) if code < 0x20 else f"<{code:02X}>"


def shell_word(word: str) -> str:
    """`word` quoted, if it has to be, for this platform's shells."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # Double quotes suit both cmd and PowerShell. Backslashes count only in front of one.
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    return f'"{escaped}"'


def shell_command(words: Iterable[str]) -> str:
    """A command, or a part of one, quoted for this platform's shells."""
    return " ".join(map(shell_word, words))


def shell_parts(words: Iterable[str]) -> list[str]:
    """A command quoted for a shell, in parts: its start, then each option with its value."""
    parts: list[str] = []
    for word in map(shell_word, words):
        if not parts or (word.startswith("-") and word != "-"):
            parts.append(word)
        else:
            parts[-1] += f" {word}"
    return parts


def shell_lines(parts: Iterable[str], width: int) -> list[str]:
    """`shell_parts` to show, broken so that a shell still reads them as one command."""
    first, *rest = map(visible, parts)
    lines, goes_on = [first], "^" if sys.platform == "win32" else "\\"
    for part in rest:
        fits = len(lines[-1]) + len(part) + 3 <= width
        lines[-1:] = [f"{lines[-1]} {part}"] if fits else [f"{lines[-1]} {goes_on}", f"  {part}"]
    return lines


def counted(count: int, noun: str) -> str:
    """For example "1 user" or "1,204 events"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def either(names: Sequence[str]) -> str:
    """Such as "a, b or c"."""
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def capitalised(text: str) -> str:
    """With a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def percent(fraction: float | None, places: int = 1) -> str:
    """For example "61.2%"; a dash for a figure that is undefined."""
    return "–" if fraction is None else f"{fraction:.{places}%}"


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit that suits a duration, and its length in seconds: the longest that fits twice."""
    fitting = [(name, size) for name, size in _TIME_UNITS.items() if abs(seconds) >= 2 * size]
    return fitting[-1] if fitting else ("ms", 0.001) if seconds else ("s", 1)


def time_text(seconds: float) -> str:
    """A duration in the unit that suits it, with a decimal only if it is under ten of those.

    >>> time_text(0.25), time_text(45), time_text(9000), time_text(86400 * 30)
    ('250 ms', '45 s', '2.5 h', '30 d')
    """
    name, size = time_unit(seconds)
    amount = round(seconds / size, 1)
    return f"{amount:g} {name}" if abs(amount) < 10 else f"{amount:,.0f} {name}"


def share_text(fraction: float) -> str:
    """A share that somebody chose, with only the decimals that it has: "80%" or "99.5%"."""
    return f"{100 * fraction:g}%"


def parse_share(text: str, *, bare_percent: bool = False) -> float:
    """The fraction in "0.8" or "80%". With `bare_percent`, a number over 1 is a percentage too."""
    number, sign, rest = text.partition("%")
    with suppress(ValueError):
        value = float(number)
        if not rest.strip():
            # Dividing by 100 would make 0.7% into 0.006999999999999999.
            is_percentage = sign or (bare_percent and value > 1)
            return float(f"{number.strip()}e-2") if is_percentage else value
    raise InputError(f"{text!r} is not a share such as 0.8 or 80%.")


def safe_cell(text: str) -> str:
    """`text` as a CSV cell that no spreadsheet will run."""
    return f"'{text}" if _FORMULA.match(text) else text


def original_cell(cell: str) -> str:
    """The text that `safe_cell` made `cell` from."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
