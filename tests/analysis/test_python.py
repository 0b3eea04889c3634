"""The printed Python, run over a log's events, must give the figures that were measured."""

import html
import random
import re
import textwrap
from pathlib import Path

import pytest

from spa_core import Mixer, Scoring, evaluate, read_log
from spa_core.analysis.reports.python import Inputs, Preprocessing, Shipment
from tests.analysis.test_commands import run
from tests.generated import interleaved, overlapping_log, sessions
from tests.screens.driving import press, replay_screen, showing
from tui.log_options import LogOptions
from tui.screens.race.export import python_lines


def write_log(path, seed, users):
    """Each user's rows. The next action depends on the session, pause, state and whole line."""
    chance, made = random.Random(seed), []
    for user in users:
        rows, now, hint = [], 1.7e9 + seed * 1e7, 0
        for number in range(300):
            state, detail, pause = chance.randrange(2), chance.randrange(2), chance.choice([1, 90])
            now += pause
            action = f"a{hint}{state}" if number % 20 else "start"
            rows.append((user, number // 20, now, f"s{state}", f"{action}  file{detail}"))
            hint = detail + (pause > 1)
        made.append(rows)
    lines = [",".join(map(str, row)) for rows in made for row in rows]
    Path(path).write_text("\n".join(["user,session,time,state,action", *lines]))
    return made


def replayed(code, users):
    """Run each line when its comment says to. Returns each event's hit and confidence."""
    *lines, asking = code
    example = next(at for at, line in enumerate(lines) if line.endswith("# for each action"))
    opening = [line for line in lines if line.endswith("# whenever a session begins")]
    hits, confidences = [], []
    for rows in users:
        names, current = {}, None
        exec("\n".join(lines[:example]), names)
        for _, session, now, state, line in rows:
            if session != current:
                exec("\n".join(opening), names)
            current = session
            names.update(line=line, state=state, now=now)
            best = eval(asking, names)
            exec("\n".join(lines[example + 1 :]), names)
            tied = [each.action for each in best if each.probability == best[0].probability]
            hits.append((names["action"] in tied) / max(len(tied), 1))
            confidences.append(best[0].probability if best else 0)
    return sum(hits) / len(hits), confidences


async def from_screen():
    options = LogOptions(words=1)
    screen = replay_screen("log.csv", ["mixer"], options=options, pretrain_source="old.csv")
    async with showing(screen) as pilot:
        await press(pilot, "e")
        return python_lines(screen.viewer)


async def from_tune():
    printed = run("tune", *ARGUMENTS, "--parameter", "none").stdout
    return textwrap.dedent(printed.rpartition("\n\n")[2]).splitlines()


async def from_report():
    run("evaluate", *ARGUMENTS, "--report", "page.html")
    blocks = re.findall("<pre>(.*?)</pre>", Path("page.html").read_text("utf-8"), re.DOTALL)
    return html.unescape(blocks[-1]).splitlines()


ARGUMENTS = ["log.csv", "-p", "mixer", "--words", "1", "--pretrain", "old.csv"]


@pytest.mark.parametrize("printing", [from_screen, from_tune, from_report])
async def test_the_printed_python_scores_what_was_measured(printing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    users = write_log("log.csv", 1, ["ann", "bo"])
    write_log("old.csv", 2, ["cy"])
    log, old = (read_log(name, words=1) for name in ("log.csv", "old.csv"))
    (measured,) = evaluate(log, ["mixer"], pretrain=old, keep_traces=True).results
    code = await printing()
    exec("\n".join(code), {})
    hit_rate, confidences = replayed(code, users)
    assert hit_rate == pytest.approx(measured.metrics.hit_rate)
    assert confidences == pytest.approx(measured.trace.confidence.tolist(), abs=1e-5)


def test_a_plain_log_needs_only_actions(tmp_path):
    (tmp_path / "log.txt").write_text("open\nsave\n" * 20)
    printed = run("tune", tmp_path / "log.txt", "-p", "frequent:threshold=0.4").stdout
    assert textwrap.dedent(printed.rpartition("\n\n")[2]).splitlines() == [
        "from spa_core import Frequent",
        "predictor = Frequent()  # one for each user",
        'action = "open"  # for each action',
        "predictor.learn(action)",
        "predictor.predict(top_k=3, threshold=0.4)",
    ]


def test_options_that_change_the_events_are_named(tmp_path):
    write_log(tmp_path / "log.csv", 1, ["ann"])
    options = ["--session-gap", "5m", "--ignore", "undo*", "--collapse-repeats"]
    printed = run("tune", tmp_path / "log.csv", "-p", "frequent", *options).stdout
    assert all(part in printed for part in ["over '5m'", "match 'undo*'", "only once"])


def test_the_printed_python_keeps_overlapping_sessions_apart():
    events = interleaved(sessions(1, states=2))
    evaluation = evaluate(overlapping_log(events), ["mixer"], keep_traces=True)
    (measured,), inputs = evaluation.results, Inputs.of(evaluation.stream)
    *lines, learning, asking = Shipment(
        measured.predictor, measured.scoring, inputs, Preprocessing()
    ).python()
    names, confidences = {}, []
    exec("\n".join(lines), names)
    for turn, (action, state, session) in enumerate(events):
        names.update(action=action, state=state, session=session, now=turn // 3)
        confidences.append(max((each.probability for each in eval(asking, names)), default=0))
        exec(learning, names)
    assert confidences == pytest.approx(measured.trace.confidence.tolist())


def test_one_line_imports_from_the_library():
    scoring, inputs = Scoring(protocol="new-users"), Inputs(False, False, False, False)
    lines = Shipment(Mixer(), scoring, inputs, Preprocessing(log="team")).python()
    imports = [line for line in lines if "import" in line]
    assert imports == ["from spa_core import Mixer, learn_base, read_log"]


def test_sessions_without_users_ship_the_one_model_that_was_measured(tmp_path):
    path, page = tmp_path / "visits.csv", tmp_path / "report.html"
    rows = [f"{visit},{action}" for visit in range(30) for action in ("home", "search", "buy")]
    path.write_text("\n".join(["session,action", *rows]))
    run("evaluate", path, "-p", "fxl", "--report", page)
    printed = " ".join(run("tune", path, "-p", "fxl").stdout.split())
    for text in page.read_text(), printed:
        assert "# one for everyone" in text
        assert not any(each in text for each in ("one for each user", "whoever is acting"))
    assert 'user = "everyone"' in printed
    assert 'The user is always "everyone"' in printed
