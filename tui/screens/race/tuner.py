"""The tuning controls, and under them what the latest change did."""

from functools import partial
from typing import ClassVar

from textual import events
from textual.binding import BindingType

from spa_core.text import percent
from tui.keys import key
from tui.screens.prompt import Prompt
from tui.screens.race.board import Board, BoardCanvas
from tui.screens.race.controls import Control, controls
from tui.widgets.line import Line, shortened

_tuning = partial(key, section="Tuning")


class Tuner(BoardCanvas):
    """Tuning is a mode: it lasts while this has the focus."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _tuning("left", "step(-1)", "Lower the setting", bar="change"),
        _tuning("right", "step(1)", "Raise the setting", bar="change"),
        _tuning("tab", "choose(1)", "Next setting", bar="next setting"),
        _tuning("shift+tab", "choose(-1)", "Previous setting"),
        _tuning("enter", "enter", "Type an exact value", bar="type it"),
        _tuning("escape,t", "done", "Stop tuning", bar="done"),
    ]

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self._chosen = "", False
        self._explaining = False
        self._spans: list[range] = []

    @property
    def controls(self) -> list[Control]:
        return controls(self.board.race, self.board.focus)

    @property
    def chosen(self) -> int:
        names = [(each.parameter.name, each.is_common) for each in self.controls]
        return names.index(self._chosen) if self._chosen in names else 0

    def begin(self) -> None:
        self.can_focus = self._explaining = True
        self.screen.set_focus(self)
        self.redraw()

    def action_done(self) -> None:
        self.can_focus = False
        self.screen.set_focus(None)
        self.redraw()

    def action_choose(self, steps: int) -> None:
        self._choose(self.chosen + steps)
        self._explaining = True
        self.redraw()

    def _choose(self, number: int) -> None:
        control = self.controls[number % len(self.controls)]
        self._chosen = control.parameter.name, control.is_common

    def action_step(self, steps: int) -> None:
        self._step(self.chosen, steps)

    def _step(self, number: int, steps: int) -> None:
        self._choose(number)
        self.controls[self.chosen].step(steps)
        self._explaining = False
        self.board.changed()

    def _click(self, number: int) -> None:
        self._choose(number)
        self.begin()

    def action_enter(self) -> None:
        parameter, shown, _, enter, _ = self.controls[self.chosen]
        if enter is not None:
            hint = f"{parameter.help} It is {parameter.range_text}."
            prompt = Prompt(parameter.name, hint, enter, value=shown.strip("–"))
            self._explaining = False
            self.app.push_screen(prompt, lambda _: self.board.changed())

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event.x, 1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event.x, -1)

    def _wheel(self, x: int, steps: int) -> None:
        for number, span in enumerate(self._spans):
            if x in span:
                self._step(number, steps)

    def draw(self, width: int, height: int) -> list[Line]:
        ink, view, available = self.ink, self.board.focused, self.controls
        tuning, chosen = self.screen.focused is self, self.chosen
        title = shortened(view.lane.run.predictor.title, width // 5)
        line = Line(f" {title} ", ink.series(view.lane.colour, bold=True))
        parts = [
            self._control(control, number, tuning and number == chosen, roomy=width >= 120)
            for number, control in enumerate(available)
        ]
        first_common = next(n for n, control in enumerate(available) if control.is_common)
        parts[first_common] = Line("│ all", ink.muted).extend(parts[first_common])

        first, last = 0, chosen if tuning else 0
        while (
            first < last and line.width + sum(p.width for p in parts[first : last + 1]) >= width - 1
        ):
            first += 1
        self._spans = [range(0)] * first
        if first:
            line.add("…", ink.muted)
        for part in parts[first:]:
            if line.width + part.width >= width:
                line.add("…", ink.muted)
                break
            self._spans.append(range(line.width, line.width + part.width))
            line.extend(part)
        help_text = available[chosen].parameter.help if tuning else ""
        return [line.pad(width).on(ink.band), self._message(help_text)]

    def _control(self, control: Control, number: int, chosen: bool, roomy: bool) -> Line:
        ink, gap = self.ink, " " * roomy
        name = control.parameter.name
        name = "own threshold" if name == "own" and (roomy or chosen) else name
        click, arrows = partial(self._click, number), ink.key if chosen else ink.muted
        line = Line().add(f" {name} ", ink.strong if chosen else ink.muted, click)
        line.add("◂" + gap, arrows, partial(self._step, number, -1))
        line.add(control.shown, ink.chip if chosen else ink.strong, click)
        return line.add(f"{gap}▸ ", arrows, partial(self._step, number, 1))

    def _message(self, help_text: str) -> Line:
        ink, board, view = self.ink, self.board, self.board.focused
        before = board.race.before.get(view.lane)
        if before is None or (help_text and self._explaining):
            return Line(f" {help_text or view.lane.run.predictor.summary()}", ink.muted)
        line = Line(f" was {before.setting}:", ink.muted)
        earlier = board.race.scored_before(view.lane)
        if earlier is None or view.scored is None:
            return line.add(f" {view.waiting_for or 'working it out…'}", ink.muted)
        figures = {"hit_rate": "hit rate"}
        if earlier.scoring.threshold != view.threshold:
            figures = {"accuracy": "accuracy", "applicability": "answers", **figures}
        elif earlier.scoring.top_k != view.scored.scoring.top_k:
            figures = {"top_k_hit_rate": "top-k"}
        for field, name in figures.items():
            old, new = getattr(earlier.metrics, field), getattr(view.scored.metrics, field)
            part = Line(f" {name} ", ink.muted).add(f"{percent(old)} → ", ink.text)
            part.add(percent(new), ink.strong)
            if old is not None and new is not None and (len(figures) == 1 or self.size.width > 110):
                gain = round(100 * (new - old), 1) + 0.0
                part.add(
                    f" ({gain:+.1f})", ink.good if gain > 0 else ink.bad if gain else ink.muted
                )
            if line.width + part.width <= self.size.width:
                line.extend(part).add(" ")
        return line
