"""JSON Lines and JSON documents as tables: finding their records, without holding a file whole."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

from spa_core.logs import limits
from spa_core.logs.source import Block, Source
from spa_core.logs.tables.nested import DECODER, RecordReader, flattened, several_lists
from spa_core.logs.tables.roles import LIST_COLUMN, PARENT, Wanted
from spa_core.logs.tables.rows import Record, RecordTable, RowBatch, listed

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_SPACE = re.compile(r"\s*")
_NEXT_OBJECT = re.compile(r"\s*,\s*(?=\{)")
_START = re.compile(r'\s*(?:\[\s*(?:[\[{"]|\]\s*$)|\{\s*")')
_LIST = re.compile(r':\s*\[\s*[\[{"]')
_USUAL_LIST = re.compile(
    r"events|actions|data|records|rows|items|results?|logs?|entries|value|", re.IGNORECASE
)
_RECORDS = 'From pandas, save it with to_json(orient="records").'
_RECORDS_AT_ONCE = 2000


def is_json_lines(source: Source) -> bool:
    """Whether the file has a JSON object on each line."""
    lines = [line for line in source.head.split("\n", 50)[:50] if line.strip()]
    objects = ["{" in line and isinstance(_parsed(line), dict) for line in lines]
    lone = len(lines) == 1 and not source.followed and _START.match(lines[0])
    is_document = lone and (_LIST.search(lines[0]) or source.suffix == ".json")
    if is_document and not _is_event(_parsed(lines[0])):
        return False
    if source.suffix in (".jsonl", ".ndjson"):
        return any(objects) or not _START.match(source.head)
    return bool(lines) and (objects[0] or (2 * sum(objects) > len(lines) and not is_json(source)))


def is_json(source: Source) -> bool:
    """Whether the file is one JSON document, or several one after another."""
    if source.suffix == ".json":
        return True
    if not _START.match(source.head):
        return False
    try:
        end = DECODER.raw_decode(source.head.lstrip())[1]
    except json.JSONDecodeError as error:  # a text log may start with a bracket too
        return error.msg.startswith("Unterminated") or error.pos > len(error.doc.split("\n")[0]) - 9
    except RecursionError:
        return True
    return source.head.lstrip()[end:].lstrip()[:1] in ("", "{", "[")


def json_lines_rows(source: Source, wanted: Wanted) -> Iterator[RowBatch]:
    """An object per line. Other lines are skipped and counted."""
    reader = RecordReader(source, wanted)
    for block in source.blocks():
        texts = [] if block.text.isspace() else block.lines()
        if _brackets(block.text) - len(texts) >= limits.NESTING - 1:
            for line, text in block.numbered():
                _check_nesting(source, text, line)
        records = _parsed(f"[{','.join(texts)}]")
        lines = list(range(block.first_line, block.first_line + len(texts)))
        if records is None or len(records) != len(texts) or set(map(type, records)) - {dict}:
            records, lines = _line_by_line(source, block)
        nested = block.text.count("{") > len(records)
        yield reader.rows(list(map(flattened, records)) if nested else records, lines)


def _line_by_line(source: Source, block: Block) -> tuple[list[Record], list[int]]:
    records, lines = [], []
    for line, text in block.numbered():
        if not text.strip():
            continue
        _check_nesting(source, text, line)
        if "{" in text and isinstance(record := _parsed(text.strip().removesuffix(",")), dict):
            records.append(record)
            lines.append(line)
        else:
            source.report.skip("with no whole JSON object", source.place(line))
    return records, lines


class _Part(NamedTuple):
    """Some of the items of one list in a document."""

    path: str
    """The keys that lead to the list; empty at the top of the file."""
    number: int
    """Which of the file's lists it is."""
    around: Record
    """The fields that came before the list, in the objects that hold it."""
    items: list[Any]
    lines: list[int]
    in_list: bool = False
    """Whether the list is itself an item of a list."""


