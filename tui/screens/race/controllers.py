"""The keys that the race screens share, in a controller for each section of the help."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.binding import BindingType

from spa_core.errors import InputError
from spa_core.evaluation.setup import Setup
from spa_core.predictors.registry import available
from spa_core.replay.finding import next_disagreement, next_miss, next_occurrence
from tui.keys import key
from tui.screens.dialogs import ConfirmDialog, Prompt, matching
from tui.screens.playback import PlaybackController
from tui.screens.race.export import ExportDialog
from tui.screens.race.screen import RaceController
from tui.screens.race.widgets.dashboard import Dashboard
from tui.screens.race.widgets.tuning import target_field
from tui.screens.work import ProgressDialog
from tui.theme import ThemeStyles
from tui.widgets.line import Line
from tui.widgets.plot import chart_lines, series_line

_users = partial(key, section="Users")
_search = partial(key, section="Finding")
_line_up = partial(key, section="Predictors")
_tuning = partial(key, section="Tuning")


class NavigationController(RaceController):
    """Goes to an event by its number, and from user to user."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("g", "go_to", "Go to an event by number, or by percentage", section="Moving"),
        _users("[", "user(-1)", "Show the previous user alone", bar="user"),
        _users("]", "user(1)", "Show the next user alone", bar="user"),
        _users("u", "all_users", "Switch between this user alone and all so far, averaged"),
        _users("U", "pick_user", "Pick a user by name"),
    ]

    def allows(self, action: str) -> bool:
        return action not in ("user", "all_users", "pick_user") or len(self.viewer.race.users) > 1

    def action_go_to(self) -> None:
        """Ask for an event's number or a percentage, and go there."""
        start, stop = self.viewer.race.span
        hint = f"A number of events from 0 to {stop - start:,}, or a share such as 40%."

        def go(text: str) -> None:
            digits = text.replace(",", "").replace(" ", "")
            try:
                events = float(digits[:-1]) / 100 * (stop - start) if "%" in digits else int(digits)
            except ValueError:
                events = -1
            if not 0 <= events <= stop - start:
                raise InputError(f"That is not in the log. {hint}")
            self.viewer.seek(start + round(events))

        self.screen.app.push_screen(Prompt("Go to", hint, go))

    def action_user(self, steps: int) -> None:
        """Show the next or previous user alone."""
        self._view((self.viewer.race.user + steps) % len(self.viewer.race.users))

    def action_all_users(self) -> None:
        """Switch between this user alone and all users so far."""
        race = self.viewer.race
        self._view(race.user if race.viewed_user is None else None)

    def action_pick_user(self) -> None:
        """Ask for a user, and show them alone."""

        def pick(name: str) -> None:
            if name not in self.viewer.race.users:
                raise InputError("No user has that name.")
            self._view(self.viewer.race.users.index(name))

        hint, users = "Type to narrow the list.", matching(self.viewer.race.users)
        self.screen.app.push_screen(Prompt("Show one user", hint, pick, choices=users))

    def _view(self, user: int | None) -> None:
        self.viewer.race.view_user(user)
        self.viewer.changed()


class SearchController(RaceController):
    """Jumps to just before a miss, a disagreement or an action, and shows what is to come."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _search("m", "miss(1)", "Jump to this predictor's next miss", bar="next miss"),
        _search("M", "miss(-1)", "Jump to its previous miss"),
        _search(
            "v",
            "disagreement(1)",
            "Jump to its next disagreement with its rival",
            bar="disagreement",
        ),
        _search("V", "disagreement(-1)", "Jump to their previous disagreement"),
        _search("r", "rival", "Choose its rival (otherwise the best of the others)"),
        _search("/", "find", "Jump to the next occurrence of an action", bar="find"),
        _search("n", "again(1)", "Jump to that action's next occurrence"),
        _search("N", "again(-1)", "Jump to its previous occurrence"),
    ]

    def allows(self, action: str) -> bool:
        return action not in ("disagreement", "rival") or len(self.viewer.race.lanes) > 1

    def action_miss(self, step: int) -> None:
        """Jump to the focused predictor's next or previous miss."""
        self._jump(partial(next_miss, self.viewer.race, self.viewer.focus, step))

    def action_disagreement(self, step: int) -> None:
        """Jump to its next or previous disagreement with its rival."""
        viewer = self.viewer
        rival = viewer.rival_view
        if viewer.rival is not rival.lane and not self.screen.SHOWS_RIVAL:
            self.screen.tell(f"Looking for disagreements with {rival.label}. r picks another.")
        viewer.rival = rival.lane  # or it would change with the ranking at each jump
        self._jump(partial(next_disagreement, viewer.race, viewer.focus, viewer.rival, step))
        viewer.compared_at = viewer.race.cursor
        viewer.changed()

    def action_rival(self) -> None:
        """Ask which predictor is the rival."""
        viewer = self.viewer
        others = {view.label: view.lane for view in viewer.rivals}

        def choose(label: str) -> None:
            if label not in others:
                raise InputError("No other predictor has that name.")
            viewer.choose_rival(others[label])

        hint = "For jumping to disagreements, and for comparing."
        title = f"The rival of {viewer.focused.label}"
        self.screen.app.push_screen(Prompt(title, hint, choose, choices=matching(list(others))))

    def action_find(self) -> None:
        """Ask for an action, and jump to its next occurrence."""

        def find(action: str) -> None:
            self.viewer.searched_action = action
            self._go(next_occurrence(self.viewer.race, action, 1))

        choices = matching(self.viewer.race.names.actions.names)
        hint = "Afterwards, n and N jump to its next and previous occurrence."
        self.screen.app.push_screen(Prompt("Find an action", hint, find, choices=choices))

    def action_again(self, step: int) -> None:
        """Jump to that action's next or previous occurrence."""
        if (action := self.viewer.searched_action) is None:
            self.action_find()
        else:
            self._jump(partial(next_occurrence, self.viewer.race, action, step))

    def _jump(self, search: Callable[[], int]) -> None:
        try:
            self._go(search())
        except InputError as error:
            self.screen.tell(str(error))

    def _go(self, position: int) -> None:
        self.viewer.pause()
        self.viewer.revealed_at = position
        self.viewer.seek(position)


