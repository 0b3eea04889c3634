"""What can be tuned in a race: the settings common to all, and the focused predictor's own."""

from collections.abc import Callable
from functools import partial

from spa_core.errors import InputError
from spa_core.evaluation.scoring import Scoring
from spa_core.predictors.parameters import Parameter, Value
from spa_core.predictors.questions.next_action import ACCURACY, APPLICABILITY, TOP_K_HIT_RATE
from spa_core.predictors.trace import MAX_TOP_K
from spa_core.replay.race import Race
from spa_core.text import parse_share, share_text
from tui.screens.race.viewer import RaceViewer
from tui.theme import ThemeStyles
from tui.widgets.line import Line, fitted
from tui.widgets.tuner import TunerField, change_line

THRESHOLD = Parameter("threshold", 0.0, 0, 1, 0.05, "Every predictor answers only when this sure.")
TOP_K = Parameter("top", 3, 1, MAX_TOP_K, 1, "How many predictions are shown, and count for top-k.")
_WARM_UP = Parameter("warm-up", 0.0, 0, 0.95, 0.05, "This first part of each user is not scored.")
_TARGET = Parameter(
    "target",
    0.8,
    0.05,
    0.99,
    0.05,
    "Each predictor gets the threshold that gives this accuracy. Or type off.",
)
_OWN_HELP = "A threshold for this predictor alone. Step under 0 to follow the common one."
_ASK_HELP = "Early: right after the session's last action. Late: just before its next."
_AVERAGE_HELP = "Over users: macro weighs each user equally, micro each event."


class RaceTuning:
    """A race, as the tuner sees it."""

    def __init__(self, viewer: RaceViewer) -> None:
        self.viewer = viewer

    def changed(self) -> None:
        """Repaint the screen."""
        self.viewer.changed()

    def fields(self) -> list[TunerField]:
        """The common settings that matter most, the focused predictor's, and then the rest."""
        race, lane = self.viewer.race, self.viewer.focus
        predictor, scoring = lane.entry.predictor, race.scoring
        are_minor = predictor.tuned_first == _TARGET.name  # none of its own gains much
        own = [
            _number(
                each, predictor.params[each.name], partial(race.set_parameter, lane, each.name)
            )._replace(is_minor=are_minor or not each.searched)
            for each in predictor.parameters
        ]

        def number(field: str, parameter: Parameter) -> TunerField:
            return _number(parameter, getattr(scoring, field), partial(race.set_scoring, field))

        common = [number("top_k", TOP_K)]
        if not scoring.target_accuracy:  # which sets every threshold
            own.append(self._own_threshold())
            common.insert(0, number("threshold", THRESHOLD))
        if scoring.question_kind.has_threshold:
            common.append(target_field(race))
        rest = []
        if "warmup" not in race.fixed_settings:
            rest.append(number("warmup", _WARM_UP)._replace(is_minor=not scoring.warmup))
        if len(race.users) > 1 and "average" not in race.fixed_settings:
            enter = partial(race.set_scoring, "average")
            other = "micro" if scoring.average == "macro" else "macro"
            average = _either("average", scoring.average, other, _AVERAGE_HELP, enter)
            rest.append(average._replace(is_minor=scoring.average == Scoring.average))
        is_fixed = race.stream.has_states or scoring.question_kind.is_only_early
        if race.has_overlap and not (is_fixed or self.viewer.is_live):
            now, then = ("early", "late") if race.stream.is_early else ("late", "early")
            ask = _either("ask", now, then, _ASK_HELP, race.set_moment)
            rest.append(ask._replace(is_minor=scoring.ask is None))
        own = [each._replace(group=predictor.title, colour=lane.colour) for each in own]
        fields = common + own + rest
        first = predictor.tuned_first
        if any(each.name == first and each.needs_times for each in predictor.parameters):
            first = first if self.viewer.inputs.times else ""
        if first not in (each.name for each in fields) and predictor.parameters and not are_minor:
            first = predictor.parameters[0].name
        return [each._replace(is_first=each.name == first) for each in fields]

    def _own_threshold(self) -> TunerField:
        race, lane = self.viewer.race, self.viewer.focus

        def step(steps: int) -> None:
            now = race.scoring_of(lane).threshold
            dropping = steps < 0 and now == 0
            race.set_own_threshold(lane, None if dropping else THRESHOLD.stepped(now, steps))

        def enter(text: str) -> None:
            race.set_own_threshold(lane, THRESHOLD.checked(text, "Own") if text.strip() else None)

        typed = "" if lane.threshold is None else f"{lane.threshold:g}"
        field = TunerField("", "own threshold", typed or "–", _OWN_HELP, step, enter, typed)
        return field._replace(is_minor=not typed)

    def effect_line(self, theme: ThemeStyles, width: int) -> Line:
        """The figures before and after the latest change, or else the predictor's summary."""
        viewer, view = self.viewer, self.viewer.focused
        before = viewer.race.before.get(view.lane)
        if before is None:
            about = view.lane.run.error or view.lane.entry.predictor.summary()
            named = f"{view.label}: {about}"
            return Line(f" {fitted(width - 1, named, about)}", theme.muted)
        line = Line(f" was {before.setting}:", theme.muted)
        earlier = viewer.race.scored_before(view.lane)
        if earlier is None or view.scored is None:
            return line.add(f" {view.waiting_for or 'working it out…'}", theme.muted)
        question, headline = viewer.race.stream.question, viewer.race.scoring.headline
        if view.scored.misses_target:
            return line.add(f" {view.label} cannot reach the target so far", theme.warning)
        if earlier.misses_target:
            return line.add(f" {view.label} could not reach the target", theme.muted)
        figures = [headline]
        if not question.has_threshold and before.name in ("top_k", "threshold", "own"):
            return line.add(f" no effect on {headline.label}", theme.muted)
        if before.name == "target_accuracy":
            figures = [ACCURACY, APPLICABILITY]
        elif before.name == "top_k":
            figures = [TOP_K_HIT_RATE]
        elif not view.scored.target and earlier.scoring.threshold != view.threshold:
            figures = [ACCURACY, APPLICABILITY, headline]
        for figure in figures:
            old, new = earlier.metrics.of(figure), view.scored.metrics.of(figure)
            change = change_line(
                theme, figure, old, new, with_gain=len(figures) == 1 or width > 110
            )
            name = figure.heading.format(k="k") or figure.label
            part = Line(f" {name} ", theme.muted).extend(change)
            if line.width + part.width <= width:
                line.extend(part).add(" ")
        return line


