"""A line of settings to turn, and under it a line on what the latest change did."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

from rich.style import Style
from textual import events
from textual.binding import BindingType

from spa_core.errors import InputError
from spa_core.text import percent, visible
from tui.keys import key
from tui.screens.prompt import Prompt
from tui.theme import Ink
from tui.widgets.canvas import Canvas
from tui.widgets.line import Line

_tuning = partial(key, section="Tuning")


class Dial(NamedTuple):
    group: str
    """Whose setting it is; written before the first of a group."""
    name: str
    shown: str
    help: str
    step: Callable[[int], None]
    enter: Callable[[str], None]
    """Sets a typed value."""
    typed: str | None = None
    """The value as it would be typed, if that is not `shown`."""
    colour: int | None = None


class Dials(Canvas):
    """Tuning is a mode: it lasts while this has the focus. Subclasses say what is tuned."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _tuning("left", "step(-1)", "Lower the setting", bar="change"),
        _tuning("right", "step(1)", "Raise the setting", bar="change"),
        _tuning("tab", "choose(1)", "Next setting", bar="next setting"),
        _tuning("shift+tab", "choose(-1)", "Previous setting"),
        _tuning("enter", "enter", "Type an exact value", bar="type it"),
        _tuning("escape,t", "done", "Stop tuning", bar="done"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._chosen = "", ""
        self._explaining = False
        self._spans: dict[range, Dial] = {}

    def dials(self) -> list[Dial]:
        raise NotImplementedError

    def message(self, width: int) -> Line:
        raise NotImplementedError

    def changed(self) -> None:
        """Show the effect of a new value."""
        raise NotImplementedError

    @property
    def chosen(self) -> Dial:
        dials = self.dials()
        return dials[self._place(dials)]

    def _place(self, dials: list[Dial]) -> int:
        # Of the same name in another group, so that it stays put as the predictor changes.
        return min(
            range(len(dials)),
            key=lambda at: (dials[at][:2] != self._chosen, dials[at].name != self._chosen[1]),
        )

    def begin(self, dial: Dial | None = None) -> None:
        if self.dials():
            self._chosen = (dial.group, dial.name) if dial else self._chosen
            self.can_focus = self._explaining = True
            self.screen.set_focus(self)
            self.redraw()

    def action_done(self) -> None:
        self.can_focus = self._explaining = False
        self.screen.set_focus(None)
        self.redraw()

    def action_choose(self, steps: int) -> None:
        dials = self.dials()
        self.begin(dials[(self._place(dials) + steps) % len(dials)])

    def action_step(self, steps: int) -> None:
        self._step(self.chosen, steps)

    def action_enter(self) -> None:
        dial = self.chosen
        value = dial.shown if dial.typed is None else dial.typed
        prompt = Prompt(dial.name, dial.help, dial.enter, value=value)
        self.app.push_screen(prompt, lambda _: self._turned())

    def _step(self, drawn: Dial, steps: int) -> None:
        self._chosen = drawn.group, drawn.name
        try:
            self.chosen.step(steps)
        except InputError as error:
            self.notify(visible(str(error)), severity="error", markup=False)
        self._turned()

    def _turned(self) -> None:
        self._explaining = False
        self.changed()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event.x, 1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event.x, -1)

    def _wheel(self, x: int, steps: int) -> None:
        if dial := next((dial for span, dial in self._spans.items() if x in span), None):
            self._step(dial, steps)

    def draw(self, width: int, height: int) -> list[Line]:
        ink, dials = self.ink, self.dials()
        chosen = self._place(dials) if dials and self.screen.focused is self else -1
        parts = [
            self._dial(each, at == chosen, " " * (width >= 130)) for at, each in enumerate(dials)
        ]

        def heading(at: int, first: int) -> Line:
            dial = dials[at]
            if at > first and dial.group == dials[at - 1].group:
                return Line()
            style: Style = ink.muted if dial.colour is None else ink.series(dial.colour, bold=True)
            line = Line("│" if at > first else "…" * bool(first), ink.muted)
            return line.add(f" {dial.group[: width // 5]}" if dial.group else "", style)

        def length(first: int) -> int:
            return sum(heading(n, first).width + parts[n].width for n in range(first, chosen + 1))

        first = next((at for at in range(chosen) if length(at) < width), max(chosen, 0))
        line, self._spans = Line(), {}
        for at in range(first, len(dials)):
            part = heading(at, first).extend(parts[at])
            if line.width + part.width >= width:
                line.add("…", ink.muted)
                break
            self._spans[range(line.width, line.width + part.width)] = dials[at]
            line.extend(part)
        explaining = self._explaining and chosen >= 0
        below = Line(f" {dials[chosen].help}", ink.muted) if explaining else self.message(width)
        return [line.pad(width).on(ink.band), below]

    def _dial(self, dial: Dial, chosen: bool, gap: str) -> Line:
        ink, click = self.ink, partial(self.begin, dial)
        arrows = ink.key if chosen else ink.muted
        line = Line().add(f" {dial.name} ", ink.strong if chosen else ink.muted, click)
        line.add("◂" + gap, arrows, partial(self._step, dial, -1))
        line.add(dial.shown, ink.chip if chosen else ink.strong, click)
        return line.add(f"{gap}▸ ", arrows, partial(self._step, dial, 1))


def change_line(ink: Ink, old: float | None, new: float | None, *, with_gain: bool = True) -> Line:
    """Such as "52.7% → 55.0% (+2.3)"."""
    line = Line(f"{percent(old)} → ", ink.text).add(percent(new), ink.strong)
    if with_gain and old is not None and new is not None:
        gain = round(round(100 * new, 1) - round(100 * old, 1), 1) + 0.0  # as the figures read
        line.add(f" ({gain:+.1f})", ink.good if gain > 0 else ink.bad if gain else ink.muted)
    return line
