"""The kernels that take a mixer through one event: propose, learn and advance."""

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithm import Algorithm
from spa_core.predictors.algorithms.mixer.online import (
    contexts,
    explaining,
    history,
    network,
    saving,
    voting,
)
from spa_core.predictors.algorithms.mixer.online.contexts import (
    ANY_COLUMN,
    EMPTY,
    LAST,
    LATE,
    MEDIUM,
    NO_KEY,
    OWNERS,
    SIZES,
)
from spa_core.predictors.algorithms.mixer.online.parts import MixerParts, empty_model
from spa_core.predictors.algorithms.mixer.online.start import START, MixerBase, layer_count
from spa_core.predictors.composer.search import PROGRAM
from spa_core.predictors.event import LEARN
from spa_core.predictors.structures.candidates import Candidates, put
from spa_core.predictors.structures.network import (
    BATCH,
    FIRST_RANK,
    RUNNERS_UP,
    SOMETHING_ELSE,
    backpropagate,
    decide,
    draw,
    finish_batch,
    note_errors,
)
from spa_core.predictors.structures.pool import Record, can_hold, record, take

YOUNG = 1024
"""For so many events, a user on a base uses the base's network and only the main contexts."""
_AFTER_LAST = contexts.personal_context(LAST)
_MERIT_FADING = 0.998
_SMALL_ERROR = 0.3
# After this many events the voting learns from one in four, which costs next to no hits.
# A draw picks them, so that no routine falls between them.
_EAGER_EVENTS = 500


@kernel
def _has_room(model: MixerParts, actions: int) -> bool:
    kinds, words, shared = model.kinds, model.words, model.base.kinds
    if kinds.fill["used"] == 0 and model.past["clock"] > YOUNG:
        if not can_hold(kinds, len(shared)):
            return False
        take(kinds, len(shared))
        for kind in range(len(shared)):
            kinds.items[kind] = shared[kind]
    if model.past["has_words"] > words.fill["used"]:
        if not can_hold(words, 1):
            return False
        take(words, 1)
    has_rows = contexts.counts_have_room(model.counts, model.columns.fill["used"])
    return has_rows & can_hold(model.actions, actions)


@kernel
def _propose(model: MixerParts, session: Record, candidates: Candidates, state: int) -> None:
    now, votes, net, actions = model.now, model.voting, model.net, model.actions.items
    place = model.states.items[np.uint32(state)]
    history.recall(now, model.past, session, actions, int(place["hash"]))
    history.choose_columns(now, session, model.columns.items)
    layers, clock = layer_count(model.base), now["clock"]
    skipped = votes["skipped"] | (LATE if layers > 1 and clock <= YOUNG else 0)
    voting.clear_votes(votes, actions)
    for layer in range(layers):
        counts = model.base.counts if layer else model.counts
        voting.find_contexts(votes, now, counts, layer, skipped)
        voting.vote(votes, now, counts, layer, actions)
    voting.choose_shortlist(votes, now, session, actions)
    network.add_global_features(net, votes, now, session)
    network.add_action_features(net, votes, now, model.words, session, actions)
    for layer in range(layers):
        counts = model.base.counts if layer else model.counts
        network.add_context_features(net, model.biases, votes, clock, counts, layer, actions)
    decide(net, model.kinds.items if model.kinds.fill["used"] else model.base.kinds)
    network.calibrate(model.calibration, net)

    # The runners-up share their chance by votes. That of something else goes to no action.
    chances = model.calibration["chances"]
    per_vote = chances[RUNNERS_UP] / votes["rest"] if votes["rest"] > 0 else 0.0
    for place in range(votes["size"]):
        number = votes["candidates"][place]
        rank, own = actions[number]["rank"], actions[number]["votes"]
        score = per_vote * own if rank < 0 else chances[FIRST_RANK + rank]
        put(candidates, place, number, score, 0.0)
    candidates.status["size"], candidates.status["total"] = votes["size"], 1.0


@kernel
def _note_outcome(now: Record, net: Record, session: Record, came: Record, event: Record) -> int:
    """Tell `now` how the prediction fared. Returns the choice that was right."""
    winner = SOMETHING_ELSE
    if came["votes"] > 0:
        winner = FIRST_RANK + came["rank"] if came["rank"] >= 0 else RUNNERS_UP
    history.note_event(now, session, came, event, net["chances"][winner] * (winner >= FIRST_RANK))
    return winner


