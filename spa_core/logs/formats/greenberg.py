"""Greenberg's Unix traces: `S` opens a session, `C` is a command line and `D` its directory."""

import re
from collections.abc import Iterator
from functools import partial

from spa_core.logs.batch import Batch, Format
from spa_core.logs.formats.shell import cut_before
from spa_core.logs.options import ReadOptions
from spa_core.logs.source import Source

_TAGGED = re.compile(r"[SECDAHX](?: |$)")


def _recognises(source: Source, options: ReadOptions) -> bool:
    lines = [line for line in source.head[:8192].split("\n") if line.strip()]
    tags = [line[0] for line in lines if _TAGGED.match(line)]
    return tags[:1] == ["S"] and {"C", "D"} <= set(tags) and len(tags) > 0.7 * len(lines)


def _read(source: Source, options: ReadOptions) -> Iterator[Batch]:
    session = 0
    for block in source.entries(partial(cut_before, "C ")):
        commands: list[str] = []
        lines, sessions, directories = [], [], []
        for line, text in block.numbered():
            text = text.replace("\r", " ")
            tag = text[0] if _TAGGED.match(text) else None
            if tag == "S":
                session += 1
            elif tag == "C":
                commands.append(text[2:])
                lines.append(line)
                sessions.append(str(session))
                directories.append("")
            elif tag == "D" and commands:
                directories[-1] = text[2:]
            elif tag is None and text.strip():
                source.report.skip("with no tag", source.place(line))
        yield Batch(commands, lines, session=sessions, state=directories)


GREENBERG = Format("greenberg", _recognises, _read, commands=True)
