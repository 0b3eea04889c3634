"""A fitted Mixer: the usual one, blended with a network that was trained offline.

    blend(a) = share · network(a) + (1 − share + share · network(ANOTHER)) · counts(a)
    P(a) ∝ blend(a) ^ power

A model takes on this `Algorithm` once it has such a network. Learning further events changes the
counts and the share, but not the network.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, compile_all, kernel
from spa_core.predictors.algorithm import Memory
from spa_core.predictors.algorithms.mixer.offline.features import (
    COLUMN,
    COLUMNS,
    COUNTED,
    DEPTH,
    LARGEST_VALUE,
    MOST_COUNT,
    SESSION_FIELDS,
    TOPIC,
    TOPICS,
    USAGES,
    note_event,
)
from spa_core.predictors.algorithms.mixer.offline.network import (
    ANOTHER,
    LEAST_SHARE,
    MOST_CHOICES,
    MOST_MEMBERS,
    UNITS,
    Network,
    empty_network,
    known_actions,
    new_network,
    predict,
)
from spa_core.predictors.algorithms.mixer.offline.training import LEAST_EVENTS, PROGRAMS, train
from spa_core.predictors.algorithms.mixer.online import algorithm as online
from spa_core.predictors.algorithms.mixer.online.history import OWN_FIELDS
from spa_core.predictors.algorithms.mixer.online.model import OnlineModel
from spa_core.predictors.algorithms.mixer.online.parts import MixerParts
from spa_core.predictors.algorithms.mixer.online.saving import NO_TIME
from spa_core.predictors.event import LATEST_TIME, Names
from spa_core.predictors.inside import Bars, ContextRow, Inside
from spa_core.predictors.model import Evidence
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.candidates import Candidates, add_score, score_of
from spa_core.predictors.structures.pool import Record, in_use
from spa_core.predictors.structures.session import session_layout
from spa_core.predictors.wording import Wording
from spa_core.progress import Progress

_COUNTS = online.ALGORITHM
_counts_have_room, _propose_counts = _COUNTS.has_room, _COUNTS.propose
_learn_counts, _advance_counts = _COUNTS.learn, _COUNTS.advance
_SHARE_RATE = 0.02
_NAMED = 4  # topics in an explanation
_MOST_WEIGHT = 1e4


class FittedParts(NamedTuple):
    """All that a fitted mixer has learned."""

    mixer: MixerParts
    network: Network


def fit(model: OnlineModel, events: Array, names: Names, progress: Progress) -> None:
    """`Model.fit`, for a mixer that has learned nothing."""
    if len(events) >= LEAST_EVENTS:
        compile_all([_COUNTS.program, ALGORITHM.program, *PROGRAMS], progress)
    if (network := train(model, events, names, model.budget, progress)) is not None:
        attach(model, network)


def attach(model: OnlineModel, network: Network | None = None) -> None:
    """Give a mixer this network, or an empty one to load into. Its sessions end."""
    memory = Memory.new(ALGORITHM, FittedParts(model.parts, network or empty_network()))
    model.algorithm = ALGORITHM
    model._hold(memory._replace(candidates=model.memory.candidates))


@kernel
def _has_room(model: FittedParts, actions: int) -> bool:
    return _counts_have_room(model.mixer, actions)


@kernel
def _propose(model: FittedParts, session: Record, candidates: Candidates, state: int) -> None:
    network, work = model.network, model.network.work
    _propose_counts(model.mixer, session, candidates, state)
    predict(network, session, state)
    rest = _counts_part(network)
    for place in range(candidates.status["size"]):
        candidates.listed.items[place]["score"] *= rest
    for place in range(work["choice_count"]):
        action = network.choices[work["first_choice"] + place]["action"]
        if action != ANOTHER:
            add_score(candidates, action, network.blend["share"] * work["chances"][place])
    if work["choice_count"] > 0:
        _raise(candidates, network.blend["power"])


@kernel
def _raise(candidates: Candidates, power: float) -> None:
    """Raise each probability to a power, and likewise what is left for unlisted actions."""
    left, total = 1.0, 0.0
    for place in range(candidates.status["size"]):
        candidate = candidates.listed.items[place]
        left -= candidate["score"]
        candidate["score"] = math.pow(candidate["score"], power)
        total += candidate["score"]
    candidates.status["total"] = total + math.pow(max(left, 0.0), power)


@kernel
def _blend_of(network: Network, candidates: Candidates, action: int) -> float:
    """An action's probability in the latest prediction, before it was raised."""
    power = network.blend["power"] if network.work["choice_count"] > 0 else 1.0
    return math.pow(score_of(candidates, action), 1 / power)


