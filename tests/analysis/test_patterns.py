import csv
import io
import json
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from spa_core import (
    InputError,
    evaluate,
    find_patterns,
    generate,
    log_from_sessions,
    read_log,
    save_report,
)
from spa_core.analysis.patterns import examples_of
from spa_core.analysis.patterns.candidates import _sorted
from spa_core.analysis.patterns.halves import START
from spa_core.analysis.patterns.wording import legend, sections
from tests.cli import spa_tui
from tui.folding import folded

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FILLER = [f"f{number}" for number in range(30)]


def mixed(pieces, count, seed=0, filler=FILLER):
    """Pieces in random order, with some random actions after each."""
    chance, actions = random.Random(seed), []
    for _ in range(count):
        actions += [*chance.choice(pieces), *chance.choices(filler, k=chance.randint(1, 4))]
    return actions


def of_users(tmp_path, rows):
    path = tmp_path / "log.csv"
    path.write_text("user,session,action\n" + "".join(",".join(row) + "\n" for row in rows))
    return read_log(path)


def found_in(*sessions, **options):
    return find_patterns(log_from_sessions(list(sessions)), **options)


def stated(found):
    return {(*rule.after, rule.action): rule for rule in found.rules}


def test_figures_are_those_of_a_naive_count():
    log = read_log("team")
    found = find_patterns(log)
    bounds, names = log.session_bounds.tolist(), [log.actions[each] for each in log.action]
    sessions = [(START, *names[a:b]) for a, b in pairwise(bounds)]
    events = [(own[max(at - 6, 0) : at], own[at]) for own in sessions for at in range(1, len(own))]
    followers = {}
    for before, action in events:
        for start in range(len(before)):
            followers.setdefault(before[start:], Counter())[action] += 1
    guesses = {rule.after: rule.action for rule in found.rules} | {(): found.commonest_action}

    def guess(before):
        return next(guesses[before[n:]] for n in range(len(before) + 1) if before[n:] in guesses)

    assert len(found.rules) > 20 and max(len(rule.after) for rule in found.rules) > 1
    assert found.commonest_action == Counter(names).most_common(1)[0][0]
    for rule in found.rules:
        came = followers[rule.after]
        assert (rule.count, rule.confidence) == (came.total(), came[rule.action] / came.total())
        assert rule.gain == came[rule.action] - came[guess(rule.after[1:])]
        assert all(share == came[name] / rule.count for name, share in rule.runners_up.items())
        assert [names[at] for at in examples_of(rule, log)] == [rule.action] * came[rule.action]
    gains = [rule.gain for rule in found.rules]
    assert gains == sorted(gains, reverse=True)
    right = sum(guess(before) == action for before, action in events)
    assert sum(gains) == right - names.count(found.commonest_action)
    covered = [(b, a) for b, a in events if any(b[n:] in guesses for n in range(len(b)))]
    assert (found.covered, found.right) == (len(covered), sum(guess(b) == a for b, a in covered))
    assert found.routines
    for routine in found.routines:
        wanted = "".join(f"<{each}>" for each in routine.actions)
        texts = ("".join(f"<{each}>" for each in own) for own in sessions)
        assert routine.count == sum(text.count(wanted) for text in texts)


@pytest.mark.parametrize("alphabet", [1, 2, 6, 50, 5000])
@pytest.mark.parametrize("skew", [0, 1.2])
def test_noise_gives_nothing(alphabet, skew):
    weights = np.arange(1.0, alphabet + 1) ** -skew
    for seed in range(6):
        drawn = np.random.default_rng(seed).choice(alphabet, 4000, p=weights / weights.sum())
        found = found_in(*drawn.astype(str).reshape(-1, [4000, 8][seed % 2]).tolist())
        assert (found.rules, found.routines) == ([], [])


def test_users_who_only_differ_give_nothing(tmp_path):
    chance = random.Random(0)
    rows = [
        (user, "1", user + chance.choices("abc", [8, 1, 1])[0])
        for user in "uvw"
        for _ in range(900)
    ]
    found = find_patterns(of_users(tmp_path, rows))
    assert (found.rules, found.routines) == ([], [])


