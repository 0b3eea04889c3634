"""Finding what looks like a secret in a line, and putting `<secret>` in its place.

A secret is told by its place and its looks together: the less the place says, the more the value
has to look like one. Every pattern is possessive or bounded, so time is linear in a line's length.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress, count

from spa_core.logs.masking import arguments, names, patterns, tokens
from spa_core.logs.masking.hints import SearchedLines
from spa_core.logs.masking.rules import Finder, Span
from spa_core.text import ANY_MASK

MASK = "<secret>"
MASKED_NOTE = "What looks like a password, key or token is masked. --keep-secrets shows it."

_RULES = [*names.RULES, *arguments.RULES, *patterns.RULES, *tokens.RULES]


def holds_secret(line: str, *, commands: bool = False) -> bool:
    """Whether `mask_secrets` would change `line`."""
    return bool(_find([line], commands))


def holds_mask(line: str) -> bool:
    """Whether a mask stands in `line`."""
    return bool(ANY_MASK.search(line))


def mask_secrets(line: str, *, commands: bool = False) -> str:
    """`line` with `<secret>` for each password, key or token in it.

    With `commands` the line is a shell's, so any long random word in it is a secret too.
    """
    return mask_lines([line], commands=commands)[0]


def mask_lines(lines: Sequence[str], *, commands: bool = False) -> list[str]:
    """`mask_secrets` for many lines, and far faster than one by one."""
    masked = list(lines)
    found = _find(lines, commands)
    while found:
        for index, spans in found.items():
            masked[index] = _with_masks(masked[index], spans)
        # A mask may take a quote with it, and what is left then reads differently.
        changed = list(found)
        again = _find([masked[index] for index in changed], commands)
        found = {changed[place]: spans for place, spans in again.items()}
    return masked


def _with_masks(line: str, spans: list[Span]) -> str:
    pieces: list[str] = []
    at = 0
    for start, end in sorted(spans):
        if start > at or not pieces:
            pieces += [line[at:start], MASK]
        at = max(at, end)
    return "".join([*pieces, line[at:]])


def _find(lines: Sequence[str], commands: bool) -> dict[int, list[Span]]:
    """Where the secrets are, by the index of each line that has any."""
    found: defaultdict[int, list[Span]] = defaultdict(list)

    def look(index: int, finder: Finder) -> None:
        for start, end in finder(lines[index]):
            if start < end and not ANY_MASK.match(lines[index], start):
                found[index].append((start, end))

    searched = SearchedLines(lines)
    for rule in [*_RULES, tokens.PASTED] if commands else _RULES:
        if not rule.marks or any(map(searched.text.__contains__, rule.marks)):
            for index in searched.having(rule.hints):
                look(index, rule.finder)
    widths = map(tokens.KEY_FILE_WIDTHS.__contains__, map(len, lines))
    for index in compress(count(), widths):
        look(index, tokens.key_file_line)
    return found