def json_rows(source: Source, wanted: Wanted) -> Iterator[RowBatch]:
    """The rows of a document's lists of events: those that have a wanted column.

    Lists under the same key, such as the `events` of every bucket, are read one after another.
    """
    table = RecordTable()
    readers: dict[str, RecordReader] = {}
    numbers: dict[int, int] = {}
    chosen: dict[str, list[Record]] = {}
    others: dict[str, _Part] = {}
    for part in _Scanner(source).parts():
        name, prefix = part.path.rpartition(".")[2], wanted.list_prefix(part.path)
        records = _records(source, part, prefix)
        key = prefix or name
        reader = readers.setdefault(key, RecordReader(source, wanted, table))
        # A list under the same key as the events may still be of another kind.
        alike = key not in chosen or part.number in numbers
        has_events = reader.finds_events(records) and bool(records)
        if not has_events or not (alike or RecordReader(source, wanted).finds_events(records)):
            if len(part.items) > len(others.setdefault(part.path, part).items):
                others[part.path] = part
            continue
        if key not in chosen:
            chosen[key] = [flattened(each, f"{name}." if name else "") for each in records[:20]]
            if len(chosen) > 1:
                raise several_lists(source, chosen, wanted, or_all=True)
        around = flattened(part.around, PARENT)
        if (number := numbers.setdefault(part.number, len(numbers) + 1)) > 1:
            around[LIST_COLUMN] = str(number)
        records = [each | around for each in records] if around else records
        yield reader.rows(records, part.lines, prefix, name)
        if (earlier := others.pop(part.path, None)) and earlier.number == part.number:
            source.report.remark(
                "The items at the start of a list have no action, and were skipped."
            )
    objects = {path: part for path, part in others.items() if isinstance(part.items[0], dict)}
    plain = any(len(records[0]) == 1 for records in chosen.values())  # others may go in step
    if chosen and (passed := [path for path in (others if plain else objects) if path]):
        source.report.remark(f"Lists with no action were passed over: {listed(passed)}.")
    elif not chosen and others:
        yield _offered(source, list((objects or others).values()), wanted)
        raise source.error(f"name the list of actions with --action-column: {listed([*others])}.")


def _records(source: Source, part: _Part, prefix: str) -> list[Record]:
    """The items as records; none if they are plain values that cannot be taken for actions."""
    if set(map(type, part.items)) == {dict}:
        return [flattened(item, prefix) for item in part.items] if prefix else part.items
    name = part.path.rpartition(".")[2]
    if not prefix and not _USUAL_LIST.fullmatch(name):
        return []
    column = prefix.removesuffix(".") or "action"
    for item, line in zip(part.items, part.lines, strict=True):
        # Plain values in a list of lists may be a row's cells as well as a session's actions.
        if not isinstance(item, dict if part.in_list and not prefix else dict | str):
            raise source.error(f"expected an object or a string for each event. {_RECORDS}", line)
    return [flattened(i, prefix) if isinstance(i, dict) else {column: i} for i in part.items]


def _offered(source: Source, parts: Sequence[_Part], wanted: Wanted) -> RowBatch:
    """The start of each list, so that an error can offer their keys as columns."""
    records, lines = [], []
    for part in sorted(parts, key=lambda each: -len(each.items))[:20]:
        name = part.path.rpartition(".")[2]
        items = [{name: item} if name else item for item in part.items[:50]]
        records += [flattened(item) if isinstance(item, dict) else {} for item in items]
        lines += part.lines[:50]
    return RecordReader(source, wanted).rows(records, lines)


def _is_event(value: Any) -> bool:
    keys = ("action", "event", "event_name", "event_type")
    return isinstance(value, dict) and any(isinstance(value.get(key), str) for key in keys)


