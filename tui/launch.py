"""Opens the screen for a log that was chosen on the command line or the start screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from spa_core.analysis.advice import advice_for
from spa_core.analysis.reports.python import Preprocessing
from spa_core.analysis.synthetic import GenerateOptions, generate
from spa_core.errors import InputError
from spa_core.evaluation.evaluate import evaluate
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.setup import Setup
from spa_core.logs import (
    STDIN,
    AmbiguousTableError,
    Follower,
    Log,
    ReadOptions,
    Recorder,
    SeveralTables,
    clean_action,
    keep_piped_input,
    locate,
    samples,
)
from spa_core.logs.describe import reading_doubt, reading_line
from spa_core.logs.event import NO_STATE
from spa_core.progress import Progress
from spa_core.replay.live import FollowingRace, LiveRace, TypedInput, check_typable, stream_after
from spa_core.replay.log_race import LogRace
from tui.log_options import LogOptions, with_folds
from tui.screens import savings
from tui.screens.base import BaseScreen
from tui.screens.race.live import LiveScreen
from tui.screens.race.replay import FollowScreen, ReplayScreen
from tui.screens.race.viewer import LogInfo
from tui.screens.reading.screen import ReadingScreen
from tui.screens.work import Opener

if TYPE_CHECKING:
    from spa_core.tasks import TaskModel

_Method: TypeAlias = Callable[["Launch", str, Progress], Callable[[], BaseScreen]]
_AMBIGUOUS = AmbiguousTableError, SeveralTables
_LAST_LINES = 100  # of one's own history, which one still recognises


@dataclass
class Launch:
    """The options that screens are opened with.

    Each method does the slow part, in any thread, and returns what makes the screen.
    """

    setup: Setup = field(default_factory=Setup.of)
    options: LogOptions = field(default_factory=LogOptions)
    pretrain_source: str | None = None
    recorder: Recorder = field(default_factory=Recorder)
    """Shared by all that is typed in one run of the app."""
    plays: bool = True
    by_keystroke: bool = False
    asks: bool = True
    """Whether an ambiguous table opens the reading screen, instead of being refused."""
    readings: dict[str, str] = field(default_factory=dict)
    """How each log was last read, to be printed once the terminal is restored."""

    def replay(self, source: str, progress: Progress) -> Callable[[], BaseScreen]:
        """Read a log, to replay it."""
        try:
            log = self._load(source, progress)
        except _AMBIGUOUS as error:
            return self._asking(Launch.replay, source, error)
        return self._replay(log, source, progress)

    def generated(self, options: GenerateOptions, progress: Progress) -> Callable[[], ReplayScreen]:
        """Generate a synthetic log, to replay it."""
        return self._replay(generate(options, progress=progress), "LOG", progress)

    def _replay(
        self, log: Log, source: str, progress: Progress, last: int | None = None
    ) -> Callable[[], ReplayScreen]:
        """The replay opens at the start, or with only the `last` so many events still to come."""
        pretrain = self._pretraining(progress)
        progress("Preparing", None)
        race = LogRace(log, self.setup, pretrain)
        if last is not None:
            race.cursor = len(race.stream) - min(last, len(race.stream) // 2)
        again = None if log.format == "synthetic" else Launch.replay
        log_info = self._log_info(log.name, source, log, self.pretrain_source, again)
        return partial(ReplayScreen, race, log_info, plays=self.plays)

    def savings(self, source: str, name: str, progress: Progress) -> Callable[[], BaseScreen]:
        """Score typing on a shell history's whole lines, to show the figures under `name`."""
        scoring = Scoring(warmup=savings.WARMUP, typing=True)
        options = replace(self.options, words="all")
        log = options.load(source, progress)
        evaluation = evaluate(log, list(savings.COMPARED), scoring, progress=progress)
        setup = Setup.of(list(savings.COMPARED), scoring)
        launch = replace(self, setup=setup, options=options, plays=False)
        lines = partial(launch._replay, log, source, last=_LAST_LINES)
        return partial(savings.SavingsScreen, evaluation, name, lines)

    def experiments(
        self, source: str | None, progress: Progress, name: str = "applicability"
    ) -> Callable[[], BaseScreen]:
        """Read a log, or with None use synthetic data, to run the paper's experiment `name`."""
        from tui.screens.experiments import ExperimentsScreen, OwnLog  # slow to import

        def opener(other: str | None, shown: str) -> Opener:
            fresh = replace(self, options=LogOptions(), asks=True)  # these were for this log
            return partial(fresh.experiments, other, name=shown)

        if source is None:
            return partial(ExperimentsScreen, None, name, opener)
        try:
            log = self._load(source, progress)
        except _AMBIGUOUS as error:
            return self._asking(partial(Launch.experiments, name=name), source, error)

        def reading_screen(shown: str) -> BaseScreen:
            method = partial(Launch.experiments, name=shown)
            return self._rereading(method, source, log.commands, self.setup)

        own = OwnLog(log, [source, *self.options.arguments()], reading_screen)
        return partial(ExperimentsScreen, own, name, opener)

    def follow(self, source: str, progress: Progress) -> Callable[[], BaseScreen]:
        """Read a file as far as it goes, to follow it as it grows."""
        pretrain = self._pretraining(progress)
        if self.options.task_model:
            raise InputError("--task-model needs the whole log. Leave out --follow.")
        is_file = source != STDIN and locate(source).is_file()  # a followed pipe is not kept
        try:
            follower = Follower(source, self.options.read_options(), progress=progress)
        except _AMBIGUOUS as error:
            if not is_file:
                raise
            return self._asking(Launch.follow, source, error)
        log = follower.log
        if log is not None:
            self.readings[source] = reading_line(log)
        race = FollowingRace.after(pretrain, log, self.setup)
        again = Launch.follow if is_file else None
        log_info = self._log_info(follower.name, source, follower, self.pretrain_source, again)
        return partial(FollowScreen, race, log_info, follower)

    def live(self, source: str | None, progress: Progress) -> Callable[[], BaseScreen]:
        """`source` is learned but not scored. What the recording already holds is scored."""
        check_typable(self.setup.scoring)
        source, path, earlier = source or self.pretrain_source, self.recorder.path, None
        try:
            taught = self._load(source, progress, pretraining=True) if source else None
        except _AMBIGUOUS as error:
            return self._asking(Launch.live, str(source), error)
        if path is not None and path.is_file():
            follower = Follower(path, ReadOptions(format="recording"))  # it may hold nothing yet
            earlier = follower.log
            follower.close()
        name = path.name if path else "typed actions"
        log_info = self._log_info(f"after {taught.name}" if taught else name, None, taught, source)
        stream = stream_after(taught, earlier, self.setup.scoring.order)
        race = LiveRace.after(stream, self.setup, log_info.typed_input)
        return partial(LiveScreen, race, log_info, by_keystroke=self.by_keystroke)

    def _pretraining(self, progress: Progress) -> Log | None:
        source = self.pretrain_source
        return self._load(source, progress, pretraining=True) if source else None

    def _load(self, source: str, progress: Progress, *, pretraining: bool = False) -> Log:
        keep_piped_input(source, progress)  # the reading screen reads it again
        options = self.options if pretraining else with_folds(self.options, self.setup)
        log = options.load(source, progress)
        self.readings[source] = reading_line(log, pretraining=pretraining)
        return log

    def _asking(self, method: _Method, source: str, error: InputError) -> Callable[[], BaseScreen]:
        if not self.asks:
            raise error
        return partial(ReadingScreen, source, self.options, partial(self._opener, method, source))

    def _rereading(self, method: _Method, source: str, commands: bool, setup: Setup) -> BaseScreen:
        opener = partial(replace(self, setup=setup)._opener, method, source)
        return ReadingScreen(source, self.options, opener, is_history=commands, replaces=True)

    def _opener(self, method: _Method, source: str, options: LogOptions) -> Opener:
        return partial(method, replace(self, options=options, asks=False), source)

    def _log_info(
        self,
        name: str,
        source: str | None,
        read: Log | Follower | None,
        pretrain_source: str | None,
        again: _Method | None = None,
    ) -> LogInfo:
        """`again` is the method that opens the log once the user has changed how it is read."""
        options, model = replace(self.options, history=False), self.options.model
        words = options.words if read is None else read.words
        kept, commands = None if words == "all" else words, read is not None and read.commands
        clean = partial(
            clean_action, words=kept, commands=commands, keep_secrets=options.keep_secrets
        )
        typed = TypedInput(self.recorder, clean, partial(_task_after, model) if model else None)
        scored = "LOG" if source is None or source == STDIN else source
        steps = Preprocessing(kept, commands, options, options.task_model, pretrain_source, scored)
        info = LogInfo(name, source, options, steps, typed, () if read is None else read.notes)
        log = read.log if isinstance(read, Follower) else read
        if log is not None and log.format != "synthetic" and log.path not in samples().values():
            named = log if log.commands else replace(log, path=None)  # only a history may surprise
            info.reading, info.doubt = reading_line(named), reading_doubt(log)
        if log is not None and source is not None:  # live entry does not score its log
            is_trained = bool(pretrain_source or self.setup.base)
            info.advice = advice_for(log, self.setup.scoring, is_trained, self.setup.entries)
        if again and source:
            info.reading_screen = partial(self._rereading, again, source, commands)
        return info


def _task_after(model: "TaskModel", actions: Sequence[str]) -> str:
    tracker = model.tracker()
    tracker.add(*actions)
    return tracker.task or NO_STATE
