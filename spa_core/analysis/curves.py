"""A line-up's curves: applicability, history, top-k, calibration and the running hit rate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from spa_core.analysis.chart import Axis, Chart, Series
from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.evaluation.evaluate import Result
from spa_core.evaluation.metrics import averaged, running_average
from spa_core.evaluation.scored import Scored, weights
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.setup import distinct_labels
from spa_core.predictors.figures import LENGTH
from spa_core.predictors.questions.next_action import ACCURACY, HIT_RATE
from spa_core.predictors.trace import Trace, round_depth
from spa_core.text import capitalised

HISTORY = Axis("events", "events per user", "count", log=True)
NO_HISTORY = "Under this protocol the model is frozen, so its history does not grow."
_FEWEST_ANSWERS = 10  # an accuracy of fewer is noise, which would set the chart's scale
_READ_DIRECTLY = 3 << 16  # events; beyond that the tally's stretches are fine enough
_IN_CACHE = 1 << 16  # events; arrays this short stay in the CPU's cache


def _applicability(scored: Scored) -> Series:
    by_threshold, now = scored.threshold_curve, scored.metrics
    fewest = np.clip(now.scored / 10, _FEWEST_ANSWERS, 20 * _FEWEST_ANSWERS)
    shown = by_threshold.applicability * now.scored >= max(fewest, now.scored / 50)
    shown[1:] &= np.diff(by_threshold.applicability) < 0
    shown[0] = by_threshold.applicability[0] > 0
    points = np.flatnonzero(shown)[::-1]
    marker = None if now.accuracy is None else (now.applicability or 0.0, now.accuracy)
    extra = {"threshold": by_threshold.threshold[points]}
    return Series(
        "", 0, by_threshold.applicability[points], by_threshold.accuracy[points], marker, extra
    )


def round_sizes(smallest: int, largest: int, steps: Sequence[int] = (10, 20, 50)) -> list[int]:
    """Round numbers for a logarithmic axis: `steps` times the powers of ten, then `largest`."""
    sizes = (step * 10**power for power in range(9) for step in steps)
    return [*(size for size in sizes if smallest <= size < 0.9 * largest), largest]


def _history(scored: Scored) -> Series:
    """The figure over each user's first n events. `extra` has it over their second half."""
    starts, lengths = scored.user_bounds[:-1], np.diff(scored.user_bounds)
    if not lengths.any() or scored.misses_target:
        return Series.through("", 0, {})
    sizes = np.array(round_sizes(10, int(lengths.max()), (10, 12, 15, 20, 25, 30, 40, 50, 70)))
    ends, middles = (starts + np.minimum(lengths, each[:, None]) for each in (sizes, sizes // 2))
    cuts, running = _running_terms(scored, np.concatenate([starts, *middles, *ends]))

    def rates(since: Array) -> Array:
        sums = running[cuts.searchsorted(ends)] - running[cuts.searchsorted(since)]
        average = scored.scoring.average
        return np.array([averaged(each[:, 0], each[:, 1], average) or 0.0 for each in sums])

    extra = {"second_half": rates(middles), "second_half_users": (ends > middles).sum(axis=1)}
    return Series("", 0, sizes.astype(float), rates(starts), None, extra)


def _running_terms(scored: Scored, positions: Array) -> tuple[Array, Array]:
    """Rising positions that include these, and the figure's part and whole summed up to each."""
    is_cut = np.zeros(scored.stop + 1, bool)
    is_cut[positions] = is_cut[scored.start :: _IN_CACHE] = True
    cuts = np.flatnonzero(is_cut)
    figure = scored.scoring.question_kind.figures[0]
    # A target's threshold was chosen on the very events that this curve begins with.
    threshold = 0 if scored.scoring.target_accuracy else scored.scoring.threshold
    sums = np.zeros((len(cuts), 2))
    for start, stop in _short_spans(scored):
        low, high = cuts.searchsorted([start, stop])
        both = figure.terms(scored.traced[start:stop], scored.scoring.top_k, threshold)
        for column, terms in enumerate(both):
            sums[low + 1 : high + 1, column] = np.add.reduceat(terms, cuts[low:high] - start)
    return cuts, sums.cumsum(axis=0)


def _short_spans(scored: Scored) -> Iterable[tuple[int, int]]:
    return pairwise([*range(scored.start, scored.stop, _IN_CACHE), scored.stop])


def _top_k(scored: Scored) -> Series:
    if not scored.metrics.scored or scored.misses_target:
        return Series.through("", 0, {})
    # Credit depends only on `above` and `tied`, so the events are summed by that pair first.
    traced, weight, places = scored.traced, weights(scored), round_depth(scored.scoring.top_k) + 1
    by_pair = np.zeros(places * (int(traced.tied[scored.start : scored.stop].max()) + 1))
    for start, stop in _short_spans(scored):
        trace = traced[start:stop]
        pair = (trace.tied * trace.answered(scored.scoring.threshold)).astype(np.intp)
        pair *= places
        pair += np.minimum(trace.above, places - 1)
        own = weight[start - scored.start : stop - scored.start]
        by_pair += np.bincount(pair, own, len(by_pair))
    tied, above = np.divmod(np.arange(len(by_pair)), places)
    pairs, k = Trace.zeros(len(by_pair)), scored.scoring.top_k
    pairs.above[:], pairs.tied[:] = above, tied
    rates = np.array([min((by_pair * pairs.credit(each)).sum(), 1.0) for each in range(1, places)])
    return Series("", 0, np.arange(1.0, places), rates, (k, float(rates[k - 1])))


def _calibration(scored: Scored) -> Series:
    confidence, accuracy, answers = scored.calibration
    shown = answers >= min(_FEWEST_ANSWERS, answers.max(initial=0))
    extra = {"answers": answers[shown].round().astype(np.int64)}
    return Series("", 0, confidence[shown].clip(0, 1), accuracy[shown].clip(0, 1), None, extra)


CURVES = {
    "applicability": Chart(
        "applicability",
        "Accuracy against applicability",
        Axis("applicability", "share of events answered", "percent"),
        Axis.of(ACCURACY),
        note="A higher threshold moves a predictor to the left. Dots mark the present one.",
    ),
    "history": Chart(
        "history",
        "Hit rate against amount of history",
        HISTORY,
        Axis.of(HIT_RATE),
        note="Each point scores that many first events of each user, with no warm-up.",
    ),
    "top-k": Chart(
        "top-k",
        "Hit rate against k",
        Axis("k", "k, the predictions shown", "count"),
        Axis.of(HIT_RATE),
        note="How often the true action is among the first k. Dots mark the present k.",
    ),
    "calibration": Chart(
        "calibration",
        "Calibration",
        Axis("confidence", "confidence", "percent"),
        Axis.of(ACCURACY),
        note="Below the diagonal a predictor is too sure of itself, and above it too modest.",
        diagonal=True,
    ),
}
"""Each curve's chart, with no lines yet."""
_SERIES = dict(zip(CURVES, (_applicability, _history, _top_k, _calibration), strict=True))


def applies(chart: Chart, scoring: Scoring) -> bool:
    """Whether a curve means anything under the protocol. If not, `NO_HISTORY` says why."""
    return chart.x != HISTORY or not scoring.protocol_kind.is_frozen


def curve(name: str, line_up: Sequence[Scored | None]) -> Chart:
    """The chart of one of `CURVES`. A None gets no line, and the others keep their colours.

    >>> from spa_core import evaluate, read_log
    >>> results = evaluate(read_log("editor"), ["fxl"], keep_traces=True).results
    >>> curve("top-k", results).series[0].x[:3].tolist()
    [1.0, 2.0, 3.0]
    """
    chart, series = _named(name), []
    present = {position: each for position, each in enumerate(line_up) if each is not None}
    if not all(applies(chart, each.scoring) for each in present.values()):
        return replace(chart, note=NO_HISTORY)
    labels = distinct_labels([(x.predictor, x.scoring.threshold) for x in present.values()])
    for (position, each), label in zip(present.items(), labels, strict=True):
        if isinstance(each, Result):
            position, label = each.position, each.label
        series.append(replace(_SERIES[name](each), label=label, position=position))
    if present and chart.x == HISTORY:  # it follows the headline figure
        scoring = present[min(present)].scoring
        if scoring.target_accuracy:
            chart = replace(chart, note=f"{chart.note} The target sets no threshold here.")
        else:
            y = Axis.of(scoring.headline)
            chart = replace(chart, title=f"{capitalised(y.label)} against amount of history", y=y)
    return replace(chart, series=tuple(series))


class Curves:
    """Gathers those curves that apply, one result at a time: give it to `evaluate` as `watch`.

    >>> from spa_core import evaluate, read_log
    >>> curves = Curves(["calibration"])
    >>> evaluation = evaluate(read_log("editor"), ["fxl"], watch=curves)
    >>> [line.label for line in curves.charts[0].series]
    ['FxL']
    """

    def __init__(self, names: Iterable[str] = CURVES) -> None:
        self.charts = [_named(name) for name in names]

    def __call__(self, result: Result) -> None:
        kept = (chart for chart in self.charts if applies(chart, result.scoring))
        pairs = ((chart, curve(chart.name, [result])) for chart in kept)
        self.charts = [replace(new, series=old.series + new.series) for old, new in pairs]


def _named(name: str) -> Chart:
    if name not in CURVES:
        raise InputError(f"Unknown curve {name!r}. Choose from: {', '.join(CURVES)}.")
    return CURVES[name]


def running_headline(scored: Scored, points: int, window: int | None) -> tuple[Array, Array]:
    """About `points` positions in the stream, and the figure that ranks it at each.

    It is over the latest `window` events, or else over all so far as on the leaderboard.
    """
    steps = _steps(scored, points)
    kept = (steps[-1] > 0) & (not scored.misses_target)
    end, user, events, parts, wholes = (each[kept] for each in steps)
    if not len(end):
        return end, parts
    if window is None:
        return end, running_average(parts, wholes, user, scored.scoring.average)
    so_far = np.append(0, events.cumsum())

    def in_window(terms: Array) -> Array:
        running = np.append(0, terms.cumsum())
        sums: Array = running[1:] - np.interp(so_far[1:] - window, so_far, running)
        return sums

    return end, in_window(parts) / in_window(wholes)


def _steps(scored: Scored, points: int) -> tuple[Array, ...]:
    """Stretches of scored events: their ends, users, lengths, and headline parts and wholes."""
    start, stop, figure = scored.start, scored.stop, scored.scoring.headline
    blocks = scored.blocks
    if scored.trace is None or len(blocks.end) >= points or not 0 < stop - start <= _READ_DIRECTLY:
        return blocks.end, blocks.user, *map(blocks.of, (LENGTH, figure.part, figure.whole))
    stretches = scored.tally.stretches
    step = 1 << ((stop - start) // points).bit_length()  # steady as the cursor moves
    within = stretches.cuts[stretches.at(start) : stretches.at(stop - 1) + 1]
    firsts = scored.scored_spans[0].tolist()
    begins = np.array(sorted({*within.tolist(), *firsts, *range(start, stop, step)}))
    end = np.append(begins[1:], stop)
    terms = figure.terms(scored.trace[start:stop], scored.scoring.top_k, scored.scoring.threshold)
    sums = (np.add.reduceat(each, begins - start, dtype=float) for each in terms)
    stretch = stretches.cuts.searchsorted(begins, "right") - 1
    kept = stretches.scored[stretch] & (scored.only is None or scored.only.hold(begins))
    return end[kept], stretches.user[stretch][kept], *(each[kept] for each in (end - begins, *sums))
