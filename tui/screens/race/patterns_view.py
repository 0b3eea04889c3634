"""The tab of the decide screen that says what is predictable."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

from spa_core.analysis.patterns import Patterns, Rule, examples_of, find_patterns
from spa_core.analysis.patterns.wording import Section, legend, sections, summary
from spa_core.progress import Progress
from spa_core.replay.log_in_view import LogInView, log_in_view
from spa_core.replay.log_race import LogRace
from tui.screens.race.table_view import MOST_ROWS, Examples, TableRow, TableView
from tui.screens.race.viewer import RaceViewer
from tui.theme import ThemeStyles
from tui.widgets.line import Line, centred, paragraph

_CONFIDENCES = 0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95
_ROOM_FOR_LEGEND = 14  # lines


class Found(NamedTuple):
    """The patterns of the events in view."""

    events: LogInView
    patterns: Patterns
    sections: list[Section]


class PatternsView(TableView[Found]):
    """The rules, routines and repeats of the events in view, one kind at a time."""

    name, adjusts, follows_question, is_about_predictors = "patterns", "kind", True, False

    def __init__(self, viewer: RaceViewer) -> None:
        super().__init__(viewer)
        self._kind = self._confidence = 0
        self._latest: tuple[Hashable, Found] | None = None

    def depends_on(self) -> Hashable:
        race = self.viewer.race
        return race.stream, race.span[0], race.cursor, self._confidence

    def job(self) -> Callable[[Progress], Found]:
        race, asked, least = self.viewer.race, self.depends_on(), _CONFIDENCES[self._confidence]
        whole = race.log if isinstance(race, LogRace) else None
        in_view = partial(log_in_view, race.stream, race.span[0], race.cursor, whole)

        def work(progress: Progress) -> Found:
            latest = self._latest
            if latest is None or latest[0] != asked:
                events = in_view()
                patterns = find_patterns(events.log, least, progress)
                self._latest = latest = (
                    asked,
                    Found(events, patterns, sections(patterns, MOST_ROWS)),
                )
            return latest[1]

        return work

    def show_kind(self, number: int) -> None:
        """Show the rules (0), the routines (1) or the repeats (2)."""
        self._kind, self.chosen, self.first_row = number % 3, 0, 0
        self.viewer.changed()

    def turn(self, steps: int) -> None:
        """Show the next or the previous kind of pattern."""
        self.show_kind(self._kind + steps)

    def step_confidence(self, steps: int) -> None:
        """Raise or lower the confidence that a rule must have."""
        self._confidence = min(max(self._confidence + steps, 0), len(_CONFIDENCES) - 1)
        self.show_kind(self._kind)

    def examples(self, result: Found) -> Examples | None:
        if not (rows := result.sections[self._kind].rows):
            return None
        row, events = rows[self.chosen_of(len(rows))], result.events
        return Examples(
            " ".join(row.parts), lambda: events.played(examples_of(row.pattern, events.log))
        )

    def draw(self, theme: ThemeStyles, result: Found, width: int, height: int) -> list[Line]:
        kinds, section = Line(" "), result.sections[self._kind]
        for number, each in enumerate(result.sections):
            style = theme.chip if each is section else theme.muted
            kinds.add(f" {each.name} {each.total:,} ", style, partial(self.show_kind, number))
        head = [*paragraph(summary(result.patterns), width, theme.strong)[:3], kinds]
        if not section.rows:
            none = f"No {section.name} were found."
            return head + centred(none, width, height - len(head), theme.muted)
        foot = paragraph(legend([section]), width, theme.muted)
        foot = foot if height >= _ROOM_FOR_LEGEND else []
        rows = []
        for pattern, parts, figures, others in section.rows:
            share = pattern.confidence if isinstance(pattern, Rule) else None
            rows.append(TableRow([parts], share, figures, others))
        aside = "or else" if any(row.aside for row in rows) else ""
        heading = TableRow([[section.heading]], None, section.figures, aside)
        size = width, height - len(head) - len(foot)
        return head + self.table(theme, heading, rows, theme.accent, size) + foot