@kernel
def _network_part(network: Network, action: int) -> float:
    """The probability that the latest prediction's network gave to an action, or to ANOTHER."""
    work = network.work
    for place in range(work["choice_count"]):
        if network.choices[work["first_choice"] + place]["action"] == action:
            return float(network.blend["share"] * work["chances"][place])
    return 0.0


@kernel
def _counts_part(network: Network) -> float:
    """The probability that the latest prediction left for the counts to divide."""
    if network.work["choice_count"] == 0:
        return 1.0
    return float(1 - network.blend["share"] + _network_part(network, ANOTHER))


@kernel
def _learn(model: FittedParts, session: Record, candidates: Candidates, event: Record) -> None:
    network, share = model.network, model.network.blend["share"]
    whole = _blend_of(network, candidates, event["action"])
    if whole > 0 and network.work["choice_count"] > 0:
        # The share moves towards the part that the network had in the right answer.
        counted = (whole - _network_part(network, event["action"])) / _counts_part(network)
        share += _SHARE_RATE * (1 - (1 - share) * counted / whole - share)
        network.blend["share"] = min(max(share, LEAST_SHARE), 1 - LEAST_SHARE)
    _learn_counts(model.mixer, session, candidates, event)


@kernel
def _advance(model: FittedParts, session: Record, event: Record, context: Array) -> None:
    _advance_counts(model.mixer, session, event, context)
    note_event(session, event, context, model.network.columns, known_actions(model.network))


# Explanations


def _evidence(model: FittedParts, candidates: Candidates, action: int) -> list[Evidence]:
    """The network's terms and the counts', largest first."""
    network, score = model.network, score_of(candidates, action)
    own = _network_part(network, action)
    if own > 0:
        own = min(own / _blend_of(network, candidates, action), 1.0)
    counted = _COUNTS.evidence(model.mixer, candidates, action)
    terms = [term._replace(share=term.share * (1 - own)) for term in counted]
    if own > 0:
        terms += _network_evidence(network, action, own * score)
    return sorted(terms, key=lambda term: -term.share)


def _inside(model: FittedParts, candidates: Candidates, wording: Wording) -> Inside:
    """The network's chances, beside the contexts that fill in the rest."""
    network, work = model.network, model.network.work
    counted = _COUNTS.inside(model.mixer, candidates, wording)
    choices = network.choices["action"][work["first_choice"] :][: work["choice_count"]]
    chances, share = work["chances"][: len(choices)], 1 - _counts_part(network)
    followers = wording.followers(choices[choices != ANOTHER], chances[choices != ANOTHER])
    row = ContextRow(followers=followers, total=1.0, share=share)
    bars = Bars(f"the network trained offline: {share:.0%} of the blend", [row], ".3f")
    return replace(counted, parts=[*counted.parts, bars])


