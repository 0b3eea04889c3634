"""The question "time": its measures, its protocols, and that what ships answers as was measured."""

import csv
import json
import math
import random
import re
from dataclasses import replace
from datetime import UTC, datetime
from statistics import fmean

import numpy as np
import pytest

from spa_core import (
    FxL,
    InputError,
    Median,
    Mixer,
    PredictorError,
    Store,
    adapt,
    create,
    evaluate,
    load,
    read_log,
)
from spa_core.evaluation.protocols import PROTOCOLS
from spa_core.predictors.questions.time import KINDS, TIME, noted_time
from spa_core.predictors.timing import pauses
from spa_core.shipping.rpc import Service
from tests.analysis.test_commands import run
from tests.time_oracle import errors_in_days

HOUR, DAY = 3600, 86400


def claims(cases, seed=0, steps=("file", "check", "pay")):
    """Synthetic cases that overlap. Each step takes about an hour, or a day at the slow desk."""
    chance, rows = random.Random(seed), []
    for case in range(cases):
        now, desk = 1.7e9 + 2 * HOUR * case, chance.choice(["quick", "slow"])
        for action in steps or ["file", *chance.choices(["check", "ask"], k=chance.randrange(4))]:
            when = datetime.fromtimestamp(round(now), UTC).isoformat()
            own = {"user": f"u{case % 3}", "case": f"{seed}-{case}", "fold": str(case % 4)}
            rows.append(own | {"time": when, "action": action, "desk": desk})
            now += (DAY if desk == "slow" else HOUR) * chance.uniform(0.7, 1.3)
    return rows


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")

    def write(rows):
        path = folder / f"{len(list(folder.iterdir()))}.csv"
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return path

    return write


def read(path):
    return read_log(path, context_columns=["desk"])


def give(method, row, *first):
    when = datetime.fromisoformat(row["time"])
    method(*first, row["action"], time=when, session=row["case"], context={"desk": row["desk"]})


def measured(result, kind):
    """The durations that a run expected, where it knew the true one."""
    own = result.trace.own
    noted = (noted_time({k: own[k][at] for k in own}, kind) for at in range(len(result.trace)))
    return [expected for true, expected in noted if true is not None]


def as_noted(durations):
    return [each and tuple(np.float32(each)) for each in durations]


def test_the_median_scores_what_the_oracle_does(written):
    rows = claims(60, steps=None)
    rows[-1]["action"] = rows[0]["action"] = "rare"
    rows[5]["action"] = "never seen"
    expected = errors_in_days(rows)
    options = {"protocol": "cases", "folds": "fold", "question": "time"}
    (result,) = evaluate(read(written(rows)), ["median"], **options).results
    assert result.headline == result.metrics.next_time_error
    for kind in KINDS:
        error = getattr(result.metrics, f"{kind}_time_error")
        assert error / DAY == pytest.approx(expected[kind], rel=1e-5)


@pytest.fixture(scope="module")
def on_new_claims(written):
    training, rows = read(written(claims(400))), claims(100, seed=1)
    rows.sort(key=lambda row: row["user"])
    options = {"protocol": "cases", "question": "time", "keep_traces": True}
    return training, rows, evaluate(read(written(rows)), pretrain=training, **options).results


def test_mixer_reads_the_desk_although_the_actions_need_no_network(on_new_claims):
    mixer, median = (each.metrics for each in on_new_claims[2])
    assert mixer.next_time_error < 0.3 * median.next_time_error
    assert mixer.remaining_time_error < 0.3 * median.remaining_time_error
    assert 0.7 < mixer.next_time_coverage < 0.92 and 0.7 < mixer.remaining_time_coverage < 0.9


@pytest.mark.parametrize("place", [0, 1], ids=["mixer", "median"])
def test_a_fitted_predictor_answers_as_measured_through_saving_and_the_store(
    on_new_claims, place, tmp_path
):
    training, rows, results = on_new_claims
    predictor, answers = results[place].predictor.with_params().fit(training), []
    for number, row in enumerate(rows[:30]):
        give(predictor.observe, row)
        if number in (0, 13):  # before any answer, and in the middle of a case
            predictor.save(tmp_path / "model.spa")
            predictor = load(tmp_path / "model.spa")
        answers.append(predictor.predict_time(session=row["case"]))
    assert as_noted(each.next for each in answers) == measured(results[place], "next")[:30]
    going_on = [each.remaining for n, each in enumerate(answers) if n % 3 < 2]
    assert as_noted(going_on) == measured(results[place], "remaining")[:20]
    assert answers[2].next.seconds == 0  # after "pay" the case ends
    assert predictor.predict_time(session="new") == (None, None)

    with Store(None, predictor) as store:
        give(store.observe, rows[0] | {"case": "7"}, "ann")
        call = {"jsonrpc": "2.0", "id": 1, "method": "predict_time"}
        line = json.dumps(call | {"params": {"user": "ann", "session": "7"}})
        (served,) = Service(store, print).answer(line.encode())
    assert json.loads(served)["result"] == {k: getattr(answers[0], k)._asdict() for k in KINDS}


