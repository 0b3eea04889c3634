"""Which column of a table plays which role, in logs and in trials alike."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain

from spa_core.errors import InputError
from spa_core.logs.batch import Batch, Labels
from spa_core.logs.options import NO_COLUMN, ReadOptions, several
from spa_core.logs.tables.rows import RowBatch, find_column, listed

ORDER_COLUMN = "play_order"
"""A table with this column is played in file order, whatever its times say."""
SESSION_ORDER_COLUMN = "session_order"
"""Beside `ORDER_COLUMN`, it gives the order of the sessions when they are played whole."""
LIFECYCLE_COLUMN = "lifecycle:transition"
LIST_COLUMN = "(list)"
"""Where the events come in several lists, this column numbers the lists."""
PARENT = "parent."
"""How the columns start that hold what a JSON document says around its list of events."""
OBJECT_CENTRIC = (
    "it is an object-centric log (OCEL): its events lie outside any trace. Flatten it to XES or "
    "CSV on one object type, as pm4py's ocel_flattening does."
)
OBJECT_COLUMN = re.compile(r"ocel:(type|oid|omap)|ot:", re.IGNORECASE)
"""How the columns start in which an object-centric log names each event's objects."""

# Best first. Apart from `action` itself, no name for the action outranks another.
_USUAL = {
    "action": "action, activity, concept:name, event, event name, event type, activity name, "
    "action name, action type, command, command name, command line, cmd, event action, operation",
    "user": "user, user id, username, distinct id, user pseudo id, uid, visitor id, visitor, "
    "customer id, participant, participant id, subject id, anonymous id, client id, "
    "properties.distinct_id, domain userid, amplitude id, full visitor id",
    "session": "session, session id, case id, case:concept:name, case, trace id, trace, "
    "ga session id, visit id, domain sessionid",
    "time": "time, timestamp, time:timestamp, complete timestamp, datetime, event time, "
    "event timestamp, ts, timestamp ms, time utc, timestamp utc, created at, occurred at, "
    "time created, start timestamp, start time, end timestamp, complete time, end time, "
    "derived tstamp, dvce created tstamp, collector tstamp, last changed, "
    "time unix nano, start time unix nano, epoch, unix time, when, properties.time, "
    "date, event date",
    "state": "state",
    "fold": "fold",
}
LOG_COLUMNS = {role: names.split(", ") for role, names in _USUAL.items()}
"""The usual names for each role in a log."""
TRIAL_COLUMNS = {
    **{role: LOG_COLUMNS[role] for role in ("action", "session", "time")},
    "user": [*LOG_COLUMNS["user"], "subject"],
    "trial": ["trial", "trial id"],
    "task": ["task", "task name", "task id", "label"],
}
"""The usual names for each role in a table of trials."""
DEVICE_COLUMNS = [
    *["anonymous id", "user pseudo id", "domain userid", "device id", "amplitude id"],
    *["distinct id", "client id", "visitor id", "cookie id"],
]
"""The usual names for what stands in for a blank user."""

# Each is matched against a name's words, in lower case with spaces between them.
_VARIANTS = {
    "action": r"^(activity|action) (id|label|code)$|^event (concept name|activity)$",
    "user": r"(user|distinct|visitor) ?(id|uuid|guid)$|^(reviewer|person|member|player|actor) id$"
    r"|^user full name$",
    "session": r"(session|case) ?(id|uuid|guid|key)$|^(case concept name|user session|id visit)$",
    "time": r"(time ?stamp|tstamp|date ?time)( (utc|ms|s|us|ns|millis|micros))?$"
    r"|^(event )?time (utc|ms|s|sec|seconds|millis|usec)$|^unix \w+ time$",
    "device": r"(anonymous|device|cookie) id$",
}
_OF_ANOTHER = re.compile(
    r"\b(prev|previous|first|last|next|parent|target|to|other|owner|author|assignee|assigned|"
    r"recipient|ref|refr|referrer|initial|set|is|has|test|use|signup|birth)\b"
)
_DURATION = re.compile(r"\b(spent|duration|taken|length|total|zone|timezone|timeout|load|dwell)\b")
_STEP = re.compile(r"\b(timeframe|offset|elapsed|step|pos|position|rank|index|seq|order)( \w+)?$")
_STEPS = re.compile(r"\b(message|turn|step|choice|response|event|action|part)s$|trajectory$")
# For each role, words that make a column a likely candidate, and words that make it a possible one.
_HINTS = {
    "action": (
        r"\b(item|movie|product|article|track|song|venue|sku|asin|aid)( ?id| uri)?$",
        r"\b(action|activity|event|type|sensor|entity|app|application|page|path|url|screen|tool|"
        r"status|task|step|name|verb|method|title)( (id|name|type))?$",
    ),
    "user": (
        r"user(?! ?agent)|visitor|\b(customer|client|actor|account|member|person|player|student|"
        r"learner|subject|resident|author|login|email|device id|anonymous)\b"
        r"|\b(profile|viewer|listener|reader|guest|buyer|shopper|driver|rider|patient|nickname|"
        r"first name|last name|full name)( id| name)?$",
        r"\b(resource|who|agent|operator|employee|host|hostname|ip|device)$",
    ),
    "session": (
        r"session|\b(case|trace|visit|ticket|incident|conversation|thread|episode|journey|trip|"
        r"basket|cart|invoice|order|run|trial|game|match|playlist|instance)\b"
        r"|\b(process|workflow|job|claim|encounter)( id| nr| no| number| key)?$",
        r"\b(id|nr|no|number|key|uuid)$",
    ),
    "time": (
        r"time|stamp|\b(date|ts|when|epoch|offset|elapsed)\b",
        r"\b(at|hour|second|seconds|ms|step|seq|sequence|position|pos|order|index|rank|t)$",
    ),
}


