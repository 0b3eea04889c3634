"""The lines at the top of a race screen: the timeline, recent actions and predictor tabs."""

from functools import partial

from spa_core.evaluation.scoring import Scoring
from spa_core.text import share_text
from tui.screens.race.viewer import RaceCanvas, RaceViewer
from tui.widgets.bars import Timeline, tabs_line
from tui.widgets.line import Line, shortened


class RaceTimeline(Timeline):
    """The top line: what is open, where the cursor is, and how fast it moves."""

    def __init__(self, viewer: RaceViewer, mode: str, *, plays: bool = True) -> None:
        super().__init__(viewer.playback, viewer.changed)
        self.viewer, self.mode, self._plays = viewer, mode, plays

    def draw(self, width: int, height: int) -> list[Line]:
        theme, race = self.theme, self.viewer.race
        start, stop = race.span
        mode = self.mode
        for name in ("protocol", "question"):
            if (chosen := getattr(race.scoring, name)) != getattr(Scoring, name):
                mode = chosen if mode == "replay" and width < 110 else f"{mode} · {chosen}"
        left = self.heading(mode, self.viewer.log_info.name, width)
        if len(race.users) > 1:
            name = shortened(race.users[race.user], max(width // 10, 8), "middle")
            place, alone = f"{race.user + 1:,}/{len(race.users):,}", race.viewed_user is not None
            left.add(" only " if alone else " all, at ", theme.muted)
            if width >= 100:
                left.add(name, theme.text).add(f" {place} ", theme.muted)
            else:
                left.add(f"{name if alone else place} ", theme.text)

        total = f"{stop - start:,}"
        right = Line(f" {race.cursor - start:>{len(total)},}", theme.text)
        right.add(f" / {total} ", theme.muted)
        if self.mode == "follow" and race.cursor == stop:
            right.add(" ● following ", theme.good)
        elif self._plays:
            right.extend(self.play_button())
        for setting in self._settings(every=width >= 110):
            if left.width + right.width + len(setting) + 2 <= width:
                right.add(f" {setting} ", theme.muted)

        def share(position: int) -> float:
            return (min(max(position, start), stop) - start) / max(stop - start, 1)

        return [self.with_track(left, right, width, share(race.cursor), share(race.computed))]

    def _settings(self, every: bool) -> list[str]:
        race, settings = self.viewer.race, []
        scoring = race.scoring
        if scoring.target_accuracy:
            settings.append(f"target {share_text(scoring.target_accuracy)}")
        elif scoring.threshold:
            settings.append(f"{'threshold' if every else 't ='} {scoring.threshold:g}")
        if scoring.offer:
            settings.append(f"offer {shortened(' '.join(scoring.offer), 16)}")
        if scoring.first is not None:
            settings.append(f"first {scoring.first}")
        if race.has_overlap and (every or not race.stream.is_early):
            settings.append("asked early" if race.stream.is_early else "asked late")
        if every and scoring.top_k != scoring.protocol_kind.top_k:
            settings.append(f"top {scoring.top_k}")
        if scoring.warmup:
            settings.append(f"warm-up {scoring.warmup:.0%}")
        return settings


class RecentActions(RaceCanvas):
    """The latest actions of the coming event's session, leading up to that event."""

    def __init__(self, viewer: RaceViewer, *, revealing: bool = False) -> None:
        super().__init__(viewer)
        self._revealing = revealing

    def draw(self, width: int, height: int) -> list[Line]:
        theme, race, snapshot = self.theme, self.viewer.race, self.viewer.snapshot
        names, longest = self.viewer.short_names, max(width * 2 // 5, 8)
        coming = race.next_action if self._revealing else self.viewer.revealed
        line = Line(" ? ", theme.chip) if race.has_next else Line("end", theme.muted)
        if not race.has_next and race.stream.has_ends:
            line = Line()  # the case's own end is its last action
        if coming is not None:
            line.add(" = ", theme.muted).add(names.fit(coming, longest), theme.good)
        if race.state:
            state = shortened(race.state, width // 5, "middle")
            line.add(" in ", theme.muted).add(state, theme.accent)
        if snapshot.is_first_event:
            line.add("  the first action: nothing has been learned yet", theme.muted)
        elif not snapshot.recent:
            line.add(" a new session", theme.muted)

        label, session = Line(" "), shortened(snapshot.session, width // 6, "middle")
        if race.scoring.protocol_kind.is_frozen:
            label.add("case " if race.stream.has_ends else "session ", theme.muted).add(
                session, theme.accent
            )
            label.add(" ┃ " if snapshot.session else "┃ ", theme.muted)
        elif snapshot.session and race.has_overlap:
            others = f" of {snapshot.open_sessions:,} open" if snapshot.open_sessions > 1 else ""
            label.add("session ", theme.muted).add(session, theme.accent)
            label.add(f"{others} ┃ ", theme.muted)
        for age, past in enumerate(reversed(snapshot.recent)):
            style = theme.text if past.position >= 0 else theme.muted
            left = width - 6 - label.width - line.width
            # The last action shows even if it must be shortened, and the others only if they fit.
            name = names.fit(past.action, min(longest, max(left, 8)) if age == 0 else longest)
            click = partial(self.viewer.seek, past.position) if past.position >= 0 else None
            item = Line().add(name, theme.strong if age == 0 else style, click)
            item.add(" › " if line.width else "", theme.faint)
            if label.width + line.width + item.width > width - 3:
                line = Line("… ", theme.muted).extend(line)
                break
            line = item.extend(line)
        return [label.extend(line)]


class PredictorTabs(RaceCanvas):
    """The predictors' names in a row, with the focused one marked."""

    def draw(self, width: int, height: int) -> list[Line]:
        viewer, items = self.viewer, []
        for view in viewer.snapshot.lanes:
            style = self.theme.series(view.lane.colour)
            if view is viewer.focused:
                style += self.theme.reversed
            name = shortened(view.label, width // 3) + ("…" if view.is_pending else "")
            items.append(Line(f" {name} ", style).clickable(partial(viewer.focus_on, view.lane)))
        return [tabs_line(items, viewer.snapshot.lanes.index(viewer.focused), width)]
