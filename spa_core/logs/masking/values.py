"""Where a value ends, and how much it looks like a secret."""

import re
from enum import IntEnum


class Look(IntEnum):
    """How much a value looks like a secret. Each place in a line asks for at least one of these."""

    REFERENCE = 0
    """Empty, a status such as `true`, or only saying where a secret is, as `$TOKEN` does."""
    ANY = 1
    """A path, an address, a small number or a short code such as `DE`."""
    WORD = 2
    """A name such as `dark_mode`."""
    NUMBER = 3
    """Four or five digits."""
    PASSWORD = 4
    """As people make them up: `hunter2`, `p@ss!word`, `483920`."""
    RANDOM = 5
    KEY = 6
    """Long and random, but neither a hash nor a UUID."""
    NEVER = 7
    """No value has this look, so a place that asks for it holds no secret."""


UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

_BARE = r"""(?:[^\s"'`;&|\\]|\\[^"\n])"""
# A quote that is never closed, as when --words cut it, runs to the end. One with a blank after it
# closes an earlier quote, as in: grep 'password=' src
_VALUE = re.compile(
    r"""\\"(?P<escaped>(?:[^\\]|\\[^"])*+)"""
    r"""|\$?"(?!\s)(?P<double>(?:[^"\\]|\\.?)*+)"?|\$?'(?!\s)(?P<single>[^']*+)'?"""
    rf"""|\$\([^)]*+\)?|`[^`]*+`?|{_BARE}++""",
    re.DOTALL,
)
_REST_OF_WORD = re.compile(rf"""(?:{_BARE}|(?<!\s)["'](?=[\w\\"'!@#$%*]))*+""")
_SWITCHES = "true|false|null|none|yes|no|on|off|enabled|disabled|required"
_OUTCOMES = (
    "ok|success|failed|(?:in)?valid|expired|created|changed|updated|revoked|granted|denied"
    "|approved|declined|missing|found|visible|hidden|sent|reset|weak|strong"
)
_REFERENCE = re.compile(
    r"\$(?:env:)?(?:[A-Z_][A-Z0-9_]*+|[a-z_]++|[0-9])|\$\{\w++(?::\?[^}]*+|:?-)?\}|%\w++%"
    r"|\$?\{\{[^}]*+\}\}|(?:\$\(|`)(?!echo|printf).{0,200}|(?:env|file|fd):.*+"
    rf"|\.\*.*+|(?i:{_SWITCHES}|{_OUTCOMES}|stdin|)[,)}}]*+",
    re.DOTALL,
)
_PLACE = re.compile(
    r"(?:~|\.\.?|\$\{?\w++\}?|\w++:/)/.*+|[A-Z]:\\.*+|[0-9]*+[.:][0-9.:]++"
    r"|[\w.@:*-]*+/[\w./@:*-]*+|\*?[\w.@-]*\.(?:[a-z]{2,7}|p12|p8)"
    r"|(?:https?%3A|%2F)\S*+"
)
_NAME = re.compile(
    r"[a-z]++[0-9]{0,4}+(?:[-_.:][a-z0-9]{1,17}+)++|(?:[A-Z][a-z]{2,}+[+_-]?+){2,}+[A-Z]?"
)
_PHRASE = re.compile(r" |%20|\$\{|\$[A-Z_]{4}")
_HASH = re.compile(
    rf"(?i)sha[0-9]++[:-].*+|[0-9a-f]{{40}}|[0-9a-f]{{64}}|(?:[a-z]{{1,6}}-)?{UUID.pattern}"
)
_MADE_UP = re.compile(
    r"(?=.{6})(?:[^\W_]*[0-9][^\W_]*+|[A-Z][a-z]++[-_.][0-9]++|(?=.*?\w)\S*?[!@#$%^&*+?]\S*+)"
)
_BASE36 = re.compile("(?=.*[g-z])[a-z0-9]{16,}")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]++={0,2}")
_CHANGE = r"[a-z](?=[A-Z0-9])|[0-9](?=[A-Za-z])|[A-Z](?=[0-9]|[A-Z][a-z])|\+"
_CONSONANT = "[b-df-hj-np-tv-xz]"
_UNLIKE_A_WORD = re.compile(
    rf"{_CHANGE}|[!#$%^&*]|(?i:{_CONSONANT}(?={_CONSONANT}{{3}}|[jqxz])|[jqvz](?={_CONSONANT}))"
)
_JUDGED = 200
"""Only so many characters of a value are looked at."""


def value_at(line: str, at: int) -> tuple[int, int, Look]:
    """The start, end and look of the word or quoted string at `at`, less its quotes."""
    if not (match := _VALUE.match(line, at)):
        return at, at, Look.REFERENCE
    start, end = match.span(match.lastgroup or 0)
    if match.lastgroup != "escaped" and not line.startswith(tuple(",}])/>"), match.end()):
        rest = _REST_OF_WORD.match(line, match.end())
        end = rest.end() if rest and rest[0] else end
    look = look_of(line[start:end])
    if match.lastgroup == "single" and line.startswith("$", start):  # no shell expands it
        look = max(look, Look.WORD)
    return start, end, look


def look_of(value: str) -> Look:
    """How much a value looks like a secret, wherever it stands."""
    if _REFERENCE.fullmatch(value):
        return Look.REFERENCE
    value = value[:_JUDGED]
    if _HASH.fullmatch(value):
        return Look.RANDOM
    if is_base64_key(value) and _is_random(value):
        return Look.KEY
    if (len(value) < 4 and not value.islower()) or _PLACE.fullmatch(value):
        return Look.ANY
    if value.isdecimal():
        return Look.NUMBER if len(value) < 6 else Look.PASSWORD
    if _PHRASE.search(value) or _NAME.fullmatch(value):
        return Look.WORD
    if _is_random(value):
        return Look.KEY if len(value) >= 20 else Look.RANDOM
    return Look.PASSWORD if _MADE_UP.fullmatch(value) else Look.WORD


def is_base64_key(word: str) -> bool:
    """Whether this is base64 that changes between cases and digits more often than names do."""
    if len(word) < 20 or not _BASE64.fullmatch(word):
        return False
    capitals = sum(map(str.isupper, word)) / len(word)
    padded = word.endswith("=") and len(word) % 4 == 0
    least = 0.18 if re.search("[0-9]", word) else 0.28
    if padded or capitals > 0.3:
        least = 0.1 if padded else 0.15
    return 0.1 < capitals < 0.85 and len(re.findall(_CHANGE, word)) > least * len(word)


def is_generated(word: str) -> bool:
    """Whether a word is so plainly random, and so unlike an id, that it needs no other sign."""
    word = word[:_JUDGED]
    if word.isupper() or (word.islower() and not _BASE36.fullmatch(word)):
        return False
    if look_of(word) < Look.RANDOM:
        return False
    is_dense = len(_UNLIKE_A_WORD.findall(word)) >= 0.4 * len(word)
    return is_base64_key(word) or (is_dense and bool(re.search("[0-9]", word)))


def _is_random(value: str) -> bool:
    """Whether it changes case, has digits or piles up consonants far more often than words do."""
    shortest = 8 if re.search("[0-9]", value) else 12
    least = 4 if len(value) < 10 else max(3, len(value) / 4)
    return len(value) >= shortest and len(_UNLIKE_A_WORD.findall(value)) >= least
