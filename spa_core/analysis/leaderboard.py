"""The leaderboard's columns, for the screen, the command line and the web page."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from spa_core.evaluation.evaluate import Evaluation, Result
from spa_core.evaluation.holdout import parts_text
from spa_core.evaluation.options import BY_TIME
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.statistics import interval_of
from spa_core.logs.log import Log
from spa_core.predictors.figures import HITS, Figure
from spa_core.predictors.questions.next_action import ACCURACY, APPLICABILITY, HIT_RATE
from spa_core.text import counted, percent, share_text

_MINOR = 6  # the drop order from which a figure is not on the printed leaderboard
_FEW_USERS = 3  # with so few, an interval reaches over four standard errors to each side


class Heading(NamedTuple):
    """What stands above one column of the leaderboard."""

    text: str
    meaning: str
    drop_order: int
    """Where room is short, the columns with the highest number go first, from the right."""


class ScoreColumn(NamedTuple):
    """One figure on the leaderboard."""

    heading: Heading
    text: Callable[[Scored], str]

    def cell(self, scored: Scored) -> str:
        """The figure as text. A predictor that misses its target accuracy has none."""
        return "–" if scored.misses_target else self.text(scored)


def score_columns(scoring: Scoring, abstaining: bool, users: int) -> dict[str, ScoreColumn]:
    """The figures from left to right, by name. `abstaining` is whether any has a threshold."""
    margin = "95% interval, in points" if scoring.headline.unit else "95% interval"
    columns = {
        scoring.headline.key: _column(scoring.headline, scoring, 0),
        "margin": ScoreColumn(Heading("±", margin, 0), _margin),
    }
    if scoring.target_accuracy:
        return columns | _for_target(scoring, users)
    for figure in scoring.figures[1:]:
        if not scoring.shows(figure):
            continue
        # With no threshold, accuracy and answers add little to the hit rate.
        drop_order = figure.drop_order + 1 if abstaining else figure.drop_order
        if abstaining and figure in (ACCURACY, APPLICABILITY):
            drop_order = 1
        if figure not in scoring.question_kind.figures:
            drop_order += 2
        columns[figure.key] = _column(figure, scoring, drop_order)
    return columns


def heading_of(figure: Figure, scoring: Scoring) -> str:
    """What stands above a figure's column."""
    return (figure.heading or figure.label).format(k=scoring.top_k)


def _column(figure: Figure, scoring: Scoring, drop_order: int) -> ScoreColumn:
    meaning = figure.meaning.format(k=scoring.top_k)
    heading = Heading(heading_of(figure, scoring), meaning, drop_order)
    return ScoreColumn(heading, lambda scored: figure.text(scored.metrics.of(figure)))


def _for_target(scoring: Scoring, users: int) -> dict[str, ScoreColumn]:
    """The further figures under a target accuracy."""
    columns = {
        "threshold": ScoreColumn(
            Heading("threshold", "the lowest that gives the target", 1),
            lambda scored: f"{scored.scoring.threshold:.2f}",
        ),
        ACCURACY.key: _column(ACCURACY, scoring, 2),
        "users_short": ScoreColumn(
            Heading("users short", "whose own accuracy is under the target", 2),
            lambda scored: f"{scored.users_short:,}",
        ),
        HIT_RATE.key: _column(HIT_RATE, scoring, 4),
    }
    if users == 1:
        del columns["users_short"]
    return columns


def best_accuracy_text(scored: Scored) -> str:
    """The highest target that it could have met, rounded down so that it is not the missed one."""
    best = scored.target and scored.target.best_accuracy
    return percent(math.floor(1000 * (best or 0)) / 1000)


def nothing_to_ship(label: str, target: float) -> str:
    """What stands in place of the code for a predictor that misses its target accuracy."""
    return f"{label} cannot reach {share_text(target)} accuracy, so there is no threshold to ship."


