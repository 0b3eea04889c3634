"""The suffix view: each predictor's path under what really came, with the differences marked."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, starmap
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.style import Style

from spa_core.predictors.event import END
from spa_core.predictors.questions.suffix import SIMILARITY, scored_part, true_suffix
from spa_core.predictors.suffixes.sampling import LONGEST
from spa_core.predictors.suffixes.similarity import aligned, similarity
from spa_core.replay.snapshot import LATEST_EVENTS, LaneView
from tui.screens.race.viewer import RaceCanvas
from tui.widgets.canvas import window
from tui.widgets.line import Line, centred
from tui.widgets.names import ShortNames

_GAP = 2
_COUNT_WIDTH = 3  # of extra actions that are only counted, as in "+12"
_WIDEST = 40  # cells for one name
_MOST_SPREAD = 12  # cells that are added to each column of a short path
_WIDE = 120  # columns, from which a row may have a meter


class _Step(NamedTuple):
    """What a path has in the place of one true action."""

    extra: list[str]
    """The actions that it has before that place, and the truth has not."""
    action: str | None


class _Path(NamedTuple):
    steps: list[_Step]
    figure: float | None


class _Column(NamedTuple):
    """The cells that the extra actions before a true action get, and those of the action."""

    extra: int
    action: int

    @property
    def width(self) -> int:
        return sum(each + _GAP for each in self if each)


class Paths(RaceCanvas):
    """A row for each predictor, whose actions stand under the true ones that they answer to.

    Where nothing has come yet, as after the last typed action, the paths stand alone.
    """

    heading_lines, suits_typing = 2, True

    def draw(self, width: int, height: int) -> list[Line]:
        theme, viewer, views = self.theme, self.viewer, self.viewer.snapshot.lanes
        if (position := self._position()) is None:
            hint = "Each predictor's path is shown here, once there is an action."
            return centred(hint, width, height, theme.muted)
        truth, paths = self._compared(position)
        label_width = min(max(11, *(cell_len(view.label) for view in views)), width // 5)
        room = max(width - label_width - 9, 0)
        short = viewer.short_names
        names = truth or [""] * max(len(path.steps) for path in paths)
        columns = _columns(names, paths, room, short)
        bar = 0
        if len(columns) < len(truth):
            bar = min(width // 8, len(truth) - 1)
            room = max(room - bar - 1, 0)
            columns = _columns(names, paths, room, short)
        spare = room - sum(column.width for column in columns) if width >= _WIDE else 0

        lines = [self._heading(bool(truth), width)]
        if truth:
            came = Line(" ").cell("really came", label_width + _GAP, theme.strong)
            for action, column in zip(truth, columns, strict=False):
                came.pad(came.width + column.width - column.action - _GAP)
                style = theme.muted if action == END else theme.strong
                came.cell(short.fit(action, column.action), column.action, style).add(" " * _GAP)
            more = len(truth) - len(columns) - 1
            ending = Line(f"… {more:,} more " if more > 0 else "", theme.muted)
            lines.append(came.flush_right(ending, width))
        gap = [Line()] if height > 2 * len(views) + 1 else []
        for number in window(len(views), height - len(lines), views.index(viewer.focused)):
            view, path = views[number], paths[number]
            colour, focused = view.lane.colour, view is viewer.focused
            row = Line("▌" if focused else " ", theme.series(colour))
            row.cell(view.label, label_width, theme.series(colour, bold=focused), cut="middle")
            row.add(" " * _GAP).extend(self._path(view, path, truth, columns).pad(room))
            if bar and path.steps:
                row.add(" ").extend(self._overview(path, truth[:-1], bar, theme.series(colour)))
            elif path.figure is not None and spare >= width // 8:
                row.pad(width - width // 8 - 6)
                row.meter(path.figure, width // 8, theme.series(colour), theme.track)
            figure = "" if path.figure is None else SIMILARITY.text(path.figure, rounded=True)
            row.flush_right(Line(f"{figure} ", theme.strong if path.figure else theme.muted), width)
            row.clickable(partial(viewer.focus_on, view.lane))
            lines += [*gap, row.on(theme.selected) if focused else row]
        return lines

    def _position(self) -> int | None:
        """Of the event that the paths begin with, which may be still to come."""
        race = self.viewer.race
        return race.queries["detail"].position if "detail" in race.queries else race.detail_position

    def _compared(self, position: int) -> tuple[list[str], list[_Path]]:
        """What really came, with its end if it has one, and each predictor's path beside that."""
        race, views = self.viewer.race, self.viewer.snapshot.lanes
        ends = [END] if END in race.names.actions else []
        if position == len(race.stream):
            ahead = (list[str]() if view.detail is None else view.detail + ends for view in views)
            steps = ([_Step([], action) for action in path] for path in ahead)
            return [], [
                _Path(own, view.latest_rate) for own, view in zip(steps, views, strict=True)
            ]
        future = race.stream.futures(np.array([position])).of(0)
        truth, has_ended = true_suffix(future, bool(ends))
        paths = []
        for view in views:
            if view.detail is None:
                is_noted = view.noted is not None and view.noted["asked"]
                paths.append(
                    _Path([], view.noted["similarity"] if view.noted and is_noted else None)
                )
            else:
                guess = scored_part(view.detail, truth, has_ended)
                paths.append(_Path(_steps(guess, truth, has_ended), similarity(guess, truth)))
        return [*truth, END if has_ended else ""], paths

    def _heading(self, has_truth: bool, width: int) -> Line:
        theme, every = self.theme, self.viewer.race.stream.every
        if not has_truth:
            heading = Line(" what each expects from here on", theme.muted)
            figure = Line(f"similarity, last {LATEST_EVENTS} ", theme.muted)
            return heading.flush_right(figure, width).on(theme.band)
        heading = Line(" paths  ", theme.muted).add("right", theme.text).add("  ")
        heading.add("✗", theme.bad).add("wrong  ", theme.muted).add("+extra", theme.warning)
        heading.add("  ┄┄ missed", theme.muted)
        if every > 1:
            heading.add(f"   scoring 1 event in {every:,}", theme.muted)
        return heading.flush_right(Line("similarity ", theme.muted), width).on(theme.band)

    def _path(self, view: LaneView, path: _Path, truth: list[str], columns: list[_Column]) -> Line:
        theme, line = self.theme, Line()
        if view.lane.run.error:
            return Line(view.lane.run.error, theme.bad)
        if view.detail is None:
            coming = "working it out…" if view.is_pending else ""
            return Line(view.waiting_for or coming, theme.muted)
        if not path.steps:
            return Line("abstains: nothing to go on yet", theme.muted)
        link, start = theme.series(view.lane.colour, 0.35), 0
        for place, (step, column) in enumerate(zip(path.steps, columns, strict=False)):
            if step.extra:
                extra = _extra_text(step.extra, column.extra, self.viewer.short_names)
                _joined(line, start, link).add(extra, theme.warning)
            start += column.width
            if step.action != "":
                true = truth[place] if truth else step.action
                _joined(line, start - column.action - _GAP, link)
                line.extend(self._action(step.action, true, column.action))
        return line

    def _action(self, action: str | None, true: str | None, width: int) -> Line:
        theme, names = self.theme, self.viewer.short_names
        if action is None:
            return Line("┄" * min(cell_len(true or ""), width), theme.muted)
        if action != true:
            return Line("✗", theme.bad).add(names.fit(action, width - 1), theme.muted)
        return Line(names.fit(action, width), theme.muted if action == END else theme.text)

    def _overview(self, path: _Path, truth: list[str], width: int, colour: Style) -> Line:
        """The whole path in a few cells: thick where most of it is right."""
        right = [step.action == action for step, action in zip(path.steps, truth, strict=False)]
        line = Line()
        for cell in range(width):
            part = right[len(truth) * cell // width : len(truth) * (cell + 1) // width]
            is_right = any(part) and 2 * sum(part) >= len(part)
            line.glyph("━" if is_right else "┄", colour if is_right else self.theme.faint)
        return line

    def on_mouse_scroll_down(self) -> None:
        self.viewer.move_focus(1)

    def on_mouse_scroll_up(self) -> None:
        self.viewer.move_focus(-1)


def _joined(line: Line, width: int, style: Style) -> Line:
    """The line, led on to this width by a stroke if it has begun and there is room for one."""
    if line.width and width - line.width > _GAP + 1:
        line.add(" ").pad(width - 1, "─", style)
    return line.pad(width)


def _steps(guess: Sequence[str], truth: list[str], has_ended: bool) -> list[_Step]:
    """A step for each true action, and a last one for the end, or for what is not known yet."""
    steps, extra = [], list[str]()
    for guessed, true in aligned(guess, truth[: 2 * LONGEST]):  # no screen shows more
        if true is None:
            extra.append(guessed or "")
        else:
            steps.append(_Step(extra, guessed))
            extra = []
    steps.append(_Step(extra, ""))
    if has_ended:  # the guess ends right after its last action, which may be too early
        used = [place + bool(step.action) for place, step in enumerate(steps) if any(step)]
        end = max(used, default=0)
        steps[end] = steps[end]._replace(action=END)
    return steps


def _extra_text(extra: list[str], width: int, names: ShortNames) -> str:
    """The extra actions' names as far as they fit, and otherwise their number."""
    named = " ".join(f"+{action}" for action in extra)
    if cell_len(named) <= width:
        return named
    more = f" +{len(extra) - 1}" if len(extra) > 1 else ""
    if not names.is_readable(extra[0], room := width - len(more) - 1):
        return f"+{len(extra)}"
    return f"+{names.fit(extra[0], room)}{more}"


def _columns(truth: list[str], paths: list[_Path], room: int, names: ShortNames) -> list[_Column]:
    """Those of the first true actions that fit: fewer whole names rather than more short ones."""
    wanted = []
    for place, action in enumerate(truth[: room // (_GAP + 1)]):
        steps = [path.steps[place] for path in paths if place < len(path.steps)]
        others = (cell_len(step.action or "") + (step.action != action) for step in steps)
        extras = (sum(cell_len(each) + 2 for each in step.extra) - 1 for step in steps)
        wanted.append(_Column(max([0, *extras]), max([1, cell_len(action), *others])))

    def cut(most_extra: int, most: int) -> list[_Column]:
        return [_Column(min(extra, most_extra), min(action, most)) for extra, action in wanted]

    def spare(columns: list[_Column]) -> int:
        return room + _GAP - sum(column.width for column in columns)

    narrowest = min(max(names.usual_width + 1, 11), max(room // 2 - 2 * _GAP - _COUNT_WIDTH, 11))
    ends = accumulate(column.width for column in cut(_COUNT_WIDTH, narrowest))
    del wanted[sum(end <= room + _GAP for end in ends) :]
    widths = range(_WIDEST, narrowest - 1, -1)
    limits = [*((most, most) for most in widths), *((_COUNT_WIDTH, most) for most in widths)]
    columns = next(each for each in starmap(cut, limits) if spare(each) >= 0)
    more = min(spare(columns) * 2 // 3 // max(len(columns), 1), _MOST_SPREAD)
    return [column._replace(action=column.action + more) for column in columns]
