"""What the network is told about the contenders and the moment. Values are roughly within ±1."""

import math

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithms.mixer.contexts import COUNT, ELAPSED, PAUSE
from spa_core.predictors.algorithms.mixer.habits import lean_on
from spa_core.predictors.algorithms.mixer.network import (
    FIRST_FINALIST,
    KINDS,
    MOMENT,
    RUNNERS_UP,
    SOMETHING_ELSE,
    add_clue,
)
from spa_core.predictors.algorithms.mixer.rows import WHOLE
from spa_core.predictors.algorithms.mixer.scales import freshness, octaves
from spa_core.predictors.algorithms.mixer.words import word_habits, word_recency
from spa_core.predictors.structures.pool import Record

# The kinds of clue. Each context has two: a finalist's standing in it, and its own condition.
STANDING, CONDITION = 1, 1 + COUNT
(
    _PROGRESS,
    _LAST_EVENT,
    _REST,
    _UNLISTED,
    _VOTES,
    _USE,
    _RHYTHM,
    _RECORD,
    _TIME,
    _WORD_RECENCY,
    _WORD_HABITS,
) = range(CONDITION + COUNT, KINDS)


@kernel
def describe_moment(net: Record, poll: Record, history: Record, state: int) -> None:
    """Begin the clues, with those about the moment and about the contenders that are no action."""
    facts, clock, total, rest = history["facts"], history["clock"], poll["total"], poll["rest"]
    net["clues"], net["subject_count"] = 0, FIRST_FINALIST + poll["finalist_count"]
    youth, position = freshness(clock), octaves(clock - history["opened"] + 1) / 6
    add_clue(net, MOMENT, _PROGRESS, (youth, position, history["novelty"], history["success"]))
    pause, elapsed = (facts[PAUSE] + 1) / 12, (facts[ELAPSED] + 1) / 24
    moved = 1.0 * (state != history["state"])
    add_clue(net, MOMENT, _LAST_EVENT, (history["last_success"], pause, elapsed, moved))

    best, share = poll["finalist_votes"][0] / total if poll["size"] else 0.0, rest / total
    net["priors"][RUNNERS_UP] = math.log(rest) if rest > 0 else -math.inf
    add_clue(net, RUNNERS_UP, _REST, (1.0, math.log(share + 1e-4) / 4, share, best))
    add_clue(net, SOMETHING_ELSE, _UNLISTED, (1.0, math.log(total) / 4, 1 / total, best))


@kernel
def describe_finalists(
    net: Record, poll: Record, history: Record, words: Record, actions: Array, state: int
) -> None:
    clock, scale = history["clock"], math.log(poll["total"])
    for rank in range(poll["finalist_count"]):
        action, votes = actions[poll["finalists"][rank]], poll["finalist_votes"][rank]
        who = FIRST_FINALIST + rank
        prior = net["priors"][who] = math.log(votes)
        share, lead = votes / poll["total"], votes / poll["finalist_votes"][0]
        add_clue(net, who, _VOTES, (1.0, (prior - scale) / 4, share, lead))

        age, interval = clock - action["last_seen"], action["interval"]
        here = 1.0 * (action["last_seen"] >= history["opened"])
        in_session, ever = here * octaves(action["session_count"]) / 4, octaves(action["count"]) / 8
        add_clue(net, who, _USE, (freshness(age), here, in_session, ever))
        repeats, alternates, on_beat = 1.0 * (age == 1), 1.0 * (age == 2), 1.0 * (age == interval)
        add_clue(net, who, _RHYTHM, (repeats, alternates, on_beat, freshness(interval)))

        expected = action["expected"] * (action["expected_at"] == clock - 1)
        elsewhere, met = 1.0 * (action["state"] != state), expected * repeats
        add_clue(net, who, _RECORD, (elsewhere, expected - met, met, action["surplus"]))

        since = abs(history["time"] - action["time"])
        if not math.isnan(since):
            in_burst = 1.0 * (action["last_seen"] >= history["burst"])
            seconds, minutes, hours = 10 / (10 + since), 600 / (600 + since), 4e4 / (4e4 + since)
            add_clue(net, who, _TIME, (in_burst, seconds, minutes, hours))
        if words["in_use"]:
            add_clue(net, who, _WORD_RECENCY, word_recency(words, history, action))
            add_clue(net, who, _WORD_HABITS, word_habits(words, history, action))


@kernel
def describe_contexts(
    net: Record,
    habits: Record,
    poll: Record,
    clock: int,
    heads: Array,
    slots: Array,
    actions: Array,
) -> None:
    """Each context's condition, and the standing of each finalist that has followed it."""
    places, found = habits["slots"], 0
    for each in range(poll["present_count"]):
        context = poll["present"][each]
        head, first = heads[poll["rows"][context]], found
        size, fresh = octaves(head["total"]), freshness(clock - head["last_seen"])
        one, fit = 1 / (head["total"] + 0.5), head["fit"] / WHOLE
        add_clue(net, MOMENT, CONDITION + int(context), (head["size"] * one, size / 8, fit, fresh))
        for place in range(head["first"], head["first"] + head["size"]):
            places[np.uint32(found)] = place
            found += int(actions[slots[np.uint32(place)]["action"]]["finalist"] >= 0)
        latest = head["first"] + head["latest"]
        for habit in range(first, found):
            slot = slots[places[habit]]
            who = FIRST_FINALIST + int(actions[slot["action"]]["finalist"])
            net["priors"][np.uint32(who)] += lean_on(habits, habit, context, who, slot)
            standing = 0.5 + (octaves(slot["count"]) - size) / 16
            share, recent = slot["count"] * one, slot["recent"] / WHOLE
            came_last = fresh * (places[habit] == latest)
            add_clue(net, who, STANDING + int(context), (standing, share, recent, came_last))
    habits["count"] = found