def users_short_text(scored: Scored) -> str:
    """Such as "28 of 59 users fall short"; empty with only one user."""
    short, users = scored.users_short, len(scored.scored_spans[0])
    falls = "falls" if short == 1 else "fall"
    return f"{short:,} of {users:,} users {falls} short" if users > 1 else ""


def remarks(evaluation: Evaluation) -> str:
    """What the reader of a leaderboard must know beyond its figures. Mostly it is empty."""
    leader = evaluation.ranked[0]
    sentences = [_target_remarks(evaluation), *map(limit_remark, evaluation.ranked)]
    interval = interval_of(leader, leader.scoring.headline)
    if interval and interval.unit == "user" and interval.units <= _FEW_USERS:
        sentences.append(
            f"The intervals are for people in general, so with only {interval.units} users they "
            "can be very wide."
        )
    if ends := ends_remark(leader, leader.label, leader.hits_on_ends):
        sentences.append(f"{ends} To score only the actions, use --protocol clicks.")
    return " ".join(filter(None, sentences))


def limit_remark(result: Result) -> str:
    """Says that a model forgot something to stay within its memory limit, or is empty."""
    if not result.reached_limit:
        return ""
    limit = result.predictor.params["memory"]
    return (
        f"{result.label} reached its limit of {limit:,} MB and forgot some of what it had learned, "
        "so it may do better with a higher `memory`."
    )


def ends_remark(scored: Scored, label: str, hits_on_ends: float) -> str:
    """Says that most of the hits that rank it are only the ends of sessions, or is empty."""
    hits = float(scored.user_blocks.of(HITS).sum())
    if scored.scoring.headline is not HIT_RATE or hits_on_ends <= hits / 2:
        return ""
    return f"{percent(hits_on_ends / hits, 0)} of {label}'s hits only say that a session is over."


def _target_remarks(evaluation: Evaluation) -> str:
    """What the reader of a leaderboard must know about its target accuracy; empty without one."""
    if (target := evaluation.setup.scoring.target_accuracy) is None:
        return ""
    leader, wanted = evaluation.ranked[0], share_text(target)
    missing = [f"{r.label} {best_accuracy_text(r)}" for r in evaluation.ranked if r.misses_target]
    unable = f"Unable to reach {wanted}, with the most that each can promise: {', '.join(missing)}."
    sentences = [unable] if missing else []
    if not leader.misses_target:
        short = users_short_text(leader)
        detail = f": with {leader.label}, {short}" if short else ""
        sentences.append(f"The {wanted} is an average{detail}.")
    earlier, later = parts_text(evaluation.stream.user_bounds, evaluation.setup.scoring)
    sentences.append(f"Thresholds are chosen on {earlier}, and the figures are from {later}.")
    return " ".join(sentences)


def leaderboard(evaluation: Evaluation) -> dict[Heading, list[str]]:
    """Each column's cells, best predictor first: its label and its figures."""
    scoring = evaluation.setup.scoring
    cells = _labels(evaluation.ranked) | _figures(evaluation, lambda order: order < _MINOR)
    is_asked_for = scoring.applicability != Scoring.applicability and not scoring.target_accuracy
    return cells | _accuracy_at(evaluation) if is_asked_for else cells


def further_columns(evaluation: Evaluation) -> dict[Heading, list[str]]:
    """The same, for what the `leaderboard` leaves out: minor figures, and costs."""
    ranked, stream = evaluation.ranked, evaluation.stream
    events = len(evaluation.log if stream.shares_one_model else stream)
    is_shared = stream.shares_one_model or stream.is_frozen
    model = "the model's size" if is_shared else "the largest user's model"
    cells = _labels(ranked) | _figures(evaluation, lambda order: order >= _MINOR)
    if not evaluation.setup.scoring.target_accuracy:
        errors = [_fraction(each.calibration.error) for each in ranked]
        cells |= _accuracy_at(evaluation) | {Heading("ECE", "calibration error", 1): errors}
    times = [_amount(each.seconds / events * 1e6) for each in ranked]
    sizes = [_amount(each.memory / 1e6) for each in ranked]
    return cells | {Heading("µs", "CPU time per event", 1): times, Heading("MB", model, 1): sizes}


