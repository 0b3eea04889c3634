"""The one-line bars: the timeline at the top, the keys at the bottom, and a row of tabs."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

from textual import events

from spa_core.replay.playback import BasePlayback
from tui.keys import active_keys
from tui.widgets.canvas import Canvas
from tui.widgets.line import Line, shortened

_ENDINGS = re.compile(r"(?<=.)(\.[a-z]{2,7}){1,2}$")  # of a file's name, such as ".csv.gz"


class Timeline(Canvas):
    """A title line with a track that the mouse can click and drag."""

    def __init__(self, playback: BasePlayback, changed: Callable[[], object]) -> None:
        super().__init__(classes="top")
        self._playback, self._changed = playback, changed
        self._track = range(0)

    def heading(self, mode: str, name: str, width: int) -> Line:
        """The left end: the screen's mode, and the name of what is open."""
        line = Line(f" {mode} ", self.theme.chip)
        room = max(width // 5, 12)
        name = name if len(name) <= room else _ENDINGS.sub("", name)
        return line.add(f" {shortened(name, room, 'middle')} ", self.theme.strong)

    def play_button(self) -> Line:
        """Whether it is playing, and how fast. A click plays or pauses."""
        theme, playback = self.theme, self._playback
        line = Line(" ▶ ", theme.good) if playback.playing else Line(" ‖ ", theme.warning)
        line.add(f"{playback.speed_text} ", theme.text).clickable(self._toggle)
        return line.add("+- ", theme.key)

    def _toggle(self) -> None:
        self._playback.toggle()
        self._changed()

    def with_track(
        self, left: Line, right: Line, width: int, played: float, ready: float = 1
    ) -> Line:
        """Join `left` and `right` by the track. `played` and `ready` are shares of the whole."""
        theme, room = self.theme, width - left.width - right.width - 1
        self._track = range(left.width + 1, left.width + 1 + max(room, 0))
        if room > 2:
            track = Line("━" * round(played * (room - 1)) + "●", theme.accent)
            track.add("━" * max(round(ready * (room - 1)) + 1 - track.width, 0), theme.faint)
            left.add(" ").extend(track.pad(room, "╌", theme.faint))
        return left.flush_right(right, width)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.x in self._track:
            self.capture_mouse()
            self._seek_to(event.x)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._seek_to(event.x)

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def _seek_to(self, x: int) -> None:
        self._playback.seek((x - self._track.start) / max(len(self._track) - 1, 1))
        self._changed()


_ALWAYS_SHOWN = ("back", "return", "done", "cancel", "close", "help", "quit")


class KeyBar(Canvas):
    """The bottom line: the keys that work now, as many as fit."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, self._keys_changed)

    def _keys_changed(self, _: object) -> None:
        if self.screen.is_active:  # under a dialog it stands still
            self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        theme = self.theme
        shown = [pair for pair in active_keys(self.screen) if pair[0].description]
        shown.sort(key=lambda pair: pair[1] is self.app)  # its keys only stand in for a screen's
        entries: dict[str, Line] = {}
        for (name, _), group in groupby(shown, lambda pair: (pair[0].description, pair[1])):
            entry = Line(" ")
            for binding, node in group:
                press = partial(self.app.call_later, self.app.run_action, binding.action, node)
                entry.add(binding.key_display or "", theme.key, press)
            entries.setdefault(name, entry.add(f" {name} ", theme.muted, press))

        right = Line()
        for name in _ALWAYS_SHOWN:
            right.extend(entries.pop(name, Line()))
        order: tuple[str, ...] = getattr(self.screen, "BAR_ORDER", ())
        own = {binding.description for binding, node in shown if node is self.screen.focused}
        line = Line()
        for name in sorted(entries, key=lambda n: (n not in own, (*order, n).index(n))):
            if line.width + entries[name].width > width - right.width:
                break
            line.extend(entries[name])
        return [line.flush_right(right, width)]


def tabs_line(items: Sequence[Line], chosen: int, width: int) -> Line:
    """A row of tabs, scrolled so that the chosen one shows."""
    first = 0
    while first < chosen and sum(item.width for item in items[first : chosen + 2]) >= width:
        first += 1
    line = Line("…" if first else "")
    for item in items[first:]:
        line.extend(item)
    return line
