"""The controls for Δt and the recognisers' settings, and what the latest change did."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import ClassVar, NamedTuple

from textual.binding import BindingType

from spa_core.cursor.trace import INTERVALS_MS
from spa_core.errors import InputError
from spa_core.predictors.parameters import Parameter
from spa_core.tasks import Templates
from spa_core.tasks.crf import PAPER_TEMPLATES
from spa_core.text import percent
from tui.keys import key
from tui.screens.prompt import Prompt
from tui.tasks.viewing import Viewing
from tui.widgets.canvas import Canvas
from tui.widgets.line import Line

_tuning = partial(key, section="Tuning")
_INTERVALS = (*INTERVALS_MS, 2000, 5000)
_DT = Parameter("Δt", 100.0, 1, 60_000, 10, "Milliseconds between samples of the cursor.")
_RUNGS = [times * 10.0**power for power in range(-4, 5) for times in (1, 3)]
_TEMPLATES = {
    "area": "U00:%x[0,0] B",
    "pairs": "U00:%x[0,0] U01:%x[-1,0]/%x[0,0] B",
    "paper's": " ".join(PAPER_TEMPLATES.split()),
    "wide": "U00:%x[0,0] U01:%x[-5,0]/%x[0,0] U02:%x[-10,0]/%x[0,0] B",
    "edges": "U00:%x[0,0] B B01:%x[0,0]",
}


class Control(NamedTuple):
    lane: int | None
    name: str
    shown: str
    help: str
    typed: str
    """The value as it would be typed."""
    stepped: Callable[[int], str]
    enter: Callable[[str, str], None]
    """Takes a typed value, and what to call the setting that it replaces."""


def controls(viewing: Viewing) -> Iterator[Control]:
    study = viewing.study
    if study.folds.data.has_traces:
        dt_ms = study.folds.sampling.dt_ms or (
            viewing.scene.dt_ms if viewing.scene else _DT.default
        )

        def set_interval(text: str, was: str) -> None:
            viewing.set_interval(_DT.checked(text, "The value"), was)

        ladder = partial(_climbed, _INTERVALS, dt_ms)
        yield Control(None, "Δt", f"{dt_ms:g} ms", _DT.help, f"{dt_ms:g}", ladder, set_interval)
    for number, lane in enumerate(study.lanes):
        own = [_number(viewing, number, each) for each in lane.recipe.kind.parameters]
        if lane.recipe.kind.name == "crf":
            own.insert(1, _templates(viewing, number))
        yield from own


def _number(viewing: Viewing, lane: int, parameter: Parameter) -> Control:
    recipe = viewing.study.lanes[lane].recipe
    value = recipe.settings.params[parameter.name]
    rungs = [each for each in _RUNGS if parameter.low <= each <= parameter.high]
    ladder = partial(_climbed, parameter.values() if parameter.is_whole else rungs, value)

    def enter(text: str, was: str) -> None:
        viewing.set_recipe(lane, recipe.with_param(parameter.name, text), was)

    return Control(lane, parameter.name, f"{value:g}", parameter.help, f"{value:g}", ladder, enter)


def _templates(viewing: Viewing, lane: int) -> Control:
    recipe, known = viewing.study.lanes[lane].recipe, list(_TEMPLATES.values())
    typed = " ".join(recipe.settings.templates.lines)
    place = known.index(typed) if typed in known else None

    def enter(text: str, was: str) -> None:
        templates = Templates("\n".join(text.split()), "Counting each word as a line")
        templates.check_columns(len(viewing.trial.columns) or 1)
        viewing.set_recipe(lane, recipe.with_templates(templates), was)

    return Control(
        lane,
        "templates",
        "own" if place is None else list(_TEMPLATES)[place],
        f"CRF++ templates, with spaces between: {typed}",
        typed,
        lambda steps: known[((place or 0) + steps) % len(known)],
        enter,
    )


def _climbed(rungs: Sequence[float], value: float, steps: int) -> str:
    onward = [rung for rung in rungs[::steps] if (rung - value) * steps > 1e-12]
    return f"{onward[0] if onward else value:g}"


class Tuner(Canvas):
    """Tuning is a mode: it lasts while this has the focus."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _tuning("left", "step(-1)", "Lower the setting", bar="change"),
        _tuning("right", "step(1)", "Raise the setting", bar="change"),
        _tuning("tab", "choose(1)", "Next setting", bar="next setting"),
        _tuning("shift+tab", "choose(-1)", "Previous setting"),
        _tuning("enter", "enter", "Type an exact value, or templates", bar="type it"),
        _tuning("escape,t", "done", "Stop tuning", bar="done"),
    ]

    def __init__(self, viewing: Viewing) -> None:
        super().__init__(id="trial-tuner")
        self._viewing = viewing
        self._chosen = 0
        self._explaining = False

    @property
    def controls(self) -> list[Control]:
        return list(controls(self._viewing))

    def begin(self, number: int | None = None) -> None:
        if self.controls:
            self._chosen = self._chosen if number is None else number % len(self.controls)
            self.can_focus = self._explaining = True
            self.screen.set_focus(self)
            self.redraw()

    def action_done(self) -> None:
        self.can_focus = self._explaining = False
        self.screen.set_focus(None)
        self.redraw()

    def action_choose(self, steps: int) -> None:
        self.begin(self._chosen + steps)

    def action_step(self, steps: int) -> None:
        self._step(self._chosen, steps)

    def action_enter(self) -> None:
        control = self.controls[self._chosen]
        hint = control.help.removesuffix(f": {control.typed}")
        enter = partial(self._enter, control)
        self.app.push_screen(Prompt(control.name, hint, enter, value=control.typed))

    def _step(self, number: int, steps: int) -> None:
        self._chosen, control = number, self.controls[number]
        try:
            self._enter(control, control.stepped(steps))
        except InputError as error:
            self.notify(str(error), severity="error", markup=False)

    def _enter(self, control: Control, text: str) -> None:
        if text != control.typed:
            control.enter(text, f"{control.name}={control.shown}")
            self._explaining = False

    def draw(self, width: int, height: int) -> list[Line]:
        ink, available, tuning = self.ink, self.controls, self.screen.focused is self
        parts = []
        for number, control in enumerate(available):
            part, chosen = Line(), tuning and number == self._chosen
            if control.lane is not None and (
                not number or available[number - 1].lane != control.lane
            ):
                name = self._viewing.study.lanes[control.lane].recipe.kind.name
                part.add("│" * bool(number) + " ", ink.muted).add(
                    name, ink.series(control.lane, bold=True)
                )
            click, arrows = partial(self.begin, number), ink.key if chosen else ink.muted
            part.add(f" {control.name} ", ink.strong if chosen else ink.muted, click)
            part.add("◂", arrows, partial(self._step, number, -1))
            part.add(control.shown, ink.chip if chosen else ink.strong, click)
            parts.append(part.add("▸ ", arrows, partial(self._step, number, 1)))
        first, last = 0, self._chosen if tuning else 0
        while first < last and sum(part.width for part in parts[first : last + 1]) >= width - 1:
            first += 1
        line = Line("…" * bool(first), ink.muted)
        for part in parts[first:]:
            if line.width + part.width >= width:
                line.add("…", ink.muted)
                break
            line.extend(part)
        explained = (
            Line(f" {available[self._chosen].help}", ink.muted) if self._explaining else None
        )
        return [line.pad(width).on(ink.band), explained or self._message()]

    def _message(self) -> Line:
        ink, viewing = self.ink, self._viewing
        study, before = viewing.study, viewing.before
        if before is None or before.lane != viewing.focus:
            return Line(
                f" {viewing.lane.recipe.kind.summary} Scored {study.folds.method}.", ink.muted
            )
        line = Line(f" was {before.setting}: {viewing.lane.recipe.kind.name} ", ink.muted)
        if (now := study.accuracy(viewing.lane)) is None:
            return line.add(study.error or viewing.lane.error or "working it out…", ink.muted)
        line.add(f"{percent(before.accuracy)} → ", ink.text).add(percent(now), ink.strong)
        if before.accuracy is not None:
            gain = round(100 * (now - before.accuracy), 1) + 0.0
            line.add(f" ({gain:+.1f})", ink.good if gain > 0 else ink.bad if gain else ink.muted)
        return line
