"""Each way to ship that is printed, run as printed, must predict what was measured."""

import json
import re
import shlex
import textwrap
from pathlib import Path

import pytest

from spa_core import InputError, evaluate, learn_base, load, load_base, read_log
from spa_core.progress import silent
from spa_core.shipping import instructions
from tests.analysis.test_commands import run
from tests.analysis.test_python import write_log
from tests.screens.driving import click_on, command_line, press, replay_screen, showing, text
from tests.shipping.test_serve import results
from tests.shipping.test_serve_protocol import notification, request
from tui import clipboard
from tui.cli.setup_options import SetupOptions
from tui.launch import Launch

ON_OLD = ["--protocol", "new-users", "--pretrain", "old.csv", "--min-users", 2]


@pytest.fixture(autouse=True)
def users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log("old.csv", 2, ["cy", "di", "ed"])
    return write_log("log.csv", 1, ["ann", "bo"])


@pytest.fixture
def base():
    learn_base(read_log("old.csv", words=1), min_users=2).save("my ide.base")
    return load_base("my ide.base")


def printed_ways(*options):
    printed = run("tune", "log.csv", "--words", 1, "--parameter", "none", *options).stdout
    found = re.findall(r"^([A-Z][a-z]+): (?:.+\n)+(?:\n((?:    .*\n)+))?", printed, re.MULTILINE)
    return {name: textwrap.dedent(code) for name, code in found}


def words_of(command):
    program, *words = shlex.split(command.replace("\\\n", ""))
    assert program == "spa-tui"
    return words


def from_python(code, users):
    """Run each line when its comment says to. Returns each event's predictions."""
    *lines, asking = code.splitlines()
    example = next(at for at, line in enumerate(lines) if line.endswith("# for each action"))
    names, found = {}, []

    def run_lines(comment):
        exec("\n".join(line for line in lines if line.endswith(comment)), names)

    for rows in users:
        if "store" not in names:
            exec("\n".join(lines[:example]), names)
        for number, (user, _, now, state, line) in enumerate(rows):
            names.update(line=line, state=state, now=now, user=user)
            if number % 20 == 0:
                run_lines("# whenever a session begins")
            found.append([each._asdict() for each in eval(asking, names)])
            exec("\n".join(lines[example + 1 :]), names)
    if "store" in names:
        names["store"].close()
        Path("users.db").unlink()
    return found


def from_server(command, users):
    messages = []
    for number, (user, _, now, state, line) in enumerate(row for rows in users for row in rows):
        action, whole = line.split()[0], " ".join(line.split())
        messages += [notification("end_session", user=user)] * (number % 20 == 0)
        messages += [
            request("predict", user=user, state=state),
            notification("learn", user=user, action=action, state=state, time=now, text=whole),
        ]
    return results(words_of(command)[1:], *messages)[0]


def assert_as_measured(found, measured):
    expected = [each * (each >= 0.45) for each in measured.trace.confidence.tolist()]
    assert [each[0]["probability"] if each else 0 for each in found] == pytest.approx(expected)
    assert min(map(len, found)) == 0 < max(map(len, found)) <= 2


@pytest.mark.parametrize(
    ("spec", "options", "ways"),
    [
        ("fxl:k=3", [], "Python Store Server"),
        ("mixer:rate=0.2", ON_OLD, "Python Store Server Base"),
        ("mixer:rate=0.2", ["--base", "my ide.base"], "Python Store Server"),
        ("mixer", ["--base", "my ide.base", "--pretrain", "old.csv"], "Python Store"),
        ("fxl:k=3", ON_OLD, "Python Store"),
    ],
)
def test_every_printed_way_predicts_what_was_measured(spec, options, ways, users, base):
    printed = printed_ways(
        "-p", f"{spec}{',' if ':' in spec else ':'}threshold=0.45", "--top-k", 2, *options
    )
    assert {name for name, code in printed.items() if code} == set(ways.split())
    (measured,) = evaluate(
        read_log("log.csv", words=1),
        [spec],
        base=base if "--base" in options else None,
        pretrain=read_log("old.csv", words=1) if "--pretrain" in options else None,
        protocol="new-users" if options is ON_OLD else "personal",
        min_users=2,
        keep_traces=True,
    ).results
    if printed["Base"]:
        run(*words_of(printed["Base"]))
    assert_as_measured(from_python(printed["Python"], users), measured)
    assert_as_measured(from_python(printed["Store"], users), measured)
    if printed["Server"]:
        assert_as_measured(from_server(printed["Server"], users), measured)


