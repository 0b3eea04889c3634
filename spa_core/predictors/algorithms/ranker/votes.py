"""The first round: past sessions vote for candidates, of which the best make the shortlist.

The session's distinct actions are its *sources*, and the first candidates. Each of a source's
latest uses votes for the actions near it, and more so if it is recent or stands among other
sources. The strongest new candidates then vote in the same way, *second-hand*, which reaches
actions that no source has ever been near. A candidate's `TALLY` sums its votes in several ways.
"""

import math
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.structures.candidates import ABSENT, Candidates, add_candidate, place_of
from spa_core.predictors.structures.history import (
    NEIGHBOUR,
    NEVER,
    History,
    find_neighbours,
    latest_position,
    times_learned,
)
from spa_core.predictors.structures.pool import Pool, Record, new_pool, record
from spa_core.predictors.structures.session import REMEMBERED, recent_action
from spa_core.predictors.structures.strongest import KEPT, keep

SHORTLIST = 100
_VOTING_SOURCES, _REACH = 12, 10
_SECOND_VOTERS, _SECOND_USES, _SECOND_REACH = 30, 16, 8
_NO_ACTION = -(1 << 40)
TINY = 1e-9

_NEAR = 1 / np.maximum(np.arange(_REACH + 1), 1)  # by distance
_NEARISH = np.sqrt(_NEAR)
_SHORT = np.round(np.arange(1, 2 * _REACH + 2) ** -0.35, 6)  # by the number of neighbours

TALLY = np.dtype(
    [
        ("vote", "f4"),  # all things considered
        ("similar", "f4"),  # by how many other sources stand near the voter
        ("similar_after", "f4"),
        ("closest", "f4"),  # the highest similarity of a voter
        ("recent", "f4"),
        ("lift", "f4"),  # with less weight for a popular source
        ("sources", "f4"),  # the weights of those that vote for it
        ("voter", "i4"),  # the latest source, or second-hand voter, that did
        # From the last action alone
        ("next", "f4"),
        ("next_of_two", "f4"),  # after the last two actions
        ("next_lately", "f4"),
        ("previous", "f4"),
        ("after", "f4"),
        ("before", "f4"),
        ("beside", "f4"),
        ("beside_lately", "f4"),
        # From the other sources
        ("after_others", "f4"),
        ("before_others", "f4"),
        ("beside_second", "f4"),  # the second source
        # Second-hand
        ("second_hand", "f4"),
        ("second_hand_near", "f4"),
        ("second_hand_lift", "f4"),
        ("second_hand_voters", "f4"),
        ("subject", "i4"),  # of the network, if it is shortlisted; otherwise 0
    ]
)
_SOURCE = np.dtype(
    [
        ("weight", "f8"),
        ("rarity", "f8"),  # what sharing it adds to a similarity
        ("age", "i8"),  # of its latest use in the session
        ("first_age", "i8"),
        ("uses", "i8"),
        ("followed_last", "i8"),  # how often it came after the last action, in the session
        ("followed_two", "i8"),
    ]
)
_STATUS = np.dtype(
    [(name, "i8") for name in ("sample", "sources", "own_session", "own_from", "shortlisted")]
    + [("total", "f8"), ("best", "f8")]
)


class Votes(NamedTuple):
    """The latest vote."""

    tallies: Pool
    """By a candidate's place."""
    blank: Array
    sources: Array
    neighbours: Array
    places: Array
    """Those of the `neighbours` among the candidates."""
    second_voters: Array
    shortlist: Array
    """A heap of the best candidates' places, with the scores that the votes gave them."""
    status: Record
    """With the sum of all scores, and the `best` of a candidate that is no source."""


def new_votes(sample: int) -> Votes:
    """Room for a vote that reads so many uses of the last action."""
    return Votes(
        new_pool(TALLY),
        np.zeros(1, TALLY),
        np.zeros(REMEMBERED, _SOURCE),
        np.zeros(2 * _REACH, NEIGHBOUR),
        np.zeros(2 * _REACH, np.uint32),
        np.zeros(_SECOND_VOTERS, KEPT),
        np.zeros(SHORTLIST, KEPT),
        record(_STATUS, sample=sample),
    )


