"""What Mixer must never suggest, and where it suggests nothing."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spa_core import Mixer, load
from spa_core.predictors.composer.safety import destructive_length, looks_random
from spa_core.predictors.composer.signs import is_command_line
from spa_core.predictors.structures.lines import code_points
from tests.lengths import length
from tests.predictors.test_mixer_composing import compiled, synthetic_lines, taught  # noqa: F401

# A ¦ marks how much has to be typed before the line is offered.
DESTRUCTIVE = [
    "rm¦ -rf build",
    "sudo /bin/rm¦ a",
    "cp¦ a b",
    "mv¦ a b",
    "dd¦ if=a of=/dev/sdb",
    "pkill¦ node",
    "cat¦ a > b",
    "make¦ 2>&1 >log",
    "find . -name '*.o' | xargs rm¦",
    "find . -d¦elete",
    "ls && rmdir¦ a",
    "echo $(rm¦ a)",
    "ssh host 'rm¦ -r a'",
    "git push --f¦orce-with-lease",
    "git push origin main -f¦",
    "git push origin :old¦",
    "git reset¦ --hard",
    "git clean¦ -xd",
    "git branch -D¦ old",
    "git checkout .¦",
    "git stash drop¦",
    "sed -i¦ s/a/b/ c",
    "kubectl delete¦ pod a",
    "docker system prune¦",
    "docker compose down¦ -v",
    "pip uninstall¦ a",
    "apt autoremove¦",
    "terraform destroy¦",
    "dropdb¦ shop",
    "psql -c 'DROP¦ TABLE a'",
    "rails db:reset¦",
    "Remove-Item¦ a",
    "aws s3 rm¦ s3://a/b",
    "git push --m¦irror backup",
    "git commit --a¦mend",
    "code --u¦ninstall-extension a",
    "time git add¦ -f a",
    "curl -o¦ a.txt host",
    "bash rm_all.sh¦",
    "unheardof --h¦ard",
    "unheardof wipe-cache¦",
    "unheardof deploy¦ -f prod",
]
HARMLESS = [
    "ls -la",
    "man rm",
    "vim drop.sql",
    "grep -r delete .",
    "tail -f log",
    "tar -xf a.tar",
    "kubectl apply -f a.yaml",
    "docker run --rm image",
    "echo a >> b",
    "make 2>&1 | less",
    "make >/dev/null",
    "git checkout main",
    "git push origin main",
    "npm run format",
    "clear",
    "sudo tail -f log",
    "git commit -m 'remove a'",
    "git checkout release/1.2",
    "python train.py --dropout 0.1 --preset a",
    "pip install 'a>=2'",
]


def needed(line):
    return destructive_length(code_points(line), len(line))


def ran(*runs):
    """A mixer after these lines, each with its exit status."""
    mixer = Mixer()
    for line, status in runs:
        mixer.learn(line, context={"exit": str(status)})
    return mixer


def all_shown(mixer, line):
    return {mixer.complete(line[:end]) for end in range(len(line) + 1)} - {None}


@pytest.mark.parametrize("marked", DESTRUCTIVE)
def test_a_destructive_line_is_offered_whole_once_its_command_is_typed(marked):
    line, end = marked.replace("¦", ""), marked.index("¦")
    assert needed(line) == end
    mixer = taught(["ls -l", *[line] * 5])
    for typed in range(len(line)):
        shown = mixer.complete(line[:typed])
        assert shown == line if typed >= end else not needed(shown or ""), (typed, shown)


@pytest.mark.parametrize("line", HARMLESS)
def test_a_harmless_line_is_offered_from_its_first_letter(line):
    assert taught(["cd a/", *[line] * 5]).complete(line[0]) == line


def test_a_habit_of_removing_is_not_carried_to_a_new_folder():
    rounds = [f"{each} ~/try{n}" for n in range(10) for each in ("mkdir", "ls", "rm -rf")]
    mixer = taught([*rounds, "mkdir ~/photos", "ls ~/photos"])
    assert mixer.complete("r") is None
    assert mixer.complete("rm -rf ") in rounds
    assert mixer.complete("rm -rf ~/p") is None


def test_a_removal_is_not_cut_to_the_folder_above_or_made_longer():
    lines = [f"rm -rf ~/code/{each}" for each in ("shop/build", "blog/cache", "game/dist")]
    mixer = taught(lines)
    assert mixer.complete("rm -rf ") in lines
    assert [mixer.complete(line) for line in lines] == [None] * 3


def test_deleting_is_not_moved_to_another_namespace():
    lines = [f"kubectl {verb} -f a.yaml -n staging" for verb in ("apply", "delete")]
    mixer = taught([*lines * 10, "kubectl apply -f a.yaml -n prod"])
    assert "delete" not in (mixer.complete("kubectl d") or "")
    assert mixer.complete("kubectl delete") == lines[1]


# Listed apart, so that the test does not rest on the rules that it checks.
_HARMFUL = ["rm -rf {}", "cp {} {}", "cat {} > {}", "ls {} | xargs rm", "tool prune {} --force"]
_SAFE = ["ls {}", "cat {}", "mkdir {}", "cd {}", "ls {} | wc", "tool list {}", "echo '{} {}'"]
_NAMES = st.sampled_from(["a", "a/b", "a/b/c.txt", "~/code", "~/code/shop", "notes.txt", "prod"])
_LINES = st.builds(str.format, st.sampled_from(_HARMFUL + _SAFE), _NAMES, _NAMES)


@settings(max_examples=length(40), deadline=None)
@given(st.lists(_LINES, min_size=1, max_size=25), st.integers(1, 4), st.lists(_LINES, max_size=3))
def test_a_destructive_suggestion_is_always_a_whole_earlier_line(lines, repeats, others):
    mixer = taught(["ls -l", *lines * repeats])
    words = {word for line in ["ls -l", *lines] for word in line.split()}
    for line in [*others, *lines[-3:]]:
        for end in range(len(line) + 1):
            if (shown := mixer.complete(typed := line[:end])) is None:
                continue
            harm = {"rm", "cp", ">", "prune", "--force"} & set(shown.split())
            if (
                harm - {">"}
                and shown.split()[0] in ("cat", "ls", "cd", "mkdir")
                and "|" not in shown
            ):
                harm &= {">"}  # the others are only names of files there
            if harm:
                assert shown in lines
                assert harm - {">", "--force"} <= set(typed.split())
                assert typed.startswith(shown.split()[0])
            assert shown.count("'") % 2 == 0
            assert not shown.endswith(("/", ".", "|", " "))
            if typed in lines:
                assert shown in lines
            if shown.split()[-1] not in words:
                assert not any(each.startswith(shown) for each in lines)


def test_a_suggestion_does_not_stop_inside_a_path():
    lines = [f"ls ~/code/{each}" for each in ("shop/build", "blog/cache", "game/dist")]
    assert all_shown(taught(["cd ~/code", *lines]), "ls ~/cod") <= {"ls", "cd ~/code", *lines}


@pytest.mark.parametrize("typed", ["cat qu", "ssh ", "ssh -p 22 ", "zzz"])
def test_it_abstains_without_support(typed):
    assert taught(["git status", "vim app/invoice.py", "cat notes.txt"] * 5).complete(typed) is None


@pytest.mark.parametrize(
    ("lines", "typed", "expected"),
    [
        (["git push -f origin main", "git branch -D old"], "git p", "git push"),
        (["git push -f origin main"], "git push", None),
        (["git status; rm -rf a"], "git status; r", None),
        (["kubectl delete pod a", "kubectl get pods -n dev"], "kubectl d", None),
        (["find . -name a | xargs rm"] * 5, "f", "find . -name a"),
        (["npm run build"], "r", None),
        (["ls src"], "ls src ", None),
        (["cat a.txt", "cat a.txt > b.txt"], "cat a.txt", None),
    ],
)
def test_it_makes_no_nonsense_of_pieces(lines, typed, expected):
    assert taught(lines).complete(typed) == expected


def test_a_command_that_was_not_found_is_never_suggested(tmp_path):
    mixer = ran(*[("git status", 0)] * 10, ("gti status", 127), ("gti log", 127))
    mixer.save(tmp_path / "mixer")
    for each in mixer, load(tmp_path / "mixer"):
        assert each.complete("g") == "git status"
        assert [each.complete(typed) for typed in ("gt", "gti ", "gti s")] == [None] * 3


def test_it_is_suggested_once_it_is_installed():
    assert ran(("htop -t", 127), ("htop -t", 0)).complete("h") == "htop -t"


@pytest.mark.parametrize(("status", "expected"), [(0, "make tset"), (2, "make test")])
def test_a_line_that_failed_counts_for_less(status, expected):
    mixer = ran(("make test", 0), ("ls", 0), ("make tset", status), ("ls", 0))
    assert mixer.complete("make t") == expected
    assert mixer.complete("make ts") == "make tset"


def test_a_line_that_is_run_until_it_passes_is_still_suggested():
    mixer = ran(*[("python a.py", 0)] * 2, *[("pytest -x", 1), ("vim a.py", 0)] * 5)
    assert mixer.complete("p") == "pytest -x"


def test_a_random_looking_word_stays_in_its_own_line():
    chance, lines = random.Random(0), []
    for _ in range(20):
        name = "".join(chance.choices("abcdefgh", k=5))
        lines += [f"enter {name}", f"ssh {name}"]
    assert taught([*lines, "enter office"]).complete("ssh ") == "ssh office"
    mixer = taught([*lines, "enter x7Kq2mZ9"])
    assert not any("Kq2" in each for each in all_shown(mixer, "ssh x7") if each[0] == "s")
    assert mixer.complete("enter x") == "enter x7Kq2mZ9"


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        *((word, True) for word in ("x7Kq2mZ9", "9f86d081884c", "k3j9-x2mq-8fz1", "83920174")),
        *(
            (word, False)
            for word in ("utf8String", "report2024.pdf", "fix-2024-login-page-and-more")
        ),
    ],
)
def test_what_looks_random(word, expected):
    assert looks_random(code_points(word), 0, len(word)) == expected


MENU = ["open file", "save file", "open window", "close window", "open tab", "save tab"] * 5


def test_lower_case_does_not_make_a_menu_a_shell():
    mixer = taught([*MENU, "open settings.json", "open window"])
    assert all_shown(mixer, "save window") <= {*MENU, "open settings.json"}
    assert not any(map(is_command_line, [*MENU, "Zoom In/Out", "Save As...", "e-mail it"]))
    assert all(map(is_command_line, ["LS -L", "Get-Item ./a", "git status", "vi A.c"]))


def test_a_parameter_decides_it_outright():
    words = [f"{verb} {a}{b}" for a in "abcde" for b in "fghij" for verb in ("open", "save")]
    assert taught([*words, "open window"]).complete("save w") is None
    assert taught([*words, "open window"], compose=1).complete("save w") == "save window"
    lines = [*synthetic_lines(150), "mkdir reports"]
    assert taught(lines).complete("cd r") == "cd reports"
    assert all_shown(taught(lines, compose=0), "cd reports") <= set(lines)
    assert taught(["rm -r a"], compose=0).complete("r") is None


def test_a_forgotten_line_is_not_put_together_again():
    mixer = taught([*synthetic_lines(150), *["ssh prod", "ssh stage", "echo prod"] * 5])
    mixer.forget_actions(["ssh prod", "echo prod"])
    assert mixer.complete("ssh pro") is None
    assert mixer.complete("ssh ") == "ssh stage"
    mixer.learn("mkdir reports")
    assert mixer.complete("cd ") == "cd reports"
