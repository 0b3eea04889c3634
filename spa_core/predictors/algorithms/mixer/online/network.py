"""The second round: a small network, biases and a calibration correct the votes.

This file makes the features for the network of `structures.network`.

The network treats all actions alike, so it cannot learn that one of them is an exception. For that,
each follower of each context has a learned *bias*, which is added to the log of its votes to make
the prior.

Calibration makes the favourite right as often as its chance says. The score of something else is
raised by a *doubt*, and all scores are multiplied by a *sharpness*, which keeps the actions in
order. Both are learned, piecewise linear functions of the favourite's chance.
"""

import math

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithms.mixer.online.contexts import (
    COUNT,
    ELAPSED,
    LARGEST,
    PAUSE,
    PERSONAL,
    WHOLE,
    ContextCounts,
)
from spa_core.predictors.algorithms.mixer.online.history import (
    SHORTLIST,
    age_of,
    freshness,
    octaves,
    place_in_session,
    word_recency,
    word_shares,
)
from spa_core.predictors.structures.network import (
    FIRST_RANK,
    GLOBAL,
    OUTPUT,
    RUNNERS_UP,
    SOMETHING_ELSE,
    add_feature,
    kind_layout,
    network_layout,
)
from spa_core.predictors.structures.pool import Pool, Record
from spa_core.predictors.structures.softmax import softmax

SUBJECTS = FIRST_RANK + SHORTLIST
_UNITS = 32
_MOST_FEATURES = (SHORTLIST + 1) * (COUNT + 9)
_SIZE, _FRESH, _ONE, _LATEST = range(4)  # the columns of a network's `rows`

# The kinds of feature. Each context has two: an action's standing in it, and its own condition.
STANDING, CONDITION = 12, 13
"""Those of context 0. Context c's come 2 × c later."""
PERSONAL_KINDS, KINDS = STANDING + 2 * PERSONAL, STANDING + 2 * COUNT
FREQUENT = 48
"""So many of a base's actions have a kind each, after all the others. Users never change those."""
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
    _WORD_SHARES,
) = range(OUTPUT + 1, STANDING)

KIND = kind_layout(_UNITS)
NETWORK = network_layout(
    _UNITS, SHORTLIST, _MOST_FEATURES, KINDS + FREQUENT, ("rows", "f8", (COUNT, 4))
)
"""Its `rows` are by context: what the features of its followers need of its row."""

_MOST_BIASES = COUNT * SHORTLIST + 1
_FADING = 0.2  # as a multiple of the rate
_BIAS_SETTLING = 0.02  # a bias learns half as fast once its count is the inverse of this
_TRUST_RATE = 0.1

BIASES = np.dtype(
    [
        ("trust", "f8", PERSONAL),  # in each context's biases, from 0 to 2
        ("rate", "f8"),
        # The rest lists the biases that the latest prediction used.
        ("count", "i8"),
        ("followers", "u4", _MOST_BIASES),
        ("contexts", "u2", _MOST_BIASES),
        ("subjects", "u2", _MOST_BIASES),
    ]
)

_PIECES = 4
_FIRST_RATE, _LAST_RATE = 0.015, 0.001
_DOUBT_PACE = 3
_SETTLING = 200  # the events near a knot after which its rate is about half way down

CALIBRATION = np.dtype(
    [
        ("sharpness", "f8", _PIECES + 1),  # at each knot
        ("doubt", "f8", _PIECES + 1),
        ("experience", "f8", _PIECES + 1),
        # The rest describes the latest prediction.
        ("favourite", "i8"),
        ("piece", "i8"),
        ("along", "f8"),  # how far along that piece, from 0 to 1
        ("chances", "f8", SUBJECTS),
    ]
)