class LineUpController(RaceController):
    """Chooses, adds and removes predictors."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _line_up("up", "focus_lane(-1)", "Choose the previous predictor", bar="predictor"),
        _line_up("down", "focus_lane(1)", "Choose the next predictor", bar="predictor"),
        _line_up("a", "add", "Add a predictor", bar="add"),
        _line_up("d", "duplicate", "Duplicate this predictor, to race two settings"),
        _line_up("x,delete", "remove", "Remove this predictor"),
    ]

    def action_add(self) -> None:
        """Ask for a predictor, and add it."""
        kinds = available()

        def add(spec: str) -> None:
            for entry in Setup.of([spec.strip()]).entries:
                self.viewer.focus_on(self.viewer.race.add(entry))

        hint = "Pick one, or type what -p takes: fxl:k=7, published, or my_file.py:MyClass."
        choices = matching(list(kinds), lambda name: kinds[name].summary())
        self.screen.app.push_screen(Prompt("Add a predictor", hint, add, choices=choices))

    def action_duplicate(self) -> None:
        """Add a copy of the focused predictor."""
        viewer = self.viewer
        try:
            viewer.focus_on(viewer.race.add(viewer.focus.entry, after=viewer.focus))
        except InputError as error:
            self.screen.tell(str(error), problem=True)

    def action_remove(self) -> None:
        """Remove the focused predictor."""
        viewer, lanes = self.viewer, self.viewer.race.lanes
        place = lanes.index(viewer.focus)
        try:
            viewer.race.remove(viewer.focus)
        except InputError as error:
            self.screen.tell(str(error), problem=True)
        viewer.focus_on(lanes[min(place, len(lanes) - 1)])


class TuningController(RaceController):
    """Changes the set-up and exports it. It needs a screen with a `Dashboard`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _tuning("t,tab", "tune", "Tune this predictor's parameters and the rest", bar="tune"),
        _tuning(
            "<,comma", "threshold(-1)", "Lower everyone's threshold, or the target", bar="threshold"
        ),
        _tuning(
            ">,.", "threshold(1)", "Raise everyone's threshold, or the target", bar="threshold"
        ),
        _tuning("k", "top_k(1)", "Show one more prediction"),
        _tuning("K", "top_k(-1)", "Show one prediction fewer"),
        _tuning("e", "export", "Export: the command and the Python for this set-up", bar="export"),
        _tuning("s", "sweep", "Sweep the chosen parameter for its best value", bar="sweep"),
    ]

    def action_tune(self) -> None:
        """Give the keys to the tuner."""
        self.screen.query_one(Dashboard).tuner.begin()

    def action_export(self) -> None:
        """Open the export dialog."""
        try:
            self.screen.app.push_screen(ExportDialog(self.viewer))
        except InputError as error:  # a threshold for the target accuracy is not known yet
            self.screen.tell(str(error))

    def action_sweep(self) -> None:
        """Sweep the parameter chosen in the tuner, or else the first, and offer its best value."""
        from spa_core.analysis.sweep import ParameterSweep, sweep_parameter

        screen, race, lane = self.screen, self.viewer.race, self.viewer.focus
        if not (names := list(lane.entry.predictor.params)):
            screen.tell(f"{self.viewer.focused.label} has no parameters to sweep.")
            return
        chosen = screen.query_one(Dashboard).tuner.chosen.name
        name = chosen if chosen in names else names[0]

        def offer(found: ParameterSweep | InputError | None) -> None:
            if isinstance(found, InputError):
                screen.tell(str(found), problem=True)
            elif found is not None:
                chart = found.chart()

                def picture(theme: ThemeStyles, width: int, height: int) -> list[Line]:
                    line = series_line(chart.series[0], lane.colour)
                    return chart_lines(theme, chart, width, height, [line])

                using = None if found.best == found.present else f"use {name}={found.best:g}"
                dialog = ConfirmDialog(chart.title, found.verdict, using, picture)
                screen.app.push_screen(dialog, partial(apply, found))

        def apply(found: ParameterSweep, accepted: bool | None) -> None:
            if accepted:
                race.set_parameter(lane, name, found.best)

        work = partial(
            sweep_parameter, race.stream, lane.entry, race.scoring, name, user=race.viewed_user
        )
        screen.app.push_screen(ProgressDialog("Sweeping", work), offer)


class TargetController(RaceController):
    """Asks for the accuracy that every predictor's threshold is chosen for."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _tuning(
            "A", "target", "Set a target accuracy, and rank by how often each answers", bar="target"
        )
    ]

    def allows(self, action: str) -> bool:
        return action != "target" or self.viewer.race.scoring.question_kind.has_threshold

    def action_target(self) -> None:
        """Ask for a target accuracy, or for none."""
        field = target_field(self.viewer.race)
        hint = (
            "How often must an answer be right? Every predictor gets the threshold for that, and "
            "the one that answers most often leads. Leave it empty for no target."
        )
        prompt = Prompt("Target accuracy", hint, field.enter, value=field.typed or "")
        self.screen.app.push_screen(prompt, lambda _: self.viewer.changed())


MOVING_CONTROLLERS = (PlaybackController, NavigationController, SearchController)
"""For every screen on which the cursor moves through the log."""
