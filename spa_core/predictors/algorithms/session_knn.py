"""Session kNN, with the three decays of STAN (Garg, Gupta, Malhotra, Vig and Shroff, 2019)."""

import math
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithm import scores_inside
from spa_core.predictors.inside import Inside, Match, Matches
from spa_core.predictors.model import Evidence
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.searching import (
    MEMORY,
    SearchingPredictor,
    StoringModel,
    events_stored,
    searching_algorithm,
)
from spa_core.predictors.structures.candidates import (
    ABSENT,
    Candidates,
    add_candidate,
    add_score,
    place_of,
)
from spa_core.predictors.structures.history import (
    NEIGHBOUR,
    NEVER,
    History,
    find_neighbours,
    new_history,
)
from spa_core.predictors.structures.pool import Record, record
from spa_core.predictors.structures.session import REMEMBERED, recent_action
from spa_core.predictors.structures.strongest import KEPT, keep
from spa_core.predictors.wording import Wording

REACH = 15
"""Of a long session, only so many actions on either side of the shared one count."""
_SHOWN = 8  # sessions, in the inside and in an explanation
_STATUS = np.dtype([("sample", "i8"), ("half_life", "f8"), ("own_decay", "f8"), ("size", "i8")])


class NeighboursModel(NamedTuple):
    """The learned events, and the sessions that voted in the latest prediction."""

    history: History
    nearest: Array
    """A heap of the voting sessions: the position of the shared action, and the similarity."""
    neighbours: Array
    weights: Array
    """Of the session's distinct actions, the latest first. They are the first candidates."""
    nearness: Array
    """By distance from the shared action: the weight of a vote."""
    status: Record


def empty_model(
    k: int = 1,
    sample: int = 1,
    own_decay: float = 1.0,
    distance_decay: float = 1.0,
    half_life: float = 1.0,
    memory: int = 1,
) -> NeighboursModel:
    """A model that has learned nothing."""
    return NeighboursModel(
        new_history(memory),
        np.zeros(k, KEPT),
        np.zeros(2 * REACH, NEIGHBOUR),
        np.zeros(REMEMBERED),
        np.cumprod([1.0] + [distance_decay] * REACH),
        record(_STATUS, sample=sample, half_life=half_life, own_decay=own_decay),
    )


