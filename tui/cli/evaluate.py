"""The commands that score a line-up: `evaluate`, `compare`, `curve`, `experiment`, `breakdown`."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import spa_core
from spa_core.errors import InputError
from spa_core.text import capitalised, percent
from tui.cli.console import note, print_table, progress_bar
from tui.cli.groups import flag, setting, with_groups
from tui.cli.log_options import LogArgument
from tui.cli.output import PLOT, WIDTH, OutputOptions, note_limits, say, shortened, with_failures
from tui.cli.setup_options import CommandInputs, RankingOptions, SetupOptions
from tui.log_options import LogOptions, command_parts
from tui.zsh import ONLY_IN_ZSH, TURN_ON_ZSH

if TYPE_CHECKING:
    from spa_core.analysis.details import Detail
    from spa_core.analysis.leaderboard import Heading
    from spa_core.analysis.logs_table import LogsTable
    from spa_core.analysis.reports.tables import Table

_BREAKDOWNS = ("users", "actions", "confusions")


@with_groups
def evaluate(
    logs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="LOG...",
            help="A file, a folder with a file per user, a sample's name, or - for standard input. "
            "Several give one table of logs by predictors.",
        ),
    ] = None,
    *,
    setup_options: RankingOptions,
    output: OutputOptions,
    markdown: bool = flag("--markdown", "Print a table for a paper, as Markdown.", "Output"),
    latex: bool = flag("--latex", "Print it as LaTeX.", "Output"),
    details: bool = flag(
        "--details", "Add time, memory, F1, MCC, and figures by fold and prefix length.", "Output"
    ),
    events: Path | None = setting("FILE", "Write every prediction, as CSV.", heading="Output"),
    plot: Path | None = PLOT,
    report: Path | None = setting("FILE.html", "Write a self-contained web page."),
    log_options: LogOptions,
) -> None:
    """Rank the predictors on one log or several, without the screen."""
    from spa_core.analysis.details import Details
    from spa_core.analysis.reports.tables import Table

    logs = [name for each in logs or [] for name in _matching_files(each)]
    log, curves = logs[0] if logs else None, spa_core.Curves()
    given = CommandInputs(log, setup_options, log_options)
    if sum([markdown, latex, output.as_json, output.as_csv]) > 1:
        raise InputError("Give only one of --json, --csv, --markdown and --latex.")
    written = Table.markdown if markdown else Table.latex if latex else None
    if len(logs) > 1:
        if events or plot or report or details:
            raise InputError("--details, --events, --plot and --report are for one log.")
        table = _evaluate_logs(logs, given)
        print_text = partial(_print_logs, table)
        if written:
            print_text = partial(print, written(table.table), end="")
        output.show(table.failures, json=table.as_dict(), csv=table.rows(), text=print_text)
        return
    given.check_outputs(events, report, plot=plot)
    if report:
        from spa_core.analysis.reports.page import check_report

        check_report(report)
    scored, pretrain = given.read()
    further = Details(scored)

    def watch(result: "spa_core.Result") -> None:
        if plot or report:
            curves(result)
        if details:
            further(result)

    evaluation = given.evaluate_on(scored, pretrain, watch if plot or report or details else None)
    _show_evaluation(evaluation, further.by_label, output, written)
    if log_options.history and given.setup.scoring.question_kind.needs_whole_lines:
        from spa_core.logs.formats.history_files import is_from_zsh

        advice = TURN_ON_ZSH if is_from_zsh(evaluation.log.format) else ONLY_IN_ZSH
        note(f"\nzsh-autosuggestions suggests as Recent does; with spa-tui, as Mixer.\n{advice}")
    if plot:
        spa_core.save_plot(plot, curves.charts, evaluation.ranked)
    if report:
        steps = given.preprocessing(evaluation.log)
        command = command_parts("evaluate", log, given.log_options, given.setup, steps.pretrain)
        spa_core.save_report(report, evaluation, curves.charts, " ".join(command), steps)
    if events:
        with progress_bar() as progress:
            spa_core.write_events(evaluation, events, progress)


def _show_evaluation(
    evaluation: "spa_core.Evaluation",
    details: "dict[str, Detail]",
    output: OutputOptions,
    written: "Callable[[Table], str] | None",
) -> None:
    """Print one log's result, with any `details`. `written` gives a table for a paper."""
    from spa_core.analysis.leaderboard import further_columns, leaderboard, remarks, subtitle
    from spa_core.analysis.logs_table import summary
    from spa_core.analysis.paper_tables import detail_tables, results_table

    json, key = summary(evaluation), evaluation.setup.scoring.headline.key
    for result in json["results"] if details else ():
        result |= details[result["label"]].as_dict()
    rows = (
        each.as_dict() | (details[each.label].as_row(key) if details else {})
        for each in evaluation.ranked
    )

    def print_text() -> None:
        tables = detail_tables(evaluation, details) if details else []
        if written:
            print("\n".join(map(written, [results_table(evaluation), *tables])), end="")
            for remark in filter(None, [json["verdict"], remarks(evaluation)]):
                note(remark)
            return
        say(subtitle(evaluation.log, evaluation.setup.scoring))
        _print_columns(leaderboard(evaluation))
        for paragraph in filter(None, [json["verdict"], remarks(evaluation)]):
            print()
            say(paragraph)
        if details:
            _print_columns(further_columns(evaluation))
        for table in tables:
            print()
            say(table.caption)
            _print_in_parts(table, best=str)

    output.show(evaluation.failures, json=json, csv=rows, text=print_text)


