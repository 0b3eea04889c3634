"""A tab of the decide screen, and those that are tables: the lead, and three breakdowns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from rich.cells import cell_len
from rich.style import Style

from spa_core.analysis.breakdown import ActionRow, Breakdown, Confusion, UserFigures, breakdown
from spa_core.analysis.compare import Comparison, against_first
from spa_core.errors import InputError
from spa_core.progress import Progress
from spa_core.replay.race import Lane
from spa_core.text import percent
from tui.screens.race.viewer import RaceViewer
from tui.theme import ThemeStyles
from tui.widgets.canvas import window
from tui.widgets.line import Line, centred, paragraph

Outcome = TypeVar("Outcome")


class DecideView(ABC, Generic[Outcome]):
    """One tab. Its result is worked out in the background, from the predictors that are ready."""

    name: str
    adjusts: ClassVar[str] = "threshold"
    """What ← and → change."""
    follows_question: ClassVar[bool] = False
    """Whether it shows the headline figure of any question. If not, it is about rankings."""

    def __init__(self, viewer: RaceViewer) -> None:
        self.viewer = viewer
        self.first_row = 0

    @property
    def is_aside(self) -> bool:
        """Whether it is about the next action, while another question is asked."""
        return not (self.follows_question or self.viewer.race.stream.question.needs_only_a_ranking)

    def depends_on(self) -> Hashable:
        """What its result depends on, besides the race's results."""
        return self.viewer.focus

    @abstractmethod
    def job(self) -> Callable[[Progress], Outcome]:
        """Reads the viewer now, and returns the slow part, for any thread."""

    @abstractmethod
    def draw(self, theme: ThemeStyles, result: Outcome, width: int, height: int) -> list[Line]:
        """Draw the result of its `job`."""


