"""AccessRank: transitions, recency, frequency and time of day (Fitchett and Cockburn, 2012)."""

import math
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel, long_loops
from spa_core.predictors.algorithm import Algorithm, scores_inside
from spa_core.predictors.algorithms.recent import latest_saved, move_to_front
from spa_core.predictors.event import NOTHING
from spa_core.predictors.model import Evidence
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.saving import MOST_EVENTS, Saved, require
from spa_core.predictors.structures.candidates import (
    ABSENT,
    Candidates,
    add_candidate,
    place_of,
    score_of,
)
from spa_core.predictors.structures.counts import (
    ROOT,
    START,
    UNSEEN,
    Counts,
    add_context,
    child,
    count_child,
    counts_have_room,
    follower,
    load_counts,
    longer_context,
    new_counts,
    save_counts,
)
from spa_core.predictors.structures.fading import NEGLIGIBLE
from spa_core.predictors.structures.pool import (
    Pool,
    Record,
    can_hold,
    in_use,
    new_pool,
    record,
    take_up_to,
)
from spa_core.predictors.structures.session import recent_action, session_layout
from spa_core.text import counted

HOURS, DAYS = 24, 7
ENOUGH = 10
"""With fewer events than this in a time slot, the slot says nothing."""
_SLOTS = HOURS + DAYS
_TABULATED = 1024
_UNTIMED = 0  # in place of an hour of the week, which counts from 1

_USE = np.dtype([("crf", "f8"), ("root", "f8"), ("last", "i8"), ("timed", "i8")])
_STATUS = np.dtype(
    [
        ("alpha", "f8"),
        ("decay", "f8"),
        ("clock", "i8"),
        ("hour_of_week", "i8"),  # of the latest event that was learned
        # The rest describes the latest prediction.
        ("previous", "i8"),
        ("hour", "i8"),
        ("day", "i8"),
        ("by_hour", "?"),
        ("by_day", "?"),
    ]
)


class AccessRankModel(NamedTuple):
    """Transitions, and how often, how lately and when each action was used."""

    counts: Counts
    """Under the root a node per action, and under that what has followed it."""
    uses: Pool
    """By action: its w_crf just after it last came, and that to the power 1/alpha."""
    slots: Pool
    """For all actions and then for each: its events around each hour, and on each weekday."""
    latest: Array
    """The latest distinct actions, the last one first."""
    fades: Array
    boosts: Array
    status: Record


def empty_model(alpha: float = 1.0, decay: float = 0.1, reach: int = 1) -> AccessRankModel:
    """A model that has learned nothing."""
    return AccessRankModel(
        new_counts(0),
        new_pool(_USE),
        new_pool("i4", used=_SLOTS),
        np.full(reach, NOTHING, np.int32),
        0.5 ** (np.arange(_TABULATED) * decay / alpha),
        np.arange(1.0, _TABULATED + 1) ** alpha,
        record(_STATUS, alpha=alpha, decay=decay),
    )


@kernel
def _has_room(model: AccessRankModel, actions: int) -> bool:
    has_uses = can_hold(model.uses, actions) & can_hold(model.slots, (actions + 1) * _SLOTS)
    return counts_have_room(model.counts) & has_uses


