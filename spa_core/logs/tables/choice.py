"""Choosing a log's columns, by their names and by what their first cells hold."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from spa_core.logs import limits
from spa_core.logs.masking import mask_secrets
from spa_core.logs.source import Source
from spa_core.logs.tables.roles import (
    DEVICE_COLUMNS,
    LIST_COLUMN,
    LOG_COLUMNS,
    OBJECT_CENTRIC,
    OBJECT_COLUMN,
    PARENT,
    AmbiguousTableError,
    ColumnError,
    Roles,
    counts_steps,
    hints_at,
    is_variant,
)
from spa_core.logs.tables.rows import (
    SAMPLE_ROWS,
    RowBatch,
    column_key,
    find_column,
    holds_lists,
    listed,
)
from spa_core.logs.times import CellKind, cell_kind
from spa_core.logs.users import NO_USER
from spa_core.text import either

_OFFERED = 4
# The share of its cells that a column must fill to be taken on a variant of a usual name.
_LEAST_FILLED = {"action": 0.9, "user": 0.5, "session": 0.1, "time": 0.5}
_ENTITY = "entity_id"
"""In Home Assistant's tables, `state` is what the entity changed to, and each has its own list."""
_DAY_NUMBER = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
_EPOCH = re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d*)?|[6-9]\d{8}(\.\d*)?|24[4-6]\d{4}\.\d+")
"""A moment as a number: counted from 1970, or a Julian day."""
_SNOWPLOW_WIDTH = 131
_SNOWPLOW = "--action-column 127 --user-column 16 --session-column 124 --time-column 125"


