"""A tab of the decide screen, and the one that says whether a lead is real."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from functools import partial
from typing import ClassVar, Generic, TypeVar

from rich.cells import cell_len

from spa_core.analysis.compare import Comparison, against_first
from spa_core.progress import Progress
from spa_core.replay.race import Lane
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
    is_about_predictors: ClassVar[bool] = True
    """If not, it is about the events alone, and does not wait for any predictor."""

    def __init__(self, viewer: RaceViewer) -> None:
        self.viewer = viewer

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
