"""The kernels that take a ranker through one event: propose, learn and advance."""

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithm import Algorithm
from spa_core.predictors.algorithms.ranker import explaining, saving
from spa_core.predictors.algorithms.ranker.features import describe
from spa_core.predictors.algorithms.ranker.parts import (
    KINDS,
    SESSION,
    START,
    RankerParts,
    empty_model,
)
from spa_core.predictors.algorithms.ranker.profiles import known_time, learn_profile
from spa_core.predictors.algorithms.ranker.votes import vote
from spa_core.predictors.searching import has_dropped_events
from spa_core.predictors.structures.candidates import Candidates, place_of, score_of
from spa_core.predictors.structures.history import advance_history, history_has_room, store
from spa_core.predictors.structures.network import (
    BATCH,
    RUNNERS_UP,
    SOMETHING_ELSE,
    backpropagate,
    decide,
    finish_batch,
    note_errors,
)
from spa_core.predictors.structures.pool import Record, can_hold, record
from spa_core.predictors.structures.session import ring_place

_SMALL_ERROR = 0.02  # with a long shortlist, small errors decide the order of the first twenty


@kernel
def _has_room(model: RankerParts, actions: int) -> bool:
    return (
        history_has_room(model.history, actions)
        & can_hold(model.profiles.actions, actions + 1)
        & can_hold(model.votes.tallies, actions)
    )


@kernel
def _propose(model: RankerParts, session: Record, candidates: Candidates, state: int) -> None:
    if model.history.status["only_stores"]:
        return
    vote(model.votes, model.history, session, candidates)
    rest = describe(model, session, candidates)
    decide(model.net, model.kinds)

    # The runners-up share their chance by votes. That of something else goes to no action.
    chances = model.net["chances"]
    per_vote = chances[RUNNERS_UP] / rest if rest > 0 else 0.0
    for place in range(candidates.status["size"]):
        candidate, who = candidates.listed.items[place], model.votes.tallies.items[place]["subject"]
        candidate["score"] = chances[who] if who else per_vote * candidate["score"]
    candidates.status["total"] = 1.0


@kernel
def _learn(model: RankerParts, session: Record, candidates: Candidates, event: Record) -> None:
    net, work, action = model.net, model.work, event["action"]
    if not model.history.status["only_stores"]:
        winner = SOMETHING_ELSE
        if score_of(candidates, action) > 0:
            who = model.votes.tallies.items[place_of(candidates, action)]["subject"]
            winner = who if who else RUNNERS_UP
        note_errors(net, winner)
        backpropagate(net, model.kinds, _SMALL_ERROR)
        work["practised"] += 1
        if work["practised"] % BATCH == 0:
            finish_batch(net, model.kinds, KINDS)
    if not work["only_practises"]:
        learn_profile(model.profiles, model.history, session, event)
        store(model.history, session, candidates, action)


@kernel
def _advance(model: RankerParts, session: Record, event: Record, context: Array) -> None:
    advance_history(model.history, session)
    session["times"][ring_place(session, -1)] = known_time(event)


ALGORITHM = Algorithm(
    module=__name__,
    # Without the shipped weights, which do not fit while the features are being changed.
    example=lambda: empty_model(start=record(START)),
    session=SESSION,
    has_room=_has_room,
    propose=_propose,
    learn=_learn,
    advance=_advance,
    evidence=explaining.evidence,
    inside=explaining.inside,
    save=saving.save,
    load=saving.load,
    reached_limit=has_dropped_events,
)
