"""`spa-tui tasks replay` and `record`: the two screens."""

from typing import Annotated

import typer

from tui.cli.groups import option, setting, with_groups
from tui.cli.tasks.options import (
    DATA_HELP,
    DataOptions,
    FoldOptions,
    RecognizerOptions,
    SamplingOptions,
)
from tui.cli.terminal import run_app


@with_groups
def replay(
    data: Annotated[str, typer.Argument(metavar="[DATA]", help=DATA_HELP)] = "grapher",
    *,
    recognizer_options: RecognizerOptions,
    fold_options: FoldOptions,
    sampling_options: SamplingOptions,
    data_options: DataOptions,
) -> None:
    """Watch the recognisers follow recorded trials."""
    from spa_core.tasks.replay import TrialReplay
    from spa_core.tasks.validation import Folds
    from tui.screens.tasks.replay import TrialsScreen

    specs = recognizer_options.specs(all_by_default=True)
    trials = data_options.read(data)
    sampling = sampling_options.sampling(data, trials)
    folds = Folds(trials, sampling, fold_options.folds, fold_options.by_user)
    run_app(TrialsScreen(TrialReplay(folds, specs), trials.notes))


@with_groups
def record(
    file: Annotated[
        str | None,
        typer.Argument(
            metavar="[FILE]",
            help="The CSV to start or continue. [default: one in your data folder]",
            show_default=False,
        ),
    ] = None,
    *,
    task: list[str] | None = setting("NAME", "A task to record. Repeatable."),
    user: Annotated[str, option(metavar="NAME", help="Whose trials these are.")] = "",
    recognizer_options: RecognizerOptions,
    sampling_options: SamplingOptions,
) -> None:
    """Record trials with your mouse, and be recognised.

    Without --areas or --grid, the areas are those of the sample's equation grapher, and
    the cursor is sampled every 100 ms.
    """
    from tui.screens.tasks import open_recorder

    specs, sampling = recognizer_options.specs(all_by_default=True), sampling_options.sampling()
    make = open_recorder(path=file, sampling=sampling, tasks=task or (), specs=specs, user=user)
    run_app(make())
