"""What the screen and the command line share: settings, shares, labels and commands."""

import shlex

import pytest

from spa_core import InputError, Setup, evaluate, generate
from spa_core.analysis.curves import running_headline
from spa_core.predictors.parameters import parse_settings
from spa_core.text import parse_share
from tui.log_options import LogOptions, command_parts


@pytest.mark.parametrize("text", ["top_k=3,C=-1", " Top-K = 3 , c=-1,", "top_k=3 C=-1"])
def test_settings_are_read_however_they_are_typed(text):
    assert parse_settings(text, ["top_k", "C"]) == {"top_k": "3", "C": "-1"}


def test_a_setting_needs_a_value():
    with pytest.raises(InputError, match="'k' needs a value"):
        parse_settings("k,power=2")


@pytest.mark.parametrize(("text", "share"), [("0.8", 0.8), (" 80 % ", 0.8), ("0.7%", 0.007)])
def test_a_share_is_a_fraction_or_a_percentage(text, share):
    assert parse_share(text) == parse_share(text, bare_percent=True) == share


def test_a_bare_percentage_counts_only_where_asked_for():
    assert (parse_share("80"), parse_share("80", bare_percent=True)) == (80, 0.8)


@pytest.mark.parametrize("text", ["", "%", "most", "8%0", "80%%"])
def test_other_text_is_not_a_share(text):
    with pytest.raises(InputError, match="not a share"):
        parse_share(text)


def test_an_own_threshold_is_shown_once():
    setup = Setup.of(["fxl", "fxl:threshold=0.4", "ipam:threshold=20%"])
    assert setup.labels == ["FxL", "FxL t=0.4", "IPAM"]
    assert setup.labels_with_thresholds == ["FxL", "FxL t=0.4", "IPAM t=0.2"]


def test_a_command_keeps_each_option_with_its_value():
    options = LogOptions(history=True, ignore=("cd *",), collapse_repeats=True)
    parts = command_parts("evaluate", "my log", options, Setup.of(["fxl:k=3"]), "team")
    assert list(map(shlex.split, parts)) == [
        ["spa-tui", "evaluate", "my log"],
        ["--ignore", "cd *"],
        ["--collapse-repeats"],
        ["-p", "fxl:k=3"],
        ["--pretrain", "team"],
    ]


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_the_running_headline_is_the_leaderboards_at_every_point(average):
    log = generate(length=150, users=3, noise=0.2)
    (result,) = evaluate(log, ["markov"], average=average, keep_traces=True).results
    hits = result.traced.hits(0)
    for end, rate in zip(*running_headline(result, 20, None), strict=True):
        users = [hits[first : min(first + 150, end)].mean() for first in range(0, end, 150)]
        expected = sum(users) / len(users) if average == "macro" else hits[:end].mean()
        assert rate == pytest.approx(expected)
    assert rate == pytest.approx(result.metrics.hit_rate)
