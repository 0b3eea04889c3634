"""A fitted Mixer's sense of time: a third network, of the same kind as the offline one.

It reads the same features of a session. After each action it has six outputs in place of choices:
LOW, MIDDLE and HIGH, for the next time and the remaining time. Each is trained with the pinball
loss, whose best value is that quantile.

An output is a *position* among the times that followed the last action. A position is half the
time's rank and half its size, so that seconds can be told apart where months occur too.
"""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, Program, compile_all, kernel
from spa_core.predictors.algorithms.mixer.offline import training
from spa_core.predictors.algorithms.mixer.offline.algorithm import (
    ALGORITHM,
    load_network,
    save_network,
)
from spa_core.predictors.algorithms.mixer.offline.features import USAGES, note_event
from spa_core.predictors.algorithms.mixer.offline.network import (
    MOST_CHOICES,
    ROW,
    UNITS,
    Network,
    empty_network,
    improve,
    known_actions,
    new_network,
    predict,
)
from spa_core.predictors.algorithms.mixer.offline.training import Examples, score_example
from spa_core.predictors.event import ASK, NOTHING, Contexts
from spa_core.predictors.model import NO_EVENTS
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.session import push_action, recent_action
from spa_core.predictors.timing.estimates import (
    HIGH,
    LEVELS,
    LONGEST,
    LOW,
    MIDDLE,
    NEXT,
    REMAINING,
    durations_in,
    no_estimates,
)
from spa_core.predictors.timing.usual import quantiles_by_group

_OUTPUTS = 2 * len(LEVELS)
_KNOTS = (np.arange(65) + 0.5) / 65  # the levels at which each action's times are kept
_MOST_ACTIONS = 1000  # that have outputs
_MOST_MEMBERS, _PASSES = 4, 6
_DROPOUT = 0.15
_IMPORTANCE = np.array([0.5, 1.0, 0.5])  # of LOW, MIDDLE and HIGH
_TRUSTS = np.linspace(1, 0, 5)
_WIDTHS = np.linspace(0.6, 1.8, 25)
_UNUSED = MOST_CHOICES - 1  # the place of no output
_NO_SCORES = np.zeros((0, _OUTPUTS))
_TARGET = np.dtype([("position", "f4", 2), ("weight", "f4", 2)])
"""By NEXT and REMAINING: an event's true position, and how much it counts."""


