"""Every command under every protocol: what it shows and prints is what was measured."""

import csv
import json
import textwrap
from statistics import fmean

import pytest

from spa_core import END, InputError, Scoring, evaluate, hit_rate_interval, load, read_log, tune
from spa_core.analysis.tuning import split
from spa_core.evaluation.protocols import PROTOCOLS
from spa_core.evaluation.setup import load_setup
from tests.analysis.test_commands import run
from tests.evaluation.test_protocols import CASES, ROWS, USERS, log_of

PLUG_INS = """
from collections import Counter, defaultdict

class Online:
    def __init__(self):
        self.after, self.last = defaultdict(Counter), None
    def start_session(self):
        self.last = None
    def learn(self, action):
        self.after[self.last][action] += 1
        self.last = action
    def predict(self):
        return self.after.get(self.last)

class Offline(Online):
    learn = None
    def fit(self, sessions):
        for session in sessions:
            for before, event in zip(session, session[1:]):
                self.after[before.action][event.action] += 1
    def observe(self, action):
        self.last = action
"""


def write(path, rows):
    lines = [[*row, USERS.index(row[0]) % 2] for row in rows]
    with open(path, "w", newline="") as file:  # noqa: PTH123
        csv.writer(file).writerows([["user", "session", "time", "state", "action", "who", "part"]])
        csv.writer(file).writerows(lines)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(PLUG_INS)
    write("log.csv", ROWS)
    write("old.csv", [row for row in ROWS if row[0] in USERS[1::2]])
    write("new.csv", [row for row in ROWS if row[0] in USERS[::2]])


def as_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def options_for(protocol):
    folds = ["--folds", "part"] if protocol in ("new-users", "cases") else []
    return ["log.csv", "-p", "fxl", "--protocol", protocol, *folds]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("first", [None, 4])
