"""The typing view: each predictor's way through one line, and the chosen one's key by key."""

from functools import partial

from rich.cells import cell_len
from rich.style import Style

from spa_core.predictors.keystrokes import Keystroke
from spa_core.replay.past import is_new
from spa_core.replay.snapshot import LaneView
from spa_core.text import percent
from tui.screens.race.viewer import RaceCanvas
from tui.widgets.canvas import window
from tui.widgets.line import Line, centred, shortened, side_by_side

_TAKEN = Style(underline=True)
_WIDE = 140  # from here on there is room for the chosen predictor's keys


class Keystrokes(RaceCanvas):
    """A row for each predictor: what is typed of the line, what is taken, and what that saves."""

    def draw(self, width: int, height: int) -> list[Line]:
        line = self.viewer.snapshot.action
        if line is None:
            hint = "Each predictor's way through a line is shown here, once there is one."
            return centred(hint, width, height, self.theme.muted)
        if width < _WIDE:
            return self._table(line, width, height)
        right = width * 2 // 5
        left = width - right - 1
        keys = self._key_by_key(self.viewer.focused, right, height)
        return side_by_side([(self._table(line, left, height), left), ([], 1), (keys, right)])

    def _table(self, line: str, width: int, height: int) -> list[Line]:
        theme, viewer, views = self.theme, self.viewer, self.viewer.snapshot.lanes
        label_width = min(max(9, *(cell_len(view.label) for view in views)), width // 5) + 2
        meter = width // 9
        room = width - label_width - meter - 15

        which = "last" if viewer.race.next_action is None else "next"
        heading = Line(" ").cell(f"{which} line", label_width, theme.muted)
        heading.add("typed", theme.strong + theme.keycap).add(" ")
        heading.add("taken with one key", theme.text + _TAKEN)
        figures = Line("keys", theme.muted).cell("saved ", meter + 8, theme.muted, right=True)
        if heading.width + figures.width + 10 <= width:
            heading.add("  y", theme.key).add(" back", theme.muted)
        lines = [heading.flush_right(figures, width).on(theme.band)]

        gap = [Line()] if height > 2 * len(views) else []
        for number in window(len(views), height - 1, views.index(viewer.focused)):
            view = views[number]
            colour, focused = view.lane.colour, view is viewer.focused
            row = Line("▌" if focused else " ", theme.series(colour))
            row.cell(view.label, label_width - 2, theme.series(colour, bold=focused), cut="middle")
            row.add("  ").extend(self._way(view, line, room).pad(room))
            if view.noted and view.noted["characters"]:
                keys = view.noted["keys"]
                saved = 1 - keys / view.noted["characters"]
                row.cell(f"{keys:,}", 6, theme.text, right=True).add("  ")
                row.meter(saved, meter, theme.series(colour), theme.track)
                style = theme.strong if saved else theme.muted
                row.cell(percent(saved, 0), 5, style, right=True)
            row.pad(width).clickable(partial(viewer.focus_on, view.lane))
            lines += [*gap, row.on(theme.selected) if focused else row]
        return lines

    def _way(self, view: LaneView, line: str, width: int) -> Line:
        theme = self.theme
        if view.noted is None:
            return Line(view.waiting_for, theme.bad if view.lane.run.error else theme.muted)
        if view.detail is None or not view.noted["characters"]:
            return Line(shortened(line, width), theme.muted)
        way, taken = Line(), theme.series(view.lane.colour) + _TAKEN
        for kind, text, _ in view.detail:
            if way.width > width:
                break
            if kind == "character":
                way.add(text, theme.strong + theme.keycap)
            else:
                # The underline breaks before a word, so that each stretch of it is one key.
                word = text.lstrip(" ") or text
                way.add(text[: len(text) - len(word)][:width]).add(word[: width + 1], taken)
        return way

    def _key_by_key(self, view: LaneView, width: int, height: int) -> list[Line]:
        theme, colour = self.theme, self.theme.series(view.lane.colour)
        heading = Line(" what ", theme.muted).add(shortened(view.label, width // 3), colour)
        heading.add(" suggests before each key", theme.muted)
        lines = [heading.flush_right(Line("the key ", theme.muted), width).on(theme.band)]
        if view.noted is None or not view.noted["characters"]:
            return lines
        typed, room, race = "", width - 18, self.viewer.race
        steps = _steps(view.detail or [])
        for number, (kind, text, shown) in enumerate(steps):
            if len(lines) == height - 1 and number < len(steps) - 1:
                return [*lines, Line("   …", theme.muted)]
            ghost = (shown or "")[len(typed) :]
            before = typed if len(typed) <= room // 2 else "…" + typed[-(room // 2) :]
            row = Line(" › ", theme.faint).add(before, theme.strong)
            taken = 0 if kind == "character" else len(text)
            row.add(ghost[:taken][:room], colour).add(ghost[taken:][:room], theme.muted)
            if shown and is_new(race, shown, race.detail_position or 0):
                row.pad(room - 1).add(" new", theme.warning)
            if kind == "character":
                key = Line("type ", theme.muted)
                key.add(shortened(text, 7), theme.strong + theme.keycap)
            else:
                key = Line("take a word" if kind == "word" else "take it all", colour)
            lines.append(row.pad(room + 3).flush_right(key.add(" "), width))
            typed += text
        return lines

    def on_mouse_scroll_down(self) -> None:
        self.viewer.move_focus(1)

    def on_mouse_scroll_up(self) -> None:
        self.viewer.move_focus(-1)


def _steps(keystrokes: list[Keystroke]) -> list[Keystroke]:
    """The keys, with characters joined to the one before where no new suggestion came between."""
    steps: list[Keystroke] = []
    for key in keystrokes:
        unaided = key.kind == "character" and key.shown is None
        if unaided and steps and (steps[-1].kind, steps[-1].shown) == ("character", None):
            steps[-1] = key._replace(text=steps[-1].text + key.text)
        else:
            steps.append(key)
    return steps
