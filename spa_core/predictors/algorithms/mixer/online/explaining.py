"""A mixer's latest vote in words: the evidence for an action, and the contexts by trust."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.algorithms.mixer.online.contexts import (
    BASE_SOURCES,
    COMMAND,
    CONTEXTS,
    LAST,
    PERSONAL,
    SECOND_LAST,
    WHOLE,
)
from spa_core.predictors.algorithms.mixer.online.parts import MixerParts
from spa_core.predictors.algorithms.mixer.online.start import layer_count
from spa_core.predictors.inside import ContextRow, ContextTable, Inside, NamedNumber
from spa_core.predictors.model import Evidence
from spa_core.predictors.structures.candidates import Candidates, score_of
from spa_core.predictors.structures.pool import Record, in_use
from spa_core.predictors.wording import Wording

_NAMED = 6  # contexts in an explanation


class _Voter(NamedTuple):
    """A context that had a row in the latest vote."""

    source: str
    order: int
    is_of_newcomers: bool
    row: Record
    followers: Array
    votes: Array
    """For each follower."""


def _voters(model: MixerParts, layer: int) -> Iterator[_Voter]:
    latest, counts = model.voting, model.base.counts if layer else model.counts
    reach = int(model.now["least_age"])  # the session so far, with its start
    columns = [f"{{column {number}}}" for number in model.now["columns"].tolist()]
    for number in latest["present"][slice(*latest["layer_bounds"][layer : layer + 2])].tolist():
        context, row = CONTEXTS[number], counts.rows.items[latest["rows"][number]]
        followers = counts.followers.items[row["first"] :][: row["length"]]
        votes = latest["per_count"][number] * followers["count"]
        votes += latest["per_recent"][number] * followers["recent"]
        wording = context.wording
        if COMMAND in context.facts and _are_single_words(model, context.order):
            wording = "after {context}"
        yield _Voter(
            wording.format(*columns, context="{context}"),
            min(context.order, reach),  # early in a session, long contexts are all the same one
            layer > 0 and BASE_SOURCES[number - PERSONAL].of_newcomers,
            row,
            followers,
            votes,
        )


def _are_single_words(model: MixerParts, count: int) -> bool:
    """Whether the last `count` actions, one or two, are their own first words."""
    actions, hashes = in_use(model.actions), model.now["facts"][[LAST, SECOND_LAST][:count]]
    latest = actions[np.isin(actions["hash"], hashes)]
    return bool((latest["command"] == latest["argument"]).all())


def evidence(model: MixerParts, candidates: Candidates, action: int) -> list[Evidence]:
    """The strongest contexts, then the rest of each layer. Shares are in proportion to votes."""
    layers = [_terms(model, action, layer) for layer in range(layer_count(model.base))]
    strongest = sorted((term for own in layers for term in own), key=lambda term: -term.share)
    terms = strongest[:_NAMED]
    for whose, own in zip(("", "other users, "), layers, strict=False):
        if len(rest := [term for term in own if term not in terms]) > 1:
            votes = sum(term.share for term in rest)
            rest = [Evidence(f"{whose}in other contexts", f"{len(rest)} weaker ones", votes)]
        terms += rest
    votes = sum(term.share for term in terms)
    return [
        term._replace(share=score_of(candidates, action) * term.share / votes) for term in terms
    ]


def _terms(model: MixerParts, action: int, layer: int) -> list[Evidence]:
    terms: dict[tuple[str, int], Evidence] = {}
    for source, order, is_of_newcomers, row, followers, votes in _voters(model, layer):
        for place, follower in enumerate(followers):
            if follower["action"] != action:
                continue
            detail = f"{follower['count']:,} of {row['total']:,} times"
            if layer:
                source = f"{'new' if is_of_newcomers else 'other'} users, {source}"
                detail = f"{follower['recent'] / WHOLE:.0%} of the time, in the base"
            elif place == row["latest"] and follower["count"] < row["total"]:
                detail += ", the latest too"
            term = terms.get((source, order), Evidence(source, detail, 0.0, order))
            terms[source, order] = term._replace(share=term.share + votes[place])
    return list(terms.values())


def inside(model: MixerParts, candidates: Candidates, wording: Wording) -> Inside:
    """Each layer's contexts, the most trusted first. A context's trust is the votes it casts."""
    layers = [list(_voters(model, layer)) for layer in range(layer_count(model.base))]
    cast = sum(float(voter.votes.sum()) for voters in layers for voter in voters) or 1.0
    tables = [_rows(voters, layer, cast, wording) for layer, voters in enumerate(layers)]
    parts = [ContextTable("contexts by trust", tables[0])]
    if len(tables) > 1:
        own, shared = (f"{sum(row.share for row in rows):.0%}" for rows in tables)
        parts = [
            ContextTable(f"this user's contexts: {own}", tables[0]),
            ContextTable(f"the base's contexts: {shared}", tables[1], ".0%"),
        ]
    sizes = model.counts.sizes
    return Inside(parts, [NamedNumber("contexts", int((sizes["capacity"] - sizes["room"]).sum()))])


def _rows(voters: list[_Voter], layer: int, cast: float, wording: Wording) -> list[ContextRow]:
    rows: dict[str, ContextRow] = {}
    for source, order, is_of_newcomers, row, followers, votes in voters:
        source = ("for new users, " if is_of_newcomers else "") + wording.filled(source, order)
        values = followers["recent"] / WHOLE if layer else followers["count"].astype(float)
        listed = wording.followers(followers["action"], values)
        total = 1.0 if layer else float(row["total"])
        context = wording.context(order)
        known = rows.get(source) or ContextRow(
            context=context, source=source, followers=listed, total=total
        )
        share = known.share + float(votes.sum()) / cast
        rows[source] = replace(
            known, share=share, figures=[NamedNumber("trust", share * cast, ",.1f")]
        )
    return sorted(rows.values(), key=lambda row: -row.share)
