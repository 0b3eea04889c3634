"""XES, the XML of process mining, read as a table: an event is a row, its attributes the cells."""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from pyexpat import ExpatError, ParserCreate, errors

from spa_core.errors import InputError
from spa_core.logs import limits
from spa_core.logs.batch import Batch, Format
from spa_core.logs.formats import sqlite
from spa_core.logs.formats.table import batches
from spa_core.logs.options import ReadOptions
from spa_core.logs.source import Source
from spa_core.logs.tables.roles import LIFECYCLE_COLUMN, LOG_COLUMNS, OBJECT_CENTRIC
from spa_core.logs.tables.rows import Record, RecordTable, RowBatch

_TRACE = "trace"
_NAME = "concept:name"
_TIME = "time:timestamp"
_ROOT = re.compile(r"<(?:[\w.-]+:)?log[\s>]")
_OCEL_JSON = re.compile(r'"(?:ocel:(?:events|global-log)|objectTypes)"\s*:')
# A trace's own attributes come before its events, as a rule; a long one need not be held whole.
_HELD_EVENTS = 20_000


class _Parser:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.action_names = [_NAME]
        """What the action's column may be called. It is settled by the first events."""
        self._source = source
        self._action_is_given = bool(options.action_column)
        self._classifiers: list[str] = []
        self._joined_keys: list[str] = []
        self._table: RecordTable | None = None
        self._expat = ParserCreate(options.encoding)
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.StartDoctypeDeclHandler = self._doctype
        self._fed = 0
        self._depth = 0
        self._elements = 0
        """Those that are not an event's attributes."""
        self._event: Record = {}
        self._event_depth = -1
        self._trace: Record | None = None
        self._trace_names: set[str] = set()
        self._held: list[Record] = []
        self._ready: list[Record] = []
        self._lines: list[int] = []

    def feed(self, data: bytes, final: bool = False) -> RowBatch:
        try:
            self._expat.Parse(data, final)
        except ExpatError as error:
            fault = "is cut short" if final else f"is broken ({errors.messages[error.code]})"
            raise self._source.error(f"the XML {fault}. Export it again.", error.lineno) from None
        except InputError:
            raise
        except (LookupError, ValueError):
            raise self._source.error(
                "the XML is in an unsupported encoding. Save it as UTF-8."
            ) from None
        self._fed += len(data)
        unparsed = (self._fed - self._expat.CurrentByteIndex) % 2**32  # its count may wrap round
        if unparsed > limits.LINE_CHARACTERS and not final:
            raise self._error(
                f"a tag is longer than the limit of {limits.LINE_CHARACTERS:,} bytes."
            )
        if limits.passed(self._elements, limits.LINES, self._source.share()):
            raise self._error(f"more elements than the limit of {limits.LINES:,}. Split the log.")
        if len(self._held) > _HELD_EVENTS:
            self._release()
        ready, self._ready = self._ready, []
        lines, self._lines = self._lines[: len(ready)], self._lines[len(ready) :]
        if not ready:
            return RowBatch((), (), lambda index: ())
        self._table = self._table or self._first_table(ready)
        if keys := self._joined_keys:
            for event in ready:
                parts = (event.get(key, "").strip() for key in keys)
                event[self.action_names[0]] = "+".join(filter(None, parts))
        return self._table.rows(ready, lines)

    def _first_table(self, events: list[Record]) -> RecordTable:
        """The log's first classifier says what tells events apart, unless it drops their names."""
        known = set(chain.from_iterable(events))
        listed = (_classifier_keys(each, known) for each in self._classifiers)
        classifiers = [keys for keys in listed if keys and known.issuperset(keys)]
        keys = classifiers[0] if classifiers else []
        if _NAME in known and _NAME not in keys:
            keys = [_NAME]
        if not keys:
            self.action_names = LOG_COLUMNS["action"]
            return RecordTable([_TRACE, _TIME])
        self.action_names = ["+".join(keys)]
        self._joined_keys = keys if len(keys) > 1 else []
        if keys != [_NAME] and not self._action_is_given:
            self._source.report.remark(
                f"The action is {' + '.join(keys)}, as the log's classifier says. "
                "--action-column names another."
            )
        return RecordTable([*self.action_names, _TRACE, _TIME])

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        depth = self._depth
        self._depth = depth + 1
        if depth == self._event_depth:
            self._event[attributes.get("key", "")] = attributes.get("value", "")
            return
        self._elements += 1
        tag = tag.rpartition(":")[2]
        if tag == "event" and depth == (1 if self._trace is None else 2):
            self._event, self._event_depth = {}, depth + 1
            self._lines.append(self._expat.CurrentLineNumber)
        elif depth == 2 and self._trace is not None:
            self._trace[f"case:{attributes.get('key', '')}"] = attributes.get("value", "")
        elif depth == 1 and tag == "trace":
            self._trace = {}
        elif depth == 1 and tag == "classifier" and attributes.get("scope") != "trace":
            self._classifiers.append(attributes.get("keys", ""))
        elif depth == 1 and tag in ("events", "objects", "object-types", "event-types"):
            raise self._source.error(OBJECT_CENTRIC)
        elif depth == 0 and tag != "log":
            raise self._error(f"it is XML, but not XES: it starts with <{tag[:40]}>, not <log>.")
        elif depth >= limits.NESTING:
            raise self._error(f"elements are nested deeper than the limit of {limits.NESTING}.")

    def _end(self, tag: str) -> None:
        depth = self._depth
        self._depth = depth - 1
        if depth == self._event_depth:
            (self._ready if self._trace is None else self._held).append(self._event)
            self._event_depth = -1
        elif depth == 2 and self._trace is not None:
            self._release()
            self._trace = None

    def _release(self) -> None:
        trace = self._trace or {}
        if _TRACE not in trace:
            number = len(self._trace_names) + 1
            name = str(trace.get("case:concept:name", "")).strip() or str(number)
            while name in self._trace_names:
                name = f"{name}.{number}"
            self._trace_names.add(name)
            trace[_TRACE] = name
        self._trace = trace
        for event in self._held:
            event.update(trace)
        self._ready += self._held
        self._held = []

    def _doctype(self, name: str, system: str | None, public: str | None, subset: int) -> None:
        if system or subset:
            raise self._error("XML with a DTD or entities is refused. Remove its <!DOCTYPE>.")

    def _error(self, message: str) -> Exception:
        return self._source.error(message, self._expat.CurrentLineNumber)


