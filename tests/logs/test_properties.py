"""Any log written in a format reads back the same; any bytes give a log or a clear error."""

import csv
import io
import json
from contextlib import suppress
from unittest.mock import patch
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from spa_core.errors import InputError
from spa_core.logs import clean_action, log_from_columns, opening
from spa_core.logs.export import csv_text
from spa_core.logs.formats import FORMATS
from spa_core.text import original_cell, safe_cell
from tests.lengths import length
from tests.logs.views import actions, is_turned, rows, sessions

TRICKY = st.sampled_from([*" ,;|\t\n\"'\\`=+-@#:<&[{(1éş日🙂", "action", "---", "NA"])
ANY = st.characters(exclude_categories=["Cs", "Cc", "Cn"])
TEXTS = st.lists(TRICKY | ANY, max_size=6).map("".join).map(clean_action)
ACTIONS = TEXTS.filter(bool)
EVENTS = st.lists(
    st.tuples(
        st.sampled_from(["", "u", "=v"]),
        st.sampled_from(["a", "b", "a.2"]),
        st.none() | st.integers(0, 8).map(lambda n: 1.7e9 + n / 8),
        TEXTS,
        ACTIONS,
    ),
    min_size=1,
    max_size=12,
)
SESSIONS = st.lists(st.lists(ACTIONS, min_size=1, max_size=4), min_size=1, max_size=4)
COLUMNS = ["user", "session", "time", "state", "action"]


def played(events):
    """The playing order, the slow way."""
    groups = {}
    for event in events:
        groups.setdefault(event[0], {}).setdefault(event[1], []).append(event)
    return [
        event
        for named in groups.values()
        for session in sorted(named.values(), key=lambda each: min(e[2] for e in each))
        for event in sorted(session, key=lambda e: e[2])
    ]


