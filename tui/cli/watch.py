"""`spa-tui replay`, `spa-tui live` and the bare command: the ways into the screens."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spa_core.errors import InputError
from tui.cli.console import note, progress_bar
from tui.cli.groups import flag, setting, with_groups
from tui.cli.log_options import LogArgument
from tui.cli.setup_options import RankingOptions, SetupOptions, with_whole_lines
from tui.cli.terminal import has_terminal, run_app
from tui.log_options import LogOptions

if TYPE_CHECKING:
    from textual.screen import Screen

    from tui.launch import Launch
    from tui.screens.work import Opener

_QUICK_BYTES = 1 << 18
_RECORD = setting(
    "FILE", "Where typed actions go. Default: a new private file in your data folder."
)


@with_groups
def replay(
    log: LogArgument = None,
    *,
    follow: bool = flag("--follow", "Keep reading as LOG grows."),
    paused: bool = flag("--paused", "Do not start playing."),
    record: Path | None = _RECORD,
    setup_options: RankingOptions,
    log_options: LogOptions,
) -> None:
    """Watch the predictors race on a log, and tune them as they go."""
    source = log_options.source(log)
    launch = _launch(setup_options, log_options, record, plays=not paused)
    if record is not None and _is_same_file(source, record):
        raise InputError(f"{record} is being replayed. To add to it: spa-tui live --record FILE.")
    _run(launch, partial(launch.follow if follow else launch.replay, source), source)


@with_groups
def live(
    log: LogArgument = None,
    *,
    record: Path | None = _RECORD,
    keys: bool = flag("--keys", "Take each keystroke as an action."),
    setup_options: SetupOptions,
    log_options: LogOptions,
) -> None:
    """Type actions and watch the predictors learn them.

    If LOG is given, they learn that first.
    """
    source = log_options.source(log) if log or log_options.history else None
    if source and record and _is_same_file(source, record):
        source = None  # it is continued, and so scored
    if source and setup_options.pretrain:
        raise InputError("Here LOG is what is learned first. Give LOG or --pretrain, not both.")
    launch = _launch(setup_options, log_options, record, by_keystroke=keys)
    _run(launch, partial(launch.live, source), source)


def start() -> None:
    """Open the start screen."""
    from tui.screens.start import StartScreen

    launch = _launch(SetupOptions(), LogOptions(), None)
    _show(launch, StartScreen(launch))


def _launch(
    setup_options: SetupOptions, log_options: LogOptions, record: Path | None, **manner: Any
) -> "Launch":
    from spa_core.logs import Recorder
    from tui.launch import Launch

    setup, pretrain = setup_options.setup(), setup_options.pretrain
    log_options = with_whole_lines(log_options, setup)
    return Launch(setup, log_options, pretrain, Recorder(record), asks=has_terminal(), **manner)


def _is_same_file(source: str, record: Path) -> bool:
    return Path(source).resolve() == record.resolve()


def _run(launch: "Launch", opener: "Opener", source: str | None) -> None:
    from spa_core.logs import locate

    # A slow log is opened behind the app's progress bar. The rest is done first, so that an error
    # needs no screen, and a pipe is read before the keyboard takes its place.
    sources = [each for each in (source, launch.pretrain_source) if each]
    paths = [locate(each) for each in sources if each != "-"]
    is_slow = any(path.is_dir() or path.stat().st_size > _QUICK_BYTES for path in paths)
    if is_slow and has_terminal() and "-" not in sources:
        _show(launch, opener)
    else:
        with progress_bar() as progress:
            make_screen = opener(progress)
        _show(launch, make_screen())


def _show(launch: "Launch", first: "Screen[Any] | Opener") -> None:
    try:
        run_app(first)
    finally:
        for reading in launch.readings.values():
            note(reading)
        if launch.recorder.path and launch.recorder.path.exists():
            note(f"What you typed is in {launch.recorder.path}")
