"""The why screen: the evidence behind the focused predictor's prediction, and its inside."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from rich.cells import cell_len
from textual import events, on
from textual.app import ComposeResult
from textual.binding import BindingType

from spa_core.analysis.explain import Reasons
from spa_core.errors import InputError
from spa_core.predictors.wording import SESSION_START
from spa_core.replay.inspector import Inspection, Inspector
from spa_core.replay.past import is_new
from spa_core.replay.snapshot import LaneView
from tui.keys import key
from tui.screens.race.controllers import MOVING_CONTROLLERS
from tui.screens.race.screen import RaceScreen
from tui.screens.race.viewer import RaceViewer
from tui.screens.race.widgets.evidence import CandidatePainter, evidence_lines
from tui.screens.race.widgets.header import PredictorTabs, RaceTimeline, RecentActions
from tui.screens.race.widgets.inside import inside_lines, legend_line
from tui.screens.race.widgets.predictions import Panels, arrange
from tui.screens.race.widgets.tuning import RaceTuning
from tui.screens.work import LatestJob
from tui.theme import ThemeStyles
from tui.widgets.bars import KeyBar
from tui.widgets.canvas import Drawing
from tui.widgets.line import Line, centred, paragraph, shortened, side_by_side
from tui.widgets.tuner import Tuner

_why = partial(key, section="Explaining")
_OWN_LINES = 34  # a taller screen also shows what the other predictors say
_TUNER_FROM = 32  # lines; a shorter screen shows the tuner only while it is in use
_EVIDENCE_BESIDE = 116  # cells from which the evidence stands beside the candidates
_ZOOMS = ("both", "inside", "evidence")


class _Inspected:
    """One predictor's inspection at the cursor, worked out in the background."""

    def __init__(self, screen: RaceScreen) -> None:
        self._viewer, self._inspector = screen.viewer, Inspector()
        self.latest: LatestJob[Inspection] = LatestJob(screen, screen.repaint)
        self.found: Inspection | InputError | None = None

    def close(self) -> None:
        """Stop working, and let go of the model."""
        self.latest.cancel()
        self._inspector.close()

    def update(self, view: LaneView) -> bool:
        """Ask about this predictor. Returns whether no answer is still awaited."""
        race, self.found = self._viewer.race, None
        if view.predictions is None:
            return True
        suggested = self._viewer.snapshot.suggested(view)
        asked = view.lane.run, race.cursor, race.stream, race.typed, suggested, view.threshold
        job = partial(self._inspector.job, race, view.lane, suggested)
        self.found = self.latest.outcome(asked, job)
        return self.found is not None

    def waiting_lines(
        self, theme: ThemeStyles, view: LaneView, size: tuple[int, int]
    ) -> list[Line]:
        """Why there is no inspection to show."""
        reason = str(self.found or "") or view.waiting_for or self.latest.status
        return centred(reason, *size, theme.muted)


