"""Mixer on a base: what it gains, what a base may hold, and its users' files."""

import gc
import gzip
import pickle
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from spa_core import FxL, InputError, Mixer, evaluate, learn_base, load, load_base
from spa_core.logs import ReadOptions, log_from_columns
from spa_core.predictors.algorithms.mixer.base.counting import UserCounts
from spa_core.predictors.algorithms.mixer.online.algorithm import YOUNG
from spa_core.predictors.algorithms.mixer.online.contexts import PERSONAL, WHOLE
from spa_core.predictors.algorithms.mixer.online.history import name_hash
from spa_core.predictors.event import EVENT, LEARN, Names
from spa_core.predictors.saving import BASE, read_file, write_saved
from spa_core.progress import silent

ROUTINES = ["open edit save", "open find close", "build test fix build", "pull merge push"]


def rows_of(user, length=120):
    """Common routines, with an action, a state and a context value of the user's own."""
    chance, rows = random.Random(user), []
    while len(rows) < length:
        for action in chance.choice([*ROUTINES, f"own{user} save"]).split():
            state = chance.choice(["home", f"dir{user}"])
            who = chance.choice(["bot", f"who{user}"])
            time = 1.7e9 + 9 * len(rows) + chance.randrange(8)
            rows.append(
                (f"u{user}", f"s{len(rows) // 50}", f"{action} text{user}", state, time, who)
            )
    return rows[:length]


def as_log(rows, words=1):
    user, session, action, state, time, who = map(list, zip(*rows, strict=True))
    columns = {"user": user, "session": session, "state": state, "time": np.array(time)}
    return log_from_columns(
        action, **columns, context={"who": who}, options=ReadOptions(words=words)
    )


def log_of(users, length=120):
    return as_log([row for user in users for row in rows_of(user, length)])


def play(predictor, rows):
    """What it predicts before each event."""
    predictions = []
    for _, session, line, state, time, who in rows:
        predictions.append(predictor.predict(state=state, session=session))
        action, context = line.split()[0], {"who": who}
        predictor.learn(action, state=state, time=time, session=session, context=context)
    return predictions


@pytest.fixture(scope="module")
def base():
    return learn_base(log_of(range(10)))


def test_a_new_user_is_predicted_from_the_first_action(base):
    user = base.new_user()
    assert user.predict()[0].action == "open"
    user.learn("pull")
    assert user.predict()[0].action == "merge"
    assert [each.action for each in user.predict(among=["merge", "unheard of"])] == ["merge"]
    log = log_of(range(20, 30), 20)
    alone, helped = (evaluate(log, ["mixer"], base=each).results[0] for each in (None, base))
    assert helped.metrics.hit_rate > alone.metrics.hit_rate + 0.2


def test_a_user_who_differs_from_the_base_soon_wins(base):
    user = base.new_user()
    for action in ["pull", "close", "test", "open"] * 15 + ["pull"]:
        user.learn(action)
    assert user.predict()[0].action == "close"
    assert user.predict()[0].probability > 0.8


def test_the_protocol_the_option_and_the_shipped_user_agree(base):
    rows = [(*row[:2], row[2].split()[0], *row[3:]) for row in rows_of(40, YOUNG + 100)]
    shipped = [best[0].probability for best in play(base.new_user(), rows)]
    for how in {"base": base}, {"pretrain": log_of(range(10))}:
        run = evaluate(
            as_log(rows), ["mixer", "fxl"], protocol="new-users", keep_traces=True, **how
        )
        assert run.results[0].trace.confidence.tolist() == shipped


def test_other_predictors_start_from_nothing_beside_it(base):
    log = log_of([30, 31])
    with_base, without = (evaluate(log, ["fxl", "mixer"], base=each) for each in (base, None))
    assert with_base.results[0].metrics == without.results[0].metrics


def test_explanations_tell_the_base_from_the_user(base):
    user = base.new_user()
    user.learn("pull")
    first = user.explain("merge")
    assert all(term.source.startswith(("other users, ", "new users, ")) for term in first.evidence)
    assert sum(term.share for term in first.evidence) == pytest.approx(first.probability)
    for action in ["merge", "push", "pull"] * 9:
        user.learn(action)
    assert {"users, " in term.source for term in user.explain("merge").evidence} == {True, False}


