import errno
import os
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spa_core.errors import InputError
from spa_core.logs import Recorder, read_log
from tests.logs.views import actions, rows, sessions

VERSION_1 = Path(__file__).with_name("recording-v1.jsonl")


def test_version_1_opens_whole():
    assert rows(read_log(VERSION_1)) == [
        ("", "1", 1711893900.25, "editor", "open"),
        ("", "1", 1711893901.0, "", "space"),
        ("", "2", 1711893960.5, "", "café"),
    ]


@given(st.lists(st.sampled_from(["a", "---", 'b\n"é', "UNDO", "NEW", "REOPEN"])))
def test_a_recording_reads_back_as_what_stands(tmp_path, steps):
    path = tmp_path / "typed.jsonl"
    path.unlink(missing_ok=True)
    recorder, standing = Recorder(path), []
    for number, step in enumerate([*steps, "last"]):
        if step == "REOPEN":
            recorder.close()
            recorder = Recorder(path)
        elif step == "UNDO":
            recorder.undo()
            del standing[-1:]
        else:
            recorder.new_session() if step == "NEW" else recorder.action(step, 1000 - number)
            standing.append(step)
    expected = [part.split("|")[1:] for part in "".join(f"|{s}" for s in standing).split("|NEW")]
    assert sessions(read_log(path)) == list(filter(None, expected))
    recorder.close()


def test_a_file_cut_anywhere_loses_one_line_at_most_and_continues(write):
    whole = b"".join(VERSION_1.read_bytes().splitlines(keepends=True)[:3])
    for size in range(len(whole) + 1):
        with Recorder(write(whole[:size])) as recorder:
            recorder.action("next", 5)
        finished = max(whole[:size].count(b"}") - 1, 0)
        assert actions(read_log(recorder.path)) == [*["open", "space"][:finished], "next"]


def test_a_full_disk_is_reported_and_leaves_the_file_sound(tmp_path, monkeypatch):
    def half_write(descriptor, data, write=os.write):
        write(descriptor, data[:9])
        raise OSError(errno.ENOSPC, "No space left on device")

    with Recorder(tmp_path / "r") as recorder:
        for name in ("a", "b"):
            with monkeypatch.context() as full, pytest.raises(InputError, match="No space"):
                full.setattr(os, "write", half_write)
                recorder.action("lost", 1)
            recorder.action(name, 2)
    log = read_log(tmp_path / "r")
    assert (actions(log), log.notes) == (["a", "b"], ())


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_DATA_HOME moves the data folder on Linux")
def test_the_default_file_is_new_private_and_made_at_the_first_action(home):
    with Recorder() as one, Recorder() as other:
        one.new_session()
        one.undo()
        assert one.path is None and not list(home.iterdir())
        one.action("a", 1)
        other.action("b", 1)
    assert one.path != other.path and one.path.is_relative_to(home)
    assert one.path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "content", ["open\n", '{"action": "a"}\n', '{"format": "spa-tui recording", "version": 2}\n']
)
def test_no_other_file_is_appended_to(write, content):
    path = write(content)
    with pytest.raises(InputError, match="left as it is"):
        Recorder(path)
    assert path.read_text() == content


def test_two_recorders_never_share_a_file(tmp_path):
    with Recorder(tmp_path / "r") as one, Recorder(tmp_path / "r") as other:
        one.action("a", 1)
        for attempt in (lambda: other.action("b", 2), other.undo, lambda: Recorder(one.path)):
            with pytest.raises(InputError, match="Another spa-tui"):
                attempt()
    assert actions(read_log(one.path)) == ["a"]


def test_an_impossible_place_is_refused_at_once(tmp_path):
    for path in (tmp_path, tmp_path / "missing/r"):
        with pytest.raises(InputError, match="Cannot record"):
            Recorder(path)


def test_a_later_version_asks_for_an_upgrade(read):
    with pytest.raises(InputError, match=r"version 3.*Upgrade"):
        read('{"format": "spa-tui recording", "version": 3}\n')