@pytest.mark.parametrize("seed", range(5))
def test_a_first_order_chain_gives_no_longer_rule(seed):
    chance, actions = random.Random(seed), [0]
    for _ in range(8000):
        actions.append((actions[-1] + chance.choices([1, 2, 3], [6, 3, 1])[0]) % 6)
    rules = found_in(list(map(str, actions))).rules
    assert [len(rule.after) for rule in rules] == [1] * 6


def test_a_longer_rule_is_credited_with_what_it_adds():
    actions = mixed(["bc", "bc", "bc", "abd"], 800, filler=FILLER[:3])
    rules, text = stated(found_in(actions)), "".join(actions)
    assert rules["b", "c"].gain == text.count("bc")
    assert rules["a", "b", "d"].gain == text.count("abd")


def test_a_rule_that_owes_everything_to_a_longer_one_gives_way():
    rules = stated(found_in(mixed(["abc", "b"], 800, filler=FILLER)))
    assert ("b", "c") not in rules and rules["a", "b", "c"].confidence == 1


def test_two_rules_that_only_the_action_before_tells_apart_both_count():
    actions = mixed(["abc", "xbd"], 800)
    rules, text = stated(found_in(actions)), "".join(actions)
    assert [rules[tuple(each)].gain for each in ("abc", "xbd")] == [*map(text.count, "cd")]


def test_a_least_confidence_gives_the_credit_to_the_surer_rule():
    actions = mixed(["abc", "bc", "bd", "be", "bc"], 1500, filler=FILLER[:5])
    assert stated(found_in(actions))["a", "b", "c"].gain == 0
    sure = stated(found_in(actions, min_confidence=0.8))
    assert ("b", "c") not in sure and sure["a", "b", "c"].gain == "".join(actions).count("abc")
    with pytest.raises(InputError, match="from 0 to 1"):
        found_in(actions, min_confidence=80)


@pytest.mark.parametrize("halves", [("abcd", "x"), ("x", "abcd")])
def test_what_holds_in_only_one_half_is_left_out(halves):
    filler = [*FILLER, *"abcd"]
    first, second = (mixed([piece], 900, filler=filler)[:3000] for piece in halves)
    found = found_in(first + second)
    assert not [each for each in [*found.rules, *found.routines] if "b" in each.actions]


@pytest.mark.parametrize(
    "planted",
    [["abcdefghijklmnopqrst"], ["abcdef", "abcghi", "xyz"], ["ababc", "xxxyz"], ["pqabc", "rsabc"]],
)
def test_planted_routines_are_found_whole_and_once(planted):
    actions = mixed(planted, 500, filler=[*FILLER, *"abcx"])
    assert sorted("".join(each.actions) for each in found_in(actions).routines) == sorted(planted)


@pytest.mark.parametrize(
    ("alphabet", "length", "noise"), [(500, 40, 0.03), (20, 5, 0.1), (5, 12, 0)]
)
def test_slips_and_shared_actions_do_not_break_routines_up(alphabet, length, noise):
    log = generate(length=20_000, alphabet=alphabet, repeat_length=length, noise=noise, routines=8)
    assert [len(each.actions) for each in find_patterns(log).routines] == [length] * 8


def test_a_cycle_is_one_routine_and_a_loop_is_not_unrolled():
    assert [each.actions for each in found_in(list("abcde") * 100).routines] == [tuple("abcde")]
    loops = ["pqr" + "ab" * rounds for rounds in np.random.default_rng(0).geometric(0.2, 200)]
    best = found_in(mixed(loops, 600)).routines[0]
    assert "".join(best.actions).startswith("pqrab") and best.count > 400


def test_no_context_crosses_sessions_that_overlap(tmp_path):
    # In the file y always follows x, but in another session.
    chance, rows = random.Random(0), []
    for number in range(2000):
        drawn = chance.choice("abcd")
        rows += [("u", f"one{number // 50}", drawn), ("u", f"two{number // 50}", drawn.upper())]
    rules = find_patterns(of_users(tmp_path, rows)).rules
    assert all(len({each.isupper() for each in rule.actions}) == 1 for rule in rules)