@kernel
def _propose(model: NeighboursModel, session: Record, candidates: Candidates, state: int) -> None:
    if model.history.status["only_stores"]:
        return
    weight, size, left = 1.0, 0, int(model.status["sample"])
    for back in range(min(session["length"], REMEMBERED)):
        if place_of(candidates, recent_action(session, back)) == ABSENT:
            model.weights[candidates.status["size"]] = weight
            add_candidate(candidates, recent_action(session, back), 0.0, 0.0)
        weight *= model.status["own_decay"]
    history, found, own = model.history, model.neighbours, candidates.status["size"]
    used = history.events.fill["used"]
    for place in range(own):
        position = history.actions.items[candidates.listed.items[place]["action"]]["latest"]
        # Each action may read half of what the later ones left of the sample; the last, all of it.
        for _ in range(left if place == own - 1 else (left + 1) // 2):
            if position == NEVER:
                break
            similarity = _similarity(model, candidates, position, place)
            if similarity > 0:
                fading = math.pow(0.5, (used - position) / used / model.status["half_life"])
                size = keep(model.nearest, size, position, similarity * fading)
            position, left = history.events.items[position]["earlier"], left - 1
    model.status["size"] = size
    for voter in range(size):
        at, similarity = model.nearest[voter]["key"], model.nearest[voter]["score"]
        if history.events.items[at]["action"] >= 0:
            add_score(candidates, history.events.items[at]["action"], similarity)
            candidates.status["total"] += similarity
        for each in range(find_neighbours(history, at, REACH, REACH, found)):
            vote = similarity * model.nearness[abs(found[each]["step"])]
            add_score(candidates, found[each]["action"], vote)
            candidates.status["total"] += vote


@kernel
def _similarity(model: NeighboursModel, candidates: Candidates, position: int, own: int) -> float:
    """That of the session at `position`, which has the `own`-th candidate there.

    It is 0 if the session also has a more recent candidate, or this one again later, since it is
    counted there.
    """
    found = model.neighbours
    count = find_neighbours(model.history, position, REACH, REACH, found)
    shared, seen = model.weights[own], 1 << own
    for each in range(count):
        place = place_of(candidates, found[each]["action"])
        if place != ABSENT:
            if place < own or (place == own and found[each]["step"] > 0):
                return 0.0
            shared += model.weights[place] * (~seen >> place & 1)
            seen |= 1 << place
    return float(shared / math.sqrt(count + 1))


def _voters(model: NeighboursModel) -> list[tuple[int, float, Array]]:
    """The sessions that voted, most similar first: position, similarity and actions in order."""
    voters, found = [], model.neighbours
    nearest = np.sort(model.nearest[: model.status["size"]], order=["score", "key"])[::-1]
    for position, similarity in nearest.tolist():
        count = find_neighbours(model.history, position, REACH, REACH, found)
        shared = np.array([(model.history.events.items[position]["action"], 0)], NEIGHBOUR)
        actions = np.sort(np.append(found[:count], shared), order="step")
        voters.append((position, similarity, actions))
    return voters


def _evidence(model: NeighboursModel, candidates: Candidates, action: int) -> list[Evidence]:
    terms, now = [], int(model.history.events.fill["used"])
    for position, similarity, actions in _voters(model):
        if len(steps := actions["step"][actions["action"] == action]):
            weight = float(model.nearness[abs(steps)].sum())
            source = f"a session {now - position:,} events ago"
            detail = f"similarity {similarity:.3g} × weight {weight:.3g}"
            terms.append(Evidence(source, detail, similarity * weight))
    terms.sort(key=lambda term: -term.share)
    if len(rest := terms[_SHOWN:]) > 1:
        votes = sum(term.share for term in rest)
        rest = [Evidence("in other sessions", f"{len(rest)} with weaker votes", votes)]
    return terms[:_SHOWN] + rest


def _inside(model: NeighboursModel, candidates: Candidates, wording: Wording) -> Inside:
    now, name, matches = int(model.history.events.fill["used"]), wording.names.action_name, []
    for position, _, actions in _voters(model)[:_SHOWN]:
        numbers = np.maximum(actions["action"], ~actions["action"])
        before, after = numbers[actions["step"] <= 0], numbers[actions["step"] > 0]
        lead = [(name(each), each in wording.recent) for each in before.tolist()]
        followers, previous = list(map(name, after.tolist())), model.history.events.items[position]
        label = f"{now - position:,} ago"
        matches.append(Match(label, lead, followers, position, int(previous["before"])))
    title = f"the most similar of the {int(model.status['size']):,} sessions that vote"
    votes = scores_inside("their votes")(model, candidates, wording).parts
    similar = Matches(title, wording.context(REACH), matches)
    return Inside([similar, *votes], [events_stored(model.history)])


ALGORITHM = searching_algorithm(
    module=__name__, example=empty_model, propose=_propose, evidence=_evidence, inside=_inside
)


class SessionKNN(SearchingPredictor):
    """The k past sessions that are most like this one vote for their actions.

    Similarity is the cosine of the two sessions' actions. It counts this session's later actions
    for more, and recent sessions for more. A vote counts for more near the latest shared action.

    >>> predictor = SessionKNN()
    >>> for visitor, actions in enumerate(["tent pegs", "shoes socks", "shoes laces socks"]):
    ...     for action in actions.split():
    ...         predictor.learn(action, session=visitor)
    >>> predictor.observe("shoes", session="new")
    >>> [each.action for each in predictor.predict(session="new")]
    ['shoes', 'socks', 'laces']
    """

    name, title = "session-knn", "Session kNN"
    parameters = (
        Parameter("k", 200, 10, 2000, 10, "How many sessions vote."),
        Parameter(
            "sample", 1000, 100, 20_000, 100, "How many recent sessions are compared with this one."
        ),
        Parameter(
            "own_decay", 0.6, 0.05, 1.0, 0.05, "An action's weight, against the one after it."
        ),
        Parameter(
            "distance_decay", 0.7, 0.05, 1.0, 0.05, "What each step from a shared action leaves."
        ),
        Parameter(
            "half_life", 0.5, 0.05, 5.0, 0.05, "The part of the history in which a session halves."
        ),
        MEMORY,
    )
    adjustable = tuple(each.name for each in parameters)
    interpreting_cost = 20.0
    algorithm, empty_model, model_class = ALGORITHM, empty_model, StoringModel
