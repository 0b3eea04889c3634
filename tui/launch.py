"""From a choice of log, made on the command line or the start screen, to its screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from spa_core.evaluation.setup import Setup
from spa_core.evaluation.stream import Stream
from spa_core.logs import Follower, Log, ReadOptions, Recorder, clean_action, read_log
from spa_core.predictors.events import NO_STATE
from spa_core.progress import Progress
from spa_core.replay.following import FollowingRace
from spa_core.replay.growing import stream_after
from spa_core.replay.live import LiveRace, Typing
from spa_core.replay.race import Race
from tui.cli.log_options import LogOptions
from tui.screens.race.board import Subject
from tui.screens.race.live import LiveScreen
from tui.screens.race.replay import FollowScreen, ReplayScreen

if TYPE_CHECKING:
    from spa_core.synthetic.generate import Recipe


@dataclass
class Launch:
    """Each method does the slow part, in any thread, and returns what makes the screen."""

    setup: Setup = field(default_factory=Setup.of)
    options: LogOptions = field(default_factory=LogOptions)
    pretrain_source: str | None = None
    recorder: Recorder = field(default_factory=Recorder)
    """Shared by all that is typed in one run of the app."""
    plays: bool = True
    by_keystroke: bool = False

    def replay(self, source: str, progress: Progress) -> Callable[[], ReplayScreen]:
        return self.replay_log(self._read(source, progress), source, progress)

    def generated(self, recipe: "Recipe", progress: Progress) -> Callable[[], ReplayScreen]:
        from spa_core.synthetic.generate import generate

        return self.replay_log(generate(recipe, progress=progress), "LOG", progress)

    def replay_log(self, log: Log, source: str, progress: Progress) -> Callable[[], ReplayScreen]:
        pretrain = self._read(self.pretrain_source, progress) if self.pretrain_source else None
        progress("Preparing", None)
        race = Race(Stream.of(log, pretrain), log.users, self.setup)
        subject = self._subject(log.name, source, log, self.pretrain_source)
        return partial(ReplayScreen, race, subject, plays=self.plays)

    def follow(self, source: str, progress: Progress) -> Callable[[], FollowScreen]:
        pretrain = self._read(self.pretrain_source, progress) if self.pretrain_source else None
        follower = Follower(source, self.options.read_options(), progress=progress)
        log = follower.log
        race = FollowingRace(stream_after(pretrain, log), log.users if log else [""], self.setup)
        subject = self._subject(follower.name, source, log, self.pretrain_source)
        return partial(FollowScreen, race, subject, follower)

    def live(self, source: str | None, progress: Progress) -> Callable[[], LiveScreen]:
        """`source` is learned but not scored. What the recording already holds is scored."""
        source, path, earlier = source or self.pretrain_source, self.recorder.path, None
        taught = self._read(source, progress) if source else None
        if path is not None and path.is_file():
            follower = Follower(path, ReadOptions(format="recording"))  # it may hold nothing yet
            earlier = follower.log
            follower.close()
        stream, state = stream_after(taught, earlier), NO_STATE
        if len(opening := stream.prelude[stream.prelude["opens"]]):
            state = stream.prelude_names.states.names[opening["state"][-1]]
        name = f"after {taught.name}" if taught else path.name if path else "typed actions"
        subject = self._subject(name, None, taught, source)
        race = LiveRace(stream, self.setup, subject.typing, state=state)
        return partial(LiveScreen, race, subject, by_keystroke=self.by_keystroke)

    def _read(self, source: str, progress: Progress) -> Log:
        return read_log(source, self.options.read_options(), progress=progress)

    def _subject(
        self, name: str, source: str | None, log: Log | None, pretrain_source: str | None
    ) -> Subject:
        words = log.words if log else self.options.read_options().words
        commands = bool(log and log.commands)
        clean = partial(clean_action, words=None if words == "all" else words, commands=commands)
        options: Sequence[str] = [
            *(word for word in self.options.arguments() if word != "--history"),
            *(["--pretrain", pretrain_source] if pretrain_source else []),
        ]
        return Subject(
            name, source, options, Typing(self.recorder, clean), log.notes if log else ()
        )
