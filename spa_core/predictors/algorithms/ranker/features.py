"""The network's input: what the votes, the profiles and the session say of each choice."""

import math

import numpy as np

from spa_core.compiler import kernel
from spa_core.predictors.algorithms.ranker import parts
from spa_core.predictors.algorithms.ranker.parts import RankerParts
from spa_core.predictors.algorithms.ranker.profiles import (
    FAST,
    NO_TIME,
    SLOW,
    cosine,
    faded,
    find_session_vector,
    profile_of,
)
from spa_core.predictors.algorithms.ranker.votes import TINY
from spa_core.predictors.structures.candidates import Candidates
from spa_core.predictors.structures.history import times_learned
from spa_core.predictors.structures.network import (
    FIRST_RANK,
    GLOBAL,
    RUNNERS_UP,
    SOMETHING_ELSE,
    add_feature,
)
from spa_core.predictors.structures.pool import Record
from spa_core.predictors.structures.session import REMEMBERED, recent_action, ring_place


@kernel
def describe(model: RankerParts, session: Record, candidates: Candidates) -> float:
    """Give the network its features and priors. Returns the score of the runners-up together."""
    net, votes, status = model.net, model.votes, model.votes.status
    net["features"], net["subject_count"] = 0, FIRST_RANK + status["shortlisted"]
    find_session_vector(model.profiles, model.history, session)
    rest, total = status["total"] - TINY, status["total"]
    for rank in range(status["shortlisted"]):
        place, score = votes.shortlist[rank]["key"], votes.shortlist[rank]["score"]
        who, action = FIRST_RANK + rank, candidates.listed.items[place]["action"]
        tally, prior = votes.tallies.items[place], math.log(score / total)
        tally["subject"], net["priors"][who], rest = who, prior, rest - score
        lead, sources = min(score / status["best"], 2.0), _log(tally["sources"], 2)
        _add(model, who, parts.VOTES, (1.0, prior, lead, sources))
        _describe_tally(model, who, tally, times_learned(model.history, action))
        _describe_profile(model, who, session, profile_of(model.profiles, model.history, action))
        if place < status["sources"]:
            _describe_source(model, who, session, votes.sources[place], action)
    if session["length"]:
        _describe_session(model, session)
    listed, stored = _log(candidates.status["size"], 1), _log(model.history.events.fill["used"], 1)
    is_new = 1.0 * (session["length"] == 0)
    _add(model, GLOBAL, parts.TOTALS, (_log(total, 1), _log(status["best"], 4), is_new, stored))
    rest = rest if rest > TINY else 0.0
    net["priors"][RUNNERS_UP] = math.log(rest / total) if rest > 0 else -math.inf
    net["priors"][SOMETHING_ELSE] = -1.0
    _add(model, RUNNERS_UP, parts.REST, (1.0, rest / total, listed, stored))
    _add(model, SOMETHING_ELSE, parts.UNLISTED, (1.0, _log(total, 1), listed, stored))
    return float(rest)


@kernel
def _add(
    model: RankerParts, who: int, kind: int, values: tuple[float, float, float, float]
) -> None:
    a, b, c, d = values
    scales = model.scales[kind]
    a, b = (
        (a - np.float64(scales[0, 0])) * scales[1, 0],
        (b - np.float64(scales[0, 1])) * scales[1, 1],
    )
    c, d = (
        (c - np.float64(scales[0, 2])) * scales[1, 2],
        (d - np.float64(scales[0, 3])) * scales[1, 3],
    )
    add_feature(model.net, who, kind, (a, b, c, d))


@kernel
def _log(amount: float, factor: float) -> float:
    """The logarithm of an amount that may be 0. With a high `factor`, small amounts differ more."""
    return math.log(1 + np.float64(amount) * factor)


@kernel
def _within(seconds: float, usual: float) -> float:
    """From 1 for no time at all, through a half at `usual` seconds, towards 0."""
    return usual / (usual + abs(seconds))