@kernel
def add_global_features(net: Record, voting: Record, now: Record, session: Record) -> None:
    """Begin the features, with the global ones and those of the choices that are no action."""
    facts, clock, total, rest = now["facts"], now["clock"], voting["total"], voting["rest"]
    net["features"], net["subject_count"] = 0, FIRST_RANK + voting["shortlisted"]
    youth, position = freshness(clock), octaves(session["length"] + 1) / 6
    add_feature(net, GLOBAL, _PROGRESS, (youth, position, now["novelty"], now["success"]))
    pause, elapsed = (facts[PAUSE] + 1) / 12, (facts[ELAPSED] + 1) / 24
    moved = 1.0 * (now["coming_state"] != now["state"])
    add_feature(net, GLOBAL, _LAST_EVENT, (now["last_success"], pause, elapsed, moved))

    best, share = voting["shortlist_votes"][0] / total if voting["size"] else 0.0, rest / total
    net["priors"][RUNNERS_UP] = math.log(rest) if rest > 0 else -math.inf
    add_feature(net, RUNNERS_UP, _REST, (1.0, math.log(share + 1e-4) / 4, share, best))
    add_feature(net, SOMETHING_ELSE, _UNLISTED, (1.0, math.log(total) / 4, 1 / total, best))


@kernel
def add_action_features(
    net: Record, voting: Record, now: Record, words: Pool, session: Record, actions: Array
) -> None:
    """Each shortlisted action's votes, its last use and its words."""
    scale = math.log(voting["total"])
    for rank in range(voting["shortlisted"]):
        number, votes = voting["shortlist"][rank], voting["shortlist_votes"][rank]
        action, who = actions[number], FIRST_RANK + rank
        prior = net["priors"][who] = math.log(votes)
        share, lead = votes / voting["total"], votes / voting["shortlist_votes"][0]
        add_feature(net, who, _VOTES, (1.0, (prior - scale) / 4, share, lead))

        age, place = age_of(now, session, action), place_in_session(now, action)
        interval, last_state, time = action["interval"], action["state"], action["time"]
        here = in_session = in_burst = 0.0
        if place >= 0:
            interval, last_state = session["use_interval"][place], session["use_state"][place]
            here, in_session = 1.0, octaves(session["use_count"][place]) / 4
            in_burst = 1.0 * (session["use_position"][place] >= session["burst"])
            time = session["use_time"][place]
        ever = octaves(action["count"]) / 8
        add_feature(net, who, _USE, (freshness(age), here, in_session, ever))
        if action["kind"]:
            is_new = 1.0 * (action["count"] == 0)
            add_feature(net, who, int(action["kind"]), (1.0, here, freshness(age), is_new))
        repeats, alternates = 1.0 * (age == 1), 1.0 * (age == 2)
        on_beat = 1.0 * (age == interval) * (age < LARGEST)
        add_feature(net, who, _RHYTHM, (repeats, alternates, on_beat, freshness(interval)))

        expected, chances = 0.0, session["shortlist_chances"]
        for before in range(SHORTLIST):
            expected += chances[before] * (session["shortlist"][before] == action["hash"])
        elsewhere, met = 1.0 * (last_state != now["coming_state"]), expected * repeats
        add_feature(net, who, _RECORD, (elsewhere, expected - met, met, action["surplus"]))

        since = abs(now["time"] - time)
        if not math.isnan(since):
            seconds, minutes, hours = 10 / (10 + since), 600 / (600 + since), 4e4 / (4e4 + since)
            add_feature(net, who, _TIME, (in_burst, seconds, minutes, hours))
        if words.fill["used"]:
            add_feature(net, who, _WORD_RECENCY, word_recency(now, words.items[0], action))
            add_feature(net, who, _WORD_SHARES, word_shares(now, words.items[0], action))