@pytest.mark.parametrize("words", [1, "all"])
def test_a_base_is_the_same_whatever_is_private(words):
    """Byte for byte, weights included: so it holds nothing of rare names, cut text or dates."""

    def learned(secret, shift):
        chance, rows = random.Random(0), []
        for user, session, line, state, time, who in (r for n in range(6) for r in rows_of(n)):
            action = line.split()[0].replace("own", f"run {secret}" if words == "all" else secret)
            line = f"{action} {secret}{chance.randrange(9)}" if words == 1 else action
            hidden = state.replace("dir", secret), time + shift, who.replace("who", secret)
            rows.append((user + secret, session, line, *hidden))
        return learn_base(as_log(rows, words), min_users=3)

    one, other = learned("hunter", 0), learned("swordfish", 12_345_678)
    assert one.id == other.id
    assert one.fingerprints.tolist() == other.fingerprints.tolist()
    assert one.actions == sorted(set(" ".join(ROUTINES).split()))


@pytest.mark.parametrize("seed", range(4))
def test_every_follower_of_a_context_is_shared_by_enough_users(seed):
    chance, min_users = random.Random(seed), 2 + seed
    done = [
        chance.choices("abcdefghijkl", range(1, 13), k=chance.randrange(60) + 1) for _ in range(9)
    ]
    rows = [(f"u{n}", "s", each, "", 0.0, "") for n, own in enumerate(done) for each in own]
    base, checked = learn_base(as_log(rows), min_users=min_users), 0
    assert all(sum(action in own for own in done) >= min_users for action in base.actions)
    for _ in range(60):
        user, before = base.new_user(), chance.choice(done)[:8][-3:]
        for action in before:
            user.observe(action)
        for action in base.actions:
            for term in user.explain(action).evidence:
                context = term.source.partition("users, after ")[2].split(" › ")
                if set(context) <= set("abcdefghijkl"):
                    run, checked = "".join([*context, action]), checked + 1
                    assert sum(run in "".join(own) for own in done) >= min_users
    assert checked > 20


def test_what_too_few_share_is_left_out_however_often_they_do_it():
    def base_with(sharers):
        extra = [
            (f"u{n}", "x", a, "", 2e9, "") for n in range(sharers) for a in ["rare", "fix"] * 99
        ]
        return learn_base(as_log([*extra, *(row for n in range(8) for row in rows_of(n, 30))]))

    assert "rare" not in base_with(4).actions
    assert "rare" in base_with(5).actions


def test_what_enough_share_is_kept_though_each_of_them_went_on_to_other_things():
    def actions_of(user):
        later = [each for n in range(60) for each in ("menu", f"own{user}-{n % 20}")]
        return ["menu", "help"] * 50 + ["menu", "tour"] + ["idle"] * 400 + later * 2

    rows = [(f"u{n}", "s", each, "", 0.0, "") for n in range(5) for each in actions_of(n)]
    assert learn_base(as_log(rows)).actions == ["help", "idle", "menu", "tour"]


def test_a_long_users_shares_are_counted_exactly():
    done, names = random.Random(0).choices(range(3), [1, 2, 6], k=2000), Names(["a", "b", "c"])
    events = np.zeros(len(done), EVENT)
    events["action"], events["mode"] = done, LEARN
    shared = UserCounts([events], names, silent).shared(np.ones(1, bool), 1).arrays
    assert (shared["rows.context"][0], shared["rows.length"][0]) == (PERSONAL, 3)  # "overall"
    assert shared["followers.recent"][:3].tolist() == [
        round(WHOLE * done.count(action) / len(done)) for action in (2, 1, 0)
    ]


def test_a_base_knows_which_column_tells_the_most():
    chance, length = random.Random(0), 400
    hints = chance.choices("abcdef", k=5 * length + 1)
    context = {"hint": hints[1:], "noise": chance.choices("abcdef", k=5 * length)}
    users = [f"u{n // length}" for n in range(5 * length)]
    log = log_from_columns(hints[:-1], user=users, context=context)
    merits = learn_base(log).model.shared.merits
    assert merits[name_hash("hint")] > 10 * abs(merits[name_hash("noise")])


@pytest.mark.parametrize("pause", [0, 1, 60, YOUNG, YOUNG + 9])
def test_a_saved_base_and_user_continue_exactly(base, tmp_path, pause):
    rows, user = rows_of(50, pause + 40), base.new_user(rate=0.2)
    play(user, rows[:pause])
    base.save(tmp_path / "base"), user.save(tmp_path / "user")
    again = load_base(tmp_path / "base")
    assert (again.id, again.users, again.min_users) == (base.id, 10, 5)
    twins = load(tmp_path / "user", base=again), user.clone(), pickle.loads(pickle.dumps(user))
    expected = play(user, rows[pause:])
    assert all(play(twin, rows[pause:]) == expected for twin in twins)


