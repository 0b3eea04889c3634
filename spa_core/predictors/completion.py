"""How an algorithm continues what is typed, and the two ways of those that only rank actions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import kernel
from spa_core.predictors.event import NOTHING
from spa_core.predictors.structures.candidates import TIE, Candidates, score_of
from spa_core.predictors.structures.counts import (
    ROOT,
    Counts,
    child,
    context_at,
    follower,
    path_length,
    supported,
)
from spa_core.predictors.structures.lines import (
    NO_NODE,
    Lines,
    is_newer,
    is_under,
    new_lines,
    next_node,
)
from spa_core.predictors.structures.pool import Record, record

_STATUS = np.dtype(
    [
        ("node", "i8"),  # that of the typed text
        ("holds", "i8"),  # see `Completion.complete`
        ("clock", "i8"),  # the candidates' clock, when the lines last caught up with the model
        ("caught_up", "i8"),  # how many actions had done so when room ran short
        ("latest", "i8"),  # the action that has probably been learned since
        ("inherited", "i8"),
    ]
)
_UNSETTLED = -2
_ROW_STEPS_PER_SCORE = 4  # followers that can be checked in the time that scoring one action takes


class CompletionMemory(NamedTuple):
    """What completing needs besides the model. It is made on first need, and never saved."""

    lines: Lines
    status: Record
    own: Any
    """The completion's own structure. It may hold only what follows from the model."""


def _nothing_own() -> Any:
    return np.zeros(1, np.int64)


@kernel
def _nothing_to_note(model: Any, typing: CompletionMemory, action: int) -> None:
    pass


@kernel
def _nothing_to_finish(model: Any, typing: CompletionMemory) -> bool:
    return True


@dataclass(frozen=True, kw_only=True)
class Completion:
    """The kernels by which an algorithm continues what is typed. They change nothing it saves."""

    complete: Callable[[Any, Record, Candidates, CompletionMemory], int]
    """Given a model, a session and the candidates of `propose`: a match, or NOTHING.

    It sets `status["holds"]` if it would suggest the same for as long as the typing agrees with it.
    It is then not asked again until that ends.
    """
    new: Callable[[], Any] = _nothing_own
    """Makes `CompletionMemory.own`."""
    note: Callable[[Any, CompletionMemory, int], None] = _nothing_to_note
    """Called before completing, once for each action learned since the last time, in any order."""
    finish: Callable[[Any, CompletionMemory], bool] = _nothing_to_finish
    """Called after the notes. If its own pools run short it returns False, and is called again."""

    def new_memory(self, inherited: int = 0) -> CompletionMemory:
        """For a model that can suggest its first `inherited` actions without learning them."""
        status = record(_STATUS, clock=-1, latest=NOTHING, inherited=inherited)
        return CompletionMemory(new_lines(), status, self.new())


@kernel
def is_match(typing: CompletionMemory, action: int) -> bool:
    """Whether a known action continues what is typed."""
    node = int(typing.status["node"])
    return node != NO_NODE and is_under(typing.lines, action, node)


@kernel
def newest_match(typing: CompletionMemory) -> int:
    """The match that was learned last, or NOTHING."""
    return int(typing.lines.nodes.items[typing.status["node"]]["newest"])


@kernel
def match_count(typing: CompletionMemory) -> int:
    """How many known actions continue what is typed."""
    return int(typing.lines.nodes.items[typing.status["node"]]["matches"])


@kernel
def outranks(lines: Lines, action: int, score: float, best: int, best_score: float) -> bool:
    """Whether an action ranks above the `best` so far, which may be NOTHING with a score of 0."""
    if score > best_score * (1 + TIE):
        return True
    return score > 0 and score >= best_score * (1 - TIE) and is_newer(lines, action, best)


@kernel
def best_listed(candidates: Candidates, typing: CompletionMemory) -> int:
    """The best candidate that is a match, the most recent among equals; or NOTHING."""
    best, best_score = NOTHING, 0.0
    for place in range(candidates.status["size"]):
        candidate = candidates.listed.items[place]
        action, score = int(candidate["action"]), float(candidate["score"])
        if outranks(typing.lines, action, score, best, best_score) and is_match(typing, action):
            best, best_score = action, score
    return best