def _classifier_keys(text: str, known: Collection[str]) -> list[str]:
    """A key with spaces should be in single quotes, but often is not. The lifecycle is left out."""
    words = [quoted or bare for quoted, bare in re.findall(r"'([^']*)'|(\S+)", text[:1000])]
    keys = []
    while words:
        sizes = range(min(len(words), 10), 1, -1)
        size = next((size for size in sizes if " ".join(words[:size]) in known), 1)
        keys.append(" ".join(words[:size]))
        del words[:size]
    return [key for key in keys if key != LIFECYCLE_COLUMN]


def _rows(source: Source, parser: _Parser) -> Iterator[RowBatch]:
    yield from map(parser.feed, source.chunks())
    yield parser.feed(b"", final=True)


def _recognises(source: Source, options: ReadOptions) -> bool:
    start = source.head.lstrip()
    root = _ROOT.search(start) if start.startswith("<!--") else _ROOT.match(start)
    return bool(root) or start.startswith(("<?xml", "<!DOCTYPE"))


def _read(source: Source, options: ReadOptions) -> Iterator[Batch]:
    parser = _Parser(source, options)
    rows = (each for each in _rows(source, parser) if each.lines)
    if first := next(rows, None):
        usual = {"action": parser.action_names, "session": [_TRACE], "time": [_TIME]}
        yield from batches(source, chain([first], rows), options, usual)


def refuse_object_centric(source: Source) -> None:
    """Raise for OCEL in JSON or SQLite, whose events would pass for one long session."""
    in_json = source.head.lstrip().startswith("{") and _OCEL_JSON.search(source.head)
    tables = sqlite.tables(source)
    has_objects = len(tables) > 1 and any("ocel:oid" in columns for columns in tables.values())
    if in_json or has_objects or {"event_object", "event_map_type"} <= set(tables):
        raise source.error(OBJECT_CENTRIC)


XES = Format("xes", _recognises, _read, followable=False)
