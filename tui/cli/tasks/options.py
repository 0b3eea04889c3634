"""The options that the `tasks` commands share."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from spa_core.errors import InputError
from spa_core.logs.options import ReadOptions, column_option
from spa_core.options import Option, one_value
from tui.cli.console import note, progress_bar
from tui.cli.groups import flag, setting

if TYPE_CHECKING:
    from spa_core.tasks import RecognizerSpec, Sampling, TaskData
    from spa_core.tasks.reading import Expected

_MOST_CELLS = 100
_FOR_TRIALS = {"format", "table", "words", "keep_secrets", "date_order", "encoding"} | {
    f"{role}_column" for role in ("action", "user", "session", "time", "task")
}
DATA_HELP = (
    "Cursor traces (a table with session, task, time_ms, x, y, or OGAMA's export), a log with a "
    "task column, CRF++ data, or the sample: grapher."
)
DataArgument: TypeAlias = Annotated[
    str, typer.Argument(metavar="DATA", help=DATA_HELP, show_default=False)
]


@dataclass(frozen=True)
class DataOptions(ReadOptions):
    """The options of every command that reads trials."""

    format: str | None = one_value(
        None, "NAME", "Overrule the recognised format: cursor, crf++, csv, text, …"
    )
    task_column: str | None = column_option("task")

    @classmethod
    def options(cls) -> dict[str, Option]:
        return {name: each for name, each in super().options().items() if name in _FOR_TRIALS}

    def read(self, source: str, expected: "Expected | None" = None) -> "TaskData":
        """Read the trials. Without a model's `expected`, only the labelled ones are kept."""
        from spa_core.logs.describe import read_as
        from spa_core.tasks import read_trials

        options = self.read_options()
        with progress_bar() as progress:
            data = read_trials(
                source, options, task_column=self.task_column, expected=expected, progress=progress
            )
        note(read_as(data.name if source == "-" else source, data.format, data.columns))
        data = data if expected else data.labelled()
        for remark in data.notes:
            note(remark)
        return data


@dataclass(frozen=True)
class SamplingOptions:
    """The options that turn cursor traces into symbols."""

    dt: float | None = setting("MS", "Sample the cursor this often. [default: about 150 a trial]")
    areas: str | None = setting(
        "FILE",
        "Areas from a TOML file or OGAMA's AOI table, or `discover` to find them where "
        "the cursor dwells. [default: NAME.areas.toml beside the data, else discover]",
    )
    grid: str | None = setting("COLUMNSxROWS", "Equal cells as the areas, such as 4x4.")
    screen: str | None = setting("WIDTHxHEIGHT", "The screen's size; what is off it is `outside`.")

    def sampling(self, source: str | None = None, data: "TaskData | None" = None) -> "Sampling":
        """The same choices, checked, with the areas read from their file."""
        from spa_core.tasks import Box, Sampling, areas_beside, read_areas

        if data and not data.has_traces:
            if self != SamplingOptions():
                note("The data is symbols already: --dt, --areas, --grid and --screen do nothing.")
            return Sampling()
        areas = None
        if self.areas not in (None, "discover"):
            areas = read_areas(str(self.areas))
        elif source and not (self.areas or self.grid) and (areas := areas_beside(source)):
            note("Using the areas in the .areas.toml file beside the data.")
        grid = self.grid and _size("--grid", self.grid, "4x4", _MOST_CELLS)
        screen = self.screen and _size("--screen", self.screen, "1920x1080", 1_000_000)
        return Sampling(self.dt, areas, grid or None, Box(0, 0, *screen) if screen else None)


@dataclass(frozen=True)
class RecognizerOptions:
    """The options that choose recognisers."""

    recognizer: list[str] | None = setting(
        "NAME[:param=value,…]",
        "blend, crf (c, min_count), hmm (states) or markov (smoothing), as in crf:c=10.",
        "--recognizer",
        "-r",
    )
    templates: str | None = setting(
        "FILE",
        "CRF++ feature templates for crf. [default: the paper's]",
        "--templates",
        "--template",
    )

    def specs(self, *, all_by_default: bool) -> "list[RecognizerSpec]":
        """The chosen recognisers; if none was named, all of them or the default one."""
        from spa_core.tasks.reading import read_templates
        from spa_core.tasks.recognizers import DEFAULT, RECOGNIZERS, RecognizerSpec

        templates = None if self.templates is None else read_templates(self.templates)
        usual = list(RECOGNIZERS) if all_by_default else ["crf" if templates else DEFAULT]
        recipes = [RecognizerSpec.parse(each, templates) for each in self.recognizer or usual]
        if templates and not any(recipe.kind.name == "crf" for recipe in recipes):
            raise InputError("Only crf uses --templates. Add -r crf, or leave them out.")
        return recipes


@dataclass(frozen=True)
class FoldOptions:
    """The options for cross-validation."""

    folds: int | None = setting(
        "N",
        "Deal each task's trials evenly into N folds. [default: leave-one-out; 10 past 200 trials]",
    )
    by_user: bool = flag("--by-user", "Leave out whole users for every figure and table.")


def _size(name: str, text: str, example: str, most: int) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*[xX×*,]\s*([0-9]{1,9})\s*", text)
    if not match or not all(1 <= int(number) <= most for number in match.groups()):
        raise InputError(f"{name} takes two numbers from 1 to {most:,}, as in {example}.")
    return int(match[1]), int(match[2])
