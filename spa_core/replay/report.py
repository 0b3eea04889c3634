"""The web page of `evaluate --report`, for a race as it is set now."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from spa_core.analysis.curves import Curves
from spa_core.analysis.reports.page import save_report
from spa_core.analysis.reports.python import Preprocessing
from spa_core.evaluation.evaluate import Evaluation, Failure, run_line_up, successes
from spa_core.progress import Progress
from spa_core.replay.log_race import LogRace


def report_job(
    race: LogRace, path: Path, command: str, steps: Preprocessing
) -> Callable[[Progress], Path]:
    """Reads the race now, and returns the slow part, for any thread. It covers the whole log."""
    log, stream = race.log, race.stream
    setup = replace(race.setup, scoring=race.scoring.as_asked(stream))

    def work(progress: Progress) -> Path:
        curves = Curves()
        outcomes = run_line_up(stream, setup, watch=curves, progress=progress)
        failures = [each for each in outcomes if isinstance(each, Failure)]
        evaluation = Evaluation(log, setup, stream, successes(outcomes), failures)
        save_report(path, evaluation, curves.charts, command, steps, progress)
        return path

    return work