@kernel
@long_loops
def _propose(model: AccessRankModel, session: Record, candidates: Candidates, state: int) -> None:
    """Every w_m has the same denominator, which is left out."""
    counts, status, reach = model.counts, model.status, len(model.latest)
    status["previous"], now = START, status["hour_of_week"]
    if session["length"] > 0:
        status["previous"] = longer_context(counts, ROOT, recent_action(session, 0))
        now = session["hour_of_week"]
    # The next event's time is not known beforehand, so the last one's stands for the present.
    status["hour"], status["day"] = (now - 1) % HOURS, (now - 1) // HOURS % DAYS
    status["by_hour"] = now != _UNTIMED and model.slots.items[status["hour"]] >= ENOUGH
    status["by_day"] = now != _UNTIMED and model.slots.items[HOURS + status["day"]] >= ENOUGH

    previous, total = counts.nodes.items[status["previous"]], 0.0
    followers = min(int(previous["size"]), reach)
    action: Any
    for step in range(followers + reach):
        if step < followers:
            node = follower(counts, previous, step)
            action, times = node["action"], node["count"]
        else:
            if model.latest[step - followers] == NOTHING:
                break
            action = np.uint32(model.latest[step - followers])
            if place_of(candidates, action) != ABSENT:
                continue
            times = _transitions(model, action) if previous["size"] > reach else 0
        score = _boost(model, times) * _faded_root(model, action) * _time_weight(model, action)
        if score >= NEGLIGIBLE:
            add_candidate(candidates, action, score, 0.0)
            total += score
    candidates.status["total"] = total


@kernel
def _transitions(model: AccessRankModel, action: int) -> int:
    node = child(model.counts, model.status["previous"], action)
    return int(model.counts.nodes.items[node]["count"])


@kernel
def _boost(model: AccessRankModel, times: int) -> float:
    if times < _TABULATED:
        return float(model.boosts[times])
    return math.pow(times + 1.0, model.status["alpha"])


@kernel
def _faded_root(model: AccessRankModel, action: int) -> float:
    """w_crf to the power 1/alpha."""
    use, status = model.uses.items[action], model.status
    age = status["clock"] - use["last"]
    if age < _TABULATED:
        return float(use["root"] * model.fades[age])
    return float(use["root"] * math.pow(0.5, age * status["decay"] / status["alpha"]))


@kernel
def _time_weight(model: AccessRankModel, action: int) -> float:
    status, timed = model.status, model.uses.items[action]["timed"]
    if timed == 0 or not (status["by_hour"] or status["by_day"]):
        return 1.0
    first, slots = (int(action) + 1) * _SLOTS, model.slots.items
    hour = slots[first + status["hour"]] * (HOURS / 3) if status["by_hour"] else float(timed)
    day = slots[first + HOURS + status["day"]] * float(DAYS) if status["by_day"] else float(timed)
    return math.sqrt(math.sqrt(max(0.8, min(1.25, hour * day / (float(timed) * timed)))))


@kernel
def _hour_of_week(time: float) -> int:
    return math.floor(time / 3600) % (HOURS * DAYS) + 1 if abs(time) < 1e15 else _UNTIMED