class WhyScreen(RaceScreen):
    """Lists a predictor's candidates and the evidence for one, above the inside of its model."""

    ABOUT = (
        "What one predictor expects next, and for the chosen candidate the contexts, counts and "
        "weights behind its probability. The terms add up to the figure shown.\n\n"
        "Below them is the inside of its model, in which that candidate stands out. A context is "
        "a run of the latest actions. Beside each stands what has followed it, and its share of "
        "the prediction. ▲ marks what the last action changed."
    )
    BAR_ORDER = (
        *("step", "predictor", "zoom", "beside", "tune", "candidate"),
        *("disagreement", "next miss", "find", "play"),
    )
    CONTROLLERS, SHOWS_RIVAL = MOVING_CONTROLLERS, True
    BINDINGS: ClassVar[list[BindingType]] = [
        _why("up", "choose(-1)", "Explain the previous candidate", bar="candidate"),
        _why("down", "choose(1)", "Explain the next candidate", bar="candidate"),
        _why("tab", "focus_lane(1)", "Choose the next predictor", bar="predictor"),
        _why("shift+tab", "focus_lane(-1)", "Choose the previous predictor"),
        _why("b", "beside", "Show its rival's inside beside it, or no longer", bar="beside"),
        _why("z", "zoom", "Show the inside alone, the evidence alone, or both", bar="zoom"),
        _why("t", "tune", "Tune this predictor, and watch its inside move", bar="tune"),
        _why("w", "back", "Go back"),
    ]

    def __init__(self, viewer: RaceViewer) -> None:
        super().__init__(viewer)
        self._own, self._rival = _Inspected(self), _Inspected(self)
        self._choice: tuple[int, str] | None = None
        self._zoom = _ZOOMS[0]
        self._seen_jump: object = None
        self._pair = viewer.focus, viewer.rival
        self._wants_beside = False
        self.body, self.tuner = Drawing(self._draw), Tuner(RaceTuning(viewer))
        self._others = Panels(viewer, revealing=True)
        self._others.styles.margin = 1, 0, 0, 0

    @property
    def reasons(self) -> Inspection | InputError | None:
        """What was found about the focused predictor; None while that is being worked out."""
        return self._own.found

    @property
    def is_beside(self) -> bool:
        """Whether the rival's inside stands beside the focused predictor's."""
        return self._wants_beside and bool(self.viewer.rivals)

    def compose(self) -> ComposeResult:
        yield RaceTimeline(self.viewer, "why")
        yield RecentActions(self.viewer, revealing=True)
        yield PredictorTabs(self.viewer)
        yield self.body
        yield self._others
        yield self.tuner
        yield KeyBar()

    def on_mount(self) -> None:
        self.app.clear_notifications()  # those of the screen below would cover the inside

    def on_resize(self) -> None:
        (width, height), race = self.size, self.viewer.race
        room = height - _OWN_LINES
        self._others.display = room >= len(race.lanes)
        self._others.columns, self._others.styles.height = arrange(
            len(race.lanes), race.scoring.top_k, width, room
        )
        self._fit_tuner()

    @on(events.DescendantFocus)
    @on(events.DescendantBlur)
    def _fit_tuner(self) -> None:
        is_in_use = self.focused is self.tuner
        self.tuner.display = is_in_use or self.size.height >= _TUNER_FROM
        self.tuner.set_class(not is_in_use, "-brief")

    def on_unmount(self) -> None:
        self._own.close()
        self._rival.close()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "beside":
            return len(self.viewer.race.lanes) > 1
        return super().check_action(action, parameters)

    def repaint(self) -> None:
        super().repaint()
        viewer = self.viewer
        self._follow_rival()
        self.is_complete &= self._own.update(viewer.focused)
        if self.is_beside:
            self.is_complete &= self._rival.update(viewer.rival_view)
        self.body.redraw()

    def _follow_rival(self) -> None:
        """A jump to a disagreement, or a new rival, puts the two side by side."""
        viewer, (focus, rival) = self.viewer, self._pair
        if viewer.compared_at not in (None, self._seen_jump):
            self._seen_jump = viewer.compared_at
            self._wants_beside |= viewer.compared_at == viewer.race.cursor
        self._wants_beside |= viewer.rival is not rival
        if self.is_beside:
            if viewer.rival is viewer.focus:  # they change places
                viewer.rival = focus
            viewer.rival = viewer.rival_view.lane  # or it would change with the ranking
        self._pair = viewer.focus, viewer.rival

    def action_beside(self) -> None:
        """Show the rival's inside too, or no longer."""
        self._wants_beside = not self._wants_beside
        self.repaint()

    def action_zoom(self) -> None:
        """Give the whole screen to the inside, to the evidence, or to both."""
        self._zoom = _ZOOMS[(_ZOOMS.index(self._zoom) + 1) % len(_ZOOMS)]
        self.body.redraw()

    def action_tune(self) -> None:
        """Give the keys to the tuner."""
        self.tuner.display = True
        self.tuner.begin()

    @property
    def _actions(self) -> list[str]:
        found = self.reasons
        return [each.action for each in found.explanations] if isinstance(found, Reasons) else []

    @property
    def _chosen(self) -> int:
        at, action = self._choice or (-1, "")
        still_there = at == self.viewer.race.cursor and action in self._actions
        action = action if still_there else self.viewer.focused.suggestion or ""
        return self._actions.index(action) if action in self._actions else 0

    def _choose(self, action: str) -> None:
        self._choice = self.viewer.race.cursor, action
        self.body.redraw()

    def action_choose(self, steps: int) -> None:
        """Explain the next or previous candidate."""
        if actions := self._actions:
            self._choose(actions[(self._chosen + steps) % len(actions)])

    def _draw(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        found, view = self.reasons, self.viewer.focused
        if not isinstance(found, Inspection):
            return self._own.waiting_lines(theme, view, (width, height))
        gap = [Line()] if height >= 24 else []
        wordings = (self._summary(found, longest) for longest in (40, 28, 20, 14))
        summary = next((w for w in wordings if cell_len(w) <= width - 2), self._summary(found, 40))
        lines = [*gap, *paragraph(summary, width, theme.text)]
        if self._zoom == "evidence":
            return lines + self._evidence(theme, found, width, height - len(lines))
        # Heights depend only on the screen's size, so that nothing jumps while stepping.
        if self._zoom == "both" and not (self.is_beside and height < 28):
            room = min(max(height * 3 // 10, 6), 11 if width >= _EVIDENCE_BESIDE else 16)
            above = self._evidence(theme, found, width, room)
            lines += above + [Line() for _ in range(room - len(above))]
        lines += gap
        return lines + self._insides(theme, found, width, height - len(lines))

    def _evidence(self, theme: ThemeStyles, found: Reasons, width: int, height: int) -> list[Line]:
        if not found.explanations:
            return []
        colour, chosen = self.viewer.focus.colour, self._chosen
        names, tags = self.viewer.short_names, self._tags()
        candidates = CandidatePainter(theme, names, colour, found, tags, chosen, self._choose)
        past = [SESSION_START, *(each.action for each in self.viewer.snapshot.recent)]
        evidence = partial(evidence_lines, theme, found.explanations[chosen], past, colour)
        if width >= _EVIDENCE_BESIDE:
            left, right = width // 3, width - width // 3 - 2
            table = candidates.table(left, height)
            return side_by_side([(table, left), ([], 2), (evidence((right, height)), right)])
        above = (
            candidates.table(width, height // 3 + 1) if height > 9 else [candidates.strip(width)]
        )
        return [*above, *evidence((width, height - len(above)))][:height]

    def _insides(
        self, theme: ThemeStyles, found: Inspection, width: int, height: int
    ) -> list[Line]:
        chosen = self._actions[self._chosen] if self._actions else None
        size = (width - 2) // 2 if self.is_beside else width, height - 1
        lines_of = partial(inside_lines, theme, self.viewer.short_names)
        lines, terms = lines_of(self.viewer.focused, found.inside, chosen, size)
        if self.is_beside:
            rival, theirs, half = self.viewer.rival_view, self._rival.found, size[0]
            if isinstance(theirs, Inspection):
                beside, more = lines_of(rival, theirs.inside, _favourite(theirs), size)
                terms |= more
            else:
                beside = self._rival.waiting_lines(theme, rival, size)
            lines = side_by_side([(lines, half), ([], width - 2 * half), (beside, half)])
        return [*lines, *[Line()] * (size[1] - len(lines)), legend_line(theme, terms, width)]

    def _tags(self) -> dict[str, str]:
        """What to say beside the lines that it suggests."""
        view, race = self.viewer.focused, self.viewer.race
        suggested = self.viewer.snapshot.suggested(view)
        if view.suggestion is not None:
            new = [line for line in suggested if is_new(race, line, race.cursor)]
            return dict.fromkeys(suggested, "suggested") | dict.fromkeys(new, "suggested, new")
        return {
            line: f"taken after “{shortened(typed, 10, 'middle')}”" if typed else "taken at once"
            for line, typed in suggested.items()
        }

    def _summary(self, found: Reasons, longest: int) -> str:
        """What it expects and what came, with no action's name over `longest` cells."""
        view, came = self.viewer.focused, found.actual
        short = partial(self.viewer.short_names.fit, width=longest)
        if typed := self.viewer.snapshot.typed:
            if not found.explanations:
                return f"{view.label} knows nothing that starts so."
            line = short(view.suggestion or "nothing more")
            says = f"After “{shortened(typed, 30, 'middle')}”, {view.label} suggests {line}."
            caveat = " Evidence from whole lines is as before any key."
            return says + caveat if found.listed else says
        says, theirs = _expectation(view, found, short), self._rival.found
        if self.is_beside and isinstance(theirs, Inspection):
            says += f" {_expectation(self.viewer.rival_view, theirs, short)}"
            return says if came is None else f"{says} {short(came)} came."
        if came is None:
            return says
        place, name = self._actions.index(came), short(came)
        if found.is_left_out:
            return f"{says} {name} came, which is not offered."
        if place < found.listed:
            outcome = f"{name} came, its choice no. {place + 1}." if place else "That came."
            return f"{says} {outcome}"
        chance = found.explanations[place].probability
        return f"{says} {name} came, which it gave {'little' if chance else 'no'} chance."


def _favourite(found: Reasons) -> str | None:
    return found.explanations[0].action if found.listed else None


def _expectation(view: LaneView, found: Reasons, short: Callable[[str], str]) -> str:
    if (favourite := _favourite(found)) is None:
        return f"{view.label} abstains: it has nothing to go on yet."
    best = short(favourite)
    if view.answers:
        return f"{view.label} expects {best}."
    return f"{view.label} abstains: {best} is under its threshold of {view.threshold:g}."