def _matching_files(pattern: str) -> list[str]:
    """The shells of Windows leave it to the program to expand `*.csv`."""
    is_pattern = sys.platform == "win32" and not Path(pattern).exists()
    found = sorted(glob(pattern, recursive=True)) if is_pattern else []  # noqa: PTH207
    return found or [pattern]


def _evaluate_logs(logs: list[str], given: CommandInputs) -> "LogsTable":
    from spa_core.analysis.logs_table import LogsTable

    given.log_options.inputs(*logs)  # a mistyped name is found before any long work
    if logs.count("-") > 1:
        raise InputError("Standard input can be read only once. Give - for one log.")
    pretrain = given.pretraining()
    if len(logs) == 2 and pretrain is None and given.setup.scoring.protocol_kind.is_frozen:
        note("Each log is split and scored on its own. To train on one, give it as --pretrain.")

    def evaluated(argument: str) -> "spa_core.Evaluation":
        evaluation = given.evaluate_on(given.read_scored(argument), pretrain)
        note_limits(evaluation.results)
        return evaluation

    return LogsTable.of(map(evaluated, logs))


def _print_logs(logs: "LogsTable") -> None:
    from spa_core.analysis.leaderboard import subtitle

    say(subtitle(f"{capitalised(logs.headline.label)}, with * at each row's best", logs.scoring))
    _print_in_parts(logs.table, best="* {}".format)


def _print_in_parts(table: "Table", best: Callable[[str], str]) -> None:
    """Print a table's figures, in as many parts as it takes to fit the terminal."""
    room, gap = shutil.get_terminal_size((WIDTH, 0)).columns, [""] * len(table.header)
    rows, closing = (
        [[best(cell.text) if cell.is_best else cell.text for cell in row] for row in each]
        for each in (table.rows, table.closing)
    )
    names, *columns = zip(table.header, *rows, *([gap, *closing] if closing else []), strict=True)
    parts: list[list[tuple[str, ...]]] = []
    for column in columns:
        if not parts or sum(2 + max(map(len, each)) for each in [*parts[-1], column]) > room + 2:
            parts.append([names])
        parts[-1].append(column)
    for part in parts:
        header, *lines = zip(*part, strict=True)
        print()
        print_table(header, lines)


def _print_columns(cells: "dict[Heading, list[str]]") -> None:
    """Print those that fit the terminal, and what their abbreviations mean."""
    from spa_core.analysis.leaderboard import fitting

    room = shutil.get_terminal_size((WIDTH, 0)).columns
    widths = {each: 2 + max(map(len, [each.text, *cells[each]])) for each in cells}
    shown = fitting(widths, room + 2, fewest=3)
    print()
    print_table([each.text for each in shown], zip(*(cells[each] for each in shown), strict=True))
    abbreviated = (each for each in shown if len(each.text) < 6 or "@" in each.text)
    say(" · ".join(f"{each.text}: {each.meaning}" for each in abbreviated))