def test_short_visits_have_a_start_and_nothing_follows_their_end(tmp_path):
    chance = random.Random(0)
    visits = [["home", *chance.choices("abc", k=4), "pay"] for _ in range(200)]
    rows = [(f"u{user}", "1", action) for user, own in enumerate(visits) for action in own]
    rules = find_patterns(of_users(tmp_path, rows)).rules
    assert rules[0][:4] == ((START,), "home", 200, 1.0) and rules[0].at_start
    assert rules[0].users == 200 and not [rule for rule in rules if "pay" in rule.after]


def test_one_heavy_user_is_marked_and_repeats_stand_apart(tmp_path):
    rows = [("heavy", "1", action) for action in mixed(["xy", "rrrrr"], 900)]
    rows += [(user, "1", action) for user in "uvw" for action in mixed(["ab"], 80)]
    rules, _, repeats = shown = sections(find_patterns(of_users(tmp_path, rows)), 5)
    users = {" ".join(row.parts): row.figures[-1] for row in rules.rows}
    assert (users["x → y"], users["a → b"]) == ("*1", "3") and "one user" in legend(shown)
    assert repeats.rows[0].parts == ["r", "→ r"] and "r → r" not in users


@pytest.mark.parametrize("sessions", [[["a"]], [["a"], ["b"]], [list(map(str, range(500)))]])
def test_logs_with_nothing_to_find(sessions):
    assert found_in(*sessions).as_dict()["rules"] == []


def test_keys_too_large_to_pack_are_sorted_alike():
    keys = np.array([3, 1, 3, 0])
    assert _sorted(keys << 60)[1].tolist() == _sorted(keys)[1].tolist() == [3, 1, 0, 2]


def test_the_command_gives_the_same_in_every_form():
    found = find_patterns(read_log("editor"), 0.8)
    command = "patterns", "editor", "--min-confidence", "80%"
    as_json = json.loads(spa_tui(*command, "--json").stdout)
    assert as_json == found.as_dict() and as_json["rules"][0]["after"] == [*found.rules[0].after]
    rows = list(csv.DictReader(io.StringIO(spa_tui(*command, "--csv").stdout)))
    assert [int(row["count"]) for row in rows] == [x.count for x in found.rules + found.routines]
    text = spa_tui(*command, "--top", "1").stdout
    assert f"→ {found.rules[0].action} " in text and text.count("→") == 2
    assert "after → comes" in spa_tui("inspect", "editor").stdout
    assert json.loads(spa_tui("inspect", "editor", "--json").stdout)["patterns"]["routines"]


def test_the_report_opens_with_patterns_as_text(tmp_path):
    log = log_from_sessions([mixed([["<b>", "=1+1", "end"]], 200)])
    save_report(tmp_path / "a.html", evaluate(log, ["frequent"]), [], "")
    head = (tmp_path / "a.html").read_text("utf-8").partition("<h2>Leaderboard")[0]
    assert "<span>&lt;b&gt;</span> <span>→ =1+1</span>" in head and "<b>" not in head


def test_names_are_folded_and_never_lost():
    parts = ["日本語の名前", "› " + "x" * 30, "→ a\x1b"]
    lines = folded(parts, 14)
    assert "".join(lines).replace(" ", "") == "日本語の名前›" + "x" * 30 + "→a␛"
    assert lines[0] == parts[0] and max(map(len, lines)) <= 14


def test_a_rule_says_how_often_the_session_ends_instead():
    played = [["admit", "release"], ["admit", "release"], ["admit", "release", "return", "x"]] * 40
    found = find_patterns(log_from_sessions(played))
    shown = {row.pattern.after: row for row in sections(found, 9)[0].rows}
    rule = shown["release",].pattern
    assert (rule.count, rule.confidence, rule.ends) == (40, 1, 80)
    assert shown["release",].parts[-1] == "(unless it ends: 67%)"
    assert shown["return",].parts == ["return", "→ x"]
