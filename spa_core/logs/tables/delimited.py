"""CSV and its kin: splitting lines into cells, quickly."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, compress, count

import numpy as np

from spa_core.logs import limits
from spa_core.logs.actions import tidy
from spa_core.logs.source import Block, Source
from spa_core.logs.tables.layout import (
    COMMENTS,
    SEPARATORS,
    SPACES,
    TableLayout,
    has_quoting,
    long_cells,
    split_line,
)
from spa_core.logs.tables.rows import RowBatch
from spa_core.text import original_cell

TITLE_NOTE = "title"
"""The topic of the note that says that there is a title above the header."""


def delimited_rows(source: Source, layout: TableLayout) -> Iterator[RowBatch]:
    """The rows under the header, a batch for each block of the source."""
    if len(layout.header) > limits.COLUMNS:
        raise source.error(f"more columns than the limit of {limits.COLUMNS:,}.")
    if "".join(source.head.split("\n")[: layout.first_line - 1]).strip(f'{SEPARATORS}" '):
        start = "The rows start" if layout.has_header is False else "The header is"
        note = f"{start} on line {layout.first_line}; what is above is a title."
        source.report.remark(note, TITLE_NOTE)
    splitter = _Splitter(source, layout)
    for text, line, _ in source.blocks():
        if (above := layout.last_line + 1 - line) > 0:
            text, line = "".join(text.split("\n", above)[above:]), line + above
        yield splitter.split(Block(text, line))
    splitter.finish()


class _Splitter:
    """Splits blocks of lines into cells."""

    def __init__(self, source: Source, layout: TableLayout) -> None:
        self._source = source
        self._layout = layout
        self._numbered = layout.has_header is False
        self._header = layout.header
        self._heading = None if self._numbered else layout.header[0]
        """The first cell of a row that may repeat the header."""
        self._width = len(layout.header)
        self._separator = layout.separator
        self._reader = partial(csv.reader, delimiter=layout.separator, skipinitialspace=True)
        self._open: Block | None = None
        """A row whose quoted cell runs on past the last block."""
        self._inside = io.StringIO()
        """The blocks since then, which lie wholly inside that row."""

    def split(self, block: Block) -> RowBatch:
        if self._open:
            block = self._continued(self._open, block)
        if not self._layout.quotes:
            cells, lines = self._plain(block) or self._unquoted(block)
        elif has_quoting(self._separator):
            cells, lines = self._plain(block) or self._stray_quotes(block) or self._quoted(block)
        else:
            cells, lines = self._unquoted(block)
        escaped = "'" in block.text

        def column(index: int) -> Sequence[str]:
            found = cells[index :: self._width]
            return list(map(original_cell, found)) if escaped else found

        return RowBatch(self._header, lines, column, numbered=self._numbered)

    def finish(self) -> None:
        if self._open:
            raise self._unclosed(self._open.first_line)

    def _continued(self, row: Block, block: Block) -> Block:
        """The open row with the lines after it; empty while none of those ends the row.

        After a single line, the next ones may yet show that its quote was a stray one.
        """
        if row.text.find("\n") + 1 < len(row.text) and self._stays_open(block.text):
            self._inside.write(block.text)
            if self._inside.tell() > limits.LINE_CHARACTERS:
                raise self._unclosed(row.first_line)
            return Block("", block.first_line)
        text = row.text + self._inside.getvalue() + block.text
        self._open, self._inside = None, io.StringIO()
        return Block(text, row.first_line)

    @long_cells()
    def _stays_open(self, text: str) -> bool:
        """Whether a row that is within quotes at the start of these lines goes on after them."""
        texts = chain(['"\n'], io.StringIO(text), ["\n"])
        with suppress(csv.Error):  # `_quoted` meets it again, and knows the line
            next(self._reader(texts))
        return next(texts, None) is None

    def _plain(self, block: Block) -> tuple[list[str], Sequence[int]] | None:
        """The cells of a block in which every line is a whole row with no quotes."""
        text, separator = block.text, self._separator
        if not text or text.isspace():
            return [], ()
        if '"' in text or not separator.isascii():
            return None
        data = np.frombuffer(f"\n{text}".encode("utf-8", "surrogatepass"), np.uint8)
        marks = np.flatnonzero((data == ord(separator)) | (data == ord("\n")))
        ends = marks[:: self._width]
        total = np.count_nonzero(data == ord("\n")) - 1
        if len(marks) != total * self._width + 1 or (data[ends] != ord("\n")).any():
            return None
        if (np.diff(ends) == self._width).any():  # a row of empty cells
            return None
        cells = text.replace("\n", separator).split(separator)
        cells.pop()
        if self._width > 1 and self._heading in cells[:: self._width]:
            return None
        return cells, range(block.first_line, block.first_line + int(total))

    def _unquoted(self, block: Block) -> tuple[list[str], Sequence[int]]:
        """The cells of a block that `csv` cannot split, or must not."""
        separator, whole_times = self._separator, self._layout.whole_times
        if separator == SPACES and not whole_times and '"' not in block.text:
            rows = list(map(str.split, block.lines()))
        else:
            rows = [split_line(text, separator, whole_times) for text in block.lines()]
        return self._fitted(rows, block.first_line)

    @long_cells()
    def _stray_quotes(self, block: Block) -> tuple[list[str], Sequence[int]] | None:
        """The cells of a block whose lines are all whole rows, though a quote in one is open.

        Programs that write tabs or semicolons often quote nothing.
        """
        texts, separator = block.lines(), self._separator
        if separator == "," or self._width == 1 or len(texts) < 2:
            return None
        if not any(text.count('"') % 2 for text in texts[:-1]):
            return None
        widths = {self._width, self._width - (not self._header[-1])}
        if not all(text.count(separator) + 1 in widths for text in texts if text):
            return None
        rows = [
            text.split(separator) if text.count('"') % 2 else next(self._reader([text]))
            for text in texts
        ]
        return self._fitted(rows, block.first_line)

    def _fitted(self, rows: list[list[str]], first_line: int) -> tuple[list[str], Sequence[int]]:
        """The cells of rows that have a line each."""
        width, unusual = self._width, {"", self._heading, *COMMENTS}
        kept = [
            (len(row) == width and row[0] not in unusual) or self._mend(row, line)
            for line, row in enumerate(rows, first_line)
        ]
        lines = list(compress(count(first_line), kept))
        return list(chain.from_iterable(compress(rows, kept))), lines

    @long_cells()
    def _quoted(self, block: Block) -> tuple[list[str], Sequence[int]]:
        texts = io.StringIO(block.text).readlines()
        # A line more shows whether the last row was finished: if not, it swallows this one.
        reader = self._reader([*texts, "\n"])
        cells: list[str] = []
        lines, done = [], 0
        try:
            for row in reader:
                line, end = block.first_line + done, reader.line_num
                if end > len(texts):
                    self._open = Block("".join(texts[done:]), line) if row else None
                    break
                if end - done > 1:
                    self._check_quotes(texts[done:end], line)
                done = end
                usual = len(row) == self._width and row[0] and row[0] != self._heading
                if usual or self._mend(row, line):
                    cells += row
                    lines.append(line)
        except csv.Error:
            raise self._unclosed(block.first_line + done) from None
        return cells, lines

    def _check_quotes(self, texts: list[str], line: int) -> None:
        """Two stray quotes would make one cell of all the rows between them."""
        try:
            next(self._reader(texts, strict=True))
        except csv.Error:
            raise self._unclosed(line) from None

    def _mend(self, row: list[str], line: int) -> bool:
        """Bring an unusual row to the header's width, or say that it is not data."""
        if not "".join(row).strip():
            return False
        report, place = self._source.report, self._source.place(line)
        spaced, width = self._separator == SPACES, self._width
        may_be_comment = spaced or (self._numbered and len(row) != width)
        if may_be_comment and row[0].startswith(COMMENTS):
            report.skip("of comment", place)
            return False
        if self._layout.ragged and (self._numbered or tuple(row) != self._header):
            if spaced and len(row) > width:
                row[width - 1 :] = [" ".join(row[width - 1 :])]
        elif self._numbered and len(row) > width > 1:
            if "".join(row[width:]).strip():
                template = "Left out the last cells of {} longer than the first ones"
                report.tally(template, "row", place)
        elif self._width == 1:
            row[:] = [self._separator.join(row) if any(row[1:]) else row[0]]
        elif not self._numbered and tuple(map(tidy, row)) == self._header:
            report.skip("repeating the header", place)
            return False
        elif "".join(row[self._width :]).strip():
            report.skip("with more cells than the header, perhaps for want of quotes", place)
            return False
        elif len(row) < self._width - (not self._header[-1]):
            if row[0].startswith("#"):
                report.skip("of comment", place)
                return False
            report.tally("Padded {} with fewer cells than the header", "row", place)
        row[:] = row[: self._width] + [""] * (self._width - len(row))
        return True

    def _unclosed(self, line: int) -> Exception:
        return self._source.error(
            'a quote (") opens here and is not closed. The file may be cut short; '
            'a quote that belongs to a cell is written "" inside quotes.',
            line,
        )