def target_field(race: Race) -> TunerField:
    """The target accuracy. It starts at 80%, and a step under the lowest turns it off."""
    target, change = race.scoring.target_accuracy, partial(race.set_scoring, "target_accuracy")

    def step(steps: int) -> None:
        if target is None:
            change(_TARGET.default if steps > 0 else None)
        elif steps < 0 and target <= _TARGET.low:
            change(None)
        elif steps < 0 or target < _TARGET.high:
            change(_TARGET.stepped(min(max(target, _TARGET.low), _TARGET.high), steps))

    def enter(text: str) -> None:
        if text.strip().lower() in ("", "off", "none", "0", "0%"):
            change(None)
        elif 0 < (share := parse_share(text, bare_percent=True)) < 1:
            change(share)
        else:
            raise InputError("A target accuracy is over 0% and under 100%, such as 80%.")

    shown, typed = share_text(target) if target else "off", share_text(target or _TARGET.default)
    return TunerField("", _TARGET.name, shown, _TARGET.help, step, enter, typed)


def _either(name: str, now: str, other: str, help: str, enter: Callable[[str], None]) -> TunerField:
    return TunerField("", name, now, help, lambda _: enter(other), enter)


def _number(parameter: Parameter, value: Value, change: Callable[[Value], None]) -> TunerField:
    return TunerField(
        "",
        parameter.name,
        f"{value:g}",
        f"{parameter.help} ({parameter.low:g} to {parameter.high:g})",
        lambda steps: change(parameter.stepped(value, steps)),
        lambda text: change(parameter.checked(text, "Out of range")),
    )