class _Scanner:
    """Walks a document's objects down to its lists, and hands their items to `json` one by one.

    ijson would not do: it refuses the NaN that Python writes and a tab within a string, it
    respells numbers (1e3, -0), which may be actions, and it gives no line numbers for messages.
    """

    def __init__(self, source: Source) -> None:
        self._source, self._texts = source, source.texts()
        self._text, self._at = "", 0
        self._line, self._counted = 1, 0
        self._lists = 0

    def parts(self) -> Iterator[_Part]:
        """The items of every list. Objects that follow one another are the items of one list."""
        loose, many = _Part("", 0, {}, [], []), _starts_with_several(self._source.head)
        while mark := self._peek():
            line = self._here()
            if mark == "[":
                yield from self._list("", {}, 1)
            elif mark != "{":
                raise self._broken(mark)
            elif many:
                loose.items.append(self._item())
                loose.lines.append(line)
            else:
                fields: Record = {}
                before = self._lists
                yield from self._object("", fields, 1, {})
                if fields and all(type(each) is dict and "0" in each for each in fields.values()):
                    raise self._source.error(f"it holds a table column by column. {_RECORDS}")
                if self._lists == before or _is_event(fields):
                    loose.items.append(flattened(fields))
                    loose.lines.append(line)
            if len(loose.items) >= _RECORDS_AT_ONCE:
                yield loose
                loose = _Part("", 0, {}, [], [])
        if loose.items:
            yield loose

    def _object(self, path: str, fields: Record, depth: int, around: Record) -> Iterator[_Part]:
        """Put the object's plain values in `fields`, and give the lists within it."""
        events = _Part(path, 0, around, [], [])  # an object may hold them, each under its id
        for _ in self._members("}", depth):
            line = self._here()
            key = self._value()
            if not isinstance(key, str) or self._peek() != ":":
                raise self._broken(self._peek())
            self._at += 1
            mark, inner = self._peek(), f"{path}.{key}" if path else key
            if mark not in "[{" or (depth == 1 and _is_event(fields)):
                value = self._value()
            elif mark == "[":
                yield from self._list(inner, around | fields, depth + 1)
                continue
            else:
                before, value = self._lists, {}
                yield from self._object(inner, value, depth + 1, around | fields)
                if _is_event(value):
                    events.items.append(flattened(value))
                    events.lines.append(line)
                if self._lists > before or len(events.items) > 1:
                    continue
            if len(fields) < limits.COLUMNS:
                fields[key] = value
        if len(events.items) > 1:
            self._lists += 1
            yield events._replace(number=self._lists)

    def _list(self, path: str, around: Record, depth: int) -> Iterator[_Part]:
        self._lists += 1
        part = _Part(path, self._lists, around, [], [])
        for _ in self._members("]", depth):
            if self._peek() == "[":
                for inner in self._list(path, around, depth + 1):
                    yield inner._replace(in_list=True)
                continue
            part.lines.append(self._here())
            part.items.append(self._item())
            self._more_objects(part)
            if len(part.items) >= _RECORDS_AT_ONCE:
                yield part
                part = part._replace(items=[], lines=[])
        if part.items:
            yield part

    def _more_objects(self, part: _Part) -> None:
        """Take, quickly, the objects that follow in the list and are whole in the text at hand."""
        text, at, line, counted = self._text, self._at, self._line, self._counted
        with suppress(ValueError, RecursionError):  # `_value` reads on, or says what is wrong
            while comma := _NEXT_OBJECT.match(text, at):
                start = comma.end()
                value, end = DECODER.raw_decode(text, start)
                if end - start > 2 * limits.NESTING and _brackets(text[start:end]) > limits.NESTING:
                    break
                line += text.count("\n", counted, start)
                at, counted = end, start
                part.items.append(flattened(value) if text.count("{", start, end) > 1 else value)
                part.lines.append(line)
        self._at, self._line, self._counted = at, line, counted

    def _members(self, closer: str, depth: int) -> Iterator[None]:
        """Stop at the start of each member of the list or object that opens here."""
        if depth > limits.NESTING:
            raise _too_deep(self._source, self._here())
        self._at += 1
        while self._peek() != closer:
            yield
            if (mark := self._peek()) == ",":
                self._at += 1
            elif mark != closer:
                raise self._broken(mark)
        self._at += 1

    def _item(self) -> Any:
        value = self._value()
        nested = self._text.count("{", self._counted, self._at) > 1
        return flattened(value) if nested and isinstance(value, dict) else value

    def _value(self) -> Any:
        """The value that starts here, whole."""
        self._peek()
        line = self._here()
        while True:
            text, at = self._text, self._at
            try:
                value, end = DECODER.raw_decode(text, at)
            except RecursionError:
                raise _too_deep(self._source, line) from None
            except json.JSONDecodeError as error:
                if not error.msg.startswith("Unterminated") and error.pos <= len(text) - 12:
                    line += text.count("\n", at, error.pos)
                    raise self._source.error(f"the JSON is broken ({error.msg}).", line) from None
                if not self._read_more():
                    raise self._broken("") from None
                continue
            if len(text) - end < 3 and text[end - 1] not in ']}"' and self._read_more():
                continue  # a number may go on
            if end - at > 2 * limits.NESTING:
                _check_nesting(self._source, text[at:end], line)
            self._at += end - at
            return value

    def _peek(self) -> str:
        """The next character that is not a space, which is not consumed; "" at the end."""
        while True:
            if (mark := self._text[self._at : self._at + 1]) > " ":
                return mark
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _read_more(self) -> bool:
        """Double what is unread, so that a long value is parsed only a few times."""
        line, pieces = self._here(), [self._text[self._at :]]
        if len(pieces[0]) > limits.LINE_CHARACTERS:
            raise self._source.error(
                f"one JSON value is longer than the limit of {limits.LINE_CHARACTERS:,} "
                "characters. The file should be an array with an object for each event.",
                line,
            )
        added = 0
        while added <= len(pieces[0]) and (text := next(self._texts, None)) is not None:
            pieces.append(text)
            added += len(text)
        self._text, self._at, self._counted = "".join(pieces), 0, 0
        return added > 0

    def _here(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _broken(self, mark: str) -> Exception:
        fault = f"broken: {mark!r} is out of place." if mark else "cut short. Export it again."
        return self._source.error(f"the JSON is {fault}", self._here())


def _starts_with_several(head: str) -> bool:
    try:
        return bool(head.lstrip()[DECODER.raw_decode(head.lstrip())[1] :].strip())
    except (ValueError, RecursionError):
        return False


def _parsed(text: str) -> Any:
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def _brackets(text: str) -> int:
    return text.count("{") + text.count("[")


def _check_nesting(source: Source, text: str, line: int) -> None:
    if len(text) > limits.NESTING and _brackets(text) > limits.NESTING:
        marks = re.finditer(r"[][{}]", _STRING.sub("", text))
        depths = accumulate(1 if mark[0] in "[{" else -1 for mark in marks)
        if any(depth > limits.NESTING for depth in depths):
            raise _too_deep(source, line)


def _too_deep(source: Source, line: int) -> Exception:
    return source.error(f"values are nested deeper than the limit of {limits.NESTING}.", line)