@kernel
def _learn(model: AccessRankModel, session: Record, candidates: Candidates, event: Record) -> None:
    counts, status, action = model.counts, model.status, event["action"]
    previous = int(status["previous"])
    if previous == UNSEEN:
        previous = add_context(counts, ROOT, recent_action(session, 0))
    count_child(counts, previous, action)
    move_to_front(model.latest, action)

    take_up_to(model.uses, action)
    status["clock"] += 1
    use = model.uses.items[action]
    use["crf"] = 1 + use["crf"] * math.pow(0.5, (status["clock"] - use["last"]) * status["decay"])
    use["root"], use["last"] = math.pow(use["crf"], 1 / status["alpha"]), status["clock"]

    now = status["hour_of_week"] = _hour_of_week(event["time"])
    if now != _UNTIMED:
        use["timed"] += 1
        own = (int(action) + 1) * _SLOTS
        take_up_to(model.slots, own + _SLOTS - 1)
        for first in (0, own):
            for near in range(now - 2, now + 1):
                model.slots.items[first + near % HOURS] += 1
            model.slots.items[first + HOURS + (now - 1) // HOURS] += 1


@kernel
def _advance(model: AccessRankModel, session: Record, event: Record, context: Array) -> None:
    session["hour_of_week"] = _hour_of_week(event["time"])


def _evidence(model: AccessRankModel, candidates: Candidates, action: int) -> list[Evidence]:
    if score_of(candidates, action) == 0:
        return []
    times = _transitions(model, action)
    root, timely = _faded_root(model, action), _time_weight(model, action)
    plain, usage = root * timely, f"weight {root:.3g} × {timely:.3g} for the time of day and week"
    raised = f"{counted(times, 'time')}, which multiplies it by {_boost(model, times):.3g}"
    return [
        Evidence("after {context}", raised, plain * (_boost(model, times) - 1), 1),
        Evidence("recent and frequent use", usage, plain),
    ]


def _save(model: AccessRankModel, sessions: Array) -> dict[str, Array]:
    uses = in_use(model.uses)
    return {
        **save_counts(model.counts),
        "uses.crf": uses["crf"],
        "uses.root": uses["root"],
        "uses.age": model.status["clock"] - uses["last"],
        "time_slots": in_use(model.slots),
        "hour_of_week": model.status["hour_of_week"],
        "sessions.hour_of_week": sessions["hour_of_week"],
    }


def _load(empty: AccessRankModel, sessions: Array, saved: Saved) -> AccessRankModel:
    age, counted_slots = saved.integers("uses.age"), saved.integers("time_slots")
    timed_actions, rest = divmod(len(counted_slots) - _SLOTS, _SLOTS)
    require(rest == 0 and 0 <= timed_actions <= len(age) <= len(saved.action_names))
    slots, uses = new_pool("i4", len(counted_slots)), new_pool(_USE, len(age))
    in_use(slots)[:], use = counted_slots, in_use(uses)
    use["crf"] = saved.floats("uses.crf", len(age), high=MOST_EVENTS)
    use["root"], use["last"] = saved.floats("uses.root", len(age), high=1e40), -age
    use["timed"][:timed_actions] = counted_slots.reshape(-1, _SLOTS)[1:, HOURS:].sum(axis=1)
    week = HOURS * DAYS
    empty.status["hour_of_week"] = saved.integers("hour_of_week", (), high=week)
    sessions["hour_of_week"] = saved.integers("sessions.hour_of_week", len(sessions), high=week)
    counts = load_counts(empty.counts, saved, has_paths=False)
    latest = latest_saved(saved, len(empty.latest))
    return empty._replace(counts=counts, uses=uses, slots=slots, latest=latest)


ALGORITHM = Algorithm(
    module=__name__,
    example=empty_model,
    session=session_layout(("hour_of_week", "i8")),
    has_room=_has_room,
    propose=_propose,
    learn=_learn,
    advance=_advance,
    evidence=_evidence,
    inside=scores_inside("use, raised by what follows {context}"),
    save=_save,
    load=_load,
)


class AccessRank(CompiledPredictor):
    """Recent and frequent actions, raised if they suit the last one or the time.

    score(a) = w_m^alpha × w_crf^(1/alpha) × w_t

    w_m = (count(last action, a) + 1) / (count(last action) + 1); w_crf = Σ over a's uses of
    2^(−decay × age); w_t = (h × d)^¼ with h × d held between 0.8 and 1.25, where h and d compare
    a's uses around this hour and on this weekday with its average.

    >>> predictor = AccessRank()
    >>> for action in "edit save build edit".split():
    ...     predictor.learn(action)
    >>> [prediction.action for prediction in predictor.predict()]
    ['save', 'edit', 'build']
    """

    name, title = "access-rank", "AccessRank"
    tuned_first = "decay"
    parameters = (
        Parameter("alpha", 1.65, 0.25, 4.0, 0.1, "Higher trusts transitions, lower recent use."),
        Parameter("decay", 0.1, 0.0, 1.0, 0.02, "A use's weight halves every 1/decay events."),
        Parameter("reach", 32, 8, 1024, 8, "How many latest actions, and followers, are scored."),
    )
    interpreting_cost = 4.0
    algorithm, empty_model = ALGORITHM, empty_model
