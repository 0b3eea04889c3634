"""Where the focused predictor does well and badly: by user, by action, and by confusion."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from spa_core.analysis.breakdown import Breakdown, breakdown
from spa_core.errors import InputError
from spa_core.progress import Progress
from spa_core.text import percent
from tui.screens.decide.view import View
from tui.theme import Ink
from tui.widgets.line import Line, centred, paragraph

_MOST_ROWS = 1000


class Row(NamedTuple):
    names: Sequence[str]
    share: float
    """Drawn as a bar."""
    figures: Sequence[str]


class BreakdownView(View[Breakdown]):
    names: ClassVar[Sequence[str]]
    figures: ClassVar[Sequence[str]]

    def job(self) -> Callable[[Progress], Breakdown]:
        view, stream = self.board.focused, self.board.race.stream

        def work(_: Progress) -> Breakdown:
            if view.scored is None:
                raise InputError(view.waiting_for)
            return breakdown(view.scored, stream, _MOST_ROWS)

        return work

    @abstractmethod
    def rows(self, finding: Breakdown, part: slice) -> tuple[int, list[Row]]:
        """How many rows there are, and this part of them."""

    def draw(self, ink: Ink, finding: Breakdown, width: int, height: int) -> list[Line]:
        ceiling = (
            f"Never-seen actions cannot be guessed, so the ceiling is {percent(finding.ceiling)}."
        )
        foot = paragraph(ceiling, width, ink.muted)
        room = max(height - 2 - len(foot), 1)
        count, _ = self.rows(finding, slice(0))
        if not count:
            return centred("There are none so far.", width, height, ink.muted)
        self.first_row = max(min(self.first_row, count - room), 0)
        _, rows = self.rows(finding, slice(self.first_row, self.first_row + room))

        length = width // 7 if width < 110 else width // 4
        name_width = (width - 10 * len(self.figures) - length - 3) // len(self.names)
        heading = self._line(Row(self.names, 0, self.figures), ink, name_width, length, True)
        lines = [heading.pad(width).on(ink.band)]
        lines += [self._line(row, ink, name_width, length, False) for row in rows]
        lines += [Line() for _ in range(room - len(rows))]
        shown = f"{self.first_row + 1:,}–{self.first_row + len(rows):,} of {count:,} "
        more = Line("pgup pgdn ", ink.key).add(shown, ink.muted) if count > room else Line()
        return [*lines, Line().flush_right(more, width), *foot]

    def _line(self, row: Row, ink: Ink, name_width: int, length: int, heading: bool) -> Line:
        line, style = Line(" "), ink.muted if heading else ink.text
        for name in row.names:
            line.cell(name, name_width - 1, style, cut="middle").add(" ")
        if heading:
            line.pad(line.width + length)
        else:
            line.meter(row.share, length, ink.series(self.board.focus.colour), ink.track)
        for figure in row.figures:
            line.cell(figure, 10, style, right=True)
        return line


class UsersView(BreakdownView):
    name, names = "users", ("user",)
    figures = ("hit rate", "top-k", "accuracy", "events")

    def rows(self, finding: Breakdown, part: slice) -> tuple[int, list[Row]]:
        users = self.board.race.users
        return len(finding.users), [
            Row(
                [users[row.user] or "the one user"],
                row.hit_rate,
                [
                    *map(percent, (row.hit_rate, row.top_k_hit_rate, row.accuracy)),
                    f"{row.events:,}",
                ],
            )
            for row in finding.users[part]
        ]


class ActionsView(BreakdownView):
    name, names = "actions", ("action, commonest first",)
    figures = ("hit rate", "top-k", "precision", "events")

    def rows(self, finding: Breakdown, part: slice) -> tuple[int, list[Row]]:
        return len(finding.actions), [
            Row(
                [row.action],
                row.hit_rate,
                [
                    *map(percent, (row.hit_rate, row.top_k_hit_rate, row.precision)),
                    f"{row.events:,}",
                ],
            )
            for row in finding.actions[part]
        ]


class ConfusionsView(BreakdownView):
    name, names = "confusions", ("what came", "what it said")
    figures = ("of errors", "events")

    def rows(self, finding: Breakdown, part: slice) -> tuple[int, list[Row]]:
        return len(finding.confusions), [
            Row(
                [row.actual, row.predicted],
                row.share / finding.confusions[0].share,
                [percent(row.share), f"{row.events:,}"],
            )
            for row in finding.confusions[part]
        ]