@with_groups
def compare(
    log: LogArgument = None,
    *,
    setup_options: RankingOptions,
    output: OutputOptions,
    log_options: LogOptions,
) -> None:
    """Test whether the best predictor really beats each of the others."""
    from spa_core.analysis.leaderboard import remarks

    given = CommandInputs(log, setup_options, log_options)
    if len(given.setup.entries) < 2:
        raise InputError("Name two predictors or more, as in -p fxl -p ipam.")
    evaluation = given.evaluate()
    if len(evaluation.results) < 2:
        raise evaluation.failures[0].error
    comparisons = spa_core.against_leader(evaluation.results)
    rows, verdict = [each.as_dict() for each in comparisons], spa_core.lead_verdict(comparisons)
    closing = f"{verdict} {remarks(evaluation)}".strip()
    json = with_failures(evaluation.failures, verdict=verdict, comparisons=rows)
    print_text = partial(_print_comparisons, comparisons, closing)
    output.show(evaluation.failures, json=json, csv=rows, text=print_text)


def _print_comparisons(comparisons: "list[spa_core.Comparison]", verdict: str) -> None:
    first = comparisons[0]
    figure = first.headline
    if first.a_headline is not None:
        say(f"{first.a} leads in {figure.label}, with {figure.text(first.a_headline)}.")
        print()
    header = ["against", figure.label, "lead", "95% interval", "p", f"{first.unit}s won", "real"]
    print_table(header, map(_comparison_row, comparisons))
    print()
    say(verdict)


def _comparison_row(test: "spa_core.Comparison") -> list[str]:
    figure = test.headline.suited_to(test.a_headline)
    lead = interval = p = is_real = "–"
    if not test.incomparable:
        lead, is_real = figure.lead(test.difference), "yes" if test.different else "no"
    if not test.obstacle and test.p_value is not None:
        interval = " to ".join(map(figure.lead, sorted((test.low, test.high), key=figure.merit)))
        p = "<0.001" if test.p_value < 0.001 else f"{test.p_value:.3f}"
    wins = f"{test.a_wins:,} to {test.b_wins:,}"
    return [test.b, figure.text(test.b_headline), lead, interval, p, wins, is_real]


@with_groups
def curve(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", help="applicability, history, top-k, calibration or all."),
    ],
    log: LogArgument = None,
    *,
    setup_options: RankingOptions,
    output: OutputOptions,
    plot: Path | None = PLOT,
    log_options: LogOptions,
) -> None:
    """Show accuracy against threshold, history, k or confidence."""
    from spa_core.analysis.curves import CURVES, NO_HISTORY, applies
    from spa_core.analysis.leaderboard import subtitle

    curves = spa_core.Curves(CURVES if name.lower() == "all" else [name.lower()])
    given = CommandInputs(log, setup_options, log_options)
    if not any(applies(chart, given.setup.scoring) for chart in curves.charts):
        raise InputError(f"{NO_HISTORY} Choose another curve, or another --protocol.")
    given.check_outputs(plot=plot)
    evaluation = given.evaluate(curves)
    note_limits(evaluation.results)
    charts, failures = curves.charts, evaluation.failures
    json = with_failures(failures, charts=[chart.as_dict() for chart in charts])
    output.show_charts(subtitle(evaluation.log, given.setup.scoring), charts, failures, json)
    if plot:
        spa_core.save_plot(plot, charts)


@with_groups
def experiment(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="applicability, size, repeats, noise or cost.")
    ],
    log: LogArgument = None,
    *,
    seed: int = setting("N", "For synthetic logs and noise.", default=0),
    setup_options: SetupOptions,
    output: OutputOptions,
    plot: Path | None = PLOT,
    log_options: LogOptions,
) -> None:
    """Run one of Hartmann and Schreiber's experiments.

    Without LOG it runs on synthetic data. As in their paper, --warmup is 0.2 unless given.
    """
    from spa_core.analysis.experiments import PAPER_WARMUP, check_experiment
    from spa_core.analysis.leaderboard import subtitle

    given = CommandInputs(log, setup_options, log_options, warmup=PAPER_WARMUP)
    name, entries, scoring = name.lower(), given.setup.entries, given.setup.scoring
    check_experiment(name, scoring, given.has_log)
    given.check_outputs(plot=plot)
    scored, pretrain = given.read() if given.has_log else (None, given.pretraining())
    with progress_bar() as progress:
        found = spa_core.experiment(
            name, scored, entries, scoring, pretrain=pretrain, seed=seed, progress=progress
        )
    title = subtitle(f"On {found.subject}", found.scoring)
    for remark in found.remarks:
        note(remark)
    output.show_charts(title, found.charts, found.failures, found.as_dict())
    if not (output.as_json or output.as_csv):
        for judgment in found.judgments:
            print()
            say(f"The paper: {judgment.claim}")
            say(f"{judgment.heading} {judgment.reason}")
    if plot:
        spa_core.save_plot(plot, found.charts)


