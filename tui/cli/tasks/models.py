"""`spa-tui tasks train` and `recognize`: making a model, and using it."""

from typing import Annotated, Any

import typer

from spa_core.errors import InputError
from spa_core.text import counted, percent, visible
from tui.cli.console import print_json, print_table, progress_bar
from tui.cli.groups import flag, option, with_groups
from tui.cli.output import JSON
from tui.cli.tasks.options import (
    DataArgument,
    DataOptions,
    RecognizerOptions,
    SamplingOptions,
)

_COLUMNS = ("trial", "user", "task", "labelled")


@with_groups
def train(
    data: DataArgument,
    *,
    output: Annotated[str, option("--output", "-o", metavar="MODEL", help="The file to write.")],
    recognizer_options: RecognizerOptions,
    as_json: bool = JSON,
    sampling_options: SamplingOptions,
    data_options: DataOptions,
) -> None:
    """Train and save a recogniser: blend, unless -r says."""
    from spa_core import tasks
    from spa_core.files import check_output
    from spa_core.tasks.reading import input_files

    spec, *others = recognizer_options.specs(all_by_default=False)
    if others:
        raise InputError("A model holds one recogniser. Give -r once.")
    named = filter(None, [recognizer_options.templates, sampling_options.areas])
    check_output(output, [*input_files(data), *named])
    trials = data_options.read(data)
    sampling = sampling_options.sampling(data, trials)
    check_output(output, ())  # now also against whatever was really read
    with progress_bar() as progress:
        model = tasks.train(trials, spec, sampling, progress)
    model.save(output)
    facts = model.recognizer.facts()
    if as_json:
        summary = {"model": output, "recognizer": spec.kind.name, "trials": len(trials.trials)}
        sampled = {"dt_ms": model.observer and model.observer.dt_ms}
        params = dict(spec.options.params)
        print_json({**summary, "params": params, "tasks": model.tasks, **sampled, **facts})
        return
    sizes = f"{counted(len(trials.trials), 'trial')} of {counted(len(model.tasks), 'task')}"
    found = ", ".join(f"{name} {value:,.7g}" for name, value in facts.items())
    print(visible(f"Trained {spec.label} on {sizes}{found and f' ({found})'}. Wrote {output}."))


@with_groups
def recognize(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="What `tasks train` wrote.")],
    data: DataArgument,
    *,
    tags: bool = flag("--tags", "Also label every step; without --json, as CRF++ does."),
    as_json: bool = JSON,
    data_options: DataOptions,
) -> None:
    """Name the task of each trial with a saved model. The trials need no task column."""
    from spa_core import tasks

    trained = tasks.load_model(model)
    trials = data_options.read(data, trained.expected)
    trained.check_knows(trials)
    if tags and not as_json:
        for trial in trials.trials:
            tagged = trained.tag(trial)  # first, as it refuses a trial that the model cannot read
            known = [trial.example(trained.observer).labels] if trial.task else []
            columns = [*trial.steps(trained.observer).columns, *known, tagged]
            print(*("\t".join(map(visible, row)) for row in zip(*columns, strict=True)), sep="\n")
            print()
        return
    results: list[dict[str, Any]] = []
    with progress_bar() as progress:
        for trial in trials.trials:
            progress("Recognising", len(results) / len(trials.trials))
            verdict = trained.recognize(trial)
            result = {"trial": trial.name, "user": trial.user, "task": verdict.task}
            figures = {"confidence": verdict.confidence, "probabilities": verdict.probabilities}
            results.append({**result, **figures, "labelled": trial.task or None})
            if tags:
                results[-1]["tags"] = trained.tag(trial)
    right = [each["task"] == each["labelled"] for each in results if each["labelled"]]
    if as_json:
        accuracy = sum(right) / len(right) if right else None
        summary = {"recognizer": trained.recognizer.name, "accuracy": accuracy}
        print_json({"trials": len(results), **summary, "results": results})
    else:
        _print_verdicts(results, right)


def _print_verdicts(results: list[dict[str, Any]], right: list[bool]) -> None:
    header = [name for name in _COLUMNS if any(each[name] for each in results)]
    rows = []
    for each in results:
        mark = "✓" if each["task"] == each["labelled"] else "✗"
        cells = {**each, "labelled": f"{mark} {each['labelled']}" if each["labelled"] else ""}
        rows.append([*(cells[name] for name in header), percent(each["confidence"])])
    print_table([*header, "confidence"], rows, left=len(header))
    if right:
        print(f"\n{sum(right):,} of {len(right):,} as labelled: {percent(sum(right) / len(right))}")