def _figures(evaluation: Evaluation, has_order: Callable[[int], bool]) -> dict[Heading, list[str]]:
    ranked, scoring = evaluation.ranked, evaluation.setup.scoring
    abstaining = any(each.scoring.threshold for each in ranked)
    columns = score_columns(scoring, abstaining, len(evaluation.log.users)).values()
    wanted = (each for each in columns if has_order(each.heading.drop_order))
    return {each.heading: list(map(each.cell, ranked)) for each in wanted}


def _labels(ranked: Sequence[Result]) -> dict[Heading, list[str]]:
    return {Heading("predictor", "", 0): [each.label for each in ranked]}


def _accuracy_at(evaluation: Evaluation) -> dict[Heading, list[str]]:
    at = f"{100 * evaluation.setup.scoring.applicability:g}"
    heading = Heading(f"acc@{at}", f"accuracy when answering {at}%", 1)
    return {heading: [percent(each.accuracy_at) for each in evaluation.ranked]}


def fitting(widths: dict[Heading, int], room: int, fewest: int) -> list[Heading]:
    """The columns that stay once enough have been dropped to fit in `room`."""
    kept = list(widths)
    while len(kept) > fewest and sum(widths[each] for each in kept) > room:
        kept.remove(max(reversed(kept), key=lambda heading: heading.drop_order))
    return kept


def _margin(scored: Scored) -> str:
    return margin_text(scored, scored.scoring.headline)


def margin_text(scored: Scored, figure: Figure) -> str:
    """Half the width of a figure's 95% interval, as it stands after "±"."""
    interval = interval_of(scored, figure)
    figure = figure.suited_to(scored.metrics.of(figure))
    return figure.text(interval.margin if interval else None).rstrip("%").removesuffix(figure.unit)


def _fraction(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def _amount(value: float) -> str:
    if value < 9.995:
        return f"{value:.2f}"
    return f"{value:.1f}" if value < 99.95 else f"{value:,.0f}"


def subtitle(subject: Log | str, scoring: Scoring) -> str:
    """Such as "2 users, 9 sessions, 1,204 events, 31 actions · warm-up 20%".

    It starts with the text or with the log's sizes, and names only what is not the default.
    """
    if isinstance(subject, Log):
        sizes = len(subject.users), len(subject.sessions), len(subject), len(subject.actions)
        subject = ", ".join(map(counted, sizes, ["user", "session", "event", "action"]))
    kind, usual = scoring.protocol_kind, Scoring(protocol=scoring.protocol)
    is_sampled = scoring.question_kind.can_sample and (scoring.every or 1) > 1
    parts = {
        scoring.question_kind.summary: scoring.question != usual.question,
        f"offering {' or '.join(map(repr, scoring.offer or ()))}": scoring.offer,
        f"asked {scoring.ask}": scoring.ask,
        f"protocol {scoring.protocol}": scoring.protocol != Scoring.protocol,
        f"{scoring.folds} folds": isinstance(scoring.folds, int) and scoring.folds != Scoring.folds,
        f"folds from {scoring.folds!r}": scoring.fold_column,
        "the latest fifth scored": scoring.folds == BY_TIME,
        f"each {kind.unit}'s first {counted(scoring.first or 0, 'event')}": scoring.first,
        f"a sample of 1 event in {scoring.every}": is_sampled,
        f"warm-up {100 * scoring.warmup:g}%": scoring.warmup,
        f"threshold {scoring.threshold:g}": scoring.threshold,
        f"target accuracy {share_text(scoring.target_accuracy or 0)}": scoring.target_accuracy,
        "micro average": scoring.average != usual.average,
        "whole sessions": scoring.order == "sessions" and not kind.is_frozen,
    }
    unusual = ", ".join(text for text, applies in parts.items() if applies)
    return f"{subject} · {unusual}" if unusual else subject