class ColumnChooser:
    """Gives each role its columns, and goes on doing so while the header grows."""

    def __init__(self, source: Source, roles: Roles) -> None:
        self._source, self._roles = source, roles
        self.chosen: dict[str, list[int]] = {}
        """The indexes of the columns in each role. "device" stands in for a blank user."""
        self.names: dict[str, tuple[str, ...]] = {}
        self.lookalikes: dict[str, tuple[str, ...]] = {}
        self.time_is_step = False
        self._twins: list[int] = []
        """Other candidates for the action, which have not differed from it so far."""
        self._namesakes: list[tuple[str, int, int]] = []
        """A role, its column, and another of the same name which has not differed so far."""
        self._header: Sequence[str] = ()
        self._by_key: dict[str, list[int]] = {}
        self._in_sample: Sequence[int] = ()
        self._samples: dict[int, list[str]] = {}
        self._rows = RowBatch((), (), lambda index: ())

    def update(self, rows: RowBatch) -> bool:
        """Look at the next rows, and say whether their header has new names."""
        grown = len(rows.header) > len(self._header)
        self._rows = rows
        if grown:
            for index in range(len(self._header), len(rows.header)):
                key = column_key(rows.header[index].removeprefix(rows.prefix))
                self._by_key.setdefault(key, []).append(index)
            self._header, self._samples = rows.header, {}
            self._in_sample = rows.sampled() if rows.sampled else range(len(rows.header))
            self._choose()
        if any(self._differ(self.chosen["action"][0], twin) for twin in self._twins):
            raise self._any_of("action", [*self.chosen["action"], *self._twins])
        for role, index, other in self._namesakes:
            if self._differ(index, other):
                raise self._any_of(role, [index, other])
        return grown

    def _choose(self) -> None:
        roles, chosen = self._roles, self.chosen
        for role in roles.asked:
            if role not in chosen and (found := roles.find(self._header, role)):
                chosen[role] = found
        new = [role for role in LOG_COLUMNS if role not in chosen and role not in roles.asked]
        for role in new:
            if found := self._find(role):
                chosen[role] = found
        if "user" in chosen and "device" not in chosen:
            devices = self._named(DEVICE_COLUMNS) or self._variants("device")
            if filled := [index for index in devices if self._filled(index)]:
                chosen["device"] = filled[:1]
        self.names = {
            role: tuple(map(self._name, chosen[role]))
            for role in (*LOG_COLUMNS, "device")
            if role in chosen
        }
        self._namesakes = [
            (role, index, other)
            for role in LOG_COLUMNS
            for index in chosen.get(role, ())
            if self._header[index] and str(index + 1) not in roles.asked_names
            for other in self._with_name_of(index)
            if other != index
        ]
        offers = {role: self._lookalikes(role) for role in LOG_COLUMNS if role != "fold"}
        self.lookalikes = {role: found for role, found in offers.items() if found}
        self._source.report.columns.update({r: " + ".join(n) for r, n in self.names.items()})
        if "session" in chosen and len(time := chosen.get("time", [])) == 1:
            counts = self._kind(time[0]) is CellKind.NUMBER and not self._is_moment(time[0])
            self.time_is_step = counts and counts_steps(self._header[time[0]])
        if self._rows.header_grows and len(self._header) >= limits.COLUMNS:
            self._source.report.remark(f"Keys after the first {limits.COLUMNS:,} were passed over.")
        self._check(new)

    def _find(self, role: str) -> list[int]:
        if not self._roles.usual[role]:
            return []
        if role == "time":
            return self._time()
        found = self._candidates(role)
        has_entity = _ENTITY in self._header
        if role == "action":
            literal = [index for index in found if self._key(index) == "action"]
            self._twins = sorted(literal or found, key=self._filled, reverse=True)
            found, self._twins = self._twins[:1], self._twins[1:]
        elif role == "state" and has_entity:
            return []
        elif role == "session" and not found and LIST_COLUMN in self._header and not has_entity:
            # Events that name their own users come in batches, which are no sessions.
            if not any(map(self._is_own, self.chosen.get("user", ()))):
                return [self._header.index(LIST_COLUMN)]
        elif role == "user" and found and not self._filled(found[0]):
            others = [i for i in found if self._filled(i)]
            found = found if self._named(DEVICE_COLUMNS) else others or found
        return found[:1]

    def _candidates(self, role: str) -> list[int]:
        """The free columns with a usual name for the role, or else a variant of one; best first."""
        found = self._named(self._roles.usual[role])
        if role == "action":
            return list(filter(self._is_own, found)) or found or self._variants(role)
        if role in _LEAST_FILLED and not any(map(self._filled, found)):
            found = found + self._variants(role) if role == "user" else self._variants(role) + found
        return sorted(found, key=self._is_own, reverse=True) if role == "time" else found

    def _has_usual_names(self, role: str) -> bool:
        """False if the format has names of its own for the role, as a database of commands has."""
        return self._roles.usual.get(role) is LOG_COLUMNS.get(role)

    def _named(self, names: Sequence[str]) -> list[int]:
        keys = dict.fromkeys(map(column_key, names))
        return self._without_role(index for key in keys for index in self._by_key.get(key, ()))

    def _variants(self, role: str) -> list[int]:
        if not self._has_usual_names(role):
            return []
        found = [
            index
            for index in self._free()
            if is_variant(self._header[index], role)
            and self._filled(index) >= _LEAST_FILLED.get(role, 0)
            and (role != "action" or self._repeats(index) or len(self._sample(index)) < 20)
            and (role != "time" or self._kind(index) is not CellKind.TEXT)
        ]
        return sorted(found, key=self._filled, reverse=True)

    def _time(self) -> list[int]:
        """The time columns: those with a date and a time of day are preferred to the best named."""
        found = self._candidates("time")
        if found and not any(map(self._filled, found)) and (other := self._instead_of(found[0])):
            return other
        found = [index for index in found if self._filled(index)] or found
        if whole := [index for index in found if self._is_moment(index)]:
            return whole[:1]
        if found and self._kind(found[0]) not in (CellKind.DATE, CellKind.CLOCK):
            date = find_column(self._header, ["date"])
            blank = not self._filled(found[0]) and self._key(found[0]) == "time"
            return [date, found[0]] if blank and date is not None else found[:1]
        if not self._has_usual_names("time"):
            return found[:1]
        moments, dates, clocks = (
            [index for index in dict.fromkeys([*found, *self._free()]) if self._kind(index) is kind]
            for kind in (CellKind.DATE_AND_CLOCK, CellKind.DATE, CellKind.CLOCK)
        )
        if dates and clocks and (found or len(dates) == len(clocks) == 1):
            return [dates[0], clocks[0]]
        moments = [i for i in moments if self._filled(i) > 0.9 and self._varies(i)]
        return moments if len(moments) == 1 else found[:1]

    def _instead_of(self, empty: int) -> list[int]:
        """The column that has the times, where the one with the usual name has none."""
        hinted = [index for index in self._free() if hints_at(self._header[index], "time")]
        full = [
            i for i in hinted if self._filled(i) > 0.9 and self._is_moment(i) and self._varies(i)
        ]
        if len(full) != 1:
            return []
        self._source.report.remark(
            f"{listed([self._header[empty]])} is empty in the first rows, "
            f"so the time is {listed([self._header[full[0]]])}."
        )
        return full

    def _lookalikes(self, role: str) -> tuple[str, ...]:
        if role in self._roles.asked and (role == "action" or role not in self.chosen):
            return ()
        named = self._named(LOG_COLUMNS[role])
        if role == "state":
            found = [] if role in self.chosen else named
        elif role != "action" and any(map(self._filled, self.chosen.get(role, ()))):
            found = []
        elif self._rows.numbered:
            found = [i for i in self._free() if self._fits(i, role) and (role == "time" or i == 0)]
        else:
            free = [index for index in self._free() if self._header[index] != LIST_COLUMN]
            ranks = {index: self._rank(index, role) for index in free}
            hinted = [index for index in free if ranks[index]]
            hinted.sort(key=lambda index: (-ranks[index], not self._is_own(index)))
            found = [i for i in dict.fromkeys(named + hinted) if self._fits(i, role)]
        return tuple(map(self._name, found[:_OFFERED]))

    def _rank(self, index: int, role: str) -> float:
        """How likely a free column is to fill a role, by its name and cells; 0 is not at all."""
        name = self._header[index]
        hint = hints_at(name, role)
        if hint > 1:
            return hint
        if role == "time":
            return hint or self._kind(index).is_time
        if role == "action":
            return hint and (role not in self.chosen or self._says_more(index))
        # Whatever its name, what stays the same for a while groups the events.
        if role == "session" and hints_at(name, "user") < 2 and self._comes_in_runs(index):
            return 1.5
        return hint and not (role == "user" and self._splits_sessions(index))

    def _says_more(self, index: int) -> bool:
        """Whether this column is more specific than the action's, as a page is beside `click`."""
        action = self.chosen["action"][0]
        kinds, things = (len(set(self._sample(each))) for each in (action, index))
        is_type = self._key(action) != "action" and self._has_usual_names("action")
        is_name = self._kind(index) is CellKind.TEXT and self._repeats(index)
        return is_type and is_name and things >= max(kinds, 2)

    def _comes_in_runs(self, index: int) -> bool:
        """Whether equal cells lie much closer together than they would if shuffled."""
        cells, places = self._sample(index), dict[str, list[int]]()
        for place, cell in enumerate(cells):
            places.setdefault(cell, []).append(place)
        if not 1 < len(places) <= len(cells) / 2 or self._has_fractions(index):
            return False
        spans = sum(each[-1] - each[0] for each in places.values())
        shuffled = sum((len(cells) + 1) * (len(x) - 1) / (len(x) + 1) for x in places.values())
        return spans < 0.62 * shuffled

    def _splits_sessions(self, index: int) -> bool:
        """Whether it changes within most sessions, as the resource that handles a case does."""
        likely = (each for each in self._free() if self._rank(each, "session") > 1)
        for session in self.chosen.get("session") or likely:
            sessions, cells = (self._rows.column(each)[:SAMPLE_ROWS] for each in (session, index))
            return len(set(zip(sessions, cells, strict=True))) > 1.5 * len(set(sessions))
        return False

    def _fits(self, index: int, role: str) -> bool:
        """Whether the column's first cells could be those of the role."""
        if role == "time":
            counts = self._kind(index) is CellKind.NUMBER and not self._rows.numbered
            is_timely = counts or self._kind(index).is_time or self._is_moment(index)
            return is_timely and self._varies(index)
        if not self._filled(index) or self._kind(index).is_time:
            return False
        # In a table sorted by time, even users may not recur in the first rows.
        return role == "action" or self._repeats(index) or hints_at(self._header[index], role) > 1

    def _check(self, new: Sequence[str]) -> None:
        if missing := self._roles.missing(self._header):
            hint = f" {self._numbers()}" if self._rows.numbered else ""
            raise ColumnError(f"{self._source.name}: {missing}{hint}", self._rows, self.names)
        is_flat = "session" in self.chosen or "session" in self._roles.asked
        if not is_flat and "action" in new and any(map(OBJECT_COLUMN.match, self._header)):
            raise self._ambiguous(OBJECT_CENTRIC)
        if "action" not in self.chosen:
            raise self._ambiguous(self._no_action())
        for index in self.chosen["action"] if "action" in new else ():
            if holds_lists(name := self._header[index], self._sample(index)):
                raise self._ambiguous(
                    f"the column {listed([name])} holds lists. To read each item as an action, "
                    f"give --action-column {_quoted(name)}; or name another column."
                )
        time = self.chosen.get("time", [])
        if "time" in new and len(time) == 1 and self._kind(time[0]) is CellKind.DATE:
            self._check_dates(self._header[time[0]])

    def _check_dates(self, name: str) -> None:
        finer = [
            self._header[index]
            for index in self._free()
            if hints_at(self._header[index], "time")
            and self._kind(index) is not CellKind.DATE
            and self._fits(index, "time")
        ]
        if finer:
            raise self._ambiguous(
                f"the column {listed([name])} holds dates without times, which order no session. "
                f"If {listed(finer[:1])} gives the order, add --time-column {_quoted(finer[0])}. "
                f"To keep the file's order within each day, add --time-column {_quoted(name)}."
            )
        self._source.report.remark(
            f"{listed([name])} holds dates without times, so each day keeps the file's order."
        )

    def _differ(self, index: int, other: int) -> bool:
        """Whether the `other` column says something else in any of these rows."""
        main, cells = self._rows.column(index), self._rows.column(other)
        return list(cells) != list(main) and any(
            b.strip() and a.strip() != b.strip() for a, b in zip(main, cells, strict=True)
        )

    def _any_of(self, role: str, indexes: Sequence[int]) -> AmbiguousTableError:
        """The error for a role that each of several columns could fill."""
        self.names.pop(role)
        self.lookalikes[role] = names = tuple(map(self._name, sorted(indexes)))
        if len(self._with_name_of(indexes[0])) < len(indexes):
            return self._ambiguous(self._no_action(names))
        option = "--folds" if role == "fold" else f"--{role}-column"
        return self._ambiguous(
            f"several columns are named {listed([self._header[indexes[0]]])}, and they differ. "
            f"Choose one by its number: {option} {either(names)}."
        )

    def _no_action(self, candidates: Sequence[str] = ()) -> str:
        as_text = "or read each line as an action with --format text."
        if self._rows.numbered:
            width = len(self._header)
            count = {1: "one column", 2: "two columns"}.get(width, f"{width} columns")
            if all(self._kind(index) is CellKind.NUMBER for index in range(width)):
                as_text = "or read each line as a session with --format sequences."
            return f"it has {count} with no header. {self._numbers()} {self._guess()}, {as_text}"
        doubt = f"any of {listed(candidates)} could be" if candidates else "none is clearly"
        likely = [*candidates, *self.lookalikes.get("action", ())][:1]
        example = f", such as --action-column {_quoted(likely[0])}" if likely else ""
        ending = "." if self._rows.header_grows else f", {as_text}"
        shown = [name for name in self._header if name != LIST_COLUMN]
        return (
            f"of its columns, {doubt} the action. The columns are: {listed(shown)}. "
            f"Name one with --action-column{example}{ending}"
        )

    def _numbers(self) -> str:
        cells = (self._rows.column(index)[0].strip() for index in range(len(self._header)))
        first = mask_secrets("\0".join(cells)).split("\0")
        shown = [f"{number} is {cell[:30]}" for number, cell in enumerate(first, 1) if cell]
        return f"In its first row, column {listed(shown)}."

    def _guess(self) -> str:
        """Advice for a table with no header. It guesses only the layouts that are nearly a rule."""
        width = len(self._header)
        if width == _SNOWPLOW_WIDTH and self._is_moment(3):
            return f"If these are Snowplow's events, give {_SNOWPLOW}"
        times = self.chosen.get("time") or [i for i in range(width) if self._is_moment(i)][-1:]
        rest = [i for i in range(1, width) if i not in times and not self._has_fractions(i)]
        if 0 in times or not rest or width > 8:
            return "Give --action-column a number, and likewise --user-column or --session-column"
        time = "" if "time" in self.chosen else "".join(f" --time-column {i + 1}" for i in times)
        return (
            f"If column 1 is the user and column {rest[0] + 1} the action, give --action-column "
            f"{rest[0] + 1} --user-column 1{time} (for a session, --session-column 1)"
        )

    def _ambiguous(self, message: str) -> AmbiguousTableError:
        error = AmbiguousTableError(f"{self._source.name}: {message}", self._rows, self.names)
        error.lookalikes = self.lookalikes
        return error

    def unused(self) -> list[int]:
        """The columns that have no role, and are no copy of the action."""
        return self._without_role(i for i in range(len(self._header)) if i not in self._twins)

    def _free(self) -> list[int]:
        """The columns that have no role yet, and may have something in their first cells."""
        return self._without_role(self._in_sample)

    def _without_role(self, indexes: Iterable[int]) -> list[int]:
        taken = {index for found in self.chosen.values() for index in found}
        return [index for index in indexes if index not in taken]

    def _name(self, index: int) -> str:
        """What an option calls the column: its name, or its number if others share that."""
        return str(index + 1) if len(self._with_name_of(index)) > 1 else self._header[index]

    def _with_name_of(self, index: int) -> list[int]:
        alike = self._by_key.get(self._key(index), ())
        return [each for each in alike if self._header[each] == self._header[index]]

    def _key(self, index: int) -> str:
        return column_key(self._header[index].removeprefix(self._rows.prefix))

    def _is_own(self, index: int) -> bool:
        """Whether the column is the event's own, and not of a record that holds a list of them."""
        name = self._header[index]
        return name.startswith(self._rows.prefix) and not name.startswith(PARENT)

    def _sample(self, index: int) -> list[str]:
        """The column's first cells that are not blank."""
        if index not in self._samples:
            cells = map(str.strip, self._rows.column(index)[:SAMPLE_ROWS])
            blank = {""} if self._key(index) in map(column_key, LOG_COLUMNS["action"]) else NO_USER
            self._samples[index] = [cell for cell in cells if cell not in blank]
        return self._samples[index]

    def _filled(self, index: int) -> float:
        return len(self._sample(index)) / min(len(self._rows.lines), SAMPLE_ROWS)

    def _repeats(self, index: int) -> bool:
        return len(set(self._sample(index))) < len(self._sample(index))

    def _varies(self, index: int) -> bool:
        return len(set(self._sample(index))) > 1

    def _has_fractions(self, index: int) -> bool:
        return self._kind(index) is CellKind.NUMBER and "." in "".join(self._sample(index))

    def _kind(self, index: int) -> CellKind:
        cells = self._sample(index)
        some = cells[:: len(cells) // 20 + 1]
        if some and all(map(_DAY_NUMBER.fullmatch, some)) and "date" in self._key(index):
            return CellKind.DATE
        kinds = Counter(map(cell_kind, some))
        if kinds[CellKind.DATE_AND_CLOCK]:  # spreadsheets leave out the time at midnight
            kinds[CellKind.DATE_AND_CLOCK] += kinds.pop(CellKind.DATE, 0)
        kind, count = kinds.most_common(1)[0] if some else (CellKind.TEXT, 0)
        return kind if count >= 0.8 * len(some) else CellKind.TEXT

    def _is_moment(self, index: int) -> bool:
        """Whether the column has dates with times of day, perhaps as numbers since the epoch."""
        if self._kind(index) is CellKind.NUMBER:
            return all(map(_EPOCH.fullmatch, self._sample(index)[:20]))
        return self._kind(index) is CellKind.DATE_AND_CLOCK


def _quoted(name: str) -> str:
    """A column's name as it is typed in a shell."""
    name = listed([name])
    return name if re.fullmatch(r"[\w.:@-]+", name) else "'" + name.replace("'", "'\\''") + "'"