def _network_evidence(network: Network, action: int, score: float) -> list[Evidence]:
    """The topics that speak most for the action, with shares in proportion to how much."""
    lifts = _lifts(network, action) if network.work["choice_count"] > 1 else {}
    strongest = sorted((each for each in lifts if lifts[each] > 0.05), key=lambda k: -lifts[k])
    total, terms = sum(lifts[each] for each in strongest[:_NAMED]), []
    for kind in strongest[:_NAMED]:
        place, topic = divmod(kind, COLUMN)
        source, order = TOPICS[topic // TOPIC]
        if "{column}" in source:
            source = source.replace("{column}", f"{{column {network.columns[place]}}}")
        detail = f"{math.exp(min(lifts[kind], 10)):,.1f} times the odds, from offline training"
        terms.append(Evidence(source, detail, score * lifts[kind] / total, order))
    return terms or [Evidence("after {context}", "as in offline training", score, 1)]


def _lifts(network: Network, action: int) -> dict[int, float]:
    """By topic and column: what its features add to the action's score, less to its rivals'.

    For the units that are active a member is linear, so its score is a sum over the features.
    """
    work, units = network.work, network.weights["units"]
    count, rows = int(work["choice_count"]), work["rows"][: work["row_count"]]
    choices = network.choices[work["first_choice"] :][:count]
    outputs = units[:, choices["own_row"]] + units[:, choices["action_row"]]
    outputs += units[:, work["usages"][:count]]
    is_own, inputs = choices["action"] == action, units[:, rows]
    rivals = np.where(is_own, 0, work["chances"][:count] + 1e-300)
    lead = np.einsum("c,mcu->mu", is_own - rivals / rivals.sum(), outputs) * (inputs.sum(1) > 0)
    lead[:, 0] = 0
    by_feature = np.einsum("mfu,mu->f", inputs, lead) * network.blend["sharpness"] / len(units)
    topics = in_use(network.known_features.entries)["parent"][rows - USAGES + 1] // TOPIC * TOPIC
    return {int(topic): float(by_feature[topics == topic].sum()) for topic in np.unique(topics)}


# Files


def save_network(network: Network) -> dict[str, Array]:
    """Its arrays, whose names still need a prefix."""
    features = in_use(network.known_features.entries)[1:]
    return {
        "weights": network.weights["units"].astype("f2"),
        "members": np.array(len(network.weights)),
        "kinds": features["parent"],
        "values": features["symbol"],
        "followers": network.choices["action"],
        "sizes": np.diff(network.bounds),
        "columns": network.columns,
        **{name: np.array(network.blend[name]) for name in ("sharpness", "share", "power")},
    }


def _save(model: FittedParts, sessions: Array) -> dict[str, Array]:
    own = save_network(model.network)
    for name, *_ in SESSION_FIELDS:
        own[f"sessions.{name}"] = np.nan_to_num(sessions[name], nan=NO_TIME)
    arrays = {f"offline.{name}": array for name, array in own.items()}
    return _COUNTS.save(model.mixer, sessions) | arrays


def _load(model: FittedParts, sessions: Array, saved: Saved) -> FittedParts:
    count, actions = len(sessions), len(saved.action_names)
    for name, shape in ("first_time", (count,)), ("times", (count, DEPTH)):
        times = saved.floats(f"offline.sessions.{name}", shape, low=NO_TIME, high=LATEST_TIME)
        require(times.dtype == np.float64)
        sessions[name] = np.where(abs(times) < LATEST_TIME, times, np.nan)
    for name, most in {
        "first_values": LARGEST_VALUE,
        "values": LARGEST_VALUE,
        "counted": COUNTED,
        "counted_action": max(actions - 1, 0),
        "counted_uses": MOST_COUNT,
    }.items():
        sessions[name] = saved.integers(f"offline.sessions.{name}", sessions[name].shape, high=most)
    require(sessions["counted_uses"][np.arange(COUNTED) < sessions["counted"][:, None]])
    return FittedParts(_COUNTS.load(model.mixer, sessions, saved), load_network(saved))


def load_network(saved: Saved, part: str = "offline", others: int = 0) -> Network:
    """The network under this prefix. Its choices are actions, or so many `others`."""
    columns = saved.integers(f"{part}.columns", high=len(saved.context_names) - 1)
    kinds = saved.integers(f"{part}.kinds", high=COLUMN * max(len(columns), 1) - 1)
    values = saved.integers(f"{part}.values", len(kinds), high=LARGEST_VALUE)
    sizes = saved.integers(f"{part}.sizes", high=MOST_CHOICES)
    highest = len(sizes) + others - 1
    followers = saved.integers(f"{part}.followers", sizes.sum(), low=ANOTHER, high=highest)
    require(len(columns) <= COLUMNS and len(sizes) <= len(saved.action_names))
    require(kinds % COLUMN < TOPIC * len(TOPICS))
    require(np.diff(np.sort(np.repeat(np.arange(len(sizes)), sizes) << 32 | followers + 1)))
    members = int(saved.integers(f"{part}.members", (), low=1, high=MOST_MEMBERS))
    network = new_network(members, kinds, values, followers, sizes, columns)
    shape = (*network.weights.shape, UNITS)
    network.weights["units"] = saved.floats(
        f"{part}.weights", shape, low=-_MOST_WEIGHT, high=_MOST_WEIGHT
    )
    for name in "sharpness", "power":
        network.blend[name] = saved.floats(f"{part}.{name}", (), low=0.25, high=2)
    network.blend["share"] = saved.floats(f"{part}.share", (), high=1 - LEAST_SHARE)
    return network


ALGORITHM = replace(
    _COUNTS,
    module=__name__,
    example=lambda: FittedParts(_COUNTS.example(), empty_network()),
    session=session_layout(*OWN_FIELDS, *SESSION_FIELDS),
    has_room=_has_room,
    propose=_propose,
    learn=_learn,
    advance=_advance,
    evidence=_evidence,
    inside=_inside,
    save=_save,
    load=_load,
)