@with_groups
def breakdown(
    log: LogArgument = None,
    *,
    by: str | None = setting("user|action|confusion", "Only this table."),
    top: int | None = setting("N", "Rows per table. [default: 10; all in JSON and CSV]", min=1),
    setup_options: RankingOptions,
    output: OutputOptions,
    log_options: LogOptions,
) -> None:
    """Show where predictors fail: by user, action and confusion."""
    from spa_core.evaluation.evaluate import Failure, run_line_up, successes

    tables = [name for name in _BREAKDOWNS if by is None or by.lower() in (name, name[:-1])]
    if not tables:
        raise InputError(f"--by takes user, action or confusion, not {by!r}.")
    most = top or (None if output.as_json or output.as_csv else 10)
    given = CommandInputs(log, setup_options, log_options)
    if not (question := given.setup.scoring.question_kind).needs_only_a_ranking:
        raise InputError(
            "breakdown is about the next action: give --question next. For how each event fared, "
            f"use evaluate --question {question.name} --events FILE."
        )
    scored, stream = given.read_stream()
    found: list[dict[str, Any]] = []
    standings: list[tuple[float, float]] = []

    def add_breakdown(result: "spa_core.Result") -> None:
        parts = spa_core.breakdown(result, stream, most).as_dict(stream.users_in(scored))
        names = {"predictor": result.predictor.name, "label": result.label}
        figures = {"hit_rate": result.metrics.hit_rate, "ceiling": parts["ceiling"]}
        standings.append(result.standing)
        found.append(names | figures | {table: parts[table] for table in tables})

    with progress_bar() as progress:
        outcomes = run_line_up(stream, given.setup, watch=add_breakdown, progress=progress)
    note_limits(successes(outcomes))
    failures = [each for each in outcomes if isinstance(each, Failure)]
    every = bool(setup_options.predictor) or len(found) == 1
    rows = (
        {"predictor": each["label"], "table": table, **row}
        for each in found
        for table in tables
        for row in each[table]
    )
    shown = found if every else [found[standings.index(max(standings))]]
    print_text = partial(_print_breakdowns, shown, every, most or 0)
    output.show(failures, json=with_failures(failures, results=found), csv=rows, text=print_text)


def _print_breakdowns(found: list[dict[str, Any]], every: bool, most: int) -> None:
    ceiling = percent(found[0]["ceiling"])
    say(
        "All the actions, or nearly all, had been seen before they had to be predicted."
        if ceiling == percent(1)
        else f"No predictor can pass {ceiling} by repeating what it has seen: "
        "the other events are first occurrences."
    )
    for each in found:
        print()
        which = "" if every else " (the leader; -p chooses others)"
        say(f"{each['label']}{which}: hit rate {percent(each['hit_rate'])}")
        if len(users := each.get("users", [])) > 1 or (users and "actions" not in each):
            _print_users(users, most)
        if "actions" in each:
            print()
            header = ["action", "events", "hit rate", "top-k", "predicted", "precision"]
            print_table(header, [_cells(row, 30) for row in each["actions"]])
        if each.get("confusions"):
            print()
            header = ["it was", "it said", "events", "of mistakes"]
            print_table(header, [_cells(row, 27) for row in each["confusions"]], left=2)


def _print_users(users: list[dict[str, Any]], most: int) -> None:
    header = ["user", "events", "hit rate", "top-k", "accuracy", "answers"]
    ranked = sorted(users, key=lambda row: -row["hit_rate"])
    if (hidden := len(ranked) - most) > 0:  # the best and the worst stay
        first, gap = (most + 1) // 2, dict.fromkeys(header, "") | {"user": f"… {hidden:,} more"}
        ranked[first : first + hidden] = [gap]
    print()
    print_table(header, [_cells(row, 30) for row in ranked])


def _cells(row: dict[str, Any], width: int) -> list[str]:
    def cell(value: str | float | None) -> str:
        if isinstance(value, str):
            return shortened(value, width)
        return f"{value:,}" if isinstance(value, int) else percent(value)

    return [cell(value) for value in row.values()]