@kernel
def add_context_features(
    net: Record,
    biases: Record,
    voting: Record,
    clock: int,
    counts: ContextCounts,
    layer: int,
    actions: Array,
) -> None:
    """Each context's condition, and the standing and bias of each shortlisted follower."""
    rows, followers = counts.rows.items, counts.followers.items
    places, contexts, kept = biases["followers"], biases["contexts"], net["rows"]
    first = found = int(biases["count"]) if layer else 0
    for each in range(voting["layer_bounds"][layer], voting["layer_bounds"][layer + 1]):
        context = voting["present"][np.uint32(each)]
        row = rows[voting["rows"][context]]
        size, fresh = octaves(row["total"]), freshness(clock - row["last_seen"])
        one, fit = 1 / (row["total"] + 0.5), row["fit"] / WHOLE
        variety = row["length"] * one
        add_feature(net, GLOBAL, CONDITION + 2 * int(context), (variety, size / 8, fit, fresh))
        kept[context, _SIZE], kept[context, _FRESH], kept[context, _ONE] = size, fresh, one
        kept[context, _LATEST] = row["first"] + row["latest"]
        for place in range(row["first"], row["first"] + row["length"]):
            places[np.uint32(found)], contexts[np.uint32(found)] = place, context
            found += int(actions[followers[np.uint32(place)]["action"]]["rank"] >= 0)
    # One loop for all rows: with a loop for each, Mixer is about 7% slower.
    for index in range(first, found):
        used = np.uint32(index)
        follower, context = followers[places[used]], contexts[used]
        who = biases["subjects"][used] = np.uint32(FIRST_RANK + actions[follower["action"]]["rank"])
        standing = 0.5 + (octaves(follower["count"]) - kept[context, _SIZE]) / 16
        share, recent = follower["count"] * kept[context, _ONE], follower["recent"] / WHOLE
        came_last = kept[context, _FRESH] * (places[used] == kept[context, _LATEST])
        if layer:  # in place of a bias, a base has the share of its users who had this follower
            came_last = np.float64(follower["bias"])
        else:
            net["priors"][who] += biases["trust"][context] * np.float64(follower["bias"])
        add_feature(
            net, int(who), STANDING + 2 * int(context), (standing, share, recent, came_last)
        )
    if not layer:  # a base is never changed
        biases["count"] = found


@kernel
def adjust_biases(biases: Record, followers: Array, errors: Array) -> None:
    """Move the biases that the latest prediction used, and the trust in them, by its errors."""
    trust = biases["trust"]
    for used in range(biases["count"]):
        follower, context = followers[biases["followers"][used]], biases["contexts"][used]
        error, bias = errors[biases["subjects"][used]], np.float64(follower["bias"])
        trust[context] = min(max(trust[context] + _TRUST_RATE * error * bias, 0.0), 2.0)
        step = biases["rate"] * (error - _FADING * bias) / (1 + _BIAS_SETTLING * follower["count"])
        follower["bias"] = bias + step


@kernel
def calibrate(calibration: Record, net: Record) -> None:
    """From the network's scores to the final chances."""
    favourite, count = SOMETHING_ELSE, net["subject_count"]
    for choice in range(FIRST_RANK, count):
        if choice == FIRST_RANK or net["scores"][choice] > net["scores"][favourite]:
            favourite = choice
    position = _PIECES * net["chances"][favourite]
    piece = min(int(position), _PIECES - 1)
    along, sharpnesses, doubts = position - piece, calibration["sharpness"], calibration["doubt"]
    calibration["favourite"], calibration["piece"], calibration["along"] = favourite, piece, along
    sharpness = (1 - along) * sharpnesses[piece] + along * sharpnesses[piece + 1]
    net["scores"][SOMETHING_ELSE] += (1 - along) * doubts[piece] + along * doubts[piece + 1]
    scores, chances = net["scores"][SOMETHING_ELSE:count], calibration["chances"][SOMETHING_ELSE:]
    softmax(scores, chances, sharpness, 0.0)


@kernel
def recalibrate(calibration: Record, net: Record, winner: int) -> None:
    """A step of gradient ascent on the log chance of the favourite's winning or losing."""
    scores, chances, favourite = net["scores"], calibration["chances"], calibration["favourite"]
    if favourite == SOMETHING_ELSE:  # the shortlist was empty
        return
    mean = 0.0
    for choice in range(SOMETHING_ELSE, net["subject_count"]):
        mean += chances[choice] * scores[choice]
    surprise = (int(winner == favourite) - chances[favourite]) / max(1 - chances[favourite], 0.05)
    by_sharpness = surprise * (scores[favourite] - mean)
    by_doubt = -surprise * chances[SOMETHING_ELSE]
    for side in range(2):
        knot, part = calibration["piece"] + side, abs(1 - side - calibration["along"])
        calibration["experience"][knot] += part
        rate = _LAST_RATE + _FIRST_RATE / (1 + calibration["experience"][knot] / _SETTLING)
        sharpness = calibration["sharpness"][knot] + rate * part * by_sharpness
        calibration["sharpness"][knot] = min(max(sharpness, 0.5), 1.5)
        doubt = calibration["doubt"][knot] + _DOUBT_PACE * rate * part * by_doubt
        calibration["doubt"][knot] = min(max(doubt, -1.0), 1.0)