@kernel
def _describe_tally(model: RankerParts, who: int, tally: Record, uses: int) -> None:
    if tally["beside"] > 0:
        once, twice = _log(tally["next"], 1), _log(tally["next_of_two"], 1)
        after, lately = _log(tally["after"], 1), _log(tally["next_lately"], 8)
        _add(model, who, parts.AFTER_LAST, (once, twice, after, lately))
        previous, before = _log(tally["previous"], 1), _log(tally["before"], 1)
        beside, lately = _log(tally["beside"], 1), _log(tally["beside_lately"], 8)
        _add(model, who, parts.NEAR_LAST, (previous, before, beside, lately))
    if tally["after_others"] + tally["before_others"] > 0:
        after, before = _log(tally["after_others"], 200), _log(tally["before_others"], 200)
        _add(model, who, parts.NEAR_EARLIER, (1.0, after, before, _log(tally["beside_second"], 1)))
    if tally["closest"] > 0:
        similar, after = _log(tally["similar"], 8), _log(tally["similar_after"], 8)
        _add(model, who, parts.SIMILAR, (1.0, similar, after, _log(tally["closest"], 1)))
    # Votes for each use of the action say how much it belongs here, however popular it is.
    per_use = 1 / (uses + 2)
    if tally["sources"] > 0:
        lift, own_lift = _log(tally["lift"], 40), _log(tally["lift"], 60 * math.sqrt(per_use))
        own_vote, recent = _log(tally["vote"], 1000 * per_use), _log(tally["recent"], 500)
        _add(model, who, parts.LIFT, (lift, own_lift, own_vote, recent))
    if tally["second_hand"] > 0:
        plain, near = _log(tally["second_hand"], 100), _log(tally["second_hand_near"], 100)
        _add(
            model, who, parts.SECOND_HAND, (1.0, plain, near, _log(tally["second_hand_voters"], 1))
        )
        own, lift = _log(tally["second_hand"], 1000 * per_use), tally["second_hand_lift"]
        lifts = own, _log(lift, 1200), _log(lift, 12_000 * per_use), _log(uses, 1)
        _add(model, who, parts.SECOND_HAND_LIFT, lifts)


@kernel
def _describe_profile(model: RankerParts, who: int, session: Record, own: Record) -> None:
    profiles, uses = model.profiles, own["uses"]
    age = profiles.status["clock"] - own["clock"]
    slow, fast = _log(faded(own["slow"], age, SLOW), 1), _log(faded(own["fast"], age, FAST), 1)
    _add(model, who, parts.POPULARITY, (_log(uses, 1), slow, fast, _log(age, 1)))
    repeats, doubles = own["repeats"] / (uses + 3), own["doubles"] / (uses + 3)
    _add(model, who, parts.HABITS, (repeats, doubles, own["starts"] / (uses + 3), 3 / (uses + 3)))
    if session["length"]:
        last = profile_of(profiles, model.history, recent_action(session, 0))
        to_all = cosine(profiles, own["vector"], profiles.status["session"])
        to_last = cosine(profiles, own["vector"], last["vector"])
        high, high_last = to_all * to_all, to_last * to_last
        _add(model, who, parts.CLOSENESS, (to_all, to_last, high * high, high_last * high_last))
        now = session["times"][ring_place(session, 0)]
        if now != NO_TIME and own["time"] != NO_TIME:
            _add(model, who, parts.LAST_USE, _spans(now - own["time"], 10.0))


@kernel
def _spans(seconds: float, shortest: float) -> tuple[float, float, float, float]:
    """A length of time, on four scales from -1 to 1, each fifteen times as long as the last."""
    a, b = _within(seconds, shortest), _within(seconds, 15 * shortest)
    c, d = _within(seconds, 225 * shortest), _within(seconds, 3375 * shortest)
    return 2 * a - 1, 2 * b - 1, 2 * c - 1, 2 * d - 1


