"""The commands that choose parameters: `tune` and `sweep`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import spa_core
from spa_core.errors import InputError
from spa_core.text import percent, shell_command, visible
from tui.cli.console import note, print_table, progress_bar
from tui.cli.groups import fraction, setting, with_groups
from tui.cli.log_options import LogArgument
from tui.cli.output import PLOT, OutputOptions, say
from tui.cli.setup_options import CommandInputs, SetupOptions
from tui.log_options import LogOptions

if TYPE_CHECKING:
    from spa_core.analysis.tuning import Tuned, Tuning


@with_groups
def tune(
    log: LogArgument = None,
    *,
    target_accuracy: float | None = setting(
        "A", "Also find the threshold that gives it, such as 0.8.", parser=fraction
    ),
    save: Path | None = setting("FILE", "Save the tuned set-up, for --config."),
    parameter: list[str] | None = setting(
        "NAME|none", "Search only this parameter. Repeatable.", heading="Search"
    ),
    holdout: float = setting(
        "F",
        "The later share of the log, to report on.",
        default=0.3,
        heading="Search",
        parser=fraction,
    ),
    search_events: int = setting(
        "N", "Search on a sample, if there are more events.", default=300_000, heading="Search"
    ),
    setup_options: SetupOptions,
    output: OutputOptions,
    log_options: LogOptions,
) -> None:
    """Find each predictor's best parameters, and a threshold."""
    from spa_core.evaluation.setup import config_options, save_setup

    given = CommandInputs(log, setup_options, log_options)
    given.check_outputs(save)
    scored, pretrain = given.read()
    with progress_bar() as progress:
        tuning = spa_core.tune(
            scored,
            given.setup.entries,
            given.setup.scoring,
            target_accuracy=target_accuracy,
            parameters=[] if parameter == ["none"] else parameter or None,
            holdout=holdout,
            search_events=search_events,
            pretrain=pretrain,
            progress=progress,
        )
    for remark in tuning.limit_remarks:
        note(remark)
    if save:
        save_setup(tuning.setup, save)
    rows = (each.as_dict() for each in tuning.ranked)
    print_text = partial(_print_tuning, tuning, scored, given)
    output.show(tuning.failures, json=tuning.as_dict(), csv=rows, text=print_text)
    if save:
        note(f"Saved. Use it with {config_options(tuning.setup, save)}")


def _print_tuning(tuning: "Tuning", log: "spa_core.Log", given: CommandInputs) -> None:
    from spa_core.analysis.leaderboard import subtitle
    from spa_core.analysis.reports.python import Inputs, Shipment
    from spa_core.shipping.instructions import ways_to_ship

    ranked, best = tuning.ranked, tuning.ranked[0]
    say(subtitle(log, tuning.scoring))
    unit = ", in points" if tuning.scoring.headline.unit else ""
    say(f"{tuning.parts} New values must win on both. The gain is over the starting values{unit}.")
    print()
    header = [f"{tuning.scoring.headline.label} with", "earlier", "later", "gain", "±"]
    print_table(header, [_parameters_row(each) for each in ranked])
    if best.choice:
        print()
        header = [f"for {100 * best.choice.target:g}% accuracy", "threshold", "accuracy", "answers"]
        print_table(header, [_threshold_row(each) for each in ranked])
    print()
    if best.choice:
        say(f"{best.entry.predictor.label}: {best.choice.verdict}")
    elif len(ranked) > 1:
        say(f"On the later events: {spa_core.compare(best.later, ranked[1].later).verdict}")
    if unchanged := [each.start.label for each in ranked if each.rejected]:
        say(
            f"The starting values stay for {', '.join(unchanged)}: "
            "what won on the earlier events did not hold up on the later ones."
        )
    if best.entry.predictor.params != best.start.params and not best.gain.different:
        say("Its new values win for these users, who are too few to speak for people in general.")
    if best.misses_target:
        say("So there is no threshold to ship. Give a lower --target-accuracy.")
        return
    print(f"\n    {visible(shell_command(['-p', best.entry.spec]))}")
    scoring, inputs = tuning.setup.scoring_of(best.entry), Inputs.of(tuning.stream)
    shipment = Shipment(best.entry.predictor, scoring, inputs, given.preprocessing(log))
    for way in reversed(ways_to_ship(shipment)):
        print()
        say(f"{way.name}: {way.purpose}")
        if way.code:
            print("", *(f"    {line}" for line in way.lines(76)), sep="\n")


def _parameters_row(tuned: "Tuned") -> list[str]:
    gain, changed = tuned.gain, tuned.entry.predictor.params != tuned.start.params
    figure = gain.headline
    margin = None if gain.high is None or gain.low is None else (gain.high - gain.low) / 2
    return [
        tuned.entry.predictor.label,
        figure.text(tuned.earlier_headline),
        figure.text(gain.a_headline),
        figure.lead(gain.difference) if changed else "",
        figure.text(margin).rstrip("%") if changed and margin is not None else "",
    ]


def _threshold_row(tuned: "Tuned") -> list[str]:
    choice, label = tuned.choice, tuned.entry.predictor.label
    if choice is None or choice.threshold is None:
        return [label, "none", "–", "–"]
    shares = map(percent, (choice.accuracy, choice.applicability))
    return [label, f"{choice.threshold:.2f}", *shares]


@with_groups
def sweep(
    parameter: Annotated[str, typer.Argument(metavar="PARAMETER", help="Such as k.")],
    log: LogArgument = None,
    *,
    setup_options: SetupOptions,
    output: OutputOptions,
    plot: Path | None = PLOT,
    log_options: LogOptions,
) -> None:
    """Show one predictor's hit rate across one parameter's range."""
    given = CommandInputs(log, setup_options, log_options)
    if len(given.setup.entries) != 1:
        raise InputError("Name one predictor, as in: spa-tui sweep k editor -p fxl")
    given.check_outputs(plot=plot)
    entry, scoring = given.setup.entries[0], given.setup.scoring
    _, stream = given.read_stream()
    with progress_bar() as progress:
        found = spa_core.sweep_parameter(stream, entry, scoring, parameter, progress)
    for remark in found.limit_remarks:
        note(remark)

    def print_text() -> None:
        marks = {found.present: "present", found.best: "best"}
        rows = [
            [f"{value:g}", scoring.headline.text(rate), marks.get(value, "")]
            for value, rate in zip(found.values, found.headlines, strict=True)
        ]
        print_table([parameter, f"earlier {scoring.headline.label}", ""], rows)
        print()
        say(found.verdict)

    output.show([], json=found.as_dict(), csv=found.chart().rows(), text=print_text)
    if plot:
        spa_core.save_plot(plot, [found.chart()])