@pytest.mark.parametrize("spec", ["mixer", "median"])
def test_online_it_is_asked_early_and_answers_as_a_loop_does(written, spec, tmp_path, monkeypatch):
    monkeypatch.setattr(pauses, "_PERIOD", 64)  # so that counts are dropped on the way
    monkeypatch.setattr(pauses, "_MOST_CELLS", 20)
    rows = sorted(
        (row | {"user": "ann"} for row in claims(70, steps=None)), key=lambda r: r["time"]
    )
    log = read(written([row | {"state": row["desk"]} for row in rows]))
    predictor, waiting, expected, errors = create(spec), {}, [], []
    for number, row in enumerate(rows):
        now = datetime.fromisoformat(row["time"]).timestamp()
        if row["case"] in waiting:
            answer, since = waiting[row["case"]]
            expected.append(answer)
            errors.append(abs(now - since - (answer.seconds if answer else 0)))
        give(predictor.learn, row)
        if number == 90:
            predictor.save(tmp_path / "model.spa")
            predictor = load(tmp_path / "model.spa")
        answer = predictor.predict_time(session=row["case"])
        waiting[row["case"]] = answer.next, now
        assert answer.remaining is None
    (result,) = evaluate(log, [spec], question="time", keep_traces=True).results
    assert measured(result, "next") == as_noted(expected)
    assert result.headline == pytest.approx(fmean(errors))
    assert result.metrics.remaining_time_error is None


