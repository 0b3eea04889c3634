"""Times in the usual spellings, read a column at a time.

A spelling's *shape* is the text with every digit replaced by 0. A column has few shapes, so each
is matched against the grammar once, and its fields are then cut from all its rows by numpy. That
takes 0.3 µs for a date such as 3/14/2024 3:04:05 PM. dateutil's parser takes 60 µs, which is a
minute for a million events, so it is not used.
"""

import re
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spa_core.errors import InputError
from spa_core.logs.cells import TypedCells
from spa_core.logs.masking import mask_secrets
from spa_core.logs.source import Source
from spa_core.vocabulary import Vocabulary

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_ZONE_HOURS = {"z": 0, "utc": 0, "ut": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1}
_ZONE_HOURS |= {"cest": 2, "eet": 2, "eest": 3, "msk": 3, "jst": 9, "kst": 9, "aest": 10}
_ZONE_HOURS |= {"aedt": 11, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6}
_ZONE_HOURS |= {"pst": -8, "pdt": -7}
_MISSING = {"", "na", "n/a", "nan", "nat", "null", "none", "-", "\\n", "#n/a"}
_LONGEST = 80
_LAST_SECOND = 253402300800  # the end of the year 9999
_JULIAN_1970 = 2440587.5
_DATE_DIGITS = re.compile(r"(19[7-9]|20[0-4])\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d[0-5]\d)?")

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_NAME = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>00?)(?:st|nd|rd|th|\.)?"
_CLOCK = (
    r"(?P<hour>00?)(?:[:.](?P<minute>00)(?:[:.](?P<second>00)(?:[.,:](?P<fraction>0+))?)?"
    r"|(?=\s?[ap]))\s?(?:(?P<half>[ap])\.?m\.?)?"
)
_ZONE = (
    rf" *(?P<zone>{'|'.join(_ZONE_HOURS)})? *"
    r"(?:(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?)?(?: ?\[.*\]| \(.*\)| [a-z]+)?"
)
_TIME = rf"(?:(?:t|_|:|,? +(?:at +|- +)?){_CLOCK})?"
_GRAMMAR = [
    rf"\s*'?\[?{_WEEKDAY}{spelling}\]?\s*"
    for spelling in [
        rf"(?P<year>0000)[-/.](?P<month>00?)[-/.](?P<day>00?){_TIME}(?:z|(?(hour){_ZONE}))",
        rf"(?P<first>00?)(?P<mark>[-/.]) ?(?P<other>00?)(?P=mark) ?(?P<year>0000|00){_TIME}"
        rf"(?(hour){_ZONE})",
        rf"{_DAY}[-/ ]?{_NAME}[-/ ,]*(?P<year>0000|00){_TIME}(?(hour){_ZONE})",
        rf"{_NAME}[-/ ]+{_DAY}[-/ ,]+(?P<year>0000|00){_TIME}(?(hour){_ZONE})",
        rf"(?P<year>0000)[-/ ]{_NAME}[-/ ]{_DAY}{_TIME}(?(hour){_ZONE})",
        rf"{_NAME} +{_DAY} +{_CLOCK}{_ZONE} +(?P<year>0000)",
        r"(?P<year>0000)(?P<month>00)(?P<day>00)[-t_ ]?(?P<hour>00):?(?P<minute>00):?(?P<second>00)"
        rf"(?:[.,](?P<fraction>0+))?{_ZONE}",
    ]
]
_NUMBER = re.compile(r"\s*(?:/date\()?(?P<number>[-+]?0+(?:[.,]0*)?(?:e[-+]?0+)?)(?:\)/)?\s*")
_GROUPED = re.compile(r"\s*(?P<number>0{1,3}(?P<group>[,. '\xa0\u202f])000(?:(?P=group)000)+)\s*")
_TIME_OF_DAY = re.compile(rf"\s*{_CLOCK}{_ZONE}\s*")
_MAYBE_TIME = re.compile(rf"0:00|0[-/.] ?00?[-/.] ?0|0t0|(?:{'|'.join(_MONTHS)}).*00")
_TO_SHAPE = str.maketrans("123456789", "0" * 9)


