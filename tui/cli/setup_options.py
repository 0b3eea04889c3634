"""The options that choose the predictors and their scoring, and the inputs made from them."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import spa_core
from spa_core.errors import InputError
from spa_core.evaluation.options import ScoringOptions
from spa_core.files import check_output
from spa_core.progress import silent
from tui.cli.console import note, progress_bar
from tui.cli.groups import flag, fraction, setting
from tui.cli.log_options import read_with_notes
from tui.log_options import LogOptions, with_folds

if TYPE_CHECKING:
    from spa_core.analysis.reports.python import Preprocessing
    from spa_core.evaluation.evaluate import Evaluation, Watcher
    from spa_core.evaluation.setup import Entry, Setup
    from spa_core.logs import Log


def _scoring(name: str, metavar: str, help: str, heading: str = "Scoring", **more: Any) -> Any:
    """The option for the field of `Scoring` with this name. Its help ends with the default."""
    default = str(getattr(ScoringOptions, name)).removesuffix(".0")
    return setting(metavar, f"{help} [default: {default}]", heading=heading, **more)


def predictor_option(help: str) -> Any:
    """The option -p, as one command describes it."""
    return setting("NAME[:param=value,…]", help, "--predictor", "-p")


CONFIG = setting("FILE", "A saved set-up, in place of -p.")
TRUST = flag("--trust", "Let the --config file run the Python code that it names.", "Set-up")
ORDER = _scoring(
    "order",
    "time|sessions",
    "Play overlapping sessions as the events came, or each whole.",
    "Protocol",
)
PROTOCOL = _scoring(
    "protocol", "NAME", "As you will ship: personal, pooled, new-users, cases or clicks.", ""
)
MIN_USERS = _scoring("min_users", "N", "A base keeps only what this many users share.", "Protocol")


@dataclass(frozen=True)
class SetupOptions:
    """The options of every command that runs a line-up. None stands for one not given."""

    predictor: list[str] | None = predictor_option(
        "Such as fxl:k=3, or published for the paper's six. Repeatable. See `spa-tui predictors`."
    )
    top_k: int | None = setting(
        "K", "How many predictions count, 1 to 100. [default: 3; clicks 20]", heading="Scoring"
    )
    threshold: float | None = _scoring(
        "threshold", "T", "Answer only with at least this confidence.", parser=fraction
    )
    warmup: float | None = _scoring(
        "warmup", "F", "Do not score this first part of each user.", parser=fraction
    )
    average: str | None = _scoring("average", "macro|micro", "Weigh users, or events, equally.")
    applicability: float | None = _scoring(
        "applicability", "A", "The share of answers for accuracy_at.", parser=fraction
    )
    order: str | None = ORDER
    protocol: str | None = PROTOCOL
    folds: str | None = _scoring(
        "folds", "N|COLUMN|time", "The folds of new-users and cases.", "Protocol"
    )
    min_users: int | None = MIN_USERS
    first: int | None = setting(
        "N", "Score only each user's, or case's, first N.", heading="Protocol"
    )
    every: int | None = setting(
        "N", "Score suffixes at 1 event in N. [default: 1, unless slow]", heading="Protocol"
    )
    question: str | None = _scoring(
        "question", "NAME", "What to ask: next, typing, suffix or time.", ""
    )
    offer: list[str] | None = setting(
        "PATTERN", "Offer and score only what matches, but learn everything.", heading="Scoring"
    )
    ask: str | None = setting(
        "early|late",
        "Where sessions overlap: right after a session's last action, or just before its next. "
        "[default: early; late for typing, and with states]",
        heading="Protocol",
    )
    typing: bool | None = flag(
        "--typing/--no-typing",
        "Short for --question typing: rank by keystrokes saved.",
        default=None,
    )
    pretrain: str | None = setting(
        "LOG", "Learn this log first. It takes the place of folds.", heading="Protocol"
    )
    base: Path | None = setting(
        "FILE", "Start each user's Mixer from this base, in place of folds.", heading="Protocol"
    )
    config: Path | None = setting(
        "FILE", "A set-up saved by tune or the screen. Options override it.", heading="Set-up"
    )
    trust: bool = TRUST

    def setup(self, **usual: Any) -> "Setup":
        """The set-up: from the options, else the --config file, else `usual` or the defaults."""
        setup = self._without_base(usual)
        if self.base is None:
            return setup
        if self.min_users is not None:
            raise InputError("--min-users was fixed when the base was made. Leave it out.")
        if self.pretrain and setup.scoring.protocol_kind.makes_base:
            raise InputError("Under new-users, --pretrain makes the base. Give it or --base.")
        if self.folds is None:  # those of a saved set-up give way
            setup = replace(setup, scoring=replace(setup.scoring, folds=ScoringOptions.folds))
        return setup.on_base(spa_core.load_base(self.base))

    def _without_base(self, usual: dict[str, Any]) -> "Setup":
        from spa_core.evaluation.scoring import Scoring
        from spa_core.evaluation.setup import Entry, Setup, load_setup

        given = {field.name: getattr(self, field.name, None) for field in fields(Scoring)}
        chosen = {name: value for name, value in given.items() if value not in (None, [])}
        if "target_accuracy" in chosen and "threshold" in chosen:
            raise InputError("--target-accuracy chooses the thresholds. Leave out --threshold.")
        if self.folds is not None and self.folds.strip().lstrip("-").isdecimal():
            chosen["folds"] = int(self.folds)
        for name in chosen.keys() & {"protocol", "question", "ask"}:
            chosen[name] = chosen[name].strip().lower().replace("_", "-")
        saved = self.config and load_setup(self.config, self.predictor, trust=self.trust)
        if self.typing is not None:
            chosen.setdefault("question", "typing" if self.typing else Scoring.question)
            if self.typing != (chosen["question"] == "typing"):
                raise InputError("--typing is short for --question typing. Give one question.")
        protocol = chosen.get("protocol", saved.scoring.protocol if saved else Scoring.protocol)
        for name, value in Scoring(protocol=protocol).protocol_kind.fixed_settings.items():
            if chosen.get(name, value) != value:
                raise InputError(
                    f"--protocol {protocol} scores all events of a frozen model, and weighs them "
                    f"equally. Leave out --{name}."
                )
        if not saved:
            return Setup.of(self.predictor, Scoring(**usual | chosen))
        entries = saved.entries
        if self.threshold is not None and not self.predictor:
            entries = tuple(Entry(each.predictor) for each in entries)
        return Setup(entries, replace(saved.scoring.under(protocol), **chosen))


@dataclass(frozen=True)
class RankingOptions(SetupOptions):
    """The options of the commands that rank a line-up."""

    target_accuracy: float | None = setting(
        "A",
        "Give each the threshold for this accuracy, and rank by events answered.",
        heading="Scoring",
        parser=fraction,
    )


def only_entry(setup: "Setup", reason: str) -> "Entry":
    """The set-up's one predictor. `reason` says why there cannot be several."""
    if len(setup.entries) > 1:
        choices = ", ".join(each.spec for each in setup.entries)
        raise InputError(f"{reason} Give -p once, with one of: {choices}.")
    return setup.entries[0]


