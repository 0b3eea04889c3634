"""The tabs of the decide screen that break a predictor's results down."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from spa_core.analysis.breakdown import (
    ActionRow,
    Breakdown,
    Confusion,
    UserFigures,
    breakdown,
    events_behind,
)
from spa_core.errors import InputError
from spa_core.progress import Progress
from spa_core.text import percent
from tui.screens.race.table_view import MOST_ROWS, Examples, TableRow, TableView
from tui.theme import ThemeStyles
from tui.widgets.line import Line, centred, paragraph


class BreakdownView(TableView[Breakdown]):
    """A table of the focused predictor's `Breakdown`. `name` is the field to show."""

    names: ClassVar[Sequence[str]]
    figures: ClassVar[Sequence[str]]
    _rows: tuple[Breakdown, list[TableRow]] | None = None

    def job(self) -> Callable[[Progress], Breakdown]:
        view, stream = self.viewer.focused, self.viewer.race.stream

        def work(_: Progress) -> Breakdown:
            if view.scored is None:
                raise InputError(view.waiting_for)
            return breakdown(view.scored, stream, MOST_ROWS)

        return work

    @abstractmethod
    def row(self, item: Any, result: Breakdown) -> TableRow:
        """How one item of that field is shown."""

    def examples(self, result: Breakdown) -> Examples | None:
        items, scored = getattr(result, self.name), self.viewer.focused.scored
        if not items or scored is None:
            return None
        item = items[self.chosen_of(len(items))]
        subject = " taken for ".join(parts[0] for parts in self.row(item, result).names)
        find = partial(events_behind, item, scored, self.viewer.race.stream)
        return Examples(subject, find, item.action if isinstance(item, ActionRow) else None)

    def draw(self, theme: ThemeStyles, result: Breakdown, width: int, height: int) -> list[Line]:
        most = percent(result.ceiling)
        ceiling = f"Never-seen actions cannot be guessed, so the best possible hit rate is {most}."
        race = self.viewer.race
        # A what-if's stream does not hold what its models learned from other users or cases.
        is_unknown = race.scoring.protocol_kind.learns_from_others and self.viewer.is_live
        foot = paragraph(ceiling, width, theme.muted) if result.ceiling and not is_unknown else []
        if race.scoring.target_accuracy and "accuracy" in self.figures:
            foot = paragraph("↓ marks an accuracy under the target.", width, theme.muted)
        if self._rows is None or self._rows[0] is not result:
            self._rows = result, [self.row(each, result) for each in getattr(result, self.name)]
        if not (rows := self._rows[1]):
            return centred("There are none so far.", width, height, theme.muted)
        figures = [each.format(k=race.scoring.top_k) for each in self.figures]
        heading = TableRow([[name] for name in self.names], None, figures)
        colour = theme.series(self.viewer.focus.colour)
        return self.table(theme, heading, rows, colour, (width, height - len(foot))) + foot


class UsersView(BreakdownView):
    """The figures for each user."""

    name, names = "users", ("user",)
    figures = ("hit rate", "top-{k}", "accuracy", "answers", "events")

    def row(self, item: UserFigures, result: Breakdown) -> TableRow:
        race = self.viewer.race
        mark = "↓ " if item.falls_short(race.scoring.target_accuracy) else ""
        rates = percent(item.hit_rate), percent(item.top_k_hit_rate), mark + percent(item.accuracy)
        figures = [*rates, percent(item.applicability), f"{item.events:,}"]
        return TableRow([[race.users[item.user] or "the one user"]], item.hit_rate, figures)


class ActionsView(BreakdownView):
    """The figures for each action."""

    name, names = "actions", ("action, commonest first",)
    figures = ("hit rate", "top-{k}", "precision", "events")

    def row(self, item: ActionRow, result: Breakdown) -> TableRow:
        rates = map(percent, (item.hit_rate, item.top_k_hit_rate, item.precision))
        return TableRow([[item.action]], item.hit_rate, [*rates, f"{item.events:,}"])


class ConfusionsView(BreakdownView):
    """The commonest pairs of a true action and a wrong guess."""

    name, names = "confusions", ("what came", "what it said")
    figures = ("of errors", "events")

    def row(self, item: Confusion, result: Breakdown) -> TableRow:
        bar, names = item.share / result.confusions[0].share, [[item.actual], [item.predicted]]
        return TableRow(names, bar, [percent(item.share), f"{item.events:,}"])