def _read_numbers(match: re.Match[str], texts: Sequence[str]) -> NDArray[np.float64]:
    if not match.string.replace(".", "", 1).isdigit():
        cut = slice(*match.span("number"))
        old, new = (match["group"], "") if match.re is _GROUPED else (",", ".")
        texts = [text[cut].replace(old, new) for text in texts]
    return np.fromiter(map(float, texts), np.float64, len(texts))


class _Scale(Enum):
    """What a column of numbers counts. Each value is how a note says it."""

    EPOCH = ""
    SPREADSHEET = "Times were read as a spreadsheet's day numbers."
    JULIAN = "Times were read as Julian days."
    DIGITS = "Times were read as the digits of a date, as in 20240314."


def _scale(values: NDArray[np.float64]) -> _Scale:
    """Days are told by their range, and by the time of day as their fraction."""
    low, high = values.min(), values.max()
    if low > 32874 and high < 54789 and (np.round(values, 3) != values).any():  # 1990 to 2050
        return _Scale.SPREADSHEET
    if low > _JULIAN_1970 and high < _JULIAN_1970 + 29220 and (values % 1).any():  # up to 2050
        return _Scale.JULIAN
    is_date = all(_DATE_DIGITS.fullmatch(f"{value:.15g}") for value in values)
    return _Scale.DIGITS if is_date else _Scale.EPOCH


def _seconds(values: NDArray[np.float64], scale: _Scale) -> NDArray[np.float64]:
    size = np.abs(values)
    if scale is _Scale.SPREADSHEET:
        return np.round(np.where(size < 1e6, values - 25569, np.nan) * 86400, 2)
    if scale is _Scale.JULIAN:
        return np.round(np.where(abs(size - 3e6) < 1e6, values - _JULIAN_1970, np.nan) * 86400, 3)
    if scale is _Scale.DIGITS:
        texts = [f"{value:.15g}" for value in values]
        texts = [(text if _DATE_DIGITS.fullmatch(text) else "").ljust(14, "0") for text in texts]
        match = _match_shape("0" * 14)
        assert match
        return _read_dates(match, texts)[0]
    seconds = values / np.select([size < 1e11, size < 1e14, size < 1e17], [1, 1e3, 1e6], 1e9)
    # Chromium's browsers count microseconds from 1601. From 1970, these would be after 2350.
    seconds = np.where((values > 1.2e16) & (values < 1.5e16), seconds - 11_644_473_600, seconds)
    return np.where((seconds > -1e10) & (seconds < _LAST_SECOND), seconds, np.nan)


def _typed_seconds(cells: TypedCells) -> NDArray[np.float64] | None:
    """The times in timestamps, or in numbers that can only be counted from the epoch."""
    if (numbers := cells.numbers()) is None:
        return cells.seconds()
    seconds = _seconds(numbers, _Scale.EPOCH)
    return seconds if ((seconds > 3e8) & (seconds < 1e10) | np.isnan(numbers)).all() else None


def _by_shape(texts: Sequence[str]) -> list[tuple[str, slice | NDArray[np.intp], Sequence[str]]]:
    """Each shape in lower case, with its rows and their texts."""
    if not texts:
        return []
    joined = "\n".join(texts).translate(_TO_SHAPE)
    first = texts[0].translate(_TO_SHAPE)
    may_be_alike = len(joined) + 1 == (len(first) + 1) * len(texts)
    if may_be_alike and joined == "\n".join([first] * len(texts)):
        return [(first.lower(), slice(None), texts)]
    each = joined.split("\n")
    if len(each) != len(texts):
        each = [text.translate(_TO_SHAPE) for text in texts]
    shapes = Vocabulary[str]()
    codes = shapes.encode(each)
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return [
        (shape.lower(), rows, [texts[row] for row in rows.tolist()])
        for shape, rows in zip(shapes.names, groups, strict=True)
    ]