@lru_cache(maxsize=32_768)
def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|:(token|float)(_seq)?$", " ", name.removeprefix(PARENT))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


@lru_cache(maxsize=32_768)
def is_variant(name: str, role: str) -> bool:
    """Whether a name is a usual one for the role with more to it, as in `context.sessionId`."""
    foreign = name.startswith("context:") or (role == "action" and name.startswith(PARENT))
    if foreign or role not in _VARIANTS or _OF_ANOTHER.search(_words(name)):
        return False
    last = re.split(r"[.:]", re.sub(r"\s*[(\[].*[)\]]$", "", name))[-1]
    usual = last != name and find_column(LOG_COLUMNS.get(role, ()), [last]) is not None
    return usual or bool(re.search(_VARIANTS[role], _words(name)))


def counts_steps(name: str) -> bool:
    """Whether a name is that of an event's place in its session, such as `step` or `offset`."""
    return bool(_STEP.search(_words(name)))


def names_steps(name: str) -> bool:
    """Whether a list's key says that its items are the steps of one session, as `messages` does."""
    return bool(_STEPS.search(_words(name)))


def hints_at(name: str, role: str) -> int:
    """How much a name suggests a role: 2 is likely, 1 is possible, and 0 is not at all."""
    if role == "time" and _DURATION.search(_words(name)):
        return 0
    owner = _words(name).removesuffix(" name")
    if role == "action" and owner != _words(name) and not hints_at(owner, "action"):
        # "Profile name" names a person, where "step name" and "file name" may name an action.
        return int(max(hints_at(name, "user"), hints_at(name, "session")) < 2)
    likely, possible = (bool(re.search(pattern, _words(name))) for pattern in _HINTS[role])
    return 2 if likely else int(possible)


@dataclass(frozen=True)
class Wanted:
    """The columns by which a list of events is told from the other lists in nested data."""

    usual: Sequence[str]
    asked: Sequence[str] = ()
    """What the user named. It replaces `usual`."""
    others: Sequence[str] = ()
    """What the user named for other roles."""

    def has(self, key: str) -> bool:
        """Whether a column with this name is one of them."""
        if self.asked:
            return any(name.isdecimal() or named_column([key], name) == 0 for name in self.asked)
        last = key.rpartition(".")[2]
        return find_column(self.usual, [key, last]) is not None or is_variant(key, "action")

    def names_list(self, key: str) -> bool:
        """Whether the user named the list or object with this key, or a column inside it."""
        if any(name.lower().startswith(f"{key.lower()}.") for name in (*self.asked, *self.others)):
            return True
        return any(named_column([key], name) == 0 for name in self.asked if not name.isdecimal())

    def list_prefix(self, path: str) -> str:
        """How the user's name for the action starts, if it leads to a document's list at `path`."""
        keys = path.split(".")
        ends = [".".join(keys[at:]) + "." for at in range(len(keys))] + ["*."] if path else []
        names = [f"{name}.".lower() for name in self.asked]
        return next((end for end in ends for name in names if name.startswith(end.lower())), "")


class ColumnError(InputError):
    """A table was found, but not the column for one of its roles."""

    def __init__(self, message: str, rows: RowBatch, roles: Mapping[str, tuple[str, ...]]) -> None:
        super().__init__(message)
        self.rows, self.roles = rows, roles
        self.lookalikes: Mapping[str, tuple[str, ...]] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (str(self), None, self.roles)  # another process cannot take the rows


