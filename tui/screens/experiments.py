"""Hartmann and Schreiber's five experiments as live charts, each beside the paper's claims."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

from rich.style import Style
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from spa_core.analysis.chart import Chart
from spa_core.analysis.claims import CLAIMS, Verdict
from spa_core.analysis.experiments import EXPERIMENTS, Experiment, experiment
from spa_core.analysis.leaderboard import subtitle
from spa_core.errors import InputError
from spa_core.logs import Log
from spa_core.logs.read import SAMPLE_DESCRIPTIONS
from spa_core.predictors.registry import ALL_PUBLISHED, PUBLISHED
from spa_core.progress import Progress
from spa_core.text import shell_command, shell_lines, shell_parts
from tui import clipboard
from tui.keys import key
from tui.screens.base import BaseScreen
from tui.screens.log_prompt import log_prompt
from tui.screens.work import BackgroundJob, Opener, ProgressDialog
from tui.theme import ThemeStyles
from tui.widgets.bars import KeyBar, tabs_line
from tui.widgets.canvas import Drawing
from tui.widgets.line import Line, centred, fitted, paragraph, side_by_side
from tui.widgets.plot import Emphasis, PlotCursor, chart_lines, series_line

NAMES = list(EXPERIMENTS)
SYNTHETIC = "synthetic"
_AUTHORS, _TITLE = "Hartmann and Schreiber", "Prediction Algorithms for User Actions"
_BESIDE_FROM = 120  # the width from which the claims stand beside the charts
_CHART_ROWS = 15  # that each chart needs, for several to be shown at once
_FEWEST_CHART_ROWS = 9
_UPDATE_SECONDS = 0.1
_experiments = partial(key, section="Experiments")


class OwnLog(NamedTuple):
    """A log that takes the place of the synthetic data."""

    log: Log
    arguments: list[str]
    """Those that make a command read it in the same way."""
    reading_screen: Callable[[str], BaseScreen]
    """Makes the screen that reads it anew, and then opens the experiment of the given name."""


class _Run:
    """One experiment, worked out in the background."""

    def __init__(self, screen: "ExperimentsScreen", name: str, log: Log | None) -> None:
        self.so_far: Experiment | None = None

        def work(progress: Progress) -> Experiment:
            return experiment(name, log, PUBLISHED, watch=self._keep, progress=progress)

        self.job = BackgroundJob(screen, work, lambda _: screen.repaint())

    def _keep(self, so_far: Experiment) -> None:
        self.so_far = so_far

    @property
    def latest(self) -> Experiment | InputError | None:
        return self.job.outcome or self.so_far


class ExperimentsScreen(BaseScreen):
    """Runs the experiment in view, and keeps those that have finished.

    `opener` opens this screen anew: on a log, or with None on synthetic data, at an experiment.
    """

    ABOUT = (
        f"The five experiments of {_AUTHORS}'s paper “{_TITLE}”, with its six predictors. "
        "Each of the paper's claims is judged on the data that you choose.\n\n"
        "Applicability is the share of events that a predictor answers. Accuracy is how often an "
        "answer is right, and the hit rate also counts no answer as a miss. The paper gives the "
        "accuracy at 90% applicability, so a predictor that never answers so often has no point "
        "there. A claim holds (✓) or differs (✗) only by gaps that are significant and at least "
        "half a point. Otherwise the data cannot tell (?). A ± gives a 95% interval."
    )
    BAR_ORDER = "experiment", "log", "chart", "read off", "predictor"
    BINDINGS: ClassVar[list[BindingType]] = [
        _experiments("tab", "turn(1)", "Next experiment", bar="experiment"),
        _experiments("shift+tab", "turn(-1)", "Previous experiment"),
        *(_experiments(str(n), f"show('{x}')", f"Experiment: {x}") for n, x in enumerate(NAMES, 1)),
        _experiments("o", "log", "Run them on a file, a sample or synthetic data", bar="log"),
        _experiments("R", "reading", "See how the log was read, and change it", bar="reading"),
        _experiments("c", "chart", "Show the experiment's next chart", bar="chart"),
        _experiments("y", "copy", "Copy the command that gives the same figures"),
        _experiments("left", "move(-1)", "Read off further left", bar="read off"),
        _experiments("right", "move(1)", "Read off further right", bar="read off"),
        _experiments("up", "choose(-1)", "Choose the previous predictor", bar="predictor"),
        _experiments("down", "choose(1)", "Choose the next predictor", bar="predictor"),
    ]

    def __init__(
        self, own: OwnLog | None, shown: str, opener: Callable[[str | None, str], Opener]
    ) -> None:
        super().__init__()
        self.shown = shown
        """The name of the experiment in view."""
        self._own, self._opener = own, opener
        self._runs: dict[str, _Run] = {}
        self._chosen = PUBLISHED.index("adaptive-fxl")
        self._first_chart = 0
        self._cursor: float | None = None  # with None, it follows the last point
        self._tabs, self.body = Drawing(self._draw_tabs, id="tabs"), Drawing(self._draw)

    def compose(self) -> ComposeResult:
        yield Drawing(_draw_title, classes="top")
        yield self._tabs
        yield self.body
        yield KeyBar()

    def on_mount(self) -> None:
        self.action_show(self.shown)
        self.set_interval(_UPDATE_SECONDS, self._repaint_if_running)

    @property
    def is_complete(self) -> bool:
        """Whether the experiment in view has finished."""
        return self.shown in self._runs and not self._runs[self.shown].job.running

    def experiment(self, name: str) -> Experiment | None:
        """As much of an experiment as has been worked out."""
        latest = self._runs[name].latest if name in self._runs else None
        return latest if isinstance(latest, Experiment) else None

    def _charts(self) -> list[Chart]:
        """Those of the experiment in view. At first, the one that it is judged on is in front."""
        found, judged_on = self.experiment(self.shown), CLAIMS[self.shown][0].figure
        charts = sorted(found.charts if found else [], key=lambda chart: chart.y.key != judged_on)
        first = self._first_chart % max(len(charts), 1)
        return charts[first:] + charts[:first]

    def repaint(self) -> None:
        """Draw again, after anything has changed."""
        self._tabs.redraw()
        self.body.redraw()

    def _repaint_if_running(self) -> None:
        if not self.is_complete:
            self.repaint()

    def _draw_tabs(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        items = []
        for number, name in enumerate(NAMES):
            item = Line(f" {'¹²³⁴⁵'[number]}", theme.key)
            item.add(name, theme.chip if name == self.shown else theme.text).add(" ")
            end, found = item.width + len(CLAIMS[name]) + 1, self.experiment(name)
            for judgment in found.judgments if found else ():
                item.add(*_mark(theme, judgment.verdict))
            items.append(item.pad(end).clickable(partial(self.action_show, name)))
        return [tabs_line(items, NAMES.index(self.shown), width)]

    def _draw(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        run = self._runs.get(self.shown)
        if run and isinstance(run.latest, InputError):
            return centred(str(run.latest), width, height, theme.bad)
        if width >= _BESIDE_FROM:
            side = min(width // 3, 56)
            charts = self._draw_charts(theme, width - side - 1, height)
            texts = [Line(), *self._claims(theme, side, [Line()]), *self._method(theme, side)]
            return side_by_side([(charts, width - side), (texts, side)])
        texts = self._claims(theme, width, [])
        return self._draw_charts(theme, width, max(height - len(texts), _FEWEST_CHART_ROWS)) + texts

    def _draw_charts(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        """Exactly `height` lines: what it runs on, and as many charts as fit."""
        charts = self._charts()
        shown = charts[: max((height - 1) // _CHART_ROWS, 1)]
        lines = [self._subject(theme, width, shown, len(charts))]
        for number, chart in enumerate(shown, 1):
            end = 1 + (height - 1) * number // len(shown)
            if len(shown) > 1:
                lines += [Line(), Line(f" {chart.title}", theme.strong)]
            lines += self._chart(theme, chart, width, end - len(lines))
        return (lines + [Line() for _ in range(height)])[:height]

    def _subject(self, theme: ThemeStyles, width: int, shown: list[Chart], charts: int) -> Line:
        """What it runs on, and at the right its progress or which chart is shown."""
        found, run, right = self.experiment(self.shown), self._runs.get(self.shown), Line()
        if run and run.job.running:
            right.add(f" {run.job.doing}… {run.job.share or 0:.0%} ", theme.accent)
        elif len(shown) < charts:
            text = f" chart {self._first_chart % charts + 1} of {charts} "
            right.add(text, theme.accent, self.action_chart)
        subject = subtitle(f"On {found.subject}", found.scoring) if found else ""
        if [chart.y.key for chart in shown] == ["sequences"]:
            subject = shown[0].title  # it is of the log, unlike its experiment's other charts
        return Line(f" {subject}", theme.muted).flush_right(right, width)

    def _chart(self, theme: ThemeStyles, chart: Chart, width: int, height: int) -> list[Line]:
        if not (places := chart.places()):
            hint = "There are too few events for this chart." if self.is_complete else ""
            return centred(hint, width, height, theme.muted)
        x = self._place(places)
        values = {series: series.at(x) for series in chart.series}
        chosen = next((each for each in values if each.position == self._chosen), chart.series[0])
        others = (each for each in values if each is not chosen)
        rival = max(others, key=lambda each: values[each] or 0, default=None)
        lines = [
            series_line(series, series.position)._replace(
                emphasis=Emphasis.of(series, chosen, rival),
                label=series.label,
                marker=None,
                figures=["–" if y is None else chart.y.text(y, exact=True)],
                click=partial(self._choose, series.position),
            )
            for series, y in values.items()
        ]
        heading = f"at {chart.x.text(x)}".rjust(len(f"at {chart.x.text(places[-1])}"))
        cursor = PlotCursor(x, chart.x.text(x), [heading], places, self._move_to)
        return chart_lines(theme, chart, width, height, lines, cursor)

    def _place(self, places: list[float]) -> float:
        """The one of these that the cursor stands on."""
        cursor = places[-1] if self._cursor is None else self._cursor
        return min(places, key=lambda place: abs(place - cursor))

    def _claims(self, theme: ThemeStyles, width: int, gap: list[Line]) -> list[Line]:
        """Each claim with its judgment, and then the remarks. `gap` follows each."""
        found, lines = self.experiment(self.shown), []
        judgments = {each.claim: each for each in found.judgments} if found else {}
        for claim in CLAIMS[self.shown]:
            lines += _led(Line(" The paper: ", theme.muted), claim.statement, width, theme.strong)
            if judgment := judgments.get(claim.statement):
                glyph, style = _mark(theme, judgment.verdict)
                lead = Line(f" {glyph} {judgment.heading} ", style + Style(bold=True))
                lines += _led(lead, judgment.reason, width, theme.text)
            else:
                lines += [Line("   Working it out…", theme.muted), Line()]
            lines += [Line() for _ in gap]
        for remark in found.remarks if found else ():
            lines += paragraph(remark, width, theme.warning) + [Line() for _ in gap]
        return lines

    def _method(self, theme: ThemeStyles, width: int) -> list[Line]:
        """How to read the charts, and the command that gives the same figures."""
        lines = []
        for note in dict.fromkeys(chart.note for chart in self._charts() if chart.note):
            lines += [*paragraph(note, width, theme.muted), Line()]
        lines.append(Line(" The same as a command, which y copies:", theme.muted))
        for text in shell_lines(shell_parts(self._command()), width - 1):
            lines.append(Line(" ").cell(text, width - 2, theme.accent, cut="middle"))
        return lines

    def _command(self) -> list[str]:
        log = self._own.arguments if self._own else []
        return ["spa-tui", "experiment", self.shown, *log, "-p", ALL_PUBLISHED]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "reading":
            return self._own is not None
        if action == "chart":
            return self.shown != "applicability"  # which has only one
        return super().check_action(action, parameters)

    def action_show(self, name: str) -> None:
        """Show an experiment, and stop working on any other."""
        if name != self.shown:
            self._stop()
            self.shown, self._first_chart, self._cursor = name, 0, None
        if name not in self._runs:
            self._runs[name] = _Run(self, name, self._own.log if self._own else None)
        self.refresh_bindings()
        self.repaint()

    def _stop(self) -> None:
        if self.shown in self._runs and not self.is_complete:
            self._runs.pop(self.shown).job.cancel()

    def action_back(self) -> None:
        self._stop()
        super().action_back()

    def action_turn(self, steps: int) -> None:
        """Show the next or previous experiment."""
        self.action_show(NAMES[(NAMES.index(self.shown) + steps) % len(NAMES)])

    def action_chart(self) -> None:
        """Bring the next chart to the front."""
        self._first_chart += 1
        self.repaint()

    def action_move(self, steps: int) -> None:
        """Move the cursor by so many points."""
        if places := next((chart.places() for chart in self._charts()), None):
            at = places.index(self._place(places)) + steps
            self._move_to(places[min(max(at, 0), len(places) - 1)])

    def _move_to(self, x: float) -> None:
        self._cursor = x
        self.repaint()

    def action_choose(self, steps: int) -> None:
        """Bring the next or previous predictor's line to the front."""
        self._choose(self._chosen + steps)

    def _choose(self, position: int) -> None:
        self._chosen = position % len(PUBLISHED)
        self.repaint()

    def action_copy(self) -> None:
        """Copy the command that runs the experiment in view."""
        clipboard.copy(self.app, shell_command(self._command()))

    def action_log(self) -> None:
        """Ask what to run the experiments on."""

        def opener(source: str) -> Opener:
            return self._opener(None if source == SYNTHETIC else source, self.shown)

        named = {SYNTHETIC: "Routines generated for each experiment", **SAMPLE_DESCRIPTIONS}
        self.app.push_screen(log_prompt("Run the experiments on", opener, named), self._open)

    def _open(self, opener: Opener | None) -> None:
        if opener is not None:
            self.app.push_screen(ProgressDialog("Opening", opener), self._opened)

    def _opened(self, outcome: Callable[[], Screen[Any]] | InputError | None) -> None:
        if isinstance(outcome, InputError):
            self.tell(str(outcome), problem=True, seconds=12)
        elif outcome is not None and self.is_active:
            self._stop()
            self.app.switch_screen(outcome())

    def action_reading(self) -> None:
        """Open the reading screen, which comes back to this experiment."""
        if self._own:
            self.app.push_screen(self._own.reading_screen(self.shown))


def _draw_title(theme: ThemeStyles, width: int, height: int) -> list[Line]:
    line = Line(" experiments ", theme.chip)
    paper = fitted(width - line.width - 1, f"{_AUTHORS}, “{_TITLE}”", _AUTHORS)
    return [line.add(f" {paper}", theme.strong)]


def _mark(theme: ThemeStyles, verdict: Verdict) -> tuple[str, Style]:
    marks = {"holds": ("✓", theme.good), "differs": ("✗", theme.bad)}
    return marks.get(verdict, ("?", theme.warning))


def _led(lead: Line, text: str, width: int, style: Style) -> list[Line]:
    """`text` as a paragraph that goes on from `lead`, with its further lines indented."""
    words = text.split()
    while words and lead.width + len(words[0]) < width:
        lead.add(f"{words.pop(0)} ", style)
    return [lead, *(paragraph(" ".join(words), width + 2, style, indent=3) if words else ())]
