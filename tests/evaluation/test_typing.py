"""Keystrokes saved: against the oracle and a library loop, in every analysis and command."""

import csv
from functools import partial
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spa_core import (
    InputError,
    Scoring,
    Setup,
    compare,
    create,
    curve,
    evaluate,
    evaluate_logs,
    headline_interval,
    load_setup,
    save_setup,
    sweep_parameter,
    tune,
)
from spa_core.analysis.curves import running_headline
from spa_core.logs import log_from_columns, log_from_sessions
from spa_core.predictors.keystrokes import way_through
from tests import typing_oracle
from tests.cli import spa_json, spa_tui
from tests.predictors.test_completion import Counting, commands

RULES = {"recent": "Recent", "after-last": "AfterLast", "frequent": "Frequent"}
USERS = [commands(150 + 30 * seed, seed) for seed in range(4)]
TYPING = Scoring(typing=True, warmup=0.2)


def log_of(users):
    names = [f"u{user}" for user, lines in enumerate(users) for _ in lines]
    return log_from_columns([line for lines in users for line in lines], user=names)


def looped_keys(predictor, lines, method="learn"):
    keys = []
    for line in lines:
        keys.append(len(way_through(line, predictor.complete)))
        getattr(predictor, method)(line)
    return keys


def keys_of(log, predictor, **scoring):
    evaluation = evaluate(log, [predictor], typing=True, keep_traces=True, **scoring)
    return evaluation.results[0].trace.own["keys"].tolist()


class Guessing(Counting):
    def complete(self, typed):
        return f"{typed} -l" if typed == "ls" else None


@pytest.mark.parametrize("name", RULES)
def test_the_shells_rules_save_what_the_oracle_says(name):
    users = [*USERS, commands(2000)]
    (result,) = evaluate(log_of(users), [name], TYPING).results
    rule = getattr(typing_oracle, RULES[name])
    expected = fmean(typing_oracle.saved(lines, rule()) for lines in users)
    assert result.metrics.keystrokes_saved == result.headline == pytest.approx(expected)
    right = fmean(typing_oracle.right(lines, rule()) for lines in users)
    assert result.as_dict()["suggestions_right"] == pytest.approx(right)


@pytest.mark.parametrize("mask", ["<secret>", "<secret-12>"])
@pytest.mark.parametrize("spec", ["recent", "frequent", "frecency", "mixer", Counting])
def test_a_masked_line_is_neither_typed_nor_offered(spec, mask):
    lines = ["ls -l", f"login --password {mask}"] * 4
    (result,) = evaluate(log_of([lines]), [spec], typing=True, keep_traces=True).results
    assert result.trace.own["characters"].tolist() == [5, 0] * 4
    assert not result.trace.own["keys"][1::2].any()
    predictor = create(spec)
    looped_keys(predictor, lines)
    assert predictor.complete("lo") is None


@pytest.mark.parametrize("name", [*RULES, "frecency"])  # one of each kind of completion
def test_machine_code_counts_the_keys_of_a_library_loop(name):
    predictor = create(name).compile(typing=True)
    typing = predictor.algorithm.typing
    typing.run.compile()
    programs = predictor.program, typing.complete, typing.run
    assert all(each.is_native for each in programs)
    lines = commands(2000)
    assert keys_of(log_of([lines]), name) == looped_keys(predictor, lines)


@given(st.lists(st.lists(st.text("abé", min_size=1, max_size=3), min_size=1, max_size=3)))
def test_the_loop_over_events_presses_the_oracles_keys(words):
    lines, rule, expected = ["a", *map(" ".join, words)], typing_oracle.Recent(), []
    for line in lines:
        expected.append(typing_oracle.keystrokes(line, rule.suggest))
        rule.learn(line)
    assert keys_of(log_of([lines]), "recent") == expected


@pytest.mark.parametrize("spec", ["frequent", "after-last", Counting, Guessing])
def test_each_protocol_counts_the_keys_of_its_way_of_shipping(spec):
    (first, second), log = USERS[:2], log_of(USERS[:2])
    new = partial(create, spec)
    assert keys_of(log, spec) == looped_keys(new(), first) + looped_keys(new(), second)
    assert keys_of(log, spec, protocol="pooled") == looped_keys(new(), first + second)
    other_first = looped_keys(new(), second + first)[len(second) :]
    assert keys_of(log, spec, protocol="new-users")[: len(first)] == other_first


def test_a_frozen_model_is_not_asked_to_type_the_end():
    training, lines = log_from_sessions(USERS[:2]), USERS[2]
    frozen = create("after-last").fit(training)
    frozen.observe(lines[0])
    keys = keys_of(log_of([lines]), "after-last", protocol="cases", pretrain=training)
    assert keys == [*looped_keys(frozen, lines[1:], "observe"), 0]


