"""A ranker's latest prediction in words: the evidence for an action, and where votes came from."""

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.algorithms.ranker import parts
from spa_core.predictors.algorithms.ranker.parts import KINDS, RankerParts
from spa_core.predictors.algorithms.ranker.profiles import cosine, profile_of
from spa_core.predictors.inside import Bars, ContextRow, ContextTable, Inside, NamedNumber
from spa_core.predictors.model import Evidence
from spa_core.predictors.searching import events_stored
from spa_core.predictors.structures.candidates import Candidates, place_of, score_of
from spa_core.predictors.structures.network import FIRST_RANK
from spa_core.predictors.wording import Wording
from spa_core.text import counted

_LEAST_LIFT = 0.02
_VOTERS = {
    "next": "straight after {context}",
    "previous": "straight before {context}",
    "similar": "in similar sessions",
    "second_hand_voters": "near the strongest candidates",
}


def evidence(model: RankerParts, candidates: Candidates, action: int) -> list[Evidence]:
    """What speaks for an action, with shares in proportion to how much it raises its score."""
    place, score = place_of(candidates, action), score_of(candidates, action)
    if not score:
        return []
    who = int(model.votes.tallies.items[place]["subject"])
    if not who:
        return [Evidence("near this session's actions", "too few votes for the shortlist", score)]
    lifts = _lifts(model, who)
    terms = [
        Evidence(source, detail, float(lifts[list(kinds)].sum()), 1)
        for kinds, (source, detail) in _topics(model, place, action).items()
    ]
    terms = sorted((term for term in terms if term.share > _LEAST_LIFT), key=lambda t: -t.share)
    total = sum(term.share for term in terms)
    terms = [term._replace(share=score * term.share / total) for term in terms]
    return terms or [Evidence("on the shortlist", "nothing sets it apart from the others", score)]


def _topics(model: RankerParts, place: int, action: int) -> dict[tuple[int, ...], tuple[str, str]]:
    """By their kinds of feature: what is true of a candidate, as a source and a detail."""
    tally, own = model.votes.tallies.items[place], profile_of(model.profiles, model.history, action)
    closeness = cosine(model.profiles, own["vector"], model.profiles.status["session"])
    ago = int(model.profiles.status["clock"] - own["clock"]) + 1
    uses = f"{counted(int(own['uses']), 'use')}, the latest {counted(ago, 'event')} ago"
    topics: dict[tuple[int, ...], tuple[str, str]] = {}
    topics[parts.POPULARITY, parts.HABITS, parts.LAST_USE] = "its popularity", uses
    if closeness > 0:
        topics[parts.CLOSENESS,] = "among the same actions", f"cosine {closeness:.2f}"
    if tally["beside"]:
        times = f"straight after it {counted(int(tally['next']), 'time')}"
        detail = f"{times}, and before it {counted(int(tally['previous']), 'time')}"
        topics[parts.AFTER_LAST, parts.NEAR_LAST] = "near {context}", detail
    if tally["sources"]:
        source = "near this session's actions"
        detail = f"{tally['vote'] / model.votes.status['total']:.1%} of the votes"
        topics[parts.VOTES, parts.NEAR_EARLIER, parts.SIMILAR, parts.LIFT] = source, detail
    if tally["second_hand"]:
        detail = f"near {int(tally['second_hand_voters'])} of them"
        topics[parts.SECOND_HAND, parts.SECOND_HAND_LIFT] = _VOTERS["second_hand_voters"], detail
    if place < model.votes.status["sources"]:
        source = model.votes.sources[place]
        latest = counted(int(source["age"]) + 1, "event")
        detail = f"{counted(int(source['uses']), 'time')}, the latest {latest} ago"
        topics[tuple(range(parts.OWN_USE, parts.OWN_TIMES + 1))] = "already in this session", detail
    return topics


def _lifts(model: RankerParts, who: int) -> Array:
    """By kind: what its features add to a choice's score, over those of the average choice.

    For the units that are active the network is linear, so a score is a sum over the features.
    """
    net, count = model.net, int(model.net["features"])
    subjects, kinds = net["subjects"][:count], net["kinds"][:count]
    slopes = np.einsum("kvu,u->kv", model.kinds["weights"], net["slopes"][who])
    gains = (slopes[kinds] * net["values"][:count]).sum(axis=1)
    weights = (subjects == who) - (subjects >= FIRST_RANK) / model.votes.status["shortlisted"]
    lifts = np.bincount(kinds, gains * weights, KINDS)
    lifts[parts.VOTES] += (
        net["priors"][who] - net["priors"][FIRST_RANK : net["subject_count"]].mean()
    )
    return lifts


def inside(model: RankerParts, candidates: Candidates, wording: Wording) -> Inside:
    """The strongest candidates of each kind of vote, and the network's chances."""
    size, rows = int(candidates.status["size"]), []
    listed, tallies = candidates.listed.items[:size], model.votes.tallies.items[:size]
    for name, source in _VOTERS.items():
        if total := float(tallies[name].sum()):
            followers = wording.followers(listed["action"], tallies[name].astype(float))
            context, words = wording.context(1), wording.filled(source, 1)
            rows.append(ContextRow(context=context, source=words, followers=followers, total=total))
    chances = ContextRow(
        followers=wording.followers(listed["action"], listed["score"]), total=1.0, share=1.0
    )
    title = f"the network's chances, over a shortlist of {int(model.votes.status['shortlisted'])}"
    return Inside(
        [
            ContextTable("votes from past sessions", rows, ".3g", has_shares=False),
            Bars(title, [chances], ".3f"),
        ],
        [events_stored(model.history), NamedNumber("candidates", size)],
    )
