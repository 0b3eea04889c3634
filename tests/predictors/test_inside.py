"""What each algorithm says of its own structure, against the history and its predictions."""

from collections import Counter

import pytest

import spa_core
from spa_core import IPAM, LZ78, ONISI, ActiveLeZi, AdaptiveFxL, CPTPlus, FxL, JacobsBlockeel
from spa_core.predictors.built_in import BUILT_IN
from spa_core.predictors.inside import Matches
from tests.generated import as_log, interleaved, sessions

EVENTS = interleaved(sessions(3, 300, 8, states=2))
NOT_A_SUM_OF_ROWS = ("mixer", "cpt-plus", "ranker", "session-knn")


def taught(predictor, actions):
    for action in actions:
        predictor.learn(action)
    return predictor


def values(row):
    return {each.action: each.value for each in row.followers}


def mixture(inside):
    """The prediction that the drawing implies."""
    chances = Counter()
    for part in inside.parts:
        if isinstance(part, Matches):
            for match in part.matches:
                chances[match.followers[0]] += 0.9 / len(part.matches)
        else:
            for row in part.rows:
                for each in row.followers:
                    chances[each.action] += row.share * each.value / row.total
    return {action: chance for action, chance in chances.items() if chance > 1e-9}


@pytest.mark.parametrize("kind", BUILT_IN)
def test_the_inside_adds_up_to_the_prediction_and_leaves_no_mark(kind):
    looked_at, plain = kind().compile(), kind()
    for action, state, session in EVENTS:
        inside = looked_at.inside(state=state, session=session)
        predicted = plain.predict(99, state=state, session=session)
        assert looked_at.predict(99, state=state, session=session) == predicted
        if kind.name not in NOT_A_SUM_OF_ROWS:
            wanted = {action: chance for action, chance in predicted if chance > 1e-9}
            assert mixture(inside) == pytest.approx(wanted)
        for each in looked_at, plain:
            each.learn(action, state=state, session=session)


def test_fxl_shows_each_order_with_its_counts_and_weight():
    (table,) = taught(FxL(k=4), "abcabdxab").inside().parts
    assert [("".join(r.context), values(r), r.figures[0].value) for r in table.rows] == [
        ("xab", {}, 3),
        ("ab", {"c": 1, "d": 1}, 2),
        ("b", {"c": 1, "d": 1}, 1),
    ]
    assert [row.share for row in table.rows] == pytest.approx([0, 2 / 3, 1 / 3])


def test_adaptive_fxl_shows_each_orders_record():
    # Order 1 could predict after a, b, a and c, and was wrong only about the c after a.
    (table,) = taught(AdaptiveFxL(k=2), "abab" + "acc").inside().parts
    assert [figure.value for figure in table.rows[0].figures] == pytest.approx([2 / 3, 2 / 3])


def test_active_lezi_shows_the_papers_trie_and_escapes():
    (trie,) = taught(ActiveLeZi(), "aaababbbbbaabccddcbaaaa").inside().parts
    assert [(list(row.counts), values(row), row.escape) for row in trie.rows] == [
        ([10, 5], {"a": 2, "b": 1}, pytest.approx(2 / 5)),
        ([10], {"a": 5, "b": 3}, pytest.approx(2 / 10)),
        ([], {"a": 10, "b": 8, "c": 3, "d": 2}, None),
    ]


def test_lz78_shows_its_phrase_and_falls_back_to_the_root():
    (trie,) = taught(LZ78(), "ababa").inside().parts
    assert [(row.context, values(row), row.share) for row in trie.rows] == [
        ((), {"a": 3, "b": 1}, 0),
        (("a",), {"b": 1}, 1),
    ]
    root, leaf = taught(LZ78(), "abb").inside().parts[0].rows
    assert (root.share, leaf.escape) == (1, 1)


def test_onisi_lines_its_matches_up_and_shows_where_each_stops():
    part, _ = taught(ONISI(k=2), "xabcybdzab").inside().parts
    assert [(match.label, match.lead, match.followers) for match in part.matches] == [
        ("7 ago", [("x", False), ("a", True), ("b", True)], ["c"]),
        ("4 ago", [("y", False), ("b", True)], ["d"]),
    ]


def test_onisi_names_the_state_when_only_that_differs():
    predictor = ONISI()
    for action, state in ["a1", "b0", "c0", "a2", "b0"]:
        predictor.learn(action, state=state)
    (match,) = predictor.inside(state="0").parts[0].matches
    assert match.lead == [("a in 1", False), ("b", True)]


def test_cpt_plus_shows_sequences_that_hold_the_target_in_any_order():
    predictor = taught(CPTPlus(window=2), "abcd")
    predictor.start_session()
    (match,) = taught(predictor, "ba").inside().parts[0].matches
    assert match.lead == [("(start)", False), ("a", True), ("b", True)]
    assert match.followers == ["c", "d"]


def test_mixer_shows_the_base_beside_the_user_most_trusted_first():
    base = spa_core.learn_base(as_log(*[sessions(1, 150, 6)] * 5), "mixer")
    own, shared = taught(base.new_user(), ["a0", "a1", "a0"]).inside().parts
    assert own.title.startswith("this user's") and shared.title.startswith("the base's")
    assert sum(row.share for row in [*own.rows, *shared.rows]) == pytest.approx(1)
    assert values(next(row for row in own.rows if row.source == "after a0")) == {"a1": 1}
    trust = [row.figures[0].value for row in shared.rows]
    assert len(trust) > 2 and trust == sorted(trust, reverse=True)


@pytest.mark.parametrize("alphabet", [6, 300])  # wide rows are written only when needed
def test_ipam_credits_a_context_only_with_what_has_followed_it(alphabet, tmp_path):
    actions = [action for session in sessions(2, 400, alphabet, noise=0.8) for action, _ in session]
    predictor, followed, copied = IPAM().compile(), set(), 0
    for turn, (last, action) in enumerate(zip(["(start)", *actions], actions, strict=False)):
        if turn == 200:
            predictor.save(tmp_path / "model")
            predictor = spa_core.load(tmp_path / "model")
        for each, _ in predictor.predict(5):
            (term,) = predictor.explain(each).evidence
            has_followed = (last, each) in followed
            whence = "after" if has_followed else "the default row: never after"
            assert term.source == f"{whence} {last}"
            copied += not has_followed
        predictor.learn(action)
        followed.add((last, action))
    assert copied > 20


def test_jacobs_blockeel_explains_alike_premises_together():
    predictor = taught(JacobsBlockeel(), "abcdefghijklm" * 30)
    assert len(predictor.inside().parts[0].rows) == 12
    _, probability, terms = predictor.explain("a")
    assert [term.source for term in terms] == ["after l › m, and 10 longer premises", "after m"]
    assert sum(term.share for term in terms) == pytest.approx(probability)


@pytest.mark.parametrize(("state", "source"), [(None, "overall"), ("form", "in form")])
def test_onisi_speaks_of_a_state_only_if_there_is_one(state, source):
    predictor = ONISI()
    predictor.learn("type", state=state)
    assert [term.source for term in predictor.explain("type", state=state).evidence] == [source]


def test_mixer_names_the_word_that_a_context_goes_by_and_no_first_word_of_a_single_one():
    played = ["View.Solution Explorer", "Edit.Copy", "Edit.Paste"] * 20
    (table,) = taught(spa_core.Mixer(), played).inside().parts
    sources = [row.source for row in table.rows]
    assert "since an action that ends in “Explorer”" in sources
    assert not any("first word" in each for each in sources)
