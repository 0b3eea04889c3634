"""SPMF's sequence databases: a session per line, -1 after each item set, and -2 at the end."""

import re
from collections.abc import Iterator

from spa_core.logs.batch import Batch, Format
from spa_core.logs.options import ReadOptions
from spa_core.logs.source import Source

_METADATA = ("#", "%", "@")


def _recognises(source: Source, options: ReadOptions) -> bool:
    lines = (line.strip() for line in source.head.split("\n"))
    first = next((line for line in lines if line and not line.startswith(_METADATA)), None)
    if first is None:
        return source.head.startswith(("@CONVERTED_FROM", "@ITEM="))
    tokens = first.split()
    return "-1" in tokens[1:] and (tokens[-1] == "-2" or tokens.count("-1") > 100)


def _read(source: Source, options: ReadOptions) -> Iterator[Batch]:
    session = 0
    for block in source.blocks():
        actions: list[str] = []
        lines: list[int] = []
        sessions: list[str] = []
        for line, text in block.numbered():
            tokens = text.split()
            if not tokens or tokens[0].startswith(_METADATA):
                continue
            if tokens.pop() != "-2" or "-2" in tokens:
                message = "an SPMF line has one -2, at its end. The file may be cut short."
                raise source.error(message, line)
            if "<" in text:
                tokens = [token for token in tokens if not re.fullmatch(r"<\d+>", token)]
            items = [token for token in tokens if token != "-1"]
            if len(items) > len(tokens) - len(items) + (tokens[-1:] != ["-1"]):
                source.report.remark("Items that share an item set are played in written order.")
            session += 1
            actions += items
            lines += [line] * len(items)
            sessions += [str(session)] * len(items)
        yield Batch(actions, lines, session=sessions)


SPMF = Format("spmf", _recognises, _read)