@kernel
def vote(votes: Votes, history: History, session: Record, candidates: Candidates) -> None:
    """List the candidates with their tallies, and choose the shortlist."""
    _list_sources(votes, history, session, candidates)
    _find_own_events(votes.status, history, session)
    before_last = recent_action(session, 1) if session["length"] > 1 else _NO_ACTION
    for source in range(min(votes.status["sources"], _VOTING_SOURCES)):
        _count_uses(votes, history, candidates, source, int(np.int64(before_last)))
    size = 0
    for place in range(votes.status["sources"], candidates.status["size"]):
        size = keep(votes.second_voters, size, place, _read(votes.tallies.items[place]["vote"]))
    for voter in range(size):
        _count_second_hand(votes, history, candidates, voter)
    if candidates.status["size"] < SHORTLIST:
        _list_latest(votes, history, candidates)
    _choose_shortlist(votes, history, candidates)


@kernel
def _read(value: float) -> float:
    return float(np.float64(value))


@kernel
def _place(votes: Votes, candidates: Candidates, action: int) -> int:
    """Where an action stands among the candidates, to which it is added if need be."""
    place = place_of(candidates, action)
    if place == ABSENT:
        place = int(candidates.status["size"])
        add_candidate(candidates, action, 0.0, 0.0)
        votes.tallies.items[np.uint32(place)] = votes.blank[0]
    return place


@kernel
def _list_sources(votes: Votes, history: History, session: Record, candidates: Candidates) -> None:
    length = min(session["length"], REMEMBERED)
    for back in range(length):
        listed = candidates.status["size"]
        place = _place(votes, candidates, recent_action(session, back))
        source = votes.sources[place]
        if place == listed:
            source["age"], source["weight"] = back, 0.0
            source["uses"] = source["followed_last"] = source["followed_two"] = 0
        source["uses"], source["first_age"] = source["uses"] + 1, back
        source["weight"] += 1 / (1 + back) / source["uses"]
        if back + 1 < length and recent_action(session, back + 1) == recent_action(session, 0):
            source["followed_last"] += 1
            if back + 2 < length and recent_action(session, back + 2) == recent_action(session, 1):
                source["followed_two"] += 1
    votes.status["sources"] = candidates.status["size"]
    for place in range(votes.status["sources"]):
        uses = times_learned(history, candidates.listed.items[place]["action"])
        rarity = math.log(history.events.fill["used"] / (uses + 1) + 1) / 9
        votes.sources[place]["rarity"] = math.sqrt(votes.sources[place]["weight"]) * rarity


@kernel
def _find_own_events(status: Record, history: History, session: Record) -> None:
    """Note which stored events are the session's latest.

    They do not vote, so that a model that learns sees the same counts as one that only observes.
    """
    events, position = history.events.items, latest_position(history, session)
    status["own_session"], status["own_from"] = events[position]["session"], position
    for _ in range(min(session["length"], REMEMBERED) - 1):
        position = int(np.int64(events[position]["before"]))
        if position != NEVER:
            status["own_from"] = position


@kernel
def _list_neighbours(
    votes: Votes, history: History, candidates: Candidates, position: int, reach: int
) -> int:
    """Make candidates of the actions near another session's event, and return how many they are."""
    event, status = history.events.items[position], votes.status
    if event["session"] == status["own_session"] and position >= status["own_from"]:
        return 0
    count = find_neighbours(history, position, reach, reach, votes.neighbours)
    for each in range(count):
        votes.places[each] = _place(votes, candidates, votes.neighbours[each]["action"])
    return count


@kernel
def _similarity(votes: Votes, source: int, count: int) -> float:
    """How much the neighbours of a source's use have in common with the other sources."""
    shared, seen = 0.0, 1 << source
    for each in range(count):
        place = int(np.int64(votes.places[each]))
        if place < votes.status["sources"] and not seen >> place & 1:
            shared, seen = shared + votes.sources[place]["rarity"], seen | 1 << place
    return float(shared * _SHORT[count])