def with_whole_lines(log_options: LogOptions, setup: "Setup") -> LogOptions:
    """The options, set to keep whole shell commands if the question needs them and none says."""
    if setup.scoring.question_kind.needs_whole_lines and log_options.words is None:
        return replace(log_options, words="all")
    return log_options


class CommandInputs:
    """A command's set-up and logs, and the outputs that must not replace them."""

    def __init__(
        self, log: str | None, setup_options: SetupOptions, log_options: LogOptions, **usual: Any
    ) -> None:
        self._log, self._setup_options = log, setup_options
        self.setup = setup_options.setup(**usual)
        self.log_options = with_whole_lines(log_options, self.setup)
        self._outputs: list[Path] = []

    @property
    def has_log(self) -> bool:
        """Whether LOG or --history was given."""
        return self._log is not None or self.log_options.history

    def check_outputs(self, *outputs: Path | None, plot: Path | None = None) -> None:
        """Check, before any long work, that each can be written and replaces nothing it needs."""
        from spa_core.evaluation.setup import source_file

        if plot:
            from spa_core.analysis.reports.plots import plot_format

            plot_format(plot)
        paths, options = list(filter(None, [*outputs, plot])), self._setup_options
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError("Two outputs have the same name. Give each its own.")
        logs = [self.log_options.source(self._log) if self.has_log else None, options.pretrain]
        files = [source_file(entry.predictor.name) for entry in self.setup.entries]
        for path in paths:
            inputs = self.log_options.inputs(*logs)
            named = *files, options.config, options.base
            inputs += [Path(each).expanduser() for each in named if each]
            check_output(path, inputs)
        self._outputs = paths

    def read(self) -> "tuple[Log, Log | None]":
        """The log, and the one to pretrain on."""
        question = self.setup.scoring.question_kind
        for entry in self.setup.entries:
            algorithm = entry.predictor.current_algorithm
            for program in question.scoring_programs(algorithm, ()) if algorithm else ():
                if program.is_cached:
                    program.request()  # it loads while the log is read
        return self.read_scored(self._log), self.pretraining()

    def read_stream(self) -> "tuple[Log, spa_core.Stream]":
        """The log, and its events as the set-up scores them."""
        from spa_core.evaluation.scoring import stream_for

        log, pretrain = self.read()
        return log, stream_for(log, self.setup.scoring, pretrain)

    def read_scored(self, argument: str | None) -> "Log":
        """Read a log that will be scored, and note any sign that its figures will mislead."""
        from spa_core.analysis.advice import advice_for

        log = read_with_notes(with_folds(self.log_options, self.setup), argument)
        if base := self.setup.base:
            self._check_new(log, base)
        is_trained = bool(self._setup_options.pretrain or base)
        for advice in advice_for(log, self.setup.scoring, is_trained, self.setup.entries):
            note(advice.text)
        return log

    def _check_new(self, log: "Log", base: "spa_core.Base") -> None:
        """Refuse a log that the base was made from, even if some of its events were left out."""
        if base.fingerprints is None:
            note(
                f"{base.path} is too old to tell whether these users are among its "
                f"{base.users:,}, for whom the figures would be too high. Make it again with "
                "`spa-tui train --as-base`."
            )
            return
        base.check_new(log)
        unfiltered = replace(self.log_options, ignore=(), collapse_repeats=False)
        if unfiltered != self.log_options and log.path and not log.path.is_fifo():
            base.check_new(unfiltered.load(str(log.path), silent))

    def preprocessing(self, log: "Log") -> "Preprocessing":
        """How the log was read, and the --pretrain one."""
        from spa_core.analysis.reports.python import Preprocessing

        options = replace(self.log_options, history=False)
        return Preprocessing.of(log, options, options.task_model, self._setup_options.pretrain)

    def pretraining(self) -> "Log | None":
        """Read the --pretrain log, if there is one."""
        pretrain, options = None, replace(self.log_options, history=False)
        if self._setup_options.pretrain is not None:
            pretrain = read_with_notes(options, self._setup_options.pretrain, pretraining=True)
        for path in self._outputs:  # only now is every file of the logs known
            check_output(path, inputs=())
        return pretrain

    def evaluate(self, watch: "Watcher | None" = None) -> "Evaluation":
        """Read the logs and run the line-up, showing progress."""
        return self.evaluate_on(*self.read(), watch)

    def evaluate_on(
        self, log: "Log", pretrain: "Log | None", watch: "Watcher | None" = None
    ) -> "Evaluation":
        """Run the line-up on logs that have been read, showing progress."""
        setup = self.setup
        with progress_bar() as progress:
            evaluation = spa_core.evaluate(
                log, setup.entries, setup.scoring, pretrain=pretrain, watch=watch, progress=progress
            )
        if evaluation.stream.every > (setup.scoring.every or 1):
            note(
                f"Asking about every event of {log.name} would take minutes, so an even sample of "
                f"1 in {evaluation.stream.every:,} was scored, and the intervals are wider. "
                "--every 1 scores all."
            )
        for result in evaluation.results:
            if result.whole_sessions:
                note(f"{result.label} takes no `session`, so it was given each session whole.")
        return evaluation
