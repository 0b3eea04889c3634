"""Overlapping sessions and context columns: in reading, in following and in `convert`."""

import json
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from spa_core.errors import InputError
from spa_core.logs import (
    Follower,
    ReadOptions,
    Recorder,
    csv_text,
    ends_with_new_session,
    log_from_columns,
    read_log,
)
from tests.logs.views import actions, is_turned, rows, sessions
from tui.cli.tasks.options import DataOptions
from tui.log_options import LogOptions

HEADER = "user,session,time,action,n\n"
EVENTS = st.lists(
    st.tuples(
        st.sampled_from("uv"),
        st.sampled_from(["", "a", "b", "c"]),
        st.sampled_from([0, 0, 1, 2, 9, None]),
        st.sampled_from("xy"),
    ),
    min_size=1,
    max_size=25,
)
OPTIONS = st.builds(
    ReadOptions,
    session_gap=st.sampled_from([None, 3]),
    collapse_repeats=st.booleans(),
    context_columns=st.just("n"),
)


def lines(events, rising):
    """A row for each event, numbered in the column n. If `rising`, times are steps forward."""
    now, found = 0, ["u,a,0,x,0\n"]
    for number, (user, session, time, action) in enumerate(events, 1):
        now = now * rising + (time or 0)
        found.append(f"{user},{session},{'' if time is None else now},{action},{number}\n")
    return found


def context(log, name):
    codes, values = log.context[name]
    return [values[code] for code in codes]


def in_time(log, values):
    order = log.time_order()
    return values if order is None else [values[at] for at in order]


def session_by_number(log):
    return dict(zip(context(log, "n"), (row[:2] for row in rows(log)), strict=True))


@given(EVENTS, OPTIONS, st.integers(0, 25), st.integers(1, 4))
def test_followed_events_have_the_sessions_of_the_whole_file(write, events, options, start, step):
    every = lines(events, rising=True)
    path = write(HEADER + "".join(every[:start]), "log.csv")
    with closing(Follower(path, options)) as follower, path.open("a") as file:
        seen = session_by_number(follower.log) if follower.log else {}
        for at in range(start, len(every), step):
            file.writelines(every[at : at + step])
            file.flush()
            seen |= {each.context["n"]: (each.user, each.session) for each in follower.poll()}
    assert seen == session_by_number(read_log(path, options))


def test_a_session_named_like_a_made_up_one_stays_apart(write):
    path = write("session,time,action\na,0,x\na,9,x\n")
    with closing(Follower(path, ReadOptions(session_gap=3))) as follower, path.open("a") as file:
        print("a.2,9,x\na,10,x\na.2,10,x", file=file, flush=True)
        assert [event.session for event in follower.poll()] == ["a.2.2", "a.2", "a.2.2"]


def test_a_text_log_that_starts_anew_reopens_no_old_session(write):
    with closing(Follower(write("a\n---\nb\n"))) as follower:
        write("c\n")
        assert follower.poll()[0].session not in follower.log.sessions


def test_a_pause_is_never_measured_from_another_session(read):
    log = read("session,time,action\na,0,x\nb,,y\nb,99,z\n", session_gap=3)
    assert sessions(log) == [["x"], ["y", "z"]]


def test_a_session_that_begins_with_no_time_still_overlaps(read):
    log = read("session,time,action\na,0,w\na,5,z\nb,,x\nb,1,y\n")
    assert in_time(log, actions(log)) == ["w", "x", "y", "z"]


@given(EVENTS, st.booleans())
def test_time_order_is_a_stable_sort_of_each_users_rows(read, events, rising):
    every = lines([(*each[:2], each[2] or 0, each[3]) for each in events], rising)
    log = read(HEADER + "".join(every), "log.csv", context_columns="n", session_gap=3)
    every = every[::-1] if is_turned(log) else every
    cells = sorted((line.strip().split(",") for line in every), key=lambda c: (c[0], int(c[2])))
    assert in_time(log, context(log, "n")) == [each[-1] for each in cells]


