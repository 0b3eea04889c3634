"""Entering a line key by key, with a suggestion before every key.

One key takes the whole suggestion if it is right, or its next word if that is right. Otherwise one
key types a character. `way_through` does this with any function, and `key_counter` with a kernel.
"""

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from spa_core.compiler import Array, kernel
from spa_core.predictors.completion import Completion
from spa_core.predictors.event import NOTHING
from spa_core.predictors.structures.lines import (
    NO_NODE,
    TOP,
    Lines,
    descend,
    lines_have_room,
    note_use,
    text_of,
)
from spa_core.predictors.structures.pool import Record

_WORD = re.compile(r" *[^ ]+")
_SPACE = ord(" ")
COMPOSED = -2
"""In place of a suggested action: a line that was put together for the occasion."""


class Keystroke(NamedTuple):
    """One key on the way through a line."""

    kind: Literal["character", "word", "line"]
    """Whether it typed a character, or took the suggestion's next word or all of it."""
    text: str
    """What it added."""
    shown: str | None
    """The whole line that was suggested before it."""


def next_word(shown: str, typed: int) -> str:
    """What taking a word adds after so many characters: any spaces, and all up to the next."""
    return found[0] if (found := _WORD.match(shown, typed)) else ""


def way_through(
    line: str, suggest: Callable[[str], str | None], most: int | None = None
) -> list[Keystroke]:
    """The keys that enter `line`, without Enter, where `suggest` continues what is typed.

    With `most`, it stops after so many.

    >>> [key.text for key in way_through("git push", lambda typed: "git pull")]
    ['git', ' ', 'p', 'u', 's', 'h']
    """
    keys, typed = list[Keystroke](), 0
    while typed < len(line) and len(keys) != most:
        shown = suggest(line[:typed])
        if shown == line:
            keys.append(Keystroke("line", line[typed:], shown))
        elif (word := next_word(shown or "", typed)) and line.startswith(word, typed):
            keys.append(Keystroke("word", word, shown))
        else:
            keys.append(Keystroke("character", line[typed], shown))
        typed += len(keys[-1].text)
    return keys


def count_keys(line: str, suggest: Callable[[str], str | None]) -> tuple[int, int, int, int]:
    """The fields of KEYS for a line's `way_through`."""
    keys = way_through(line, suggest)
    shown = sum(key.shown is not None for key in keys)
    return len(keys), len(line), shown, sum(key.kind != "character" for key in keys)


@kernel
def descend_text(lines: Lines, node: int, text: Array, start: int, stop: int) -> int:
    """The node of `text[:stop]`, given that of `text[:start]`."""
    for place in range(start, stop):
        node = descend(lines, node, place, text[place])
    return node


@kernel
def agreement(shown: Array, line: Array, typed: int) -> int:
    """The length of their common beginning, which is at least what is typed."""
    place, stop = typed, min(len(shown), len(line))
    while place < stop and shown[place] == line[place]:
        place += 1
    return place


@kernel
def word_end(text: Array, start: int, stop: int) -> int:
    """Where the next word ends, with the spaces before it; `start` if there is none."""
    place = start
    while place < stop and text[place] == _SPACE:
        place += 1
    if place == stop:
        return start
    while place < stop and text[place] != _SPACE:
        place += 1
    return place


@kernel
def text_or_empty(lines: Lines, action: int) -> Array:
    """An action's code points, or none for NOTHING."""
    return lines.text.items[:0] if action == NOTHING else text_of(lines, action)