def test_mixer_learns_online_that_a_pause_is_like_the_one_before(written):
    log = read(written(claims(300, steps=["check"] * 8)))
    mixer, median = evaluate(log, question="time", protocol="pooled", warmup=0.3).results
    assert mixer.headline < 0.6 * median.headline
    assert 0.75 < median.metrics.next_time_coverage < 0.85


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_protocol_takes_it_and_only_one_with_ends_has_a_remaining_time(written, protocol):
    log = read(written(claims(40)))
    evaluation = evaluate(log, question="time", protocol=protocol, min_users=1, keep_traces=True)
    assert [each.label for each in evaluation.results] == ["Mixer", "Median"]
    for result in evaluation.results:
        assert 0 < result.headline < DAY
        assert (result.metrics.remaining_time_error is not None) == (protocol == "cases")
        true = result.trace.own["next_seconds"]
        assert set(np.round(true[true > 0] / HOUR) // 16) == {0, 1}  # about an hour, or a day


def test_no_answer_depends_on_when_later_events_come(written):
    rows = sorted(claims(30), key=lambda row: row["time"])
    late = [row | {"time": row["time"].replace("2023", "2024")} for row in rows[60:]]
    expected = []
    for own in rows, rows[:60] + late:
        log = read(written([row | {"user": "ann"} for row in own]))
        result = evaluate(log, ["mixer"], question="time", keep_traces=True).results[0]
        expected.append(result.trace.own["next_expected"][:61])
    assert np.array_equal(*expected, equal_nan=True) and not np.isnan(expected[0]).all()


def test_forgetting_an_action_leaves_nothing_of_its_pauses():
    for predictor in Mixer(), Median():
        for number, action in enumerate(["open", "secret"] * 5 + ["open"]):
            predictor.learn(action, time=number * 100 + 90 * (action == "open"))
        assert predictor.predict_time().next.seconds == 10
        predictor.forget_actions(["secret"])
        cells = predictor._saved().arrays["time.pauses.cells"]
        assert len(np.unique(cells >> 15)) == 2  # any action, and "open"


def test_odd_times_give_no_odd_answers():
    predictor = Mixer()
    for time in [0, 5, None, 1e308, -1e308, math.nan, 3, 2, 2, 9]:
        predictor.learn("tick", time=time)
        answer = predictor.clone().predict_time().next
        assert answer is None or 0 <= answer.low <= answer.seconds <= answer.high < math.inf
    assert Mixer.from_saved(predictor._saved(), "it").predict_time().next == answer is not None


class Hourly:
    answer = (HOUR, 0, 2 * HOUR), 3 * HOUR

    def learn(self, action):
        pass

    def predict(self):
        return None

    def predict_time(self):
        return self.answer


def test_a_plug_in_answers_in_its_own_way(written, monkeypatch):
    rows = claims(20)
    (result,) = evaluate(read(written(rows)), [Hourly], question="time", protocol="cases").results
    times = np.reshape([datetime.fromisoformat(row["time"]).timestamp() for row in rows], (-1, 3))
    gaps = np.diff(times, append=times[:, -1:])
    assert result.headline == pytest.approx(abs(gaps - HOUR).mean())
    assert result.metrics.next_time_coverage == pytest.approx((gaps <= 2 * HOUR).mean())
    remaining = times[:, -1:] - times[:, :-1]
    assert result.metrics.remaining_time_error == pytest.approx(abs(remaining - 3 * HOUR).mean())
    monkeypatch.setattr(Hourly, "answer", 5)
    assert adapt(Hourly)().predict_time() == ((5, 5, 5), None)
    for wrong in "soon", -1, math.nan, (1, 2, 3), [], {"next": 1}:
        monkeypatch.setattr(Hourly, "answer", wrong)
        with pytest.raises(PredictorError, match="predict_time returned"):
            adapt(Hourly)().predict_time()


def test_what_cannot_be_asked_is_refused_clearly():
    team = read_log("team")
    with pytest.raises(InputError, match="FxL has no sense of time"):
        FxL().predict_time()
    with pytest.raises(InputError, match="FxL has no sense of time"):
        evaluate(team, ["fxl"], question="time")
    mixed = evaluate(team, ["fxl", "median"], question="time", first=20)
    assert [each.label for each in (*mixed.results, *mixed.failures)] == ["Median", "FxL"]
    with pytest.raises(InputError, match="has no times"):
        evaluate(read_log("editor"), question="time")
    with pytest.raises(InputError, match="asked early"):
        evaluate(team, question="time", ask="late")


def test_the_commands_write_errors_in_a_unit_that_suits_the_log(written, tmp_path):
    options = written(claims(40)), "--question", "time", "--protocol", "cases"
    results = json.loads(run("evaluate", *options, "--json").stdout)["results"]
    hours = f"{results[1]['next_time_error'] / HOUR:.2f} h"
    files = "--report", tmp_path / "report.html", "--events", tmp_path / "events.csv"
    assert re.search(rf"Median +{hours} +\d\.\d\d ", run("evaluate", *options, *files).stdout)
    assert hours in (tmp_path / "report.html").read_text("utf-8")
    assert "nan" not in (tmp_path / "events.csv").read_text("utf-8")
    assert re.search(r"\d+\.\d\d h", run("tune", *options, "-p", "median").stdout)
    verdict = run("compare", "team", "--question", "time").stdout
    assert re.search(r"(by|of) \d+\.\d+ (m?s|min) ", verdict)


def test_a_changed_array_of_times_is_refused_or_gives_a_sane_answer(on_new_claims):
    training, rows, _ = on_new_claims
    verdicts = set()
    for predictor in Mixer().fit(training), Median().learn_log(training):
        give(predictor.observe, rows[0])
        saved = predictor._saved()
        for name, array in (each for each in saved.arrays.items() if each[0].startswith("time.")):
            values = (np.nan, -1.0, 1e4) if array.dtype.kind == "f" else (-2, 0, 7, 2 * 10**9)
            for mutant in array.reshape(-1)[1:], *(np.full(array.shape, each) for each in values):
                changed = replace(saved, arrays=saved.arrays | {name: mutant})
                try:
                    loaded = type(predictor).from_saved(changed, "it")
                except InputError:
                    verdicts.add("refused")
                    continue
                verdicts.add("answered")
                for each in filter(None, loaded.predict_time(session=rows[0]["case"])):
                    assert all(0 <= value < math.inf for value in each), name
    assert verdicts == {"refused", "answered"}


def test_the_best_coverage_is_that_nearest_to_80_percent():
    coverage = next(each for each in TIME.figures if each.key == "next_time_coverage")
    assert max([0.7, 0.81, 0.9, None], key=coverage.merit) == 0.81
