"""The things that can be tuned: the focused predictor's own, then those common to all."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from spa_core.evaluation.trace import MAX_TOP_K
from spa_core.predictors.parameters import Parameter, Value
from spa_core.replay.race import Lane, Race

THRESHOLD = Parameter("threshold", 0.0, 0, 1, 0.05, "Every predictor answers only when this sure.")
TOP_K = Parameter("top", 3, 1, MAX_TOP_K, 1, "How many predictions are shown, and count for top-k.")
_OWN = Parameter(
    "own", 0.0, 0, 1, 0.05, "A threshold for this predictor alone; step under 0 to drop it."
)
_WARM_UP = Parameter("warm-up", 0.0, 0, 0.95, 0.05, "This first part of each user is not scored.")
_MICRO = Parameter(
    "average", 0, 0, 1, 1, "Over users: macro weighs each user equally, micro each event."
)


class Control(NamedTuple):
    parameter: Parameter
    shown: str
    step: Callable[[int], None]
    enter: Callable[[str], None] | None
    """Sets a typed value."""
    is_common: bool = False


def controls(race: Race, lane: Lane) -> list[Control]:
    predictor, scoring = lane.run.predictor, race.scoring
    found = [
        _number(each, predictor.params[each.name], partial(race.set_parameter, lane, each.name))
        for each in predictor.parameters
    ]

    def step_own(steps: int) -> None:
        dropping = steps < 0 and race.scoring_of(lane).threshold == 0
        value = _OWN.stepped(race.scoring_of(lane).threshold, steps)
        race.set_own_threshold(lane, None if dropping else value)

    def enter_own(text: str) -> None:
        race.set_own_threshold(lane, _OWN.checked(text, "threshold") if text.strip() else None)

    def step_average(steps: int) -> None:
        race.set_scoring("average", "micro" if scoring.average == "macro" else "macro")

    own = "–" if lane.threshold is None else f"{lane.threshold:g}"
    common = [
        _number(THRESHOLD, scoring.threshold, partial(race.set_scoring, "threshold")),
        _number(TOP_K, scoring.top_k, partial(race.set_scoring, "top_k")),
        _number(_WARM_UP, scoring.warmup, partial(race.set_scoring, "warmup")),
        *[Control(_MICRO, scoring.average, step_average, None)] * (len(race.users) > 1),
    ]
    found.append(Control(_OWN, own, step_own, enter_own))
    return found + [control._replace(is_common=True) for control in common]


def _number(parameter: Parameter, value: Value, change: Callable[[Value], None]) -> Control:
    return Control(
        parameter,
        f"{value:g}",
        lambda steps: change(parameter.stepped(value, steps)),
        lambda text: change(parameter.checked(text, "The value")),
    )