@lru_cache(maxsize=4096)
def _match_shape(shape: str) -> re.Match[str] | None:
    if len(shape) > _LONGEST or "\u0307" in shape:  # lowering "İ" makes two characters of one
        return None
    spellings: list[str | re.Pattern[str]] = [*_GRAMMAR, _NUMBER, _GROUPED, _TIME_OF_DAY]
    return next(filter(None, (re.fullmatch(spelling, shape) for spelling in spellings)), None)


class CellKind(Enum):
    """What a cell looks like."""

    TEXT, NUMBER, DATE, CLOCK, DATE_AND_CLOCK = range(5)

    @property
    def is_time(self) -> bool:
        """Whether it is a date, a time of day, or both."""
        return self not in (CellKind.TEXT, CellKind.NUMBER)


def cell_kind(text: str) -> CellKind:
    """What a cell looks like, by its shape alone."""
    return _shape_kind(text[: _LONGEST + 1].translate(_TO_SHAPE).lower())


@lru_cache(maxsize=4096)
def _shape_kind(shape: str) -> CellKind:
    if _NUMBER.fullmatch(shape):
        return CellKind.NUMBER
    # The cheap test spares most tables of words the compiling of the grammar.
    match = _match_shape(shape) if _MAYBE_TIME.search(shape) else None
    if match is None or match.re in (_NUMBER, _GROUPED):
        return CellKind.TEXT
    if match.re is _TIME_OF_DAY:
        return CellKind.CLOCK
    return CellKind.DATE_AND_CLOCK if match["hour"] else CellKind.DATE