class TimeNetwork(NamedTuple):
    """The trained network, and what turns its outputs into seconds."""

    network: Network
    quantiles: Array
    """By action that has outputs, NEXT or REMAINING, and _KNOTS: the times that followed it."""
    trusts: Array
    """By NEXT and REMAINING: how far MIDDLE follows the network away from the action's median."""
    widths: Array
    """By NEXT and REMAINING: what intervals are stretched by, to hold 80% of held-out times."""

    def estimates(self, sessions: Array, events: Array, ids: Array) -> Array:
        """The estimates before each event, whose slot is its index in `sessions`, which move on."""
        # Threads share the network, so each call has working memory of its own.
        blank = empty_network()
        network = self.network._replace(features=blank.features, work=blank.work)
        scores, last = np.zeros((len(events), _OUTPUTS)), np.zeros(len(events), np.int64)
        table = np.concatenate([np.zeros(1, sessions.dtype), sessions], dtype=sessions.dtype)
        ESTIMATE(network, table, events, ids, scores, last)
        return self.seconds(scores, last)

    def seconds(self, scores: Array, last_actions: Array) -> Array:
        """The estimates for the outputs after these actions. There are none after NOTHING."""
        positions = np.sort(scores.reshape(-1, 2, len(LEVELS)), axis=2)
        middle = positions[:, :, MIDDLE, None]
        positions = self.trusts[:, None] * middle + self.widths[:, None] * (positions - middle)
        estimates, bounds = no_estimates(len(scores)), self.network.bounds
        for action, own in _groups(last_actions):
            for kind, quantiles in enumerate(self.quantiles[bounds[action] // _OUTPUTS]):
                if quantiles[0] >= 0:
                    found = np.interp(positions[own, kind], _positions(quantiles), quantiles)
                    estimates[own, kind] = found
        estimates[:, REMAINING] = np.maximum(estimates[:, REMAINING], estimates[:, NEXT])
        return estimates

    @property
    def nbytes(self) -> int:
        """The memory of its large parts."""
        return self.network.weights.nbytes + self.quantiles.nbytes

    def save(self) -> dict[str, Array]:
        """Its arrays for a file."""
        own = save_network(self.network) | {name: getattr(self, name) for name in self._fields[1:]}
        return {f"time.network.{name}": array for name, array in own.items()}

    @classmethod
    def load(cls, saved: Saved) -> "TimeNetwork":
        """What `save` gave."""
        network = load_network(saved, "time.network", _OUTPUTS)
        require(np.isin(np.diff(network.bounds), [0, _OUTPUTS]))
        shape = len(network.choices) // _OUTPUTS, 2, len(_KNOTS)
        quantiles = saved.floats("time.network.quantiles", shape, low=-1, high=LONGEST)
        require(quantiles.dtype == np.float64 and (np.diff(quantiles) >= 0).all())
        trusts = saved.floats("time.network.trusts", 2, high=1)
        return cls(
            network, quantiles, trusts, saved.floats("time.network.widths", 2, high=_WIDTHS[-1])
        )


def _groups(actions: Array) -> list[tuple[int, Array]]:
    """Each action but NOTHING, with its indexes."""
    order = np.argsort(actions, kind="stable")
    distinct, starts = np.unique(actions[order], return_index=True)
    groups = zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)
    return [(action, own) for action, own in groups if action != NOTHING]


def _spread(quantiles: Array) -> float:
    """About the mean error of always answering with the median."""
    return float(np.abs(quantiles - quantiles[len(quantiles) // 2]).mean())


def _positions(quantiles: Array) -> Array:
    """The positions of one action's quantiles. Both halves are about 1 from the median."""
    sizes = (quantiles - quantiles[len(quantiles) // 2]) / (_spread(quantiles) or 1)
    positions: Array = (4 * (_KNOTS - 0.5) + sizes) / 2
    return positions


# Training


def network_without_choices(events: Array, ids: Array, known: int) -> Network:
    """An offline network that predicts nothing, but has its model's sessions keep the features."""
    nothing, columns = np.zeros(0, np.int64), training.columns_of(events, ids)
    return new_network(1, nothing, nothing, nothing, np.zeros(known, np.int64), columns)


def train(
    events: Array, ids: Array, end: int, known: int, columns: Array, most_bytes: int
) -> TimeNetwork:
    """A network for whole sessions of so many `known` actions, of which END has the number `end`.

    It reads these `columns` of the `ids` of their contexts.
    """
    compile_all([training.DESCRIBE, STUDY, ESTIMATE])
    chance, most_rows = np.random.default_rng(0), most_bytes // ROW.itemsize - USAGES
    events = training.sample_of(training.shuffled(events, chance), known, len(columns))
    events["state"] = 0  # an event's state is not known yet when its time is asked
    durations, last = durations_in(events, end), np.roll(events["action"], 1)
    uses = np.bincount(last[~np.isnan(durations[:, NEXT])], minlength=known)
    most = min(_MOST_ACTIONS, most_rows // (16 * _OUTPUTS), int(np.count_nonzero(uses)))
    sizes = np.zeros(known, np.int64)
    sizes[np.argsort(-uses, kind="stable")[:most]] = _OUTPUTS
    # No session has had actions with these numbers, so no output depends on how they were used.
    outputs = np.tile(known + np.arange(_OUTPUTS), most)
    network, examples, _ = training.prepare(events, ids, outputs, sizes, columns, most_rows)
    network = network._replace(weights=network.weights[:_MOST_MEMBERS])

    usable = np.flatnonzero((sizes[last] > 0) & ~np.isnan(durations[:, NEXT]))
    targets, group = np.zeros(len(events), _TARGET), network.bounds[last[usable]] // _OUTPUTS
    quantiles = np.stack([_quantiles(each, group, most) for each in durations[usable].T], axis=1)
    targets[usable] = _targets(durations[usable], group, quantiles)
    held, scores = _train_members(network, examples, targets, usable, quantiles, chance)
    times = TimeNetwork(network, quantiles, np.ones(2), np.ones(2))
    times = times._replace(trusts=_best_trusts(times, scores, last[held], durations[held]))
    return times._replace(widths=_best_widths(times, scores, last[held], durations[held]))


def _quantiles(seconds: Array, group: Array, groups: int) -> Array:
    """By action and _KNOTS; all -1 if there are no such times."""
    is_known = ~np.isnan(seconds)
    if not is_known.any():
        return np.full((groups, len(_KNOTS)), -1.0)
    # A short and a long time are added to each action's, so that a rare one has a wide interval.
    present, usual = np.unique(group[is_known]), np.quantile(seconds[is_known], LEVELS[[LOW, HIGH]])
    seconds = np.append(seconds, np.tile(usual, len(present)))
    found = quantiles_by_group(seconds, np.append(group, present.repeat(2)), groups, _KNOTS)
    return np.maximum.accumulate(np.nan_to_num(found), axis=1)


def _targets(durations: Array, group: Array, quantiles: Array) -> Array:
    targets = np.zeros(len(durations), _TARGET)
    for number, own in _groups(group):
        for kind, known in enumerate(quantiles[number]):
            seconds, positions = durations[own, kind], _positions(known)
            # Where several quantiles are equal, such a time lies in the middle of their positions.
            highest = np.interp(seconds, known, positions)
            lowest = np.interp(-seconds, -known[::-1], positions[::-1])
            targets["position"][own, kind] = np.nan_to_num((lowest + highest) / 2)
            targets["weight"][own, kind] = _spread(known)
    # An action counts for more if there is more to gain after it.
    for weights, is_known in zip(targets["weight"].T, ~np.isnan(durations.T), strict=True):
        if is_known.any():
            weights[:] = np.sqrt(weights / (weights[is_known].mean() or 1) + 0.01)
            weights /= weights[is_known].mean()
        weights[~is_known] = 0
    return targets


def _train_members(
    network: Network,
    examples: Examples,
    targets: Array,
    usable: Array,
    quantiles: Array,
    chance: np.random.Generator,
) -> tuple[Array, Array]:
    """Each leaves out some of the `usable` events. Returns those, and that member's outputs."""
    bounds = training.held_out_bounds(len(network.weights), len(targets))
    at_first = [np.interp(LEVELS, _KNOTS, _positions(each)) for own in quantiles for each in own]
    uses, scores = np.bincount(examples.rows), []
    for member, (first, end) in enumerate(pairwise(bounds)):
        weights, is_held = network.weights[member], (first <= usable) & (usable < end)
        own, held = usable[~is_held], usable[is_held]
        squares = training.initialise(weights, network, examples.items[own], uses, chance)
        weights["units"][network.choices["action_row"], 0] = 0
        weights["units"][network.choices["own_row"], 0] = np.ravel(at_first)
        masks = training.new_masks(chance, _DROPOUT)
        study = partial(STUDY, network, member, examples, targets, squares, masks)
        training.train_member(study, weights, own, _PASSES, chance)
        scores.append(np.zeros((len(held), _OUTPUTS)))
        study(held, 0, len(held), scores[-1])
    return usable[usable >= bounds[0]], np.vstack(scores)


def _best_trusts(times: TimeNetwork, scores: Array, last_actions: Array, durations: Array) -> Array:
    """The trusts with the least error on these durations. They are low if it learned noise."""
    errors = []
    for trust in _TRUSTS:
        found = times._replace(trusts=np.full(2, trust)).seconds(scores, last_actions)
        errors.append(np.nansum(abs(found[:, :, MIDDLE] - durations), axis=0))
    best: Array = _TRUSTS[np.argmin(errors, axis=0)]
    return best


def _best_widths(times: TimeNetwork, scores: Array, last_actions: Array, durations: Array) -> Array:
    """The widths at which the share of these durations that are held is nearest to 80%."""
    widths, misses = sorted(_WIDTHS, key=lambda width: abs(width - 1)), []
    wanted = (LEVELS[HIGH] - LEVELS[LOW]) * np.count_nonzero(~np.isnan(durations), axis=0)
    for width in widths:
        found = times._replace(widths=np.full(2, width)).seconds(scores, last_actions)
        is_held = (found[:, :, LOW] <= durations) & (durations <= found[:, :, HIGH])
        misses.append(abs(is_held.sum(axis=0) - wanted))
    best: Array = np.array(widths)[np.argmin(misses, axis=0)]
    return best


@kernel
def _study(
    network: Network,
    member: int,
    examples: Examples,
    targets: Array,
    squares: Array,
    masks: Array,
    order: Array,
    start: int,
    stop: int,
    scores: Array,
) -> None:
    """Train a member on `order[start:stop]`, or only fill in `scores` if that has any lines."""
    work, is_training = network.work, len(scores) == 0
    work["chances"][_UNUSED] = 0.0
    for turn in range(start, stop):
        score_example(network, member, examples, order, turn, masks, _DROPOUT * is_training)
        target = targets[order[turn]]
        for place in range(_OUTPUTS):
            kind, level = place // 3, place % 3
            is_over = work["scores"][place] > target["position"][kind]
            # `improve` takes the chance of a choice that did not win as the slope of the loss.
            slope = (int(is_over) - LEVELS[level]) * _IMPORTANCE[level]
            work["chances"][place] = slope * target["weight"][kind]
            if not is_training:
                scores[turn, place] = work["scores"][place]
        if is_training:
            pace = 1 - turn / len(order)
            improve(work, network.weights[member], squares, network.choices, _UNUSED, pace)


@kernel
def _estimate(
    network: Network, sessions: Array, events: Array, ids: Array, scores: Array, last: Array
) -> None:
    """Fill in the outputs before each event, and the action that they follow, if it has any.

    The first of `sessions` is empty, and slots count from the second.
    """
    work = network.work
    for at in range(len(events)):
        event = events[at]
        slot = event["session"] + 1
        if event["opens"]:
            slot = 0 if event["mode"] == ASK else slot
            sessions[slot] = sessions[0]
        session = sessions[slot]
        predict(network, session, 0)
        last[at] = recent_action(session, 0) if work["choice_count"] else NOTHING
        for place in range(work["choice_count"]):
            scores[at, place] = work["scores"][place] / len(network.weights)
        if event["mode"] != ASK:
            context = ids[event["context"]]
            note_event(session, event, context, network.columns, known_actions(network))
            push_action(session, event["action"])


def _study_arguments() -> tuple[Any, ...]:
    arrays = np.zeros(0, _TARGET), np.zeros(0), np.zeros((0, UNITS), "f4"), np.zeros(0, np.int64)
    return empty_network(), 0, training.no_examples(), *arrays, 0, 0, _NO_SCORES


def _estimate_arguments() -> tuple[Any, ...]:
    events = np.zeros(0, ALGORITHM.session), NO_EVENTS, Contexts().ids
    return empty_network(), *events, _NO_SCORES, np.zeros(0, np.int64)


STUDY = Program(f"{__name__}:STUDY", _study, _study_arguments)
ESTIMATE = Program(f"{__name__}:ESTIMATE", _estimate, _estimate_arguments)
PROGRAMS = STUDY, ESTIMATE
