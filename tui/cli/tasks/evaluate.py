"""`spa-tui tasks evaluate`: the recognisers side by side, on trials they have not seen."""

from dataclasses import asdict
from typing import Any

from spa_core.text import counted, percent, visible
from tui.cli.console import print_json, print_table, progress_bar
from tui.cli.groups import setting, with_groups
from tui.cli.output import JSON
from tui.cli.tasks.options import (
    DataArgument,
    DataOptions,
    FoldOptions,
    RecognizerOptions,
    SamplingOptions,
)

_SHOWN_AREAS = 20
_MOST_COLUMNS = 25
_NAMED_TASKS = 5


@with_groups
def evaluate(
    data: DataArgument,
    *,
    recognizer_options: RecognizerOptions,
    fold_options: FoldOptions,
    misjudged: int = setting(
        "N", "Explain this many misjudged trials. [default: 5]", default=5, show_default=False
    ),
    as_json: bool = JSON,
    sampling_options: SamplingOptions,
    data_options: DataOptions,
) -> None:
    """Cross-validate the recognisers, or those named by -r."""
    from spa_core import tasks

    specs = recognizer_options.specs(all_by_default=True)
    trials = data_options.read(data)
    sampling = sampling_options.sampling(data, trials)
    with progress_bar() as progress:
        found = tasks.evaluate(trials, specs, sampling, **asdict(fold_options), progress=progress)
    report = found.as_dict()
    if as_json:
        print_json(report)
        return
    _print_summary(report)
    for result in report["results"]:
        _print_tasks(result)
    _print_profiles(report["profiles"])
    _print_misjudged(max(report["results"], key=lambda result: result["accuracy"]), misjudged)


def _print_summary(report: dict[str, Any]) -> None:
    facts = [counted(report["trials"], "trial"), counted(len(report["tasks"]), "task")]
    if report["users"] > 1:
        facts.append(counted(report["users"], "user"))
    if report["dt_ms"]:
        facts.append(f"a sample every {report['dt_ms']:g} ms")
    print(", ".join([*facts, report["method"]]))
    print(f"Always naming the commonest task would get {percent(report['majority'])}.\n")
    unseen = report["unseen_users"]
    both = bool(unseen) and unseen["method"] != report["method"]
    rows = [_summary_cells(result, both) for result in report["results"]]
    print_table(list(rows[0]), [list(row.values()) for row in rows])
    if both:
        print(f"\nUnseen users: the accuracy for someone new ({unseen['method']}).")
    if unseen:
        _print_limits_of_users(unseen)


def _summary_cells(result: dict[str, Any], with_unseen_users: bool) -> dict[str, str]:
    """One recogniser's row, by heading."""
    cells = {"recogniser": result["label"], "accuracy": percent(result["accuracy"])}
    if with_unseen_users:
        cells["unseen users"] = percent(result["accuracy_on_unseen_users"])
    cells["confidence"] = percent(result["confidence"])
    for share in "25%", "50%":
        cells[f"after {share}"] = percent(result["accuracy_after"][share])
    if result["step_accuracy"] is not None:
        cells["steps right"] = percent(result["step_accuracy"])
    return cells | {"seconds": f"{result['seconds']:.2f}"}


def _print_limits_of_users(unseen: dict[str, Any]) -> None:
    if lone := unseen["tasks_of_one_user"]:
        names = ", ".join([*lone[:_NAMED_TASKS], "…"] if len(lone) > _NAMED_TASKS else lone)
        print(visible(f"A task that only one user did cannot be learned without them: {names}."))
    for label, error in unseen["errors"].items():
        print(visible(f"{label} has no figure for unseen users. {error}"))


def _print_tasks(result: dict[str, Any]) -> None:
    """The paper's table, with the confusion matrix beside it."""
    confusion = result["confusion"]
    named = list(next(iter(confusion.values())))
    named = named if len(named) <= _MOST_COLUMNS else []
    rows = []
    for each in result["per_task"]:
        figures = f"{each['samples']:,}", f"{each['errors']:,}", percent(each["rate"])
        taken_for = (f"{confusion[each['task']][name] or '·'}" for name in named)
        rows.append([each["task"], *figures, *taken_for])
    totals = [f"{sum(each[key] for each in result['per_task']):,}" for key in ("samples", "errors")]
    rows.append(["total", *totals, percent(result["accuracy"]), *[""] * len(named)])
    print()
    print_table([result["label"], "samples", "errors", "rate", *(f"→ {n}" for n in named)], rows)


def _print_profiles(profiles: dict[str, dict[str, float]]) -> None:
    tasks, areas = list(profiles)[:_MOST_COLUMNS], list(next(iter(profiles.values())))
    busiest = sorted(areas, key=lambda area: -max(profiles[task][area] for task in tasks))
    shown = [area for area in areas if area in busiest[:_SHOWN_AREAS]]
    print()
    rows = [[area, *(percent(profiles[task][area]) for task in tasks)] for area in shown]
    print_table(["share of time", *tasks], rows)
    if len(shown) < len(areas) or len(tasks) < len(profiles):
        print(f"--json has all {len(areas):,} rows for all {len(profiles):,} tasks.")


def _print_misjudged(result: dict[str, Any], most: int) -> None:
    misjudged = sorted(result["misjudged"], key=lambda each: -each["confidence"])
    if not misjudged or most < 1:
        return
    print(f"\n{result['label']} misjudged {counted(len(misjudged), 'trial')}. Surest first:")
    for each in misjudged[:most]:
        whose = f" of {each['user']}" if each["user"] else ""
        heading = f"Trial {each['trial']}{whose} is {each['task']}, taken for {each['recognized']}"
        print(f"\n{visible(heading)} ({percent(each['confidence'], 0)})")
        shares = "share", "usual", "usual_for_recognized"
        rows = [[gap["area"], *(percent(gap[key]) for key in shares)] for gap in each["departures"]]
        header = ["time in", "this trial", f"other {each['task']}", each["recognized"]]
        if rows:
            print_table(header, rows)
        else:
            print("It is the only trial of its task, so there was none to learn from.")