class AmbiguousTableError(ColumnError):
    """A table can be read in several ways, and its reader has to choose."""


@dataclass
class TableBatch(Batch):
    """Events from a table, with the rows that they were taken from."""

    rows: RowBatch | None = None
    roles: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The names of the columns in each role that is filled."""
    lookalikes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    fold: Labels = ""
    time_is_step: bool = False
    """Whether the "times" only order each session's events, and start again in the next."""
    device: Labels = ""
    """What stands in for the user where that is blank."""


@dataclass(frozen=True)
class Roles:
    """How to find the columns for each role: by the names that the user gave, or the usual ones."""

    usual: Mapping[str, Sequence[str]]
    """Every role that is wanted, with its usual names, best first."""
    asked: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names that the user gave. A role with none is to stay empty."""

    @classmethod
    def of(
        cls, usual: Mapping[str, Sequence[str]], options: ReadOptions, task: str | None = None
    ) -> "Roles":
        """The roles in `usual`, with the choices in `options` and the name of the `task` column."""
        given = {
            "action": options.action_column,
            "user": options.user_column,
            "session": options.session_column,
            "time": options.time_column,
            "state": options.state_column,
            "fold": options.fold_column,
            "task": task,
        }
        asked = {role: several(names) for role, names in given.items() if names and role in usual}
        empty = [role for role in asked if role != "action" and asked[role][0].lower() == NO_COLUMN]
        return cls(usual, asked | dict.fromkeys(empty, ()))

    @property
    def asked_names(self) -> tuple[str, ...]:
        """Every name that the user gave, whole and split at its commas."""
        names = list(chain(*self.asked.values()))
        return (*names, *chain.from_iterable(name.split(",") for name in names))

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that a header is expected to have some of."""
        return (*self.asked_names, *chain(*self.usual.values()))

    def find(self, header: Sequence[str], role: str) -> list[int]:
        """The indexes of the columns that together fill a role; none if the header lacks any."""
        if role in self.asked:
            found = [named_column(header, name) for name in self._parts(header, role)]
        else:
            taken = self.asked_names
            free = [name for name in self.usual[role] if find_column(taken, [name]) is None]
            found = [find_column(header, free)]
        return [] if None in found else [index for index in found if index is not None]

    def missing(self, header: Sequence[str]) -> str:
        """The message for the first column that the user named and the header lacks, or ""."""
        for role in self.asked:
            for name in self._parts(header, role):
                if named_column(header, name) is None:
                    return no_such_column(role, name, header)
        return ""

    @property
    def wanted(self) -> Wanted:
        """The names of the action, by which the list of events is found in nested data."""
        asked = self.asked.get("action", ())
        parts = [part for name in asked for part in dict.fromkeys([name, *name.split(",")])]
        return Wanted(self.usual["action"], parts, self.asked_names)

    def _parts(self, header: Sequence[str], role: str) -> list[str]:
        """A name such as a,b means two columns, unless one is called just that."""
        return [
            part
            for name in self.asked[role]
            for part in (name.split(",") if named_column(header, name) is None else [name])
        ]


def named_column(header: Sequence[str], name: str) -> int | None:
    """The column that a user means: by its name, its number from 1, or the end of a nested name."""
    if (found := find_column(header, [name])) is not None:
        return found
    if name.strip().isdecimal():
        return int(name) - 1 if len(name) < 9 and 0 < int(name) <= len(header) else None
    ends = [at for at, each in enumerate(header) if each.lower().endswith(f".{name.lower()}")]
    return ends[0] if len(ends) == 1 else None


def context_column(header: Sequence[str], name: str) -> int | None:
    """`named_column` for a context, which may stand under its `context_heading`."""
    found = find_column(header, [context_heading(name)])
    return named_column(header, name) if found is None else found


def no_such_column(role: str, name: str, header: Sequence[str]) -> str:
    """The message for an option that names a column which the table lacks."""
    option = "--folds" if role == "fold" else f"--{role}-column"
    shown = listed([each for each in header if each != LIST_COLUMN])
    return f"{option}: no column is named {name!r}. The columns are: {shown}."


def context_heading(name: str) -> str:
    """The heading under which a context column is written, so that it is not taken for a role."""
    reserved = [*chain(*LOG_COLUMNS.values()), ORDER_COLUMN, SESSION_ORDER_COLUMN, LIFECYCLE_COLUMN]
    taken = find_column([*reserved, *DEVICE_COLUMNS], [name]) is not None
    return f"context:{name}" if taken or any(is_variant(name, r) for r in _VARIANTS) else name