@kernel
def _describe_source(
    model: RankerParts, who: int, session: Record, source: Record, action: int
) -> None:
    age, own = source["age"], profile_of(model.profiles, model.history, action)
    is_last, is_second = 1.0 * (age == 0), 1.0 * (age == 1)
    _add(model, who, parts.OWN_USE, (1.0, _log(source["uses"] - 1, 1), 1 / (1 + age), is_last))
    is_first = 1.0 * (source["first_age"] == session["length"] - 1)
    once, twice = _log(source["followed_last"], 1), _log(source["followed_two"], 1)
    _add(model, who, parts.OWN_PATTERN, (is_second, is_first, once, twice))
    repeats, doubles = own["repeats"] / (own["uses"] + 3), own["doubles"] / (own["uses"] + 3)
    _add(model, who, parts.OWN_HABITS, (repeats, doubles, float(source["weight"]), _log(age, 1)))
    times = session["times"]
    then, now = times[ring_place(session, age)], times[ring_place(session, 0)]
    if age > 0 and then != NO_TIME and now != NO_TIME:
        # How long the visitor stayed on it, and how long ago that was.
        stayed, ago = times[ring_place(session, age - 1)] - then, now - then
        short, long, recent, today = _spans(stayed, 8.0)[:2] + _spans(ago, 60.0)[:2]
        _add(model, who, parts.OWN_TIMES, (2 * short, 2 * long, 2 * recent, 2 * today))


@kernel
def _describe_session(model: RankerParts, session: Record) -> None:
    votes, length, last = model.votes, session["length"], recent_action(session, 0)
    span, own = min(length, REMEMBERED), profile_of(model.profiles, model.history, last)
    variety, is_one, is_two = (
        votes.status["sources"] / span,
        1.0 * (length == 1),
        1.0 * (length == 2),
    )
    _add(model, GLOBAL, parts.SESSION_SIZE, (_log(length, 1), variety, is_one, is_two))

    run = _run_length(session, 0)
    run_before, doubles, returns = _run_length(session, run), 0, 0
    for back in range(span - 1):
        action = recent_action(session, back)
        is_double = action == recent_action(session, back + 1)
        doubles += is_double
        returns += not is_double and back + 2 < span and action == recent_action(session, back + 2)
    runs = _log(run - 1, 1), 1.0 * (run > 1), doubles / (span + 1), returns / (span + 1)
    _add(model, GLOBAL, parts.SESSION_RUNS, runs)
    is_return = run == 1 and length > 2 and last == recent_action(session, 2)
    is_shorter, is_as_long = 1.0 * (run < run_before), 1.0 * (1 < run == run_before)
    earlier = _log(votes.sources[0]["uses"] - run, 1)
    _add(model, GLOBAL, parts.SESSION_PATTERN, (earlier, is_shorter, is_as_long, 1.0 * is_return))

    before = profile_of(model.profiles, model.history, recent_action(session, min(1, length - 1)))
    turn = cosine(model.profiles, own["vector"], before["vector"])
    usual, repeats = (
        _log(votes.tallies.items[0]["beside_second"], 1),
        own["repeats"] / (own["uses"] + 3),
    )
    _add(model, GLOBAL, parts.LAST_ACTION, (_log(own["uses"], 1), repeats, usual, turn))
    then, now = session["times"][ring_place(session, 1)], session["times"][ring_place(session, 0)]
    if length > 1 and then != NO_TIME and now != NO_TIME:
        _add(model, GLOBAL, parts.SESSION_TIMES, _spans(now - then, 1.0))


@kernel
def _run_length(session: Record, back: int) -> int:
    """How many times in a row the action `back` events before the last one had come by then."""
    end, span = back, min(session["length"], REMEMBERED)
    while end < span and recent_action(session, end) == recent_action(session, back):
        end += 1
    return end - back
