"""The history files of bash, tcsh, zsh, fish, nushell and PowerShell."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from spa_core.logs.actions import LOOKAHEAD, multiline_spans
from spa_core.logs.batch import Batch, Format
from spa_core.logs.formats import sqlite
from spa_core.logs.formats.history_databases import is_nushell_database, read_nushell_database
from spa_core.logs.formats.history_files import is_export, shell_of
from spa_core.logs.options import ReadOptions
from spa_core.logs.source import WINDOWS_1252, Source

_Entry: TypeAlias = tuple[str, int, str | None]
"""A command, its line, and its time in seconds since the epoch."""

# tcsh writes as bash does, but for a plus sign.
_BASH_STAMP = re.compile(r"^#\+?([0-9]{9,11}) *\n", re.MULTILINE)
_ZSH_STAMP = re.compile(r"^: *([0-9]{9,11}):-?[0-9]+;", re.MULTILINE)
_ZSH_META = re.compile(rb"\x83(.)", re.DOTALL)
_FISH_ENTRY = re.compile(r"^- cmd: ?(.*)\n(?: +when: *([0-9]{1,11}) *\n)?", re.MULTILINE)
_FISH_ESCAPE = re.compile(r"\\([n\\])")
_NUSHELL_NEWLINE = r"<\n>"
_LISTED = re.compile(
    r" *([0-9]+)(?:[* ] +(?:\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d)? +)?|\t *\d?\d:\d\d(?:[ap]m)?\t)"
)
# More whole commands than this under one bash stamp were written by a shell that does not stamp.
_PASTED_COMMANDS = 5
_MISLEADS = "so the figures mislead"
_UNLIKELY_RUN = 50
"""Nobody types so many commands without repeating one."""
_KEEPING_DUPLICATES = {
    "bash": " Turn off erasedups.",
    "zsh": " Turn off HIST_IGNORE_ALL_DUPS and HIST_SAVE_NO_DUPS.",
    "tcsh": " Unset histdup.",
}


def marking_shell(text: str) -> str | None:
    """The shell whose time stamps, or whose mark for a line break, are in `text`, if any."""
    bash = len(_BASH_STAMP.findall(text)) if "#" in text else 0
    zsh = len(_ZSH_STAMP.findall(text)) if ": " in text else 0
    if not bash + zsh:
        return "nushell" if "\\" in text and _NUSHELL_NEWLINE in text else None
    return "zsh" if zsh > bash else "tcsh" if 2 * text.count("#+") > bash else "bash"


@lru_cache(maxsize=1)
def _shell(source: Source) -> str | None:
    head = source.head.replace("\0", "")  # a crash can leave a run of them
    if _FISH_ENTRY.match(head.lstrip()):
        return "fish"
    marking = marking_shell(head)
    if marking and marking != "nushell":
        return marking
    may_be_escaped = b"\x83" in source.head_bytes
    if may_be_escaped and "\ufffd" in source.head_bytes.decode(source.encoding, "replace")[:-1]:
        plain = _unmetafied(source.head_bytes).decode(errors="replace")
        if "\ufffd" not in plain[:-1] and not plain.isascii() and "\0" not in plain:
            return "zsh"
    if _is_listing(source):
        return "bash"
    return None if is_export(source) else shell_of(source) or marking


def _is_listing(source: Source) -> bool:
    """Whether this is what the `history` command prints."""
    matches = [_LISTED.match(line) for line in source.head.split("\n", 3)[:3]]
    numbers = [int(match[1][-9:]) for match in matches if match and match[0].startswith(" ")]
    return len(numbers) == 3 and all(b == a + 1 for a, b in pairwise(numbers))


def _bash(source: Source, options: ReadOptions) -> Iterator[list[_Entry]]:
    # Without stamps the file does not say where an entry ends. When only names are wanted, the
    # rest of a quote or here-document must not pass for commands.
    join = options.words != "all"
    listing = _is_listing(source)
    for block in source.entries(_bash_cut):
        unstamped, *stamped = _BASH_STAMP.split(block.text)
        line = block.first_line
        entries = _commands(unstamped, line, join)
        if listing:
            entries = [(_LISTED.sub("", command, 1), at, None) for command, at, _ in entries]
        line += unstamped.count("\n")
        for stamp, body in zip(stamped[::2], stamped[1::2], strict=True):
            lines = body.count("\n")
            if lines > _PASTED_COMMANDS and _is_unstamped_stretch(body):
                first, *rest = _commands(body, line + 1, join)
                entries += [(first[0], line + 1, stamp), *rest]
            elif lines:
                entries.append((body, line + 1, stamp))
            line += lines + 1
        yield entries


def _is_unstamped_stretch(body: str) -> bool:
    commands = [command for command, _, _ in _commands(body, 0, join=True)]
    compound = commands and commands[-1].split()[0].rstrip(";") in ("done", "fi", "esac", "}", ")")
    return len(commands) > _PASTED_COMMANDS and not compound


def _commands(text: str, line: int, join: bool) -> list[_Entry]:
    pieces, at = [], 0
    for start, end in multiline_spans(text) if join else ():
        if end:
            pieces += [*text[at:start].split("\n")[:-1], text[start : end - 1]]
            at = end
    pieces += text[at:].split("\n")[:-1]
    entries: list[_Entry] = []
    for piece in pieces:
        if piece.strip():
            entries.append((piece, line, None))
        line += piece.count("\n") + 1
    return entries


def _bash_cut(text: str, resting: bool) -> int:
    stamps = _BASH_STAMP.finditer(text, max(len(text) - 8 * LOOKAHEAD, 0))
    if last := max(stamps, key=re.Match.start, default=None):
        body = text[last.end() :]
        finished = resting and body and all(end for _, end in multiline_spans(body))
        return len(text) if finished else last.start()
    if resting:
        return len(text)
    still_open = (start for start, end in multiline_spans(text) if end is None)
    return next((start for start in still_open if len(text) - start < LOOKAHEAD), len(text))


def _continued(source: Source, mark: str) -> Iterator[list[_Entry]]:
    """Entries in which the pattern `mark` at the end of a line continues it."""
    continuation = re.compile(f"{mark}\n")

    def cut(text: str, resting: bool) -> int:
        end = len(text)
        while end and continuation.search(text, start := text.rfind("\n", 0, end - 1) + 1, end):
            end = start
        return end

    for block in source.entries(cut):
        entries: list[_Entry] = []
        line = block.first_line
        for entry in continuation.sub("\0", block.text).split("\n"):
            if entry.strip():
                entries.append((entry.replace("\0", "\n"), line, None))
            line += entry.count("\0") + 1
        yield entries


def _zsh(source: Source, options: ReadOptions) -> Iterator[list[_Entry]]:
    source.errors = "surrogateescape"  # the bytes are needed again, to undo zsh's escapes
    for block in _continued(source, r"\\"):
        entries: list[_Entry] = []
        for text, line, _ in block:
            if not text.isascii():
                text = _zsh_text(text)
            if stamp := _ZSH_STAMP.match(text):
                entries.append((text[stamp.end() :], line, stamp[1]))
            else:
                entries.append((text[1:] if text.startswith("\\:") else text, line, None))
        yield entries


def _zsh_text(text: str) -> str:
    # A file that went through another program may be plain UTF-8, in which 0x83 is no escape.
    data = text.encode("utf-8", "surrogateescape")
    readings = _unmetafied(data), data
    soundest = min(
        readings, key=lambda each: len(each) - len(each.decode(errors="ignore").encode())
    )
    return soundest.decode("utf-8", WINDOWS_1252)


def _unmetafied(data: bytes) -> bytes:
    return _ZSH_META.sub(lambda match: bytes([match[1][0] ^ 0x20]), data)


def _nushell(source: Source, options: ReadOptions) -> Iterator[list[_Entry]]:
    for block in source.blocks(raw=True):
        lines = ((text, line) for line, text in block.numbered() if text.strip())
        yield [(text.replace(_NUSHELL_NEWLINE, "\n"), line, None) for text, line in lines]


def _fish(source: Source, options: ReadOptions) -> Iterator[list[_Entry]]:
    for text, first_line, _ in source.entries(partial(cut_before, "- cmd:")):
        entries: list[_Entry] = []
        line, at = first_line, 0
        for match in _FISH_ENTRY.finditer(text):
            line, at = line + text.count("\n", at, match.start()), match.start()
            command = _FISH_ESCAPE.sub(lambda escape: escape[1].replace("n", "\n"), match[1])
            entries.append((command, line, match[2]))
        if stray := list(re.finditer(r"^(?!- cmd:)\S", text, re.MULTILINE)):
            place = source.place(first_line + text.count("\n", 0, stray[0].start()))
            source.report.skip("that fish would not write", place, len(stray))
        yield entries


def cut_before(opening: str, text: str, resting: bool) -> int:
    """For `Source.entries`, where every entry starts with a line that starts with `opening`."""
    return len(text) if resting else text.rfind(f"\n{opening}") + 1


def _batches(source: Source, blocks: Iterable[list[_Entry]], shell: str) -> Iterator[Batch]:
    sample: list[str] = []
    for entries in blocks:
        commands, lines, stamps = zip(*entries, strict=True) if entries else ((), (), ())
        time = np.array([stamp or "nan" for stamp in stamps], float) if any(stamps) else None
        if len(sample) < 100_000 and commands:
            sample += commands
            note = _duplicates_note(sample, shell)
            source.report.remark(note, topic=f"duplicates in {source.name}")
        yield Batch(commands, lines, time=time, in_order=True)


def _duplicates_note(commands: list[str], shell: str) -> str:
    distinct = dict.fromkeys(commands)
    rare = len(distinct) > 0.97 * len(commands)
    if shell == "fish":
        # fish drops duplicates only now and then, as it rewrites its file; later ones stay.
        pairs = enumerate(zip(commands, distinct, strict=False))
        rewritten = next((at for at, (a, b) in pairs if a != b), len(distinct))
        if rare or rewritten >= _UNLIKELY_RUN:
            part = "The history" if rare else f"Up to its command {rewritten:,}, the history"
            return f"fish drops earlier duplicate commands. {part} is de-duplicated, {_MISLEADS}."
    elif rare and len(commands) >= 20:
        advice = _KEEPING_DUPLICATES.get(shell, "")
        return f"Commands hardly ever recur: the history looks de-duplicated, {_MISLEADS}.{advice}"
    if len(commands) >= 100 and all(a != b for a, b in pairwise(commands)):
        return (
            "No command follows itself: the shell seems to drop immediate duplicates, "
            "so the figures leave out the repeats, which are easy to predict."
        )
    return ""


def _format(name: str, parse: Callable[[Source, ReadOptions], Iterator[list[_Entry]]]) -> Format:
    return Format(
        name,
        lambda source, options: _shell(source) == name,
        lambda source, options: _batches(source, parse(source, options), name),
        commands=True,
    )


def _is_nushell(source: Source, options: ReadOptions) -> bool:
    if sqlite.tables(source):
        return is_nushell_database(source) and not options.table
    return _shell(source) == "nushell"


def _read_nushell(source: Source, options: ReadOptions) -> Iterator[Batch]:
    if is_nushell_database(source):
        return read_nushell_database(source, options)
    return _batches(source, _nushell(source, options), "nushell")


BASH = _format("bash", _bash)
TCSH = _format("tcsh", _bash)
NUSHELL = Format("nushell", _is_nushell, _read_nushell, commands=True)
ZSH = _format("zsh", _zsh)
FISH = _format("fish", _fish)
POWERSHELL = _format("powershell", lambda source, options: _continued(source, "` *"))