@kernel
def _learn(model: MixerParts, session: Record, candidates: Candidates, event: Record) -> None:
    now, votes, net, actions = model.now, model.voting, model.net, model.actions.items
    number, clock = event["action"], now["clock"]
    winner = _note_outcome(now, net, session, actions[number], event)
    network.recalibrate(model.calibration, net, winner)
    note_errors(net, winner)
    if model.kinds.fill["used"]:
        backpropagate(net, model.kinds.items, _SMALL_ERROR)
        if clock % BATCH == 0:
            finish_batch(net, model.kinds.items, network.KINDS)
    if clock < _EAGER_EVENTS or draw(clock) < 0.25:
        for layer in range(layer_count(model.base)):
            counts = model.base.counts if layer else model.counts
            voting.reweigh(votes, counts, layer, actions, number)
        voting.adjust_boosts(votes, now, session, actions[number])
    network.adjust_biases(model.biases, model.counts.followers.items, net["errors"])
    for rank in range(votes["shortlisted"]):
        action = actions[votes["shortlist"][rank]]
        if action["count"]:  # nothing is kept about an action that only the base knows
            action["surplus"] = 0.85 * action["surplus"] + net["errors"][FIRST_RANK + rank] / 2
    _count(model, session, number)
    contexts.make_room(model.counts)
    history.learn_past(model.past, model.words, now, actions[number], event)


@kernel
def _count(model: MixerParts, session: Record, number: int) -> None:
    """Count the action in each personal context, and then in each column's, whose merit moves."""
    now, votes, counts = model.now, model.voting, model.counts
    rows, followers, usual = counts.rows.items, counts.followers.items, 0.0
    if session["columns"]:
        plain = rows[votes["rows"][_AFTER_LAST]]
        usual = contexts.count_of(plain, followers, number) / (plain["total"] + 0.5)
    for context in range(ANY_COLUMN + session["columns"]):
        if context < ANY_COLUMN:
            key = votes["keys"][context] if OWNERS[context] == context else NO_KEY
            row, size = int(votes["rows"][context]), SIZES[context]
        else:
            value = int(session["column_facts"][context - ANY_COLUMN])
            key, size = contexts.key_of(ANY_COLUMN, now["facts"][LAST], value, 0), MEDIUM
            row = EMPTY if key == NO_KEY else contexts.find_row(counts, key)
            column = model.columns.items[context - ANY_COLUMN]
            column["is_counted"] |= key != NO_KEY
            if row != EMPTY:
                total = int(rows[row]["total"])
                gain = (contexts.count_of(rows[row], followers, number) - total * usual) / (
                    total + 2
                )
                column["merit"] = _MERIT_FADING * column["merit"] + gain
        if key != NO_KEY:
            if row == EMPTY:
                row = contexts.add_row(counts, key, size)
            contexts.count_follower(counts, rows[np.uint32(row)], number, now["clock"])


@kernel
def _advance(model: MixerParts, session: Record, event: Record, context: Array) -> None:
    now, votes, net, actions = model.now, model.voting, model.net, model.actions.items
    if event["mode"] != LEARN:
        _note_outcome(now, net, session, actions[event["action"]], event)
    history.advance_session(session, now, model.past, actions, event)
    history.note_context(session, model.columns.items, context)
    for rank in range(history.SHORTLIST):
        is_listed = rank < votes["shortlisted"]
        session["shortlist"][rank] = actions[votes["shortlist"][rank]]["hash"] if is_listed else 0
        session["shortlist_chances"][rank] = net["chances"][FIRST_RANK + rank] if is_listed else 0.0


ALGORITHM = Algorithm(
    module=__name__,
    # Without the shipped weights, which do not fit while the features are being changed.
    example=lambda: empty_model(base=MixerBase(record(START))),
    session=history.SESSION,
    has_room=_has_room,
    propose=_propose,
    learn=_learn,
    advance=_advance,
    evidence=explaining.evidence,
    inside=explaining.inside,
    save=saving.save,
    load=saving.load,
    composer=PROGRAM,
)
