"""A table with a caption, as Markdown or LaTeX. Whatever its texts hold, they stay text."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from spa_core.text import visible

_TIED = 1e-9
_MARKDOWN_SIGNS = re.compile(r"[\\`*_{}\[\]<>|&~$!#@:^]|(?<=www)\.")
_LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # or the \\ before a row would take them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "†": r"$^\dagger$", "·": r"$\cdot$", "–": "--"}
)


class Cell(NamedTuple):
    """A name or a figure."""

    text: str
    margin: str = ""
    """Half the width of the figure's 95% interval."""
    is_best: bool = False
    leads: bool = False
    """Whether its lead over each of the others is real."""

    def written(self, escaped: Callable[[str], str], bold: Callable[[str], str]) -> str:
        """The cell in a format, given how that escapes text and marks the best."""
        text = bold(escaped(self.text)) if self.is_best else escaped(self.text)
        return text + escaped((f" ± {self.margin}" if self.margin else "") + "†" * self.leads)


def with_best(cells: Sequence[Cell], merits: Sequence[float]) -> list[Cell]:
    """The cells, of which those with the highest merit are the best, if there is a choice."""
    if len(cells) < 2:
        return list(cells)
    top = max(merits)
    pairs = zip(cells, merits, strict=True)
    return [cell._replace(is_best=merit >= top - _TIED > -float("inf")) for cell, merit in pairs]


class Table(NamedTuple):
    """Rows of cells under a header. The first cell of a row names it."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    closing: Sequence[Sequence[Cell]] = ()
    """Rows that sum up the others."""

    @property
    def _legend(self) -> str:
        cells = [cell for row in (*self.rows, *self.closing) for cell in row]
        sentences = {
            "± gives the 95% interval.": any(cell.margin for cell in cells),
            "The best is in bold.": any(cell.is_best for cell in cells),
            "† marks a lead over every other predictor that is significant at 5%.": any(
                cell.leads for cell in cells
            ),
        }
        return " ".join([self.caption, *(text for text, applies in sentences.items() if applies)])

    def markdown(self) -> str:
        """The caption as a paragraph, and then the table."""
        rows = [
            [*map(_for_markdown, self.header)],
            ["---", *["--:"] * (len(self.header) - 1)],
            *(
                [cell.written(_for_markdown, "**{}**".format) for cell in row]
                for row in (*self.rows, *self.closing)
            ),
        ]
        table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        return f"{_for_markdown(self._legend)}\n\n{table}"

    def latex(self) -> str:
        """A LaTeX `table` that needs no package."""

        def lines(rows: Sequence[Sequence[Cell]]) -> str:
            cells = ([c.written(_for_latex, r"\textbf{{{}}}".format) for c in row] for row in rows)
            return "\n".join(" & ".join(row) + r" \\" for row in cells)

        parts = [
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            *filter(None, map(lines, ([[*map(Cell, self.header)]], self.rows, self.closing))),
            r"\end{tabular}",
        ]
        opening = [r"\begin{table}", r"\centering", rf"\caption{{{_for_latex(self._legend)}}}"]
        return "\n".join([*opening, "\n\\hline\n".join(parts), "\\end{table}\n"])


def _for_markdown(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", visible(text))


def _for_latex(text: str) -> str:
    return visible(text).translate(_LATEX_SIGNS)
