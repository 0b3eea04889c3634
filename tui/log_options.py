"""The options that say which log is read and how, for both the commands and the screens."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from spa_core.errors import InputError
from spa_core.logs.options import ReadOptions
from spa_core.options import Option, one_value, switch
from spa_core.progress import Progress
from spa_core.text import shell_parts

if TYPE_CHECKING:
    from spa_core.evaluation.setup import Setup
    from spa_core.logs import Log
    from spa_core.tasks import TaskModel


@dataclass(frozen=True)
class LogOptions(ReadOptions):
    """The options of every command that reads a log."""

    history: bool = switch(None, "Read your own shell history as LOG.")
    task_model: str | None = one_value(
        "Events",
        "MODEL",
        "Give each event, as its state, the task that this model (from `tasks train`) "
        "recognises in the session so far.",
    )

    @classmethod
    def options(cls) -> dict[str, Option]:
        found = super().options()
        names = [name for name in found if name != "task_model"]
        names.insert(names.index("no_state") + 1, "task_model")  # both are about states
        return {name: found[name] for name in names}

    def source(self, argument: str | None) -> str:
        """What to read: LOG, or with --history the user's own shell history."""
        if self.history:
            from spa_core.logs import find_histories

            if argument is not None:
                raise InputError("Give a log or --history, not both.")
            found = [each for each in find_histories() if self.format in (None, each.shell)]
            if not found:
                raise InputError(
                    f"No {self.format or 'shell'} history was found in the usual places. "
                    "Name the file, or export HISTFILE."
                )
            return str(found[0].path)
        if argument is None:
            raise InputError("Name a log: a file, a folder, a sample such as editor, or --history.")
        return argument

    def inputs(self, *sources: str | None) -> list[Path]:
        """The files behind these logs and these options, which no output may replace."""
        from spa_core.logs import locate

        logs = [locate(source) for source in sources if source and source != "-"]
        return [*logs, Path(self.task_model).expanduser()] if self.task_model else logs

    @cached_property
    def model(self) -> "TaskModel | None":
        """The `--task-model`."""
        if self.task_model is None:
            return None
        if self.no_state:
            raise InputError("--task-model gives states and --no-state ignores them. Give one.")
        from spa_core.tasks import load_model

        return load_model(self.task_model)

    def load(self, source: str, progress: Progress) -> "Log":
        """Read the log, in any thread."""
        if self.model:
            from spa_core.tasks import read_with_task_states

            return read_with_task_states(source, self.model, self.read_options(), progress)
        from spa_core.logs import read_log

        return read_log(source, self.read_options(), progress=progress)


def with_folds(log_options: LogOptions, setup: "Setup") -> LogOptions:
    """The options that also read the set-up's column of folds, if it names one."""
    folds = setup.scoring.fold_column
    if folds is None or folds.lower() == "fold":  # which is read unasked
        return log_options
    # The protocol takes it out of the context again.
    return replace(log_options, context_columns=(*log_options.context_columns, folds))


def command_parts(
    name: str, log: str | None, log_options: LogOptions, setup: "Setup", pretrain: str | None
) -> list[str]:
    """The `spa-tui` command that does this without a set-up file, as `shell_parts`.

    A given `log` takes the place of `--history`.
    """
    options = replace(log_options, history=log_options.history and log is None)
    words = ["spa-tui", name, *filter(None, [log]), *options.arguments(), *setup.arguments()]
    return shell_parts([*words, *(["--pretrain", pretrain] if pretrain else [])])
