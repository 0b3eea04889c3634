"""What the task screens draw around the map: the timeline, recogniser cards and charts."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from spa_core.tasks import Verdict
from spa_core.tasks.replay import RecognizerRun, TrialPlayback, TrialReplay
from spa_core.tasks.validation import SHARES
from spa_core.text import percent
from tui.theme import ThemeStyles
from tui.widgets.axes import PlotAxis
from tui.widgets.bars import Timeline
from tui.widgets.canvas import window
from tui.widgets.line import CARD_MARGIN, CardBorder, Click, Line, centred, paragraph, shortened
from tui.widgets.plot import Emphasis, PlotLine, plot

_BORDER = 2
_FIGURE = 7


class Card(NamedTuple):
    """What one recogniser's card shows."""

    label: str
    colour: int
    verdict: Verdict | None
    waiting_for: str = ""
    """Shown in place of a verdict."""
    figure: str = ""
    click: Click | None = None
    footer: str = ""
    """A second figure, shown where the cards have room for a lower edge."""


def draw_cards(
    theme: ThemeStyles,
    width: int,
    height: int,
    cards: Sequence[Card],
    tasks: Sequence[str],
    truth: str | None = None,
    focus: int | None = None,
) -> list[Line]:
    """Draw the cards one under another. With little room, borders and unlikely tasks go."""
    shown = window(len(cards), height // 2, focus or 0)
    room = height // max(len(shown), 1)
    boxed = room - _BORDER >= min(len(tasks), 5)
    rows = min(len(tasks), room - 1 - boxed)
    lines: list[Line] = []
    for number in shown:
        card = cards[number]
        border = CardBorder(theme, card.colour, number == focus, width)
        title = border.top(card.label, Line(card.figure and f" {card.figure} ", theme.text))
        body = border.sides(_body(theme, width - CARD_MARGIN, rows, card, tasks, truth), rows)
        footer = Line(f" {card.footer} ", theme.text) if boxed and card.footer else None
        if boxed or (number == shown[-1] and len(lines) + rows + 1 < height):
            body.append(border.bottom(right=footer))
        lines += [line.clickable(card.click) if card.click else line for line in (title, *body)]
    return lines


def _body(
    theme: ThemeStyles, width: int, rows: int, card: Card, tasks: Sequence[str], truth: str | None
) -> list[Line]:
    if (verdict := card.verdict) is None:
        return paragraph(card.waiting_for, width, theme.muted, indent=0)
    chances = {task: verdict.probabilities.get(task, 0.0) for task in tasks}
    ranked = sorted(tasks, key=lambda task: (task != verdict.task, task != truth, -chances[task]))
    names = min(max(map(cell_len, tasks)), width // 2)
    mark = "▸", theme.accent
    if truth:
        mark = ("✓", theme.good) if verdict.task == truth else ("✗", theme.bad)
    lines = []
    for task in sorted(ranked[:rows], key=tasks.index):
        leads = task == verdict.task
        line, style = (Line(*mark), theme.strong) if leads else (Line(" "), theme.muted)
        line.add(" ").cell(task, names, style, cut="middle").add(" ")
        length = max(width - line.width - 5, 0)
        share = chances[task] if chances[task] >= 0.005 else 0
        line.meter(share, length, theme.series(card.colour, 1.0 if leads else 0.7), theme.track)
        lines.append(line.add(f" {chances[task]:.2f}", theme.text if leads else theme.muted))
    return lines


def visits_line(theme: ThemeStyles, width: int, symbols: Sequence[str]) -> Line:
    """The latest areas visited, as many as fit."""
    line = Line()
    for name, _ in groupby(reversed(symbols)):
        part = Line(shortened(name, 24, "middle"), theme.muted if line.width else theme.strong)
        part.add(" › " if line.width else "", theme.faint)
        if line.width + part.width + 2 > width:
            return Line("… ", theme.faint).extend(line)
        line = part.extend(line)
    return line


class TrialTimeline(Timeline):
    """The top line: which trial is playing, how far it is, and how fast it moves."""

    def __init__(self, playback: TrialPlayback) -> None:
        super().__init__(playback, playback.changed)
        self.playback = playback

    def draw(self, width: int, height: int) -> list[Line]:
        theme, playback, scene = self.theme, self.playback, self.playback.scene
        line = self.heading("tasks", playback.replay.folds.data.name, width)
        line.add(f" trial {playback.number + 1:,}/{len(playback.replay.trials):,} ", theme.muted)
        now = total = "–"
        if scene and scene.steps.cursor:
            now, total = (f"{scene.elapsed_ms(at) / 1000:,.1f}" for at in (playback.frame, -1))
            total += " s"
        elif scene:
            now, total = f"{scene.frames[playback.frame]:,}", f"{len(scene.steps):,}"
        right = Line(f" {now:>{len(total.rstrip(' s'))}}", theme.text)
        right.add(f" / {total} ", theme.muted).extend(self.play_button())
        return [self.with_track(line, right, width, playback.share)]


def draw_heading(
    playback: TrialPlayback, theme: ThemeStyles, width: int, height: int
) -> list[Line]:
    """Draw the trial's name and task, and the areas visited so far."""
    trial, scene = playback.trial, playback.scene
    name = shortened(trial.name, width // 4, "middle")
    line = Line(f" trial {name} is " if trial.name.isdigit() else f" {name} is ", theme.muted)
    line.add(shortened(trial.task, width // 4, "middle"), theme.key).add("   ")
    if scene:
        seen = scene.frames[playback.frame]
        symbols = scene.steps.symbols[max(seen - 2000, 0) : seen]
        line.extend(visits_line(theme, width - line.width - 1, symbols))
    return [*[Line() for _ in range(height // 2)], line]


def draw_recognizers(
    playback: TrialPlayback, theme: ThemeStyles, width: int, height: int
) -> list[Line]:
    """Draw a card for each recogniser, and if there is room, early accuracy and the profile."""
    replay = playback.replay
    cards = [
        Card(
            run.spec.label,
            number,
            playback.verdict(run),
            _waiting_for(playback, run),
            _figure(playback, run),
            partial(playback.focus_on, number),
            unseen_users_text(run),
        )
        for number, run in enumerate(replay.runs)
    ]
    truth = playback.trial.task
    lines = draw_cards(theme, width - 1, height, cards, replay.tasks, truth, playback.focus)
    if height - len(lines) >= len(cards) + 2:
        lines += [Line(), *_draw_accuracy(replay, theme, width - 1)]
    if (room := height - len(lines) - 1) >= 6:
        lines += [Line(), *draw_profile(playback, theme, width - 1, room)]
    return lines


def _draw_accuracy(replay: TrialReplay, theme: ThemeStyles, width: int) -> list[Line]:
    """Each recogniser's accuracy when it has seen part of each trial."""
    names = width - _FIGURE * len(SHARES) - 2
    title = "right after this much of a trial" if names > 32 else "right after"
    heading = Line(" ").cell(title, names, theme.muted)
    for share in SHARES:
        heading.cell(percent(share, 0), _FIGURE, theme.muted, right=True)
    lines = [heading.pad(width).on(theme.band)]
    for number, run in enumerate(replay.runs):
        lines.append(Line(" ").cell(run.spec.label, names, theme.series(number)))
        for stage in range(len(SHARES)):
            lines[-1].cell(percent(run.accuracy(stage)), _FIGURE, theme.text, right=True)
    return lines


def unseen_users_text(run: RecognizerRun) -> str:
    """A recogniser's accuracy on unseen users, in words; empty while there is none."""
    accuracy = run.unseen_users.accuracy() if run.unseen_users else None
    return "" if accuracy is None else f"{percent(accuracy)} on unseen users"


def _waiting_for(playback: TrialPlayback, run: RecognizerRun) -> str:
    if playback.replay.error or run.error:
        return run.error or "–"
    is_cached = all(program.is_cached for program in run.spec.kind.programs)
    return "learning from the other trials…" if is_cached else "compiling (first run only)…"


def _figure(playback: TrialPlayback, run: RecognizerRun) -> str:
    replay = playback.replay
    if (accuracy := run.accuracy()) is not None:
        return f"{percent(accuracy)} right"
    has_failed = run.error or replay.error
    return "" if has_failed else f"scoring {len(run.verdicts):,}/{len(replay.trials):,}"


def draw_chart(playback: TrialPlayback, theme: ThemeStyles, width: int, height: int) -> list[Line]:
    """Plot the probability that each recogniser has given to the true task so far."""
    scene, task = playback.scene, playback.trial.task
    if not scene or height < 4:
        return []
    x, suffix = np.array(scene.frames), ""
    if scene.steps.cursor:
        x, suffix = (x - 1) * (scene.cursor.dt_ms / 1000), " s"
    curves = []
    others = [run for run in playback.replay.runs if run is not playback.run]
    rival = max(others, key=lambda run: run.accuracy() or 0, default=None)
    for number, run in enumerate(playback.replay.runs):
        verdicts = run.curves.get(playback.number, [])[: playback.frame + 1]
        y = np.array([each.probabilities.get(task, 0.0) for each in verdicts])
        emphasis = Emphasis.of(run, playback.run, rival)
        curves.append(PlotLine(x[: len(y)], y, number, emphasis, run.spec.kind.name))
    across = PlotAxis(0, x[-1] or 1, lambda at: f"{at:g}{suffix}", whole=not suffix)
    title = Line(" probability given to ", theme.muted).add(task, theme.text)
    return [title, *plot(theme, width - 1, height - 1, curves, across, (0, 1))]


def draw_profile(
    playback: TrialPlayback, theme: ThemeStyles, width: int, height: int
) -> list[Line]:
    """Where the whole trial departs from its task, beside the task it was taken for."""
    profiles, task = playback.replay.profiles, playback.trial.task
    verdicts = playback.run.verdicts.get(playback.number)
    if not profiles:
        return centred("Measuring where each task spends its time…", width, height, theme.muted)
    rival = verdicts[-1].task if verdicts and verdicts[-1].task != task else ""
    departures = profiles.departures(playback.number, rival, height)
    if not departures:
        return paragraph("No other trial has this task, to compare it with.", width, theme.muted)
    names = min(max(7, *(cell_len(each.area) for each in departures)), width // 4)
    column = min((width - names - 1) // (3 if rival else 2), 26)
    heading = Line(" ").cell("time in", names, theme.muted)
    for title in filter(None, ["this trial", f"other {task}", rival]):
        heading.cell(f" {title}", column, theme.muted)
    lines = [heading.pad(width).on(theme.band)]
    most = max(max(each.share, each.usual, each.usual_for_recognized or 0) for each in departures)
    for area, *shares in departures[: height - 1]:
        line = Line(" ").cell(area, names, theme.text, cut="middle")
        for share, style in zip(shares, [theme.accent, theme.muted, theme.muted], strict=True):
            if share is not None:
                line.cell(percent(share, 0), 5, theme.text, right=True).add(" ")
                line.meter(share / (most or 1), max(column - 6, 0), style, theme.track)
        lines.append(line)
    return lines