def key_counter(
    suggest: Callable[[Any, int, int], tuple[int, Array, bool]],
) -> Callable[[Any, Lines, Array, Record], None]:
    """A kernel that enters a line, given as code points, and fills in its KEYS.

    Its first argument goes to the kernel `suggest`, with the number of typed characters and their
    node. That returns an action, COMPOSED or NOTHING; the suggestion's text; and whether it *holds*
    (see `Completion.complete`).
    """

    @kernel
    def count(suggester: Any, lines: Lines, line: Array, keys: Record) -> None:
        keys["keys"] = keys["shown"] = keys["taken"] = 0
        keys["characters"] = len(line)
        suggested, shown, node = NOTHING, line[:0], TOP
        typed = walked = agreed = 0
        holds = has_words = False
        while typed < len(line):
            still_matches = typed <= agreed and typed < len(shown)
            if not (holds and (suggested == NOTHING or still_matches)):
                node = descend_text(lines, node, line, walked, typed)
                walked, earlier = typed, suggested
                suggested, shown, holds = suggest(suggester, typed, node)
                if suggested != earlier or suggested == COMPOSED:
                    agreed, has_words = agreement(shown, line, typed), True
            keys["keys"] += 1
            keys["shown"] += int(suggested != NOTHING)
            if agreed == len(line) and agreed == len(shown):
                keys["taken"] += 1
                break
            # Once a word is wrong, so is the rest of it: a long one is read only once.
            end = word_end(shown, typed, min(agreed + 1, len(shown))) if has_words else typed
            has_words = typed < end and end <= agreed
            keys["taken"] += int(has_words)
            typed = end if has_words else typed + 1

    return count


class TypingKernels(NamedTuple):
    """One completion's kernels for the loop over events. Each first takes its `TypingMemory`."""

    prepare: Callable[[Any, int], bool]
    """Catch up with the model, given the action that it may learn next. False if room ran short."""
    enter: Callable[[Any, Record, Record, Record], None]
    """After `propose`: type a session's event, and fill in the keys of its TYPED_OUTCOME."""
    suggest: Callable[[Any, Record, Array], int]
    """After `propose`: what `Completion.complete` gives for a session and a typed text."""

    @classmethod
    def of(cls, completion: Completion) -> "TypingKernels":
        """The kernels around those of `completion`."""
        complete, note, finish = completion.complete, completion.note, completion.finish

        @kernel
        def catch_up(memory: Any) -> bool:
            model, _, candidates, typing = memory
            lines, status, known = typing.lines, typing.status, candidates.actions.items
            clock, latest = candidates.status["clock"], int(status["latest"])
            if clock == status["clock"]:
                return True
            first, stop = int(status["caught_up"]), int(candidates.actions.fill["used"])
            # Mostly one action has been learned since, and the others need not be read.
            is_next = clock == status["clock"] + 1
            if is_next and clock > 0 and latest != NOTHING and known[latest]["last_seen"] == clock:
                first, stop = latest, latest + 1
            for action in range(first, stop):
                line, last_seen = lines.actions.items[action], known[action]["last_seen"]
                is_due = line["last_seen"] != last_seen or (
                    action < status["inherited"] and line["node"] == NO_NODE
                )
                if is_due and line["length"] > 0:
                    if not lines_have_room(lines):
                        status["caught_up"] = action
                        return False
                    note_use(lines, action, last_seen)
                    note(model, typing, action)
            if not finish(model, typing):
                status["caught_up"] = stop
                return False
            status["clock"], status["caught_up"] = clock, 0
            return True

        @kernel
        def prepare(memory: Any, action: int) -> bool:
            if not catch_up(memory):
                return False
            memory.typing.status["latest"] = action
            return True

        @kernel
        def suggest_at(suggester: Any, typed: int, node: int) -> tuple[int, Array, bool]:
            (model, _, candidates, typing), session = suggester
            typing.status["node"], typing.status["holds"] = node, 0
            action = complete(model, session, candidates, typing)
            return action, text_or_empty(typing.lines, action), typing.status["holds"] != 0

        count = key_counter(suggest_at)

        @kernel
        def enter(memory: Any, session: Record, event: Record, outcome: Record) -> None:
            lines = memory.typing.lines
            count((memory, session), lines, text_or_empty(lines, event["action"]), outcome)

        @kernel
        def suggest(memory: Any, session: Record, text: Array) -> int:
            model, _, candidates, typing = memory
            typing.status["node"] = descend_text(typing.lines, TOP, text, 0, len(text))
            return complete(model, session, candidates, typing)

        return cls(prepare, enter, suggest)