def _read_dates(
    match: re.Match[str], texts: Sequence[str]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Seconds since the epoch, with the month first and with the day first."""
    letters = "".join(texts).encode("ascii", "replace")
    digits = np.frombuffer(letters, np.uint8).reshape(len(texts), -1) - np.uint8(ord("0"))
    found = {name: text for name, text in match.groupdict().items() if text}

    def field(name: str) -> NDArray[np.int64]:
        value = np.zeros(len(texts), np.int64)
        for place in range(*match.span(name))[:9] if name in found else ():
            value = value * 10 + digits[:, place]
        return value

    year, hour, minute, second = map(field, ["year", "hour", "minute", "second"])
    if len(found["year"]) == 2:
        year += np.where(year < 69, 2000, 1900)
    if "half" in found:
        hour = np.where(hour > 12, hour, hour % 12 + 12 * (found["half"] == "p"))
    offset = field("zone_hour") * 3600 + field("zone_minute") * 60
    if "sign" not in found:
        offset += _ZONE_HOURS[found.get("zone", "z")] * 3600
    clock = hour * 3600 + minute * 60 + second + (offset if found.get("sign") == "-" else -offset)
    fraction = field("fraction") / 10 ** len(found.get("fraction", "")[:9])
    sound = (hour <= 24) & (minute < 60) & (second <= 60) & (year > 1) & (year < 9999)

    def seconds(month: NDArray[np.int64], day: NDArray[np.int64]) -> NDArray[np.float64]:
        months = (year - 1970) * 12 + month - 1
        start, end = _first_day(months), _first_day(months + 1)
        real = sound & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
        return np.where(real, (start + day - 1) * 86400 + clock + fraction, np.nan)

    if "first" in found:
        return seconds(field("first"), field("other")), seconds(field("other"), field("first"))
    month = field("month") + (_MONTHS.index(found["name"]) + 1 if "name" in found else 0)
    certain = seconds(month, field("day"))
    return certain, certain


def _first_day(months: NDArray[np.int64]) -> NDArray[np.int64]:
    """The day since the epoch on which each month since the epoch begins."""
    span = np.arange(months.min(), months.max() + 1)
    days = span.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    return np.take(days, months - int(span[0]))


class Times(NamedTuple):
    """The times of a batch of events."""

    seconds: NDArray[np.float64]
    """NaN where there is no time. A date that could be either is read month first."""
    day_first_shift: NDArray[np.float64] | None = None
    """What to add if the file turns out to put the day first."""


class TimeReader:
    """Reads one file's times, and works out from all of them whether the day comes first."""

    def __init__(
        self, source: Source, date_order: str | None, *, like: "TimeReader | None" = None
    ) -> None:
        """The files of a folder spell their dates alike: `like` is the reader of the last one."""
        self._source = source
        self._order: str | None = like._order if like else date_order
        self._dotted: bool = like._dotted if like else False
        self._doubt: InputError | None = like._doubt if like else None
        self._unreadable: InputError | None = like._unreadable if like else None
        self._balance: int = like._balance if like else 0
        """Readable times less unreadable ones."""
        self._scale: _Scale | None = None

    def read(self, texts: Sequence[str], lines: Sequence[int]) -> Times:
        """The seconds since the epoch that `texts` spell. `lines` are for messages."""
        if isinstance(texts, TypedCells) and (typed := _typed_seconds(texts)) is not None:
            self._balance += int(np.count_nonzero(~np.isnan(typed)))
            return Times(typed)
        month_first = np.full(len(texts), np.nan)
        day_first = month_first.copy()
        expected = np.ones(len(texts), bool)
        numbers = []
        for shape, rows, group in _by_shape(texts):
            if shape.strip() in _MISSING:
                expected[rows] = False
            elif (match := _match_shape(shape)) is None:
                continue
            elif match.re is _TIME_OF_DAY:
                expected[rows] = False
                self._source.report.remark("Times of day without a date were not used.")
            elif match.re in (_NUMBER, _GROUPED):
                numbers.append((rows, _read_numbers(match, group)))
            else:
                self._dotted |= match.groupdict().get("mark") == "."
                month_first[rows], day_first[rows] = _read_dates(match, group)
        for rows, values in numbers:
            if self._scale is None:
                self._scale = _scale(np.concatenate([values for _, values in numbers]))
                self._source.report.remark(self._scale.value)
            month_first[rows] = day_first[rows] = _seconds(values, self._scale)

        if self._order is None:
            telling = np.flatnonzero(np.isnan(month_first) != np.isnan(day_first))
            if len(telling):
                self._order = "dmy" if np.isnan(month_first[telling[0]]) else "mdy"
        seconds, other = (
            (day_first, month_first) if self._order == "dmy" else (month_first, day_first)
        )
        self._check(texts, lines, expected, seconds, other)
        doubtful = np.flatnonzero(np.abs(day_first - seconds) > 0)
        if self._order or not len(doubtful):
            return Times(seconds)
        self._doubt = self._doubt or self._source.error(
            f"the date in {texts[doubtful[0]]!r} is ambiguous: the day or the month may come "
            "first. Say which with --date-order dmy or --date-order mdy.",
            lines[doubtful[0]],
        )
        return Times(seconds, day_first - seconds)

    def day_comes_first(self, certain: bool = True) -> bool:
        """After the last `read`: whether the day comes first. Raises if the times make no sense.

        Without `certain`, dates that could be either are no error: unread ones may settle them.
        """
        if self._unreadable and self._balance <= 0:
            raise self._unreadable
        if certain and self._order is None and self._doubt and not self._dotted:
            raise self._doubt
        return self._order != "mdy"

    def _check(
        self,
        texts: Sequence[str],
        lines: Sequence[int],
        expected: NDArray[np.bool_],
        seconds: NDArray[np.float64],
        other_way: NDArray[np.float64],
    ) -> None:
        bad = np.flatnonzero(expected & np.isnan(seconds))
        self._balance += int(expected.sum()) - 2 * len(bad)
        if not len(bad):
            return
        if len(swapped := bad[~np.isnan(other_way[bad])]):
            first = "day" if self._order == "dmy" else "month"
            raise self._source.error(
                f"{texts[swapped[0]]!r} is not a date with the {first} first, as the others are "
                "taken to be. Check --date-order, or write the dates as 2024-03-31.",
                lines[swapped[0]],
            )
        self._unreadable = self._unreadable or self._source.error(
            f"cannot read {mask_secrets(texts[bad[0]])[:_LONGEST]!r} as a time. Write times as "
            "2024-03-31 14:05:00, name another column with --time-column, "
            "or do without: --time-column none.",
            lines[bad[0]],
        )
        template = "Could not read the time of {}, left in file order"
        self._source.report.tally(template, "event", self._source.place(lines[bad[0]]), len(bad))
