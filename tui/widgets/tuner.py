"""The tuner: a line of settings, and under it a line on what the latest change did."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple, Protocol

from textual import events
from textual.binding import BindingType

from spa_core.errors import InputError
from spa_core.predictors.figures import Figure
from spa_core.text import visible
from tui.keys import key
from tui.screens.dialogs import Prompt
from tui.theme import ThemeStyles
from tui.widgets.canvas import Canvas
from tui.widgets.line import Line, shortened

_tuning = partial(key, section="Tuning")


class TunerField(NamedTuple):
    """One setting in the tuner, with its value and the ways to change it."""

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
    is_first: bool = False
    """Whether tuning starts on it. If it does on none, it starts on the leftmost."""
    is_minor: bool = False
    """Whether it is left out until tuning starts."""


class TunerSubject(Protocol):
    """What a `Tuner` tunes."""

    def fields(self) -> list[TunerField]:
        """The settings, with their present values."""

    def effect_line(self, theme: ThemeStyles, width: int) -> Line:
        """What the latest change did to the figures."""

    def changed(self) -> None:
        """Show the effect of a new value."""


class Tuner(Canvas):
    """Shows and changes the settings of a `TunerSubject`. Its keys work while it has the focus."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _tuning("left", "step(-1)", "Lower the setting", bar="change"),
        _tuning("right", "step(1)", "Raise the setting", bar="change"),
        _tuning("tab", "choose(1)", "Next setting", bar="next setting"),
        _tuning("shift+tab", "choose(-1)", "Previous setting"),
        _tuning("enter", "enter", "Type an exact value", bar="type it"),
        _tuning("escape,t", "done", "Stop tuning", bar="done"),
    ]

    def __init__(self, tuned: TunerSubject) -> None:
        super().__init__()
        self._tuned = tuned
        self._chosen = "", ""
        self._explaining = False
        self._spans: dict[range, TunerField] = {}

    @property
    def chosen(self) -> TunerField:
        """The setting that the arrow keys change."""
        fields = self._tuned.fields()
        return fields[self._place(fields)]

    def _place(self, fields: list[TunerField]) -> int:
        # Of the same name in another group, so that it stays put as the predictor changes.
        return min(
            range(len(fields)),
            key=lambda at: (
                fields[at][:2] != self._chosen,
                fields[at].name != self._chosen[1],
                not fields[at].is_first,
            ),
        )

    def begin(self, field: TunerField | None = None) -> None:
        """Take the focus, and choose `field` if one is given."""
        if self._tuned.fields():
            self._chosen = (field.group, field.name) if field else self._chosen
            self.can_focus = self._explaining = True
            self.screen.set_focus(self)
            self.redraw()

    def action_done(self) -> None:
        """Give up the focus."""
        self.can_focus = self._explaining = False
        self.screen.set_focus(None)
        self.redraw()

    def action_choose(self, steps: int) -> None:
        """Choose the next or previous setting."""
        fields = self._tuned.fields()
        self.begin(fields[(self._place(fields) + steps) % len(fields)])

    def action_step(self, steps: int) -> None:
        """Raise or lower the chosen setting."""
        self._step(self.chosen, steps)

    def action_enter(self) -> None:
        """Ask for an exact value."""
        field = self.chosen
        value = field.shown if field.typed is None else field.typed
        prompt = Prompt(field.name, field.help, field.enter, value=value)
        self.app.push_screen(prompt, lambda _: self._on_new_value())

    def _step(self, drawn: TunerField, steps: int) -> None:
        self._chosen = drawn.group, drawn.name
        try:
            self.chosen.step(steps)
        except InputError as error:
            self.notify(visible(str(error)), severity="error", markup=False)
        self._on_new_value()

    def _on_new_value(self) -> None:
        self._explaining = False
        self._tuned.changed()
        self.redraw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event.x, 1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event.x, -1)

    def _wheel(self, x: int, steps: int) -> None:
        if field := next((field for span, field in self._spans.items() if x in span), None):
            self._step(field, steps)

    def draw(self, width: int, height: int) -> list[Line]:
        theme, fields = self.theme, self._tuned.fields()
        chosen = self._place(fields) if fields and self.screen.focused is self else -1
        gap = " " if width >= 130 else ""
        has_more = chosen < 0 and any(each.is_minor for each in fields)
        fields = [each for each in fields if not (has_more and each.is_minor)]
        parts = [self._field(each, at == chosen, gap) for at, each in enumerate(fields)]

        def heading(at: int, first: int) -> Line:
            field = fields[at]
            if at > first and field.group == fields[at - 1].group:
                return Line()
            style = theme.muted if field.colour is None else theme.series(field.colour, bold=True)
            opening = "…" if first else ""
            line = Line("│" if at > first else opening, theme.muted)
            return line.add(f" {shortened(field.group, width // 5)}" if field.group else "", style)

        def length(first: int) -> int:
            return sum(heading(n, first).width + parts[n].width for n in range(first, chosen + 1))

        first = next((at for at in range(chosen) if length(at) < width), max(chosen, 0))
        line, self._spans = Line(), {}
        for at in range(first, len(fields)):
            part = heading(at, first).extend(parts[at])
            if line.width + part.width >= width:
                line.add("…", theme.muted)
                break
            self._spans[range(line.width, line.width + part.width)] = fields[at]
            line.extend(part)
        more = Line(" t", theme.key).add(" more ", theme.muted).clickable(self.begin)
        if has_more and line.width + more.width <= width:
            line.extend(more)
        line.pad(width).on(theme.band)
        if self._explaining and chosen >= 0:
            return [line, Line(f" {fields[chosen].help}", theme.muted)]
        return [line, self._tuned.effect_line(theme, width)]

    def _field(self, field: TunerField, chosen: bool, gap: str) -> Line:
        theme, click = self.theme, partial(self.begin, field)
        arrows = theme.key if chosen else theme.muted
        line = Line().add(f" {field.name} ", theme.strong if chosen else theme.muted, click)
        line.add("◂" + gap, arrows, partial(self._step, field, -1))
        line.add(field.shown, theme.chip if chosen else theme.strong, click)
        return line.add(f"{gap}▸ ", arrows, partial(self._step, field, 1))


def change_line(
    theme: ThemeStyles,
    figure: Figure,
    old: float | None,
    new: float | None,
    *,
    with_gain: bool = True,
) -> Line:
    """Such as "52.7% → 55.0% (+2.3)"."""
    figure = figure.suited_to(old)
    line = Line(f"{figure.text(old)} → ", theme.text).add(figure.text(new), theme.strong)
    if with_gain and old is not None and new is not None:
        first, second = (round(each * figure.scale, figure.places) for each in (old, new))
        change = second - first  # as the figures read
        style = theme.good if figure.merit(change) > 0 else theme.bad if change else theme.muted
        line.add(f" ({change:+.{figure.places}f})", style)
    return line