def test_every_command_scores_the_same_events(protocol, first):
    options = [*options_for(protocol), *(["--first", first] if first else [])]
    (result,) = as_json("evaluate", *options, "--events", "events.csv")["results"]
    is_frozen, latest = PROTOCOLS[protocol].is_frozen, sorted(CASES, key=lambda c: ROWS.index(c[0]))
    sizes = {
        "cases": map(len, CASES),
        "clicks": (len(case) - 1 for case in latest[-round(len(CASES) / 10) :]),
    }.get(protocol, ([r[0] for r in ROWS].count(u) for u in USERS))
    assert result["scored"] == sum(min(size, first or size) for size in sizes)

    with open("events.csv") as file:  # noqa: PTH123
        events = list(csv.DictReader(file))
    groups = [events] if is_frozen else [[e for e in events if e["user"] == u] for u in USERS]
    rate = pytest.approx(result["hit_rate"], abs=1e-5)
    assert len(events) == result["scored"]
    assert fmean(fmean(float(event["hit"]) for event in each) for each in groups) == rate
    assert as_json("breakdown", *options)["results"][0]["hit_rate"] == rate
    (pair,) = as_json("compare", *options, "-p", "frequent")["comparisons"]
    key = Scoring(protocol=protocol).headline.key
    assert pair[f"a_{key}" if pair["a"] == "FxL" else f"b_{key}"] == pytest.approx(result[key])
    charts = {chart["name"]: chart for chart in as_json("curve", "all", *options)["charts"]}
    assert ("history" in charts) != is_frozen

    for event in (events[1], events[len(events) // 2], events[-1]):
        shown = as_json("explain", *options, "--event", event["event"])
        assert (shown["actual"], shown["session"]) == (event["action"], event["session"])
        assert shown["results"][0]["credit"] == pytest.approx(float(event["hit"]), abs=1e-5)
    if not is_frozen:
        assert as_json("experiment", "size", *options)["charts"]


def test_explain_shows_a_case_from_its_given_first_action_to_its_end():
    actions = [row[4] for row in CASES[0]]
    second = as_json("explain", *options_for("cases"), "--event", 1)
    end = as_json("explain", *options_for("cases"), "--next", "action", "--action", END)
    assert (second["history"], second["actual"]) == (actions[:1], actions[1])
    assert (end["history"], end["actual"]) == (actions[-8:], END)


def test_noise_keeps_each_session_in_its_fold(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(path.read_text().replace("part", "fold"))
    options = ["log.csv", "-p", "fxl", "--protocol", "cases", "--folds", "fold"]
    assert as_json("experiment", "noise", *options)["charts"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("curve history log.csv --protocol cases", "frozen"),
        ("experiment size log.csv --protocol cases", "frozen"),
        ("experiment cost log.csv --protocol pooled", "Leave out --protocol"),
        ("experiment noise --protocol cases --folds part", "--folds N"),
        ("evaluate log.csv --protocol cases --warmup 0.2", "Leave out --warmup"),
        ("evaluate log.csv --protocol cases --average macro", "Leave out --average"),
    ],
)
def test_what_has_no_meaning_under_a_protocol_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        run(*arguments.split())


def test_under_cases_an_interval_does_not_depend_on_how_few_the_users_are():
    (result,) = evaluate(log_of(ROWS), ["fxl"], protocol="cases").results
    interval = hit_rate_interval(result)
    assert interval.unit == "block"
    assert interval.units > len(USERS)


@pytest.mark.parametrize("protocol", list(PROTOCOLS)[1:])
def test_the_later_part_is_other_users_or_other_sessions(protocol):
    log = log_of(ROWS)
    (result,) = evaluate(log, ["fxl"], protocol=protocol, keep_traces=True).results
    earlier, later = split(result)
    size, figure = result.metrics.scored, result.scoring.headline
    is_frozen = PROTOCOLS[protocol].is_frozen
    cut = int(0.7 * size) if is_frozen else log.user_bounds[round(0.7 * len(USERS))]
    assert (earlier.metrics.scored, later.metrics.scored) == (cut, size - cut)
    assert later.scored_spans[0][0] == cut

    (tuned,) = tune(log, ["fxl"], Scoring(protocol=protocol), parameters=[]).ranked
    swept = as_json("sweep", "k", "log.csv", "-p", "fxl", "--protocol", protocol)
    searched = swept[f"earlier_{figure.plural_key}"][swept["values"].index(5)]
    assert tuned.earlier_headline == searched == pytest.approx(earlier.headline)
    assert tuned.gain.b_headline == pytest.approx(later.headline)
    assert swept["later"][f"b_{figure.key}"] == pytest.approx(later.headline)


def test_a_set_up_keeps_its_protocol_and_another_leaves_nothing_of_it():
    run("tune", *options_for("cases"), "--first", 3, "--parameter", "none", "--save", "s.toml")
    assert load_setup("s.toml").scoring == Scoring(protocol="cases", folds="part", first=3)
    assert as_json("evaluate", "log.csv", "--config", "s.toml")["scoring"]["folds"] == "part"
    changed = as_json("evaluate", "log.csv", "--config", "s.toml", "--protocol", "Pooled")
    assert changed["scoring"] == vars(
        Scoring(protocol="pooled", first=3, ask="late")
    )  # it has states


def confidences_from(code, protocol, rows):
    """Run each printed line when its comment says to. Returns the confidences by user."""
    *lines, giving, asking = code
    names, found = {}, {}
    exec("\n".join(lines), names)

    def run_lines(comment):
        exec("\n".join(line for line in lines if line.endswith(comment)), names)

    def ask(user):
        best = eval(asking, names)
        found.setdefault(user, []).append(best[0].probability if best else 0)

    cases = [[row for row in rows if row[:2] == key] for key in dict.fromkeys(r[:2] for r in rows)]
    kind = PROTOCOLS[protocol]
    in_turn = "session=" in giving and not kind.is_frozen
    played = rows if in_turn else [row for case in cases for row in case]
    if protocol not in ("pooled", "clicks"):
        played = sorted(played, key=lambda row: USERS.index(row[0]))
    last = None, None
    for row in played:
        user, session, now, state, action, who = row
        case = next(each for each in cases if row in each)
        if user != last[0]:
            run_lines("# one for each user")
        if row[:2] != last:
            run_lines(("# one for each session", "# whenever a session begins"))
        last = row[:2]
        names.update(session=f"{user}/{session}", now=now, state=state, action=action)
        names["context"] = {"who": who}
        if not kind.is_frozen or row is not case[0]:
            ask(USERS[0] if protocol == "clicks" else user)
        exec(giving, names)
        if kind.has_ends and row is case[-1]:
            ask(user)
    return [each for user in USERS for each in found.get(user, [])]


@pytest.mark.parametrize(
    ("protocol", "spec"),
    [
        *((protocol, spec) for protocol in list(PROTOCOLS)[1:] for spec in ("mixer", "fxl:k=3")),
        ("cases", "own.py:Online"),
        ("cases", "own.py:Offline"),
        ("clicks", "own.py:Offline"),
        ("new-users", "own.py:Online"),
        ("new-users", "own.py:Offline"),
    ],
)
def test_the_printed_python_predicts_what_was_measured(protocol, spec):
    options = ["-p", spec, "--protocol", protocol, "--context-column", "who", "--min-users", 2]
    printed = run(
        "tune", "new.csv", "--pretrain", "old.csv", *options, "--parameter", "none"
    ).stdout
    code = textwrap.dedent(printed.rpartition("\n\n")[2]).splitlines()
    new, old = (read_log(name, context_columns="who") for name in ("new.csv", "old.csv"))
    (measured,) = evaluate(
        new, [spec], pretrain=old, protocol=protocol, min_users=2, keep_traces=True
    ).results
    found = confidences_from(code, protocol, [row for row in ROWS if row[0] in USERS[::2]])
    if protocol == "new-users" and "session=" not in code[-1]:  # it was given each session whole
        found, measured.trace.confidence[:] = sorted(found), sorted(measured.trace.confidence)
    assert found == pytest.approx(measured.trace.confidence.tolist(), abs=1e-5)


def test_with_folds_the_printed_python_trains_on_the_log_without_them():
    printed = run("tune", *options_for("cases"), "--parameter", "none").stdout
    assert "predictor = FxL().fit(read_log('log.csv'))" in printed


def test_train_under_cases_saves_the_fitted_predictor():
    run("train", "old.csv", "-p", "markov", "--protocol", "cases", "-o", "saved")
    (measured,) = evaluate(
        read_log("new.csv"),
        ["markov"],
        pretrain=read_log("old.csv"),
        protocol="cases",
        keep_traces=True,
    ).results
    saved, confidences = load("saved"), []
    for row in CASES[0]:
        saved.observe(row[4])
        confidences.append(saved.predict(1)[0].probability)
    assert confidences == pytest.approx(measured.trace.confidence[: len(CASES[0])].tolist())
    assert saved.explain(END).probability == pytest.approx(
        measured.trace.probability[len(CASES[0]) - 1]
    )


def test_train_under_pooled_learns_all_users_in_time_order():
    run("train", "log.csv", "-p", "ipam", "--protocol", "pooled", "-o", "saved")
    from_rows = load("saved").with_params()
    for user, session, _, _, action, _ in ROWS:
        from_rows.learn(action, session=f"{user}/{session}")
    assert load("saved").predict(9) == from_rows.predict(9)