@kernel
def _complete_listed(
    model: Any, session: Record, candidates: Candidates, typing: CompletionMemory
) -> int:
    typing.status["holds"] = 1
    best = best_listed(candidates, typing) if match_count(typing) > 1 else NOTHING
    return newest_match(typing) if best == NOTHING else best


BY_CANDIDATES = Completion(complete=_complete_listed)
"""For an algorithm whose `propose` lists every action that has a score."""


@kernel
def _overall_count(counts: Counts, action: int) -> float:
    return float(counts.nodes.items[child(counts, ROOT, action)]["count"])


@kernel
def _note_commonest(model: Any, typing: CompletionMemory, action: int) -> None:
    """Keep each node's commonest match, so that the row of all actions need never be read."""
    counts, lines = model[0], typing.lines
    count, node = _overall_count(counts, action), lines.actions.items[action]["node"]
    while node != NO_NODE:
        item = lines.nodes.items[node]
        other = int(item["note"])
        if other == NOTHING or outranks(lines, action, count, other, _overall_count(counts, other)):
            item["note"] = action
        node = item["parent"]


@kernel
def _weighted_count(counts: Counts, candidates: Candidates, action: int) -> float:
    score = score_of(candidates, action)
    if score == 0:
        for order in range(path_length(counts)):
            step = counts.path[order]
            if step["weight"] > 0:
                node = counts.nodes.items[child(counts, step["node"], action)]
                score += step["weight"] * supported(counts, node)
    return score


@kernel
def _best_of_matches(counts: Counts, candidates: Candidates, typing: CompletionMemory) -> int:
    """Score every match."""
    lines, top = typing.lines, int(typing.status["node"])
    best, best_score, node = NOTHING, 0.0, top
    while node != NO_NODE:
        action = int(lines.nodes.items[node]["action"])
        while action != NOTHING:
            score = _weighted_count(counts, candidates, action)
            if outranks(lines, action, score, best, best_score):
                best, best_score = action, score
            action = int(lines.actions.items[action]["next"])
        node = next_node(lines, node, top)
    return best


@kernel
def _best_of_rows(counts: Counts, candidates: Candidates, typing: CompletionMemory) -> int:
    """Read the weighted rows from their heads, until no unread follower can be the best match.

    It gives up, with _UNSETTLED, once scoring every match would have been quicker.
    """
    lines, best, newest = typing.lines, best_listed(candidates, typing), newest_match(typing)
    best_score, overall = score_of(candidates, best), 0.0
    commonest = int(lines.nodes.items[typing.status["node"]]["note"])
    if counts.path[0]["node"] == ROOT:
        overall = counts.path[0]["weight"] * _overall_count(counts, commonest)
    for turn in range(2):
        likely = newest if turn else commonest
        score = _weighted_count(counts, candidates, likely)
        if outranks(lines, likely, score, best, best_score):
            best, best_score = likely, score
    for place in range(match_count(typing) * _ROW_STEPS_PER_SCORE):
        unread = 0.0
        for order in range(path_length(counts)):
            step, context = counts.path[order], context_at(counts, order)
            if step["weight"] > 0 and step["node"] != ROOT and place < context["size"]:
                node = follower(counts, context, place)
                unread += step["weight"] * supported(counts, node)
                action = int(node["action"])
                if is_match(typing, action):
                    score = _weighted_count(counts, candidates, action)
                    if outranks(lines, action, score, best, best_score):
                        best, best_score = action, score
        margin = 1 + TIE if best == newest else 1 - TIE  # the newest wins every tie
        if unread == 0 or overall + unread < best_score * margin:
            return best
    return _UNSETTLED


@kernel
def _complete_counted(
    model: Any, session: Record, candidates: Candidates, typing: CompletionMemory
) -> int:
    counts, best = model[0], NOTHING
    typing.status["holds"] = 1
    if match_count(typing) > 1:
        best = _best_of_rows(counts, candidates, typing)
        if best == _UNSETTLED:
            best = _best_of_matches(counts, candidates, typing)
    return newest_match(typing) if best == NOTHING else best


BY_COUNTS = Completion(complete=_complete_counted, note=_note_commonest)
"""For an algorithm whose model begins with `Counts`, and whose `propose` weighs the path."""
