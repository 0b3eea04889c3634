"""The controls for Δt and the recognisers' settings, and what the latest change did."""

from collections.abc import Callable, Sequence
from functools import partial

from spa_core.cursor.trace import INTERVALS_MS
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.questions.next_action import ACCURACY
from spa_core.tasks import Templates
from spa_core.tasks.crf.templates import PAPER_TEMPLATES
from spa_core.tasks.replay import TrialPlayback
from spa_core.tasks.validation import SHARES
from spa_core.text import percent
from tui.screens.tasks.widgets import unseen_users_text
from tui.theme import ThemeStyles
from tui.widgets.line import Line
from tui.widgets.tuner import TunerField, change_line

_INTERVALS = (*INTERVALS_MS, 2000, 5000)
_DT = Parameter("Δt", 100.0, 1, 60_000, 10, "Milliseconds between samples of the cursor.")
_ROUND_VALUES = [times * 10.0**power for power in range(-4, 5) for times in (1, 3)]
_TEMPLATES = {
    "area": "U00:%x[0,0] B",
    "pairs": "U00:%x[0,0] U01:%x[-1,0]/%x[0,0] B",
    "paper's": " ".join(PAPER_TEMPLATES.split()),
    "wide": "U00:%x[0,0] U01:%x[-5,0]/%x[0,0] U02:%x[-10,0]/%x[0,0] B",
    "edges": "U00:%x[0,0] B B01:%x[0,0]",
}


def _field(
    name: str,
    shown: str,
    help: str,
    typed: str,
    stepped: Callable[[int], str],
    change: Callable[[str, str], None],
) -> TunerField:
    """`change` takes a typed value, and what to call the setting that it replaces."""

    def enter(text: str) -> None:
        if text != typed:
            change(text, f"{name}={shown}")

    return TunerField("", name, shown, help, lambda steps: enter(stepped(steps)), enter, typed)


def _interval(playback: TrialPlayback) -> TunerField:
    shown = playback.scene.cursor.dt_ms if playback.scene else _DT.default
    dt_ms = playback.replay.folds.sampling.dt_ms or shown

    def enter(text: str, was: str) -> None:
        playback.set_interval(_DT.checked(text, "The value"), was)

    stepped = partial(_next_value, _INTERVALS, dt_ms)
    return _field("Δt", f"{dt_ms:g} ms", _DT.help, f"{dt_ms:g}", stepped, enter)


def _number(playback: TrialPlayback, run: int, parameter: Parameter) -> TunerField:
    spec = playback.replay.runs[run].spec
    value = spec.options.params[parameter.name]
    values = [each for each in _ROUND_VALUES if parameter.low <= each <= parameter.high]
    stepped = partial(_next_value, parameter.values() if parameter.is_whole else values, value)

    def enter(text: str, was: str) -> None:
        playback.set_spec(run, spec.with_param(parameter.name, text), was)

    return _field(parameter.name, f"{value:g}", parameter.help, f"{value:g}", stepped, enter)


def _templates(playback: TrialPlayback, run: int) -> TunerField:
    spec, known = playback.replay.runs[run].spec, list(_TEMPLATES.values())
    typed = " ".join(spec.options.templates.lines)
    place = known.index(typed) if typed in known else None

    def enter(text: str, was: str) -> None:
        templates = Templates("\n".join(text.split()), "Counting each word as a line")
        templates.check_columns(len(playback.trial.columns) or 1)
        playback.set_spec(run, spec.with_templates(templates), was)

    return _field(
        "templates",
        "own" if place is None else list(_TEMPLATES)[place],
        f"CRF++ templates, with spaces between: {typed}",
        typed,
        lambda steps: known[((place or 0) + steps) % len(known)],
        enter,
    )


def _next_value(values: Sequence[float], value: float, steps: int) -> str:
    onward = [each for each in values[::steps] if (each - value) * steps > 1e-12]
    return f"{onward[0] if onward else value:g}"


class TrialTuning:
    """A replay of trials, as the tuner sees it."""

    def __init__(self, playback: TrialPlayback) -> None:
        self._playback = playback

    def fields(self) -> list[TunerField]:
        """Δt, then each recogniser's settings."""
        playback = self._playback
        fields = [_interval(playback)] if playback.replay.folds.data.has_traces else []
        for number, run in enumerate(playback.replay.runs):
            own = [_number(playback, number, each) for each in run.spec.kind.parameters]
            if run.spec.kind.name == "crf":
                own.insert(1, _templates(playback, number))
            fields += [each._replace(group=run.spec.kind.name, colour=number) for each in own]
        return fields

    def changed(self) -> None:
        """Repaint the screen."""
        self._playback.changed()

    def effect_line(self, theme: ThemeStyles, width: int) -> Line:
        """The accuracy before and after the latest change, or else how it is scored."""
        playback = self._playback
        replay, before = playback.replay, playback.before
        kind, unseen = playback.run.spec.kind, unseen_users_text(playback.run)
        if before is None or before.run != playback.focus:
            early = playback.run.accuracy(SHARES.index(0.5))
            halfway = "" if early is None else f"{percent(early)} halfway through a trial"
            figures = " and ".join(filter(None, [unseen, halfway]))
            line = Line(figures and f" {kind.name} gets {figures}.", theme.text)
            for remark in f" Cross-validation: {replay.folds.method}.", f" {kind.summary}":
                if line.width + len(remark) <= width:
                    line.add(remark, theme.muted)
            return line
        line = Line(f" was {before.setting}: {kind.name} ", theme.muted)
        if (now := playback.run.accuracy()) is None:
            return line.add(replay.error or playback.run.error or "working it out…", theme.muted)
        line.extend(change_line(theme, ACCURACY, before.accuracy, now))
        return line.add(unseen and f"  {unseen}", theme.text)
