"""Results as CSV: any rows of figures, and every prediction of an evaluation."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from spa_core.analysis.places import folds_of, prefix_lengths
from spa_core.compiler import Array
from spa_core.evaluation.evaluate import Evaluation, Result
from spa_core.evaluation.runner import Runner
from spa_core.evaluation.tally import Spans
from spa_core.files import write_text
from spa_core.predictors.event import NOTHING, Names
from spa_core.predictors.questions.next_action import ranking_of
from spa_core.predictors.trace import Trace
from spa_core.progress import Progress, silent
from spa_core.text import safe_cell

_AT_ONCE = 4096
_PLACES = 6


def write_events(evaluation: Evaluation, path: str | Path, progress: Progress = silent) -> None:
    """Write a row per event and predictor, gzipped if the name ends in .gz.

    The predictors run again, and rows are written as they come. `save_plot` has an example.
    """
    write_text(path, _csv_text(evaluation, progress), private=evaluation.log.commands)


def _csv_text(evaluation: Evaluation, progress: Progress) -> Iterator[str]:
    ranks = range(1, evaluation.setup.scoring.top_k + 1)
    header = [
        *("event", "user", "session", "fold", "position", "state", "action", "scored"),
        *("predictor", "answered", "hit", "top_k_hit", "rank", "probability"),
        *(evaluation.stream.question.columns.names or ()),
        *(name for rank in ranks for name in (f"prediction_{rank}", f"probability_{rank}")),
    ]
    text = io.StringIO()
    writer = _row_writer(text, header)
    for rows in _rows(evaluation, progress):
        writer.writerows(rows)
        yield text.getvalue()
        text.seek(0)
        text.truncate()


def _rows(evaluation: Evaluation, progress: Progress) -> Iterator[Iterator[tuple[Any, ...]]]:
    log, stream, results = evaluation.log, evaluation.stream, evaluation.results
    runners = [Runner(stream, stream.start(each.predictor, progress), 0) for each in results]
    users, sessions, states = map(_cells, (log.users, log.sessions, log.states or [""]))
    cells_of = lru_cache(1)(lambda names: _cells([*names.actions.names, ""]))  # users may share
    folds, positions = (
        folds_of(log, stream, evaluation.setup.scoring),
        prefix_lengths(log, stream) + 1,
    )
    scored, scores = Spans(*results[0].scored_spans), ranking_of(stream.question).scores
    for user, (first, last) in enumerate(pairwise(stream.user_bounds.tolist())):
        names = stream.names(user)
        actions = cells_of(names)
        for start in range(first, last, _AT_ONCE):
            progress("Writing every prediction", start / len(stream))
            stop = min(start + _AT_ONCE, last)
            places = np.arange(start, stop)
            in_log = stream.in_log(places)
            came = stream.events["action"][start:stop]
            is_offered = [scores(names.action_name(number)) for number in came.tolist()]
            shared = (
                range(start + 1, stop + 1),
                users[log.user_bounds.searchsorted(in_log, "right") - 1].tolist(),
                sessions[log.session_bounds.searchsorted(in_log, "right") - 1].tolist(),
                repeat("") if folds is None else _cells(folds.values)[folds.codes[places]].tolist(),
                positions[places].tolist(),
                repeat("") if log.state is None else states[log.state[in_log]].tolist(),
                actions[came].tolist(),
                (scored.hold(places) & is_offered).astype(int).tolist(),
            )
            own = (
                zip(*shared, *_columns(*pair, stop, names, actions), strict=False)
                for pair in zip(results, runners, strict=True)
            )
            yield chain.from_iterable(zip(*own, strict=True))


def _columns(result: Result, runner: Runner, stop: int, names: Names, actions: Array) -> list[Any]:
    threshold, top_k = result.scoring.threshold, result.scoring.top_k
    outcomes, lists = runner.advance(stop, top_k)
    trace, numbers = Trace.viewing(outcomes), lists["action"]
    listed = actions[np.maximum(numbers, NOTHING)]
    for place in zip(*np.nonzero(numbers < NOTHING), strict=True):
        listed[place] = safe_cell(names.action_name(numbers[place]))
    shares = lists["probability"].round(_PLACES)
    return [
        repeat(safe_cell(result.label)),
        trace.is_sure(threshold).astype(int).tolist(),
        *(trace.hits(threshold, k).round(_PLACES).tolist() for k in (1, top_k)),
        np.where(trace.tied > 0, (trace.above + 1).astype(object), "").tolist(),
        trace.probability.clip(0).round(_PLACES).tolist(),
        *(np.where(np.isnan(own), "", own.astype(object)).tolist() for own in trace.own.values()),
        *(column[:, rank].tolist() for rank in range(top_k) for column in (listed, shares)),
    ]


def _cells(texts: Any) -> Array:
    return np.array([safe_cell(text) for text in texts], object)


def write_csv(file: TextIO, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write a column for every key of any row. No text can run as a formula."""
    header = list(dict.fromkeys(key for row in rows for key in row))
    _row_writer(file, header).writerows([_cell(row.get(key)) for key in header] for row in rows)


def _row_writer(file: TextIO, header: Sequence[str]) -> Any:
    """Write the header. Rows quote all text, since a spreadsheet may split on any separator."""
    csv.writer(file, lineterminator="\n").writerow(header)
    return csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)


def _cell(value: object) -> object:
    if isinstance(value, dict):
        value = ",".join(f"{name}={each}" for name, each in value.items())
    if isinstance(value, bool):
        return int(value)
    return safe_cell(value) if isinstance(value, str) else value