def as_csv(events, **dialect):
    text = io.StringIO()
    safe = [[safe_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in events]
    csv.writer(text, **dialect).writerows([COLUMNS, *safe])
    return text.getvalue()


def as_records(events):
    return [dict(zip(COLUMNS, event, strict=True)) for event in events]


TABLES = {
    "csv": as_csv,
    "tsv": lambda events: as_csv(events, delimiter="\t").encode("utf-16"),
    "quoted": lambda events: as_csv(events, delimiter=";", quoting=csv.QUOTE_ALL),
    "jsonl": lambda events: "\n".join(
        json.dumps(r, ensure_ascii=False) for r in as_records(events)
    ),
    "json": lambda events: json.dumps(as_records(events), indent=1),
}


@pytest.mark.parametrize("writer", TABLES.values(), ids=TABLES)
@given(events=EVENTS, block=st.integers(200, 300))
def test_a_table_reads_back_in_playing_order_however_it_is_cut(read, writer, events, block):
    events = [(user or "w", session, time or 5.0, *rest) for user, session, time, *rest in events]
    with patch.object(opening, "CHUNK_BYTES", block):
        log = read(writer(events))
    assume(not is_turned(log))
    assert rows(log) == played(events)


@settings(max_examples=length(150))
@given(events=EVENTS, bare=st.booleans())
def test_an_export_reads_back_as_the_same_log(read, events, bare):
    user, session, time, state, action = zip(*events, strict=True)
    others = {} if bare else {"user": user, "session": session, "time": time, "state": state}
    log = log_from_columns(action, **others)
    assert rows(read("".join(csv_text(log)))) == rows(log)


@given(TEXTS)
def test_a_safe_cell_is_no_formula_and_can_be_undone(text):
    assert not safe_cell(text).startswith("=")
    assert original_cell(safe_cell(text)) == text


def as_xes(log):
    event = '<event><string key="concept:name" value={}/></event>'.format
    traces = ("".join(event(quoteattr(action)) for action in session) for session in log)
    return "<log>" + "".join(f"<trace>{trace}</trace>" for trace in traces) + "</log>"


def as_greenberg(log):
    entry = "C {}\nD /u\nA NIL\nH NIL\nX NIL\n\n".format
    return "".join("S Mon\nE NIL\n\n" + "".join(map(entry, session)) for session in log)


SEQUENCES = {
    "text": (lambda log: "\n---\n".join(map("\n".join, log)), lambda a: a.replace("\n", "_") + "."),
    "xes": (as_xes, str),
    "greenberg": (as_greenberg, lambda a: a.replace("\n", "_")),
    "spmf": (lambda log: "".join(" -1 ".join([*s, "-2\n"]) for s in log), lambda a: str(ord(a[0]))),
}


@pytest.mark.parametrize("name", SEQUENCES)
@given(log=SESSIONS, block=st.integers(8, 60))
def test_sessions_read_back_however_they_are_cut(read, name, log, block):
    writer, expressible = SEQUENCES[name]
    log = [list(map(expressible, session)) for session in log]
    with patch.object(opening, "CHUNK_BYTES", block):
        assert sessions(read(writer(log), format=name, words="all")) == log


def zsh_entry(command):
    data = (command.replace("\n", "\\\n") + " " * command.endswith("\\")).encode()
    meta = (bytes([0x83, byte ^ 0x20]) if 0x83 <= byte <= 0xA2 else bytes([byte]) for byte in data)
    return b": 1700000000:0;" + b"".join(meta) + b"\n"


def fish_entry(command):
    escaped = command.replace("\\", "\\\\").replace("\n", "\\n")
    return f"- cmd: {escaped}\n  when: 1700000000\n  paths:\n    - x\n".encode()


HISTORIES = {
    "bash": lambda command: f"#1700000000\n{command}\n".encode(),
    "zsh": zsh_entry,
    "fish": fish_entry,
    "powershell": lambda command: (command.replace("\n", "`\r\n") + "\r\n").encode(),
}


@pytest.mark.parametrize("shell", HISTORIES)
@given(commands=st.lists(ACTIONS, min_size=1, max_size=8), block=st.integers(30, 80))
def test_a_history_reads_back_however_it_is_cut(read, shell, commands, block):
    if shell == "powershell":  # its format cannot end an entry with a backtick
        commands = [f"x {command}." for command in commands]
    name = "ConsoleHost_history.txt" if shell == "powershell" else "log"
    with patch.object(opening, "CHUNK_BYTES", block):
        log = read(b"".join(map(HISTORIES[shell], commands)), name, words="all")
    assert (log.format, actions(log)) == (shell, commands)


SEEDS = [
    b'user,time,action\nu,2024-03-14T15:04:00+01:00,a\nu,13/03/2024 3:04 pm,"b\nc"\nv,1e9,d\n',
    b'{"action": "a", "time": 1, "user": {"id": 2}}\n{"action": ["b"], "time": null}\n',
    b'{"events": [{"action": "a", "state": true}, "b"], "more": 1}',
    b'{"format": "spa-tui recording", "version": 1}\n{"action": "a", "time": 1}\n{"undo": true}\n',
    b'<?xml version="1.0" encoding="UTF-8"?>' + as_xes([["a", "b"], ["c"]]).encode(),
    as_greenberg([["a b"], ["c"]]).encode(),
    b"1 -1 2 -1 -2\n",
    b"cat <<E\nx\nE\nA='b c' d\n",
    *(entry("A=$(b) ş \\\nc") * 2 for entry in HISTORIES.values()),
    b"SQLite format 3\0",
    b"\x1f\x8b\x08\x08",
]
NOISE = st.binary(max_size=4) | st.sampled_from(
    [bytes([byte]) for byte in b'\n\r\0",[]{}<\\9\x83\xff']
)


@st.composite
def damaged(draw):
    data = draw(st.sampled_from(SEEDS))
    for _ in range(draw(st.integers(0, 4))):
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(NOISE) + data[at + draw(st.sampled_from([0, 1, 5, 999])) :]
    return data


@settings(max_examples=length(600))
@given(damaged() | st.binary(), st.none() | st.sampled_from([each.name for each in FORMATS]))
def test_any_bytes_give_a_sound_log_or_a_clear_error(read, data, name):
    with suppress(InputError):
        log = read(data, format=name)
        assert sorted(set(log.action)) == list(range(len(log.actions))) and all(log.actions)
        assert set(log.user_bounds) <= set(log.session_bounds)
        assert "".join(csv_text(log)).encode()