@kernel
def _count_uses(
    votes: Votes, history: History, candidates: Candidates, source: int, before_last: int
) -> None:
    events, used = history.events.items, history.events.fill["used"]
    action, weight = candidates.listed.items[source]["action"], votes.sources[source]["weight"]
    most = votes.status["sample"] // (2 + source if source else 1)  # earlier ones count for less
    read = min(times_learned(history, action), most) + 2
    share, lift, span = weight / read, weight / math.sqrt(read), used / 32 + 8
    position = history.actions.items[action]["latest"]
    for turn in range(most):
        if position == NEVER:
            break
        count = _list_neighbours(votes, history, candidates, position, _REACH)
        similarity, short = _similarity(votes, source, count), _SHORT[count]
        fresh, before = span / (span + used - position), events[position]["before"]
        strength = share * (1 + 3 * similarity) * (1 + 2 * fresh)
        for each in range(count):
            tally, step = votes.tallies.items[votes.places[each]], votes.neighbours[each]["step"]
            near, nearish = _NEAR[np.uint32(abs(step))], _NEARISH[np.uint32(abs(step))]
            after = near * (step > 0)
            tally["vote"] += strength * nearish
            tally["similar"] += weight * similarity * nearish
            tally["similar_after"] += weight * similarity * after
            tally["closest"] = max(tally["closest"], np.float32(similarity))
            tally["recent"] += share * fresh
            tally["lift"] += lift * short * short
            tally["sources"] += weight * (tally["voter"] != source + 1)
            tally["voter"] = source + 1
            if source:
                tally["after_others"] += share * after
                tally["before_others"] += share * (near - after)
                tally["beside_second"] += near * (source == 1)
                continue
            tally["after"] += after
            tally["before"] += near - after
            tally["beside"] += short
            tally["beside_lately"] += fresh * near
            if step == 1:
                earlier = events[before]["action"]
                tally["next"] += 1
                tally["next_of_two"] += before != NEVER and max(earlier, ~earlier) == before_last
                tally["next_lately"] += np.float64(1 / (turn + 1))
            elif step == -1:
                tally["previous"] += 1
        position = events[position]["earlier"]


@kernel
def _count_second_hand(votes: Votes, history: History, candidates: Candidates, voter: int) -> None:
    action = candidates.listed.items[votes.second_voters[voter]["key"]]["action"]
    uses, position = times_learned(history, action), history.actions.items[action]["latest"]
    share = votes.second_voters[voter]["score"] / (min(uses, _SECOND_USES) + 2)
    lift = share / math.sqrt(uses + 2)
    for _ in range(_SECOND_USES):
        if position == NEVER:
            break
        count = _list_neighbours(votes, history, candidates, position, _SECOND_REACH)
        for each in range(count):
            tally, step = votes.tallies.items[votes.places[each]], votes.neighbours[each]["step"]
            tally["second_hand"] += share * _SHORT[count]
            tally["second_hand_near"] += share * _NEAR[np.uint32(abs(step))]
            tally["second_hand_lift"] += lift * _SHORT[count]
            tally["second_hand_voters"] += tally["voter"] != -1 - voter
            tally["voter"] = -1 - voter
        position = history.events.items[position]["earlier"]


@kernel
def _list_latest(votes: Votes, history: History, candidates: Candidates) -> None:
    """Fill up with what anyone did lately, which is all there is at the start of a session."""
    used = history.events.fill["used"]
    for position in range(used - 1, max(used - 4 * SHORTLIST, NEVER), -1):
        action = history.events.items[position]["action"]
        if action >= 0:
            votes.tallies.items[_place(votes, candidates, action)]["vote"] += np.float32(1e-4)


@kernel
def _choose_shortlist(votes: Votes, history: History, candidates: Candidates) -> None:
    size, total, best = 0, TINY, TINY
    for place in range(candidates.status["size"]):
        tally, candidate = votes.tallies.items[place], candidates.listed.items[place]
        score = _read(tally["vote"]) + 0.6 * _read(tally["second_hand"])
        if place >= votes.status["sources"]:
            best = max(best, score)
        elif times_learned(history, candidate["action"]):
            score += 0.5 * votes.sources[place]["weight"] + 0.05
        else:
            continue  # what has only been observed is never predicted
        candidate["score"], total = score, total + score
        size = keep(votes.shortlist, size, place, score)
    votes.status["shortlisted"], votes.status["total"], votes.status["best"] = size, total, best