@given(EVENTS, OPTIONS, st.booleans())
@example(
    [("u", "b", 1, "x"), ("u", "a", 9, "x")], ReadOptions(session_gap=3, context_columns="n"), True
)
def test_a_converted_log_reads_back_in_both_orders(read, events, options, rising):
    log = read(HEADER + "".join(lines(events, rising)), "log.csv", options=options)
    text = "".join(csv_text(log))
    back, numbers = read(text, "back.csv", context_columns="n"), context(log, "n")
    assert (rows(back), context(back, "n")) == (rows(log), numbers)
    header, *written = (line.split(",") for line in text.splitlines())
    written = [row[header.index("n")] for row in written]
    assert in_time(back, numbers) == in_time(log, numbers) == written


XES = (
    '<log><trace><event><string key="concept:name" value="a"/></event>'
    '<event><string key="concept:name" value="b"/><string key="Who" value="ann"/></event>'
    "</trace></log>"
)
WITH_CONTEXT = ["action,Who\na,\nb, ann\n", '{"action": "a"}\n{"action": "b", "who": "ann"}\n', XES]


@pytest.mark.parametrize("content", WITH_CONTEXT)
def test_context_columns_are_read_when_named(read, content):
    assert read(content).context == {}
    assert context(read(content, context_columns=["who"]), "who") == ["", "ann"]


@pytest.mark.parametrize("content", [*WITH_CONTEXT, "a\nb\n"])
def test_a_missing_context_column_is_an_error(read, content):
    with pytest.raises(InputError, match="--context-column: no column is named 'exit'"):
        read(content, context_columns=["exit"])


def test_a_context_key_may_first_come_late(read):
    records = [{"action": "a"}] * 20_000 + [{"action": "b", "exit": 1}]
    log = read("\n".join(map(json.dumps, records)), context_columns="exit")
    assert (context(log, "exit")[-2:], log.notes) == (["", "1"], ())


@pytest.mark.parametrize(
    "name", ["user", "action", "Case ID", "lifecycle:transition", "a, b", "=A1"]
)
def test_a_converted_context_column_is_not_taken_for_a_role(read, name):
    log = log_from_columns(["a", "b"], context={name: ["p", "q"]})
    back = read("".join(csv_text(log)), context_columns=[name])
    assert (rows(back), context(back, name)) == (rows(log), ["p", "q"])


def test_context_from_memory_moves_with_its_events():
    log = log_from_columns(["a", "b"], time=np.array([2, 1]), context={"exit": ["0", "1"]})
    assert (actions(log), context(log, "exit")) == (["b", "a"], ["1", "0"])
    with pytest.raises(InputError, match="one value for each action"):
        log_from_columns(["a"], context={"exit": []})


def test_logs_and_trials_share_their_options():
    assert LogOptions(context_columns=["a", "b"]).read_options().context_columns == ("a", "b")
    assert DataOptions(keep_secrets=True).read_options() == ReadOptions(keep_secrets=True)


def test_whether_a_recording_ends_with_a_new_session(tmp_path):
    with Recorder(tmp_path / "r") as recorder:
        recorder.action("a", 1)
        recorder.new_session()
        assert ends_with_new_session(recorder.path)
        recorder.action("b", 2)
        assert not ends_with_new_session(recorder.path)
        recorder.undo()
        assert ends_with_new_session(recorder.path)


def test_a_windows_1252_header_can_be_named(read):
    content = "Tätigkeit;Rückgabe\nöffnen;0\n".encode("cp1252")
    assert actions(read(content, action_column="Tätigkeit")) == ["öffnen"]


IMPORTS = """
import csv, sys
limit = csv.field_size_limit()
from spa_core import FxL, Mixer
from spa_core.logs import Log
assert "spa_core.logs.source" not in sys.modules
import spa_core.logs
for name in spa_core.logs.__all__:  # whichever comes first, no import is circular
    for module in [each for each in sys.modules if each.startswith("spa_core.logs.")]:
        del sys.modules[module]
    spa_core.logs.__getattr__(name)
assert len(spa_core.logs.read_log(sys.argv[1]).actions[0]) == 200_000
assert csv.field_size_limit() == limit
"""


def test_predictors_load_no_reader_and_readers_leave_csv_alone(write):
    path = write(f'user,action\nu,"{"x" * 200_000}"\n', "long.csv")
    subprocess.run([sys.executable, "-c", IMPORTS, path], check=True)