class LeadView(DecideView[dict[Lane, Comparison]]):
    """How far the focused predictor is ahead of each rival, and whether that could be chance."""

    name, adjusts, follows_question = "lead", "rival", True

    def job(self) -> Callable[[Progress], dict[Lane, Comparison]]:
        own = self.viewer.focused
        others = [view for view in self.viewer.rivals if own.scored and view.scored]
        line_up = [view.scored for view in (own, *others) if view.scored]
        lanes, labels = [view.lane for view in others], [view.label for view in (own, *others)]
        return lambda _: dict(zip(lanes, against_first(line_up, labels), strict=True))

    def draw(
        self, theme: ThemeStyles, result: dict[Lane, Comparison], width: int, height: int
    ) -> list[Line]:
        if not result:
            hint = "Comparing takes two predictors with results."
            return centred(hint, width, height, theme.muted)
        lanes, rival = list(result), self.viewer.rival_view.lane
        chosen = lanes.index(rival) if rival in result else 0
        verdict = [Line(), *paragraph(result[lanes[chosen]].verdict, width, theme.strong)]
        units = "users" if result[lanes[0]].unit == "user" else "blocks of events"
        method = f"Bars are 95% intervals over {units}, and allow for the whole table."
        scoring = self.viewer.race.scoring
        verdict += paragraph(method, width, theme.muted)

        figure, shown = scoring.headline, [c for c in result.values() if not c.obstacle]
        ends = [0.0, *(figure.merit(end) for c in shown for end in (c.low, c.high) if end)]
        label_width = min(max(cell_len(each.b) for each in result.values()) + 1, width // 4)
        label_width = max(label_width, 12)
        room = max(min(width - label_width - 29, 100), 3)
        focused = self.viewer.focused
        heading = Line(" how far ", theme.muted)
        heading.add(focused.label, theme.series(focused.lane.colour))
        unit = f"points of {figure.label}" if figure.unit else figure.label
        heading.add(f" is ahead of each, in {unit}", theme.muted)
        lines = [heading.pad(width).on(theme.band)]
        for number in window(len(lanes), height - len(verdict) - 1, chosen):
            lane, comparison = lanes[number], result[lanes[number]]
            line = Line("▌" if number == chosen else " ", theme.series(lane.colour))
            line.cell(comparison.b, label_width, theme.series(lane.colour), cut="middle")
            line.extend(_interval(theme, comparison, min(ends), max(ends), room))
            line.pad(width).clickable(partial(self.viewer.choose_rival, lane))
            lines.append(line.on(theme.selected) if number == chosen else line)
        return lines + verdict


def _interval(
    theme: ThemeStyles, comparison: Comparison, lowest: float, highest: float, room: int
) -> Line:
    gap, low, high = comparison.difference, comparison.low, comparison.high
    if comparison.obstacle or gap is None or low is None or high is None:
        return Line(f"  {comparison.obstacle}", theme.muted)

    lead = comparison.headline.lead(gap)
    low, gap, high = sorted(map(comparison.headline.merit, (low, gap, high)))

    def column(value: float) -> int:
        return round((value - lowest) / ((highest - lowest) or 1) * (room - 1))

    word, style = ("a real lead", theme.good) if gap > 0 else ("a real loss", theme.bad)
    if not comparison.different:
        word, style = "could be chance", theme.warning
    line = Line(f"{lead:>8}  ", theme.strong)
    for place in range(room):
        if place == column(0) and comparison.different and place != column(gap):
            line.add("┊", theme.muted)  # even if the interval ends within this cell
        elif place == column(gap):
            line.add("●", style)
        elif column(low) <= place <= column(high):
            line.add("╋" if place == column(0) else "━", style)
        else:
            line.add("┊" if place == column(0) else " ", theme.muted)
    return line.add(f"  {word}", style)


_MOST_ROWS = 1000


class BreakdownRow(NamedTuple):
    """One row of a breakdown's table."""

    names: Sequence[str]
    share: float | None
    """Drawn as a bar. The heading has none."""
    figures: Sequence[str]


class BreakdownView(DecideView[Breakdown]):
    """A scrolling table of the focused predictor's `Breakdown`. `name` is the field to show."""

    names: ClassVar[Sequence[str]]
    figures: ClassVar[Sequence[str]]

    def job(self) -> Callable[[Progress], Breakdown]:
        view, stream = self.viewer.focused, self.viewer.race.stream

        def work(_: Progress) -> Breakdown:
            if view.scored is None:
                raise InputError(view.waiting_for)
            return breakdown(view.scored, stream, _MOST_ROWS)

        return work

    @abstractmethod
    def row(self, item: Any, result: Breakdown) -> BreakdownRow:
        """How one item of that field is shown."""

    def draw(self, theme: ThemeStyles, result: Breakdown, width: int, height: int) -> list[Line]:
        most = percent(result.ceiling)
        ceiling = f"Never-seen actions cannot be guessed, so the best possible hit rate is {most}."
        race = self.viewer.race
        # A what-if's stream does not hold what its models learned from other users or cases.
        is_unknown = race.scoring.protocol_kind.learns_from_others and self.viewer.is_live
        foot = paragraph(ceiling, width, theme.muted) if result.ceiling and not is_unknown else []
        if race.scoring.target_accuracy and "accuracy" in self.figures:
            foot = paragraph("↓ marks an accuracy under the target.", width, theme.muted)
        room = max(height - 2 - len(foot), 1)
        items = getattr(result, self.name)
        if not (count := len(items)):
            return centred("There are none so far.", width, height, theme.muted)
        self.first_row = max(min(self.first_row, count - room), 0)
        rows = [self.row(each, result) for each in items[self.first_row : self.first_row + room]]

        length = width // 7 if width < 110 else width // 4
        name_width = (width - 10 * len(self.figures) - length - 3) // len(self.names)
        # On a wide screen the figures stay near the names, however long a few of those are.
        every = (self.row(each, result) for each in items[:_MOST_ROWS])
        sizes = sorted(cell_len(name) for row in every for name in row.names)
        name_width = min(name_width, max(sizes[len(sizes) * 19 // 20], 24) + 8)
        figures = [each.format(k=race.scoring.top_k) for each in self.figures]

        def line_of(row: BreakdownRow, style: Style) -> Line:
            line, colour = Line(" "), theme.series(self.viewer.focus.colour)
            for name in row.names:
                line.cell(name, name_width - 1, style, cut="middle").add(" ")
            if row.share is None:
                line.pad(line.width + length)
            else:
                line.meter(row.share, length, colour, theme.track)
            for figure in row.figures:
                line.cell(figure, 10, style, right=True)
            return line

        heading = line_of(BreakdownRow(self.names, None, figures), theme.muted)
        lines = [heading.pad(width).on(theme.band), *(line_of(row, theme.text) for row in rows)]
        lines += [Line() for _ in range(room - len(rows))]
        shown = f"{self.first_row + 1:,}–{self.first_row + len(rows):,} of {count:,} "
        more = Line("pgup pgdn ", theme.key).add(shown, theme.muted) if count > room else Line()
        return [*lines, Line().flush_right(more, width), *foot]


class UsersView(BreakdownView):
    """The figures for each user."""

    name, names = "users", ("user",)
    figures = ("hit rate", "top-{k}", "accuracy", "answers", "events")

    def row(self, item: UserFigures, result: Breakdown) -> BreakdownRow:
        race = self.viewer.race
        mark = "↓ " if item.falls_short(race.scoring.target_accuracy) else ""
        rates = percent(item.hit_rate), percent(item.top_k_hit_rate), mark + percent(item.accuracy)
        figures = [*rates, percent(item.applicability), f"{item.events:,}"]
        return BreakdownRow([race.users[item.user] or "the one user"], item.hit_rate, figures)


class ActionsView(BreakdownView):
    """The figures for each action."""

    name, names = "actions", ("action, commonest first",)
    figures = ("hit rate", "top-{k}", "precision", "events")

    def row(self, item: ActionRow, result: Breakdown) -> BreakdownRow:
        rates = map(percent, (item.hit_rate, item.top_k_hit_rate, item.precision))
        return BreakdownRow([item.action], item.hit_rate, [*rates, f"{item.events:,}"])


class ConfusionsView(BreakdownView):
    """The commonest pairs of a true action and a wrong guess."""

    name, names = "confusions", ("what came", "what it said")
    figures = ("of errors", "events")

    def row(self, item: Confusion, result: Breakdown) -> BreakdownRow:
        bar, names = item.share / result.confusions[0].share, [item.actual, item.predicted]
        return BreakdownRow(names, bar, [percent(item.share), f"{item.events:,}"])
