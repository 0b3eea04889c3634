"""Mixer puts command lines together, and what is scored is what `complete` does."""

import random
from dataclasses import replace

import numpy as np
import pytest

from spa_core import Frecency, InputError, Mixer, learn_base, load, read_log
from spa_core.logs.event import Event
from spa_core.predictors.composer import composer
from spa_core.predictors.event import ASK, EVENT, LEARN, OBSERVE, Names
from spa_core.predictors.keystrokes import way_through
from spa_core.predictors.model import NO_LISTS
from spa_core.predictors.structures.candidates import TYPED_OUTCOME
from spa_core.predictors.structures.lines import typed_form

ODD = ["", " ", "ls  -l ", "é 日本 \ud800", "x" * 300, "echo " + "ab " * 120, "a <secret-1> b"]


@pytest.fixture(scope="module", autouse=True)
def compiled():
    for program in Mixer().program, Mixer.algorithm.composer:
        program.compile()


def synthetic_lines(count, seed=0):
    chance, lines = random.Random(seed), []
    while len(lines) < count:
        name = "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(3, 7)))
        lines += chance.choice(
            [
                [f"mkdir {name}", f"cd {name}", "ls"],
                [f"vi {name}.c", f"cc {name}.c"],
                [f"diff {name}.txt {name}.bak", "git status"],
            ]
        )
    return lines


