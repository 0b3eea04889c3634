"""`spa-tui evaluate`: the leaderboard without the screen."""

from typing import TYPE_CHECKING, Annotated

import typer

from spa_core.text import counted, percent
from tui.cli.console import print_json, print_table, progress_bar
from tui.cli.groups import with_groups
from tui.cli.log_options import LogArgument, LogOptions
from tui.cli.setup_options import SetupOptions

if TYPE_CHECKING:
    from spa_core.evaluation.evaluate import Evaluation


@with_groups
def evaluate(
    log: LogArgument = None,
    *,
    setup_options: SetupOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    log_options: LogOptions,
) -> None:
    """Rank the predictors on a log, without the screen."""
    from spa_core.evaluation.evaluate import evaluate

    setup = setup_options.setup()
    scored, pretrain = log_options.read(log), setup_options.pretraining(log_options)
    with progress_bar() as progress:
        evaluation = evaluate(
            scored, setup.entries, setup.scoring, pretrain=pretrain, progress=progress
        )
    if as_json:
        print_json(evaluation.as_dict())
    else:
        _print_leaderboard(evaluation)


def _print_leaderboard(evaluation: "Evaluation") -> None:
    log, scoring = evaluation.log, evaluation.setup.scoring
    sizes = map(len, (log.users, log.sessions, log, log.actions))
    print(", ".join(map(counted, sizes, ["user", "session", "event", "action"])), end="\n\n")
    header = ["predictor", "hit rate", f"top-{scoring.top_k}", "accuracy", "answers", "µs", "MB"]
    rows = [
        [
            result.predictor.label,
            percent(result.metrics.hit_rate),
            percent(result.metrics.top_k_hit_rate),
            percent(result.metrics.accuracy),
            percent(result.metrics.applicability),
            f"{result.seconds / len(log) * 1e6:.2f}",
            f"{result.memory / 1e6:.2f}",
        ]
        for result in evaluation.ranked
    ]
    print_table(header, rows)