def test_a_users_file_holds_only_their_own_part_and_names_its_base(base, tmp_path):
    user = base.new_user()
    user.learn("pull"), user.predict(), user.save(tmp_path / "user")
    content = gzip.decompress((tmp_path / "user").read_bytes().partition(b"\n")[2])
    assert b"pull" in content
    assert b"merge" not in content
    with pytest.raises(InputError, match=f"added to the base '{base.id}'.*load_base"):
        load(tmp_path / "user")


def test_a_users_learning_survives_a_newer_base(base, tmp_path):
    user = base.new_user()
    for action in ["mine", "save", "also mine"] * 10 + ["mine", "save"]:
        user.learn(action)
    user.save(tmp_path / "user")
    rows = [(f"u{n}", "s", a, "", 0.0, "") for n in range(6) for a in ["aim", "zoom", "save"] * 9]
    newer = learn_base(as_log(rows))
    moved = load(tmp_path / "user", base=newer)
    assert moved.predict()[0].action == "also mine"
    moved.learn("aim")
    assert "zoom" in [each.action for each in moved.predict(5)]
    moved.save(tmp_path / "user")
    assert read_file(tmp_path / "user").base == newer.id


def test_threads_share_a_base_and_never_change_it(base):
    def content():
        counts, kinds = base.model.parts
        return [each.tobytes() for each in (kinds, counts.rows.items, counts.followers.items)]

    before, rows = content(), rows_of(60, YOUNG + 50)
    with ThreadPoolExecutor(4) as threads:
        played = list(threads.map(lambda _: play(base.new_user(), rows), range(4)))
    assert played == [play(base.new_user(), rows)] * 4
    assert content() == before


def test_a_young_user_is_small(base):
    rows = rows_of(70, 500)
    play(base.new_user(), rows)
    tracemalloc.start()
    user = base.new_user()
    play(user, rows)
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert size < 300_000


def test_interpreted_equals_compiled_on_a_base(base):
    rows, compiled = rows_of(80, YOUNG + 30), base.new_user().compile()
    play(compiled, rows[: YOUNG - 10])
    interpreted = compiled.clone()
    interpreted._own_model().inner.interpret()
    assert play(interpreted, rows[YOUNG - 10 :]) == play(compiled, rows[YOUNG - 10 :])


def test_mistakes_are_named(base, tmp_path):
    log, path, plain = log_of(range(3), 10), tmp_path / "base", tmp_path / "plain"
    base.save(path), Mixer().save(plain)
    (tmp_path / "newer").write_bytes(path.read_bytes().replace(b"base 1", b"base 2", 1))
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-30])
    for message, mistake in {
        "FxL cannot be a base: its model would keep": lambda: learn_base(log, "fxl", 2),
        "what 5 users share, but .* has 3": lambda: learn_base(log),
        "1 or more": lambda: learn_base(log, min_users=0),
        "is a base": lambda: load(path),
        "is a predictor, not a base": lambda: load_base(plain),
        "did not start from a base": lambda: load(plain, base=base),
        "newer spa-tui": lambda: load_base(tmp_path / "newer"),
        "damaged": lambda: load_base(tmp_path / "cut"),
        "Add it with -p mixer": lambda: evaluate(log, ["fxl"], base=base),
        "takes no --base": lambda: evaluate(log, base=base, protocol="cases"),
        "no folds": lambda: evaluate(log, base=base, protocol="new-users", folds=3),
        "FxL cannot start": lambda: FxL().on_base(base),
    }.items():
        with pytest.raises(InputError, match=message):
            mistake()


@pytest.mark.filterwarnings("error")
def test_a_changed_array_of_a_base_is_refused_or_safe_to_run(base, tmp_path):
    """Interpreted, an index that is out of bounds raises an error."""
    path, chance, verdicts = tmp_path / "base", np.random.default_rng(0), set()
    base.save(path)
    saved = read_file(path, BASE)
    for name, array in saved.arrays.items():
        mutants, floats = [array.reshape(-1)[1:]], array.dtype.kind == "f"
        for value in (np.nan, -50.0, 0.0, 50.0, 9e3) if floats else (-2, 0, 17, 4095, 2 * 10**9):
            mutants.append(np.where(chance.random(array.shape) < 0.7, value, array * 1.0))
            mutants[-1] = mutants[-1].astype(array.dtype if floats else np.int64)
        for mutant in mutants:
            with path.open("wb") as file:
                write_saved(file, replace(saved, arrays=saved.arrays | {name: mutant}), BASE)
            try:
                user = load_base(path).new_user()
            except InputError:
                verdicts.add("refused")
                continue
            verdicts.add("run")
            user._own_model().inner.interpret()
            assert all(best[0].probability <= 1 for best in play(user, rows_of(0, 3)) if best), name
    assert verdicts == {"refused", "run"}