def synthetic_events(count, seed=0):
    chance = random.Random(seed)
    lines = [chance.choice(ODD) if chance.random() < 0.1 else x for x in synthetic_lines(count)]
    return [
        Event(line, chance.choice("ab"), session=str(place // 7 % 3))
        for place, line in enumerate(["ls", "pwd", "ls", *lines])
    ]


def taught(lines, **params):
    mixer = Mixer(**params)
    for line in lines:
        mixer.learn(line)
    return mixer


def numbered(events, learned):
    names, slots, rows = Names(), {}, []
    for place, event in enumerate(events):
        opens = event.session not in slots
        row = names.numbered(event, slots.setdefault(event.session, len(slots)), opens)
        rows.append((*row[:-1], LEARN if place < learned else OBSERVE))
    return np.array(rows, EVENT), names


def typed_outcomes(model, events, names):
    outcomes = np.zeros(len(events), TYPED_OUTCOME)
    model.run_typed(events, names, outcomes, NO_LISTS)
    return outcomes


def scored_keys(model, events, unscored, learned):
    rows, names = numbered(events, learned)
    model.run(rows[:unscored], names)
    outcomes = typed_outcomes(model, rows[unscored:], names)
    lengths = [len(typed_form(each.action)) for each in events[unscored:]]
    assert outcomes["characters"].tolist() == lengths
    return outcomes["keys"].tolist()


def looped_keys(mixer, events, unscored, learned, reopen=lambda mixer: mixer):
    keys = []
    for place, (line, state, _, _, session, *_) in enumerate(events):
        if place % 37 == 20:
            mixer = reopen(mixer)
        if place >= unscored:

            def suggest(typed, mixer=mixer, state=state, session=session):
                shown = mixer.complete(typed, state=state, session=session)
                assert shown is None or (shown.startswith(typed) and shown != typed)
                return shown

            keys.append(len(way_through(typed_form(line), suggest)))
        (mixer.learn if place < learned else mixer.observe)(line, state=state, session=session)
    return keys


@pytest.mark.parametrize(
    ("last", "typed", "expected"),
    [
        ("mkdir reports", "", "cd reports"),
        ("vi parser.c", "", "cc parser.c"),
        ("vi parser.c", "wc p", "wc parser.c"),
        ("ls", "diff notes.txt notes", "diff notes.txt notes.bak"),
    ],
)
def test_it_offers_a_line_that_never_came(last, typed, expected):
    assert taught([*synthetic_lines(150), last]).complete(typed) == expected


def test_it_reuses_a_name_before_it_has_seen_that_done():
    assert taught(["ls", "mkdir reports"]).complete("cd r") == "cd reports"


@pytest.mark.parametrize("typed", ["wc -l ", "echo a a ", "cd a/b/a/b", "x y z x y"])
def test_it_does_not_repeat_itself(typed):
    shown = taught(["ls", "vi a.c"]).complete(typed) or typed
    assert len(shown) < len(typed) + 12
    assert shown.count("-l") <= 1


def test_each_session_is_continued_from_its_own_lines_even_when_frozen():
    mixer = taught(synthetic_lines(150))
    mixer.observe("mkdir first", session=1)
    mixer.observe("mkdir second", session=2)
    assert [mixer.complete("c", session=each) for each in (1, 2)] == ["cd first", "cd second"]
    mixer.end_session(1)
    assert "first" not in (mixer.complete("cd fir", session=1) or "")


def test_it_explains_each_piece():
    mixer = taught([*synthetic_lines(150), "vi parser.c"])
    line, probability, evidence = mixer.explain_completion("")
    assert line == mixer.complete("") == "cc parser.c"
    assert [term.source.split("”")[0] for term in evidence] == ["“cc", "“parser", "“.c"]
    assert "last line" in evidence[1].source
    assert 0.3 < probability == pytest.approx(sum(term.share for term in evidence))
    assert taught(["open", "save"]).explain_completion("o") is None


@pytest.mark.parametrize(("unscored", "learned"), [(0, 999), (60, 90)])
def test_a_loop_gives_the_scored_keys_across_files_and_copies(unscored, learned, tmp_path):
    def reopen(mixer):
        mixer.save(tmp_path / "mixer")
        return load(tmp_path / "mixer").clone()

    events = synthetic_events(130)
    scored = scored_keys(Mixer().new_model(), events, unscored, learned)
    assert looped_keys(Mixer(), events, unscored, learned, reopen) == scored


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    rows = [f"{user},{line}" for user in "abc" for line in [*synthetic_lines(40), "make all"]]
    path = tmp_path_factory.mktemp("base") / "log.csv"
    path.write_text("\n".join(["user,action", *rows]))
    return learn_base(read_log(path, words="all"), min_users=2)


@pytest.mark.parametrize("kind", ["mixer", "on a base", "without a composer"])
def test_an_event_that_is_only_asked_about_is_typed_and_leaves_no_mark(kind, base):
    new = {"mixer": Mixer, "on a base": base.new_user, "without a composer": Frecency}[kind]
    events, names = numbered(synthetic_events(200), learned=180)
    # Before each event, ask about a later one, whose action may be new, and then about itself.
    asking = np.stack([np.roll(events, -5), events, events], axis=1)
    asking["mode"][:, :2] = ASK
    plain, asked = new().new_model(), new().new_model()

    expected = typed_outcomes(plain, events, names)
    later, itself, real = typed_outcomes(asked, asking.reshape(-1), names).reshape(-1, 3).T

    assert itself.tolist() == real.tolist() == expected.tolist()
    assert later["characters"].tolist() == np.roll(expected["characters"], -5).tolist()
    assert 0 < later["keys"].sum() < later["characters"].sum()
    np.testing.assert_equal(asked.save(range(3), names), plain.save(range(3), names))


def test_a_loop_on_a_base_gives_the_scored_keys_too(base, tmp_path):
    def reopen(mixer):
        mixer.save(tmp_path / "mixer")
        return load(tmp_path / "mixer", base=base)

    events = [Event(line) for line in ["vi x.c", *synthetic_lines(60, seed=1), "make all"]]
    scored = scored_keys(base.new_user().new_model(), events, 1, 999)
    assert looped_keys(base.new_user(), events, 1, 999, reopen) == scored
    assert scored[-1] < 5


def test_it_forgets_at_the_same_points_whenever_it_is_asked(monkeypatch):
    monkeypatch.setattr(composer, "MOST_QUEUED", 500)
    lines = ["tar xf oldest.tar", *synthetic_lines(3000)]
    unasked, asked = taught(lines, memory=1), Mixer(memory=1)
    for place, line in enumerate(lines):
        asked.learn(line)
        if place % 50 == 0:
            asked.complete(f"unheard{place} of")
    assert asked.saved_bytes() == unasked.saved_bytes()
    assert len(asked._saved().arrays["composing.followers.name"]) < 10_000
    assert asked.complete("tar xf ol") == "tar xf oldest.tar"


def test_interpreted_and_compiled_agree():
    events = [Event(line) for line in ["a b", *synthetic_lines(12)]]
    interpreted = Mixer().new_model()
    interpreted.interpret()
    assert scored_keys(interpreted, events, 1, 99) == scored_keys(
        Mixer().new_model(), events, 1, 99
    )


def test_the_coming_line_is_not_known():
    lines = [*synthetic_lines(60), "qzjxv", "qzjxv"]
    first, again = scored_keys(Mixer().new_model(), list(map(Event, lines)), len(lines) - 2, 999)
    assert first == 5 > again


def test_nothing_comes_of_masks_or_cut_text():
    mixer = Mixer()
    for _ in range(20):
        mixer.learn("login -p <secret-1> example")
        mixer.learn("ssh host", text="ssh host hunter2")
    for typed in "", "l", "login -p ", "login -p <", "echo s", "echo <secret-2> ", "ssh host h":
        added = (mixer.complete(typed) or "")[len(typed) :]
        assert not any(each in added for each in ("ecret", "example", "unter"))


def test_a_very_long_line_is_offered_whole():
    line = "echo " + "word " * 20_000
    events = [Event(each) for each in ["a b", line, line, line, line + "more"]]
    assert scored_keys(Mixer().new_model(), events, 3, 99)[0] == 1


@pytest.mark.parametrize("actions", [["open", "save"], ["Send Invoice", "Close Case"]])
def test_other_actions_than_command_lines_cost_nothing(actions):
    assert not any(name.startswith("composing") for name in taught(actions * 3)._saved().arrays)


def test_learning_alone_runs_none_of_its_kernels(monkeypatch):
    monkeypatch.setattr(composer, "PROGRAM", None)
    assert taught([*synthetic_lines(60), "ls"]).predict()


def test_a_file_gives_the_order_of_only_the_latest_lines():
    arrays = taught(synthetic_lines(640))._saved().arrays
    for name in "followers", "names":
        assert len(set(arrays[f"composing.{name}.clock"])) < 80


def test_a_damaged_file_is_refused_or_harmless():
    saved, chance, refused = taught(synthetic_lines(30))._saved(), random.Random(0), 0
    for name in [each for each in saved.arrays if each.startswith("composing")]:
        for value in -1, 0, 1, 17, 2**31 - 1:
            array = saved.arrays[name].astype(np.result_type(saved.arrays[name], np.int64))
            array.flat[chance.randrange(array.size)] = value
            try:
                mixer = Mixer.from_saved(replace(saved, arrays=saved.arrays | {name: array}), "It")
            except InputError:
                refused += 1
                continue
            mixer.learn("vi a.c")
            assert (mixer.complete("c") or "c").startswith("c")
    assert refused > 15
