"""The bottom line: the keys that matter now, as many as fit."""

from functools import partial
from itertools import groupby

from tui.keys import active_keys
from tui.widgets.canvas import Canvas
from tui.widgets.line import Line

_ALWAYS_SHOWN = ("back", "return", "done", "cancel", "close", "help", "quit")


class KeyBar(Canvas):
    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.redraw())

    def draw(self, width: int, height: int) -> list[Line]:
        ink = self.ink
        shown = [pair for pair in active_keys(self.screen) if pair[0].description]
        shown.sort(key=lambda pair: pair[1] is self.app)  # its keys only stand in for a screen's
        entries: dict[str, Line] = {}
        for (name, _), group in groupby(shown, lambda pair: (pair[0].description, pair[1])):
            entry = Line(" ")
            for binding, node in group:
                press = partial(self.app.call_later, self.app.run_action, binding.action, node)
                entry.add(binding.key_display or "", ink.key, press)
            entries.setdefault(name, entry.add(f" {name} ", ink.muted, press))

        left, right = Line(), Line()
        for name in _ALWAYS_SHOWN:
            right.extend(entries.pop(name, Line()))
        order: tuple[str, ...] = getattr(self.screen, "BAR_ORDER", ())
        own = {binding.description for binding, node in shown if node is self.screen.focused}
        for name in sorted(entries, key=lambda n: (n not in own, (*order, n).index(n))):
            if left.width + entries[name].width + right.width > width:
                break
            left.extend(entries[name])
        return [left.flush_right(right, width)]