def test_typing_changes_no_other_figure_and_no_threshold_changes_it():
    log = log_of(USERS)
    plain = evaluate(log, ["frequent"], warmup=0.2).results[0]
    typed, wary = evaluate(log, ["frequent", "frequent:threshold=0.9"], TYPING).results
    assert vars(typed.metrics) | {"keystrokes_saved": None, "suggestions_right": None} == vars(
        plain.metrics
    )
    assert wary.headline == typed.headline > 0
    assert "keystrokes_saved" not in plain.as_dict()
    with pytest.raises(InputError, match="asked different questions"):
        compare(plain, typed)


def test_the_interval_and_the_test_are_over_each_users_saving():
    a, b = evaluate(log_of(USERS), ["recent", "frequent"], TYPING).results
    own = np.array([typing_oracle.saved(lines, typing_oracle.Recent()) for lines in USERS])
    assert headline_interval(a).margin == pytest.approx(3.1824 * own.std(ddof=1) / 2, rel=1e-3)
    row = compare(a, b).as_dict()
    assert row["difference"] == pytest.approx(a.headline - b.headline)
    assert (row["a_keystrokes_saved"], row["units"]) == (a.headline, 4)


@pytest.mark.parametrize("traced", [False, True])
def test_one_user_gets_an_interval_by_blocks(traced):
    (result,) = evaluate(log_of(USERS[3:]), ["recent"], TYPING, keep_traces=traced).results
    interval = headline_interval(result)
    assert interval.unit == "block"
    assert (interval.low + interval.high) / 2 == pytest.approx(result.headline)


def test_curves_and_tables_follow_keystrokes_saved():
    log = log_of(USERS)
    (result,) = evaluate(log, ["recent"], typing=True, keep_traces=True).results
    chart = curve("history", [result])
    assert chart.y.key == "keystrokes_saved"
    assert chart.series[0].y[-1] == pytest.approx(result.headline)
    assert running_headline(result, 50, None)[1][-1] == pytest.approx(result.headline)
    table = evaluate_logs([log], ["recent"], typing=True).as_dict()
    assert table["mean_keystrokes_saved"] == {"Recent": result.headline}


def test_tune_and_sweep_choose_by_keystrokes_saved():
    log, scoring = log_of([lines[:50] for lines in USERS[:2]]), Scoring(typing=True)
    tuning = tune(log, ["frecency"], scoring, parameters=["half_life"])
    (tuned,) = tuning.ranked
    assert tuned.as_dict()["keystrokes_saved"] == tuned.later.metrics.keystrokes_saved
    swept = sweep_parameter(tuning.stream, "frecency", scoring, "half_life").as_dict()
    searched = swept["earlier_keystrokes_saved"][
        swept["values"].index(tuned.later.predictor.params["half_life"])
    ]
    assert searched == pytest.approx(tuned.earlier_headline)
    with pytest.raises(InputError, match="none applies to typing"):
        tune(log, ["recent"], TYPING, target_accuracy=0.5)


def test_a_set_up_keeps_typing_and_the_shells_rules_join_the_line_up(tmp_path):
    setup = Setup.of(None, TYPING)
    assert setup.labels == [*Setup.of().labels, "Recent", "After last", "Frecency"]
    assert setup.arguments()[-4:] == ["--warmup", "0.2", "--question", "typing"]
    save_setup(setup, tmp_path / "setup.toml")
    assert load_setup(tmp_path / "setup.toml").scoring == TYPING


def test_a_history_is_typed_in_whole_lines_which_are_never_printed(tmp_path):
    lines = [f"{line} private" for line in USERS[0]]
    history, page, events = (tmp_path / each for each in (".bash_history", "r.html", "e.csv"))
    history.write_text("\n".join(lines) + "\n")
    options = history, "--typing", "--warmup", "0.2", "-p", "recent", "-p", "frequent"
    found = spa_json("evaluate", *options, "--events", events)["results"][0]
    assert found["keystrokes_saved"] == pytest.approx(
        typing_oracle.saved(lines, typing_oracle.Recent())
    )
    assert (
        found["keystrokes_saved_low"] < found["keystrokes_saved"] < found["keystrokes_saved_high"]
    )
    with events.open() as file:
        assert [int(row["characters"]) for row in csv.DictReader(file)][::2] == [*map(len, lines)]
    assert spa_json("evaluate", *options, "--words", "1")["actions"] == 4
    runs = spa_tui("evaluate", *options, "--report", page), spa_tui("compare", *options)
    for text in (*(run.stdout + run.stderr for run in runs), page.read_text()):
        assert "saved" in text
        assert "private" not in text
    assert "predictor.complete(" in page.read_text()
