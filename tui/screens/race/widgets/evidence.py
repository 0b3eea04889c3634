"""The tables of a predictor's candidates, and of the terms behind one candidate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from rich.cells import cell_len

from spa_core.analysis.explain import Reasons
from spa_core.predictors.model import Evidence, Explanation
from tui.screens.race.widgets.contexts import phrase
from tui.theme import ThemeStyles
from tui.widgets.canvas import window
from tui.widgets.line import Line, fitted, paragraph, shortened
from tui.widgets.names import ShortNames

_SHORTEST_BAR = 4  # cells; with fewer to spare, the names take them all


@dataclass(frozen=True)
class CandidatePainter:
    """Draws a prediction's candidates. A click on one calls `choose` with its action."""

    theme: ThemeStyles
    names: ShortNames
    colour: int
    reasons: Reasons
    tags: dict[str, str]
    chosen: int
    choose: Callable[[str], None]

    def table(self, width: int, height: int) -> list[Line]:
        """A line for each."""
        theme, rows = self.theme, self._rows(height - 1)
        spare = width - 8 - max((self._name(row, 2, width).width for row in rows), default=0)
        length = min(width // 5, 20, spare) if spare >= _SHORTEST_BAR else 0
        heading = Line("    candidate", theme.muted)
        lines = [heading.flush_right(Line("probability ", theme.muted), width).on(theme.band)]
        for row in rows:
            probability = self.reasons.explanations[row].probability
            line = self._name(row, 2, width - length - 11).pad(width - length - 7)
            line.meter(probability, length, theme.series(self.colour), theme.track)
            lines.append(self._finished(row, line))
        return lines

    def strip(self, width: int) -> Line:
        """As many of the first three as fit whole on one line, for a small screen."""
        for count in 3, 2, 1:
            line = Line()
            for row in self._rows(count):
                line.extend(self._finished(row, self._name(row, 1, width - 11))).add(" ")
            if line.width <= width + 1:
                break
        return line

    def _rows(self, count: int) -> list[int]:
        """Those around the chosen one. The action that came takes the last place, if it must."""
        actions, came = [each.action for each in self.reasons.explanations], self.reasons.actual
        rows = list(window(len(actions), count, self.chosen))
        if came in actions and rows and actions.index(came) > rows[-1] > self.chosen:
            rows[-1] = actions.index(came)
        return rows

    def _name(self, row: int, digits: int, room: int) -> Line:
        theme, action = self.theme, self.reasons.explanations[row].action
        line = Line("▌" if row == self.chosen else " ", theme.series(self.colour))
        line.add(f"{row + 1 if row < self.reasons.listed else '':>{digits}} ", theme.muted)
        tag = f" ← {self.tags[action]}" if action in self.tags else ""
        style, tag_style = theme.text, theme.muted
        if action == self.reasons.actual:
            tag, style, tag_style = " ← came", theme.good, theme.good
        name = self.names.fit(action, max(room - cell_len(tag), min(room, 8)))
        return line.add(name, style).add(shortened(tag, room - cell_len(name)), tag_style)

    def _finished(self, row: int, line: Line) -> Line:
        action, probability, _ = self.reasons.explanations[row]
        line.add(f" {probability:.3f} ", self.theme.text).clickable(partial(self.choose, action))
        return line.on(self.theme.selected) if row == self.chosen else line


def evidence_lines(
    theme: ThemeStyles,
    explanation: Explanation,
    past: Sequence[str],
    colour: int,
    size: tuple[int, int],
) -> list[Line]:
    """The table of terms that add up to one candidate's probability, after the actions `past`."""
    (action, probability, terms), (width, height) = explanation, size
    heading = Line(" evidence for ", theme.muted).add(shortened(action, width - 22), theme.strong)
    lines = [heading.flush_right(Line("adds ", theme.muted), width).on(theme.band)]
    if not terms:
        reason = "Nothing that it has learned speaks for this action here."
        return lines + paragraph(reason, width, theme.muted)

    has_total = height >= 8  # otherwise the table of candidates gives it
    room = max(height - (2 if has_total else 1), 2)
    if len(terms) > room:
        kept = sorted(range(len(terms)), key=lambda at: -abs(terms[at].share))[: room - 1]
        rest = sum(term.share for at, term in enumerate(terms) if at not in kept)
        others = Evidence(f"{len(terms) - len(kept)} smaller terms", "", rest)
        terms = [*(terms[at] for at in sorted(kept)), others]
    length = 12 if width >= 100 else 0
    text = width - length - 10
    spare = text - max(cell_len(term.source) for term in terms)
    detail = min(max(cell_len(term.detail) for term in terms) + 2, max(text * 4 // 9, spare))
    for term in terms:
        style = theme.text if abs(term.share) >= 0.0005 else theme.muted
        source = phrase(term.source, past[max(len(past) - term.order, 0) :], text - detail)
        line = Line(" ").cell(source, text - detail, style)
        figures = fitted(detail - 2, term.detail, term.detail.replace("× weight", "×"))
        line.cell(f"  {figures}", detail, theme.muted).add(" ")
        line.meter(max(term.share, 0), length, theme.series(colour), theme.track)
        lines.append(line.cell(f"{term.share:.3f} ", 8, style, right=True))
    if not has_total:
        return lines
    total = Line("in all  ", theme.muted).add(f"{probability:.3f} ", theme.strong)
    return [*lines, Line().flush_right(total, width)]
