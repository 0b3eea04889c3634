import numpy as np
import pytest

from spa_core import evaluate, experiment, generate, log_from_sessions, repetitive_sequences
from spa_core.analysis.experiments import REPEAT_LENGTHS, repeats_options


@pytest.mark.parametrize("log", [None, generate(users=3)])
def test_accuracy_falls_as_noise_rises(log):
    for chart in experiment("noise", log, ["fxl", "active-lezi"]).charts:
        for series in chart.series:
            assert len(series.x) == 7 and (np.diff(series.y) < 0).all()


@pytest.mark.parametrize("length", REPEAT_LENGTHS)
def test_the_commonest_repeated_length_is_the_stated_one(length):
    counts = repetitive_sequences(generate(repeats_options(length, 0))).by_length
    counts.pop(1, None)
    assert max(counts, key=counts.get) == length


def test_longer_repeats_are_easier_and_a_log_adds_its_own_distribution():
    log = generate()
    accuracy, _, own = experiment("repeats", log, ["fxl"]).charts
    assert accuracy.series[0].y[-1] > 1.5 * accuracy.series[0].y[0]
    assert own.series[0].y.tolist() == list(repetitive_sequences(log).by_length.values())


def test_size_is_evaluating_the_log_s_beginning():
    log = generate(length=1500, noise=0.1)
    accuracy, hit_rate = (each.series[0] for each in experiment("size", log, ["ipam"]).charts)
    assert hit_rate.x.tolist() == [20, 50, 100, 200, 500, 1000, 1500]
    for size in (200, 1500):
        head = log_from_sessions([[log.actions[code] for code in log.action[:size]]])
        (result,) = evaluate(head, ["ipam"]).results
        assert accuracy.y[accuracy.x == size] == pytest.approx([result.accuracy_at])
        assert hit_rate.y[hit_rate.x == size] == pytest.approx([result.metrics.hit_rate])


def test_applicability_follows_the_paper_s_protocol():
    log = generate(users=2)
    (chart,) = experiment("applicability", log, ["fxl"]).charts
    (result,) = evaluate(log, ["fxl"], warmup=0.2).results
    assert chart.series[0].y[-1] == pytest.approx(result.metrics.accuracy)


def test_cost_shows_which_models_keep_growing():
    time, memory = experiment("cost", generate(users=2, noise=0.2), ["fxl", "frequent"]).charts
    growing, fixed = memory.series
    assert time.series[0].x.tolist() == [1000, 2000, 5000, 10_000]
    assert growing.y[-1] > 3 * growing.y[0] and fixed.y[-1] < 1.5 * fixed.y[0]


def test_a_watcher_sees_the_points_come_and_changes_no_figure(monkeypatch):
    monkeypatch.setattr("spa_core.analysis.experiments.cores", lambda: 2)
    log, line_up, seen = generate(length=600, users=3), ["published", "fxl"], []
    watched = experiment("noise", log, line_up, watch=seen.append)
    counts = [sum(len(line.x) for line in each.charts[1].series) for each in seen]
    assert counts == sorted(counts) and set(counts) >= {0, 2, 4, 6, 7, 9, 49}
    assert not any(each.judgments for each in seen)
    assert watched.as_dict() == experiment("noise", log, line_up).as_dict()


def test_a_model_at_its_memory_limit_is_mentioned_once():
    log = generate(length=20_000, alphabet=500, filler=1)
    (remark,) = experiment("cost", log, ["mixer:memory=1", "frequent"]).remarks
    assert "reached its limit of 1 MB" in remark