def test_a_pooled_store_has_one_user_and_room_for_every_session(users, monkeypatch):
    monkeypatch.setattr(instructions, "MAX_SESSIONS", 1)
    printed = printed_ways("-p", "fxl", "--protocol", "pooled")
    assert "--max-sessions 2" in printed["Server"]
    log = read_log("log.csv", words=1)
    (measured,) = evaluate(log, ["fxl"], protocol="pooled", keep_traces=True).results
    *lines, learning, asking = printed["Store"].splitlines()
    names, found = {}, {"ann": [], "bo": []}
    exec("\n".join(lines), names)
    assert "max_sessions=2" in printed["Store"]
    for user, session, now, state, line in sorted(users[0] + users[1], key=lambda row: row[2]):
        names.update(session=f"{user}/{session}", now=now, state=state, action=line.split()[0])
        found[user].append(max((each.probability for each in eval(asking, names)), default=0))
        exec(learning, names)
        if len(found[user]) % 20 == 0:
            names["store"].end_session(names["user"], names["session"])
    names["store"].close()
    assert found["ann"] + found["bo"] == pytest.approx(measured.trace.confidence.tolist())


def test_a_frozen_model_ships_as_a_file():
    printed, names = printed_ways("-p", "fxl:k=3", "--protocol", "cases"), {}
    assert set(printed) == {"Python", "File"}
    run(*words_of(printed["File"]))
    exec(printed["Python"].partition("# for each action")[0], names)
    assert load("frozen.model").predict() == names["predictor"].predict() != []


def test_train_makes_the_base_that_the_library_makes(base):
    for option in (["--as-base"], ["-p", "mixer", "--protocol", "new-users"]):
        arguments = ["old.csv", "--words", 1, "--min-users", 2, "-o", "made.base", "--json"]
        assert json.loads(run("train", *arguments, *option).stdout)["users"] == 3
        assert load_base("made.base").id == base.id
        Path("made.base").unlink()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train old.csv --as-base -p fxl -o x", "cannot be a base"),
        ("train old.csv --as-base -o x", "5 users share"),
        ("train old.csv --as-base --protocol cases -o x", "not cases"),
        ("train old.csv -p mixer --min-users 2 -o x", "Add --as-base"),
        ("evaluate log.csv --base B -p fxl", "Only mixer"),
        ("evaluate log.csv --base B --min-users 2", "was fixed"),
        ("evaluate log.csv --base B --protocol new-users --pretrain old.csv", "Give it or"),
        ("evaluate log.csv --base B --events B", "my ide.base"),
    ],
)
def test_what_does_not_fit_a_base_is_refused(command, words, base):
    with pytest.raises(InputError, match=words):
        run(*(base.path if word == "B" else word for word in command.split()))


def test_a_tuned_set_up_is_used_with_its_base(base):
    options = ["log.csv", "--words", 1, "-p", "mixer", "--base", base.path]
    said = run("tune", *options, "--parameter", "none", "--save", "s.toml").stderr
    again = shlex.split(said.rpartition("Use it with ")[2])
    (result,) = json.loads(run("evaluate", *options[:3], *again, "--json").stdout)["results"]
    (measured,) = evaluate(read_log("log.csv", words=1), ["mixer"], base=base).results
    assert result["hit_rate"] == measured.metrics.hit_rate


async def test_the_screen_keeps_its_base(base):
    setup = SetupOptions(["mixer", "fxl"], base=base.path).setup()
    screen = Launch(setup, plays=False).replay("log.csv", silent)()
    async with showing(screen, (80, 24)) as pilot:
        await press(pilot, "p", "4")
        assert "takes no --base" in text(pilot)
        await press(pilot, "escape", "x", "a", "ctrl+u", *"mixer:rate=0.2", "enter", "e", "right")
        assert "Store('users.db', 'mixer:rate=0.2', base='my ide.base')" in text(pilot)
        assert "--base 'my ide.base'" in command_line(screen.viewer)


async def test_the_export_copies_the_way_that_it_shows(monkeypatch):
    copied = []
    monkeypatch.setattr(clipboard, "copy", lambda app, code: copied.append(code))
    async with showing(replay_screen("log.csv", ["fxl:k=3,threshold=0.4"]), (80, 24)) as pilot:
        await press(pilot, "e", "left", "enter")
        assert "Only Mixer" in text(pilot)
        await click_on(pilot, "Server")
        await press(pilot, "enter", "p", "c")
    serving, python, command = copied
    assert serving == "spa-tui serve -p fxl:k=3 --top-k 3 --threshold 0.4 --store users.db"
    assert "predictor = FxL(k=3)" in python
    assert command.startswith("spa-tui evaluate log.csv")
