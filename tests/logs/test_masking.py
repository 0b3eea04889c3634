import base64
import json
import os
import random
import string
import uuid

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from spa_core.errors import InputError
from spa_core.evaluation.setup import Setup
from spa_core.files import check_output
from spa_core.logs import (
    Follower,
    Recorder,
    clean_action,
    csv_text,
    holds_secret,
    mask_secrets,
    read_log,
)
from spa_core.logs.masking import MASK, holds_mask, mask_lines
from spa_core.replay.live import LiveRace, TypedInput, stream_after
from tests.cli import spa_tui
from tests.logs.views import actions, states

# Put together here, so that no scanner takes this file for a leak.
TAIL = "q7Zr2LmX9vKd4TpW8sNb" * 2
TOKENS = [
    *(start + TAIL for start in ("glpat-", "AIza", "ghp_", "sk-proj-", "sk_live_", "hf_")),
    "xoxb-" + "1234567890-1234567890-abcdefgh",
    "AKIA" + "ABCDEFGHIJKLMNOP",
    f"eyJ{TAIL}.eyJ{TAIL}.{TAIL}",
]


@pytest.mark.parametrize(
    "template",
    [
        "export AWS_SECRET_ACCESS_KEY=§",
        "12:PGPASSWORD=§ psql",
        "DB_PASS='§' make",
        'KEY="§" make',
        "docker run -e MYSQL_PWD=§ db",
        'docker run -e "API_TOKEN=§" db',
        "java -Ddb.password=§ App",
        '$env:ApiKey = "§"',
        "set -gx GITHUB_TOKEN §",
        "aws configure set aws_secret_access_key §",
        "npm config set //example.org/:_authToken §",
        "tool --password § --verbose",
        "tool --api-key=§",
        "tool --token \\\n  §",
        "Connect-Thing -ClientSecret '§'",
        "kubectl create secret generic db --from-literal=password=§",
        "git clone https://ann:§@example.org/a",
        "redis-cli -u redis://:§@example.org",
        "GET /feed?access_token=§&page=2",
        "curl -H 'Authorization: Bearer §' example.org",
        'curl -H "Authorization: Basic §" example.org',
        'curl -H "X-Api-Key: §" example.org',
        'curl -H "PRIVATE-TOKEN: §" example.org',
        """curl -d '{"user": "ann", "password": "§"}' example.org""",
        r'curl -d "{\"password\":\"§\"}" example.org',
        "curl -su ann:§ example.org",
        "curl -u 'ann:§' example.org",
        "mysql -u root -p§ shop",
        "sshpass -p § ssh -p 22 host",
        "docker login -u ann -p §",
        "redis-cli -a § ping",
        "openssl enc -pass §",
        "echo § | sudo -S ls",
        "ConvertTo-SecureString '§' -AsPlainText",
        "create user ann identified by '§'",
        "export MAPS_KEY_STAGING=§",
        "export ENCRYPTION_KEY_V2=§",
        "GITLAB_PAT=§ make",
        "openssl pkcs12 -export -passout pass:§ -in a.pem",
        "keytool -list -srcstorepass §",
        "ssh-keygen -p -P § -N § -f id",
        "lftp -u bob,§ example.org",
        "htpasswd -b users bob §",
        "rabbitmqctl add_user bob §",
        "gh auth login --with-token <<< §",
        "<apiKey>§</apiKey>",
        '<add key="Password" value="§"/>',
        "GET /back?code=§&page=2",
        "GET /cart;jsessionid=§",
    ],
)
@pytest.mark.parametrize("secret", ["hunter2", "483920", "swordfish", "wJ/al+K7x=", "p@s:s!"])
def test_a_secret_is_masked_and_nothing_else(template, secret):
    if secret == "wJ/al+K7x=" and "://" in template:
        secret = "wJ%2Fal"
    line = template.replace("§", secret)
    masked = mask_secrets(line)
    assert masked.replace(MASK, "§") == template
    assert (holds_secret(line), holds_secret(masked)) == (True, False)


NO_WORD_PLACES = [
    "tool --key §",
    "rdesktop -u bob -p § desk",
    "etcdctl --user bob:§ get a",
    "wlfreerdp /v:desk /p:§",
    "echo machine a login bob password § >> .netrc",
    "export PASSWORD_BOB=§",
    "echo § > .vault_pass",
]


@pytest.mark.parametrize("template", NO_WORD_PLACES)
def test_where_a_name_could_stand_a_made_up_password_is_masked(template):
    for secret in ("hunter2", "Summer2031!", "483920"):
        assert mask_secrets(template.replace("§", secret)) == template.replace("§", MASK)
    assert not holds_secret(template.replace("§", "staging"))


def random_values(length):
    chance = random.Random(0)
    alphabets = [string.ascii_letters + string.digits, string.ascii_lowercase + string.digits]
    for alphabet in [*alphabets, "0123456789abcdef"] * 40:
        yield "".join(chance.choices(alphabet, k=length))


@pytest.mark.parametrize(
    "template",
    [
        *NO_WORD_PLACES,
        "wandb login §",
        "db.auth('bob','§')",
        "fly secrets set STRIPE=§",
        "steghide extract -p §",
        "press key=§",
        "export WEATHER=§",
        "https://example.org/verify-email/§",
        "https://example.org/?u=§&page=2",
    ],
)
def test_where_little_is_said_a_random_value_is_masked(template):
    masked = mask_lines([template.replace("§", each) for each in random_values(24)])
    assert masked.count(template.replace("§", MASK)) >= 0.97 * len(masked)
    assert not holds_secret(template.replace("§", "dark_mode_v2"))


def test_a_random_argument_is_a_secret_only_in_a_command_line():
    line = f"connect bob {TAIL[:20]}"
    assert (mask_secrets(line, commands=True), mask_secrets(line)) == (f"connect bob {MASK}", line)
    assert not holds_secret(f"show --item-id {TAIL[:20]}", commands=True)


@pytest.mark.parametrize(
    "line",
    [
        "ssh login2 -p 2200",
        "docker run -u 1000 -p 8080:80 --name mariadb image",
        "find mariadb -print",
        "git commit -m 'token: handle expiry'",
        "git show -p 4f9c2d1e8b7a",
        "git diff auth/ 4f9c2d1e8b7a6c5d4e3f2a1b0c9d8e7f6a5b4c3d",
        "export COMMIT=4f9c2d1e8b7a6c5d4e3f2a1b0c9d8e7f6a5b4c3d",
        f"terraform force-unlock {uuid.UUID(int=7**45)}",
        "kubectl -n auth logs api-7d9f8b6c5d-x2k4j",
        "gpg --recv-keys 9DC858229FC7DD38854AE2D88D81803C0EBFCD88",
        "export SSH_KEY=~/.ssh/id_rsa",
        "openssl rsa -passin env:PHRASE",
        "grep -r 'secret=' .",
        "grep password notes2024",
        "echo $PHRASE | sudo -S ls",
        "go test ./auth -run JwtTokenUtilTest",
        "cd /nix/store/b6gvzjyb2pg0kjfwrjmg1vfhh54ad73z-editor",
    ],
)
def test_ordinary_commands_stay(line):
    assert mask_secrets(line, commands=True) == line


@pytest.mark.parametrize(
    ("line", "masked"),
    [
        *((f"use {token} now", "use § now") for token in TOKENS),
        ('TOKEN="two words" make', 'TOKEN="§" make'),
        ("""TOKEN='it'"'"'s' make""", "TOKEN='§' make"),
        ("TOKEN='$ECRET'", "TOKEN='§'"),
        ("curl -H 'Cookie: id=1; sid=abc' x", "curl -H 'Cookie: §' x"),
        ("password: hunter2", "password: §"),
        ("/in?next=%2Fa%3Ftoken%3Dab12%26b%3D1", "/in?next=%2Fa%3Ftoken%3D§%26b%3D1"),
        ("/(S(ab12cd34))/cart.aspx", "/(S(§))/cart.aspx"),
        ("unlock --pin 4821", "unlock --pin §"),
        (f"https://{TAIL}@example.org", "https://§@example.org"),
    ],
)
def test_other_spellings(line, masked):
    assert mask_secrets(line).replace(MASK, "§") == masked


@pytest.mark.parametrize(
    "line",
    [
        *("auth:login", "token:refresh", "password:reset", "Reset password", "Password: changed"),
        *("Authorization: granted", "Cookie: accept", "press key=Enter", "key=item_12345"),
        *("set token expiry", "ctrlKey=true", "sort --key=2,3n", "ORDER sort_key=name", "pass=2"),
        *("run --max-tokens 100", "run --tokenizer bert", "git log --author ann", "monkey=1"),
        *("TOKEN=$TOKEN make", 'TOKEN="$(cat file)" make', "login --password-file a", "PWD=/tmp"),
        *("mysql -p shop", "mkdir -p a", "ssh -p 22 host", "curl --key client.pem", "passwd ann"),
        *("http://example.org:80/@ann", "git@example.org:a/b", "task-management-overview-page"),
        *(str(uuid.UUID(int=7**45)), "0123456789abcdef" * 4, "B00X4WHP5E", TAIL[:22]),
        *("last_key=b", "token=USDC", "auth=sso", "access_token=expired", "key_combo=Ctrl+Alt+P"),
        *(
            f"/item?id={uuid.UUID(int=7**45)}",
            "/a?zip_code=90210",
            "/login?next=%2Fmy%2Forders%2F7",
        ),
    ],
)
def test_ordinary_actions_and_ids_stay(line):
    assert mask_secrets(line) == line


def test_a_pasted_token_is_no_commands_name():
    chance = random.Random(0)
    keys = [
        encode(chance.randbytes(size)).decode()
        for encode in (base64.b64encode, base64.urlsafe_b64encode)
        for size in (30, 32, 64) * 100
    ]
    for token in [*TOKENS, str(uuid.UUID(int=7**45)), *keys]:
        assert clean_action(token, 1, commands=True) == "(text)", token
        for words in (2, None):
            assert clean_action(token, words, commands=True) in (MASK, "(text)"), token


@pytest.mark.parametrize(
    "name",
    [
        *("x86_64-w64-mingw32-gcc-posix", "Get-AzureADUserMembership", "ConvertTo-SecureString"),
        *("/usr/lib/jvm/java-17-openjdk-amd64/bin/java", "build/Release/MyApp64", "./RunTests2.sh"),
        *("/Applications/Xcode/Contents/MacOS/Xcode", "Get-NetIPv6Protocol", "Get-EC2InstanceType"),
        *("Get-ADDefaultDomainPasswordPolicy", "Set-VMDvdDrive", "Get-AzVMSSInstanceView"),
    ],
)
def test_a_long_name_is_still_a_name(name):
    assert clean_action(f"{name} x", 1, commands=True) == name


PIECES = [*"ab \"'\0İ", "TOKEN=", " --password ", "mysql -p", "://u:", "@h", "?code=", TOKENS[0]]


@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join)))
def test_lines_are_masked_alike_alone_and_among_many(lines):
    many = ["filler " * 2000, *lines]
    assert mask_lines(many) == list(map(mask_secrets, many))


@given(st.lists(st.sampled_from([*PIECES, "hunter2", TAIL])).map("".join), st.booleans())
@example('sqlplus ann/"hunter2"@db now', False)
def test_masking_twice_changes_nothing(line, commands):
    masked = mask_secrets(line, commands=commands)
    assert mask_secrets(masked, commands=commands) == masked


@pytest.mark.parametrize("name", ["copy.txt", ".bash_history"])
@pytest.mark.parametrize("words", [None, 1, 2, 3, "all"])
def test_no_secret_is_left_at_any_words(read, name, words):
    lines = ["TOKEN=hunter1 a", "b --token hunter1", "b --token hunter2", 'export PASS="hunter 3"']
    content = "\n".join(lines * 2)
    masked, kept = (read(content, name, words=words, keep_secrets=each) for each in (False, True))
    assert len(masked) == len(kept)
    assert "hunter" not in " ".join(masked.actions)
    assert ("hunter" in " ".join(kept.actions)) == any("--keep-secrets" in n for n in masked.notes)


def test_every_secret_has_the_same_mask_when_read_followed_and_typed(read, write, tmp_path):
    expected = "a --token <secret>"
    assert list(read("a --token first\na --token second\n").actions) == [expected]
    path = write("b\n", "growing")
    follower = Follower(path)
    with path.open("a") as file:
        file.write("a --token third\n")
    assert [event.action for event in follower.poll()] == [expected]
    follower.close()
    with Recorder(tmp_path / "typed.jsonl") as recorder:
        LiveRace(stream_after(None), Setup.of(["ipam"]), TypedInput(recorder)).type(
            "a --token fourth"
        )
    assert actions(read_log(recorder.path)) == [expected]


def test_a_numbered_mask_is_known_and_kept():
    line = "PASSWORD=<secret-12> make"
    assert (holds_mask(line), holds_secret(line)) == (True, False)
    assert (holds_mask(MASK), holds_mask("<secrets>")) == (True, False)


def test_ignore_matches_before_and_after_masking(read):
    content = "a --token one\nb --token two\nc\n"
    assert actions(read(content, ignore=("*one", "b*<secret*"))) == ["c"]


def test_a_piped_history_shows_no_secret_and_opens_no_other_file(home):
    content = "cd work\nexport AWS_SECRET_ACCESS_KEY=hunter2\nls -l\n"
    (home / ".bash_history").write_text(content)
    shown = spa_tui("inspect", "-", stdin=content).stdout
    assert "ls -l" in shown
    assert "hunter2" not in shown
    assert "hunter2" in spa_tui("inspect", "-", "--keep-secrets", stdin=content).stdout


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("A_TOKEN='hunter2,hunter3' x,y\nb,c,d\n", "log.csv"),
        ("action,time\na,TOKEN=hunter2\n", "log.csv"),
    ],
)
def test_no_error_quotes_a_secret(read, content, name):
    with pytest.raises(InputError, match=MASK) as error:
        read(content, name)
    assert "hunter" not in str(error.value)


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_every_file_that_is_read_is_kept_from_outputs(write, tmp_path):
    member, target, followed = (write("a\nb\n", name) for name in ("in/sub/ann", "far", "grows"))
    (tmp_path / "in/bob").symlink_to(target)
    read_log(tmp_path / "in")
    Follower(followed).close()
    for path in (member, target, followed):
        with pytest.raises(InputError, match="is an input"):
            check_output(path)


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_a_tables_actions_states_and_context_are_masked(read, name):
    header = ["command", "state", "password", "note", "key"]
    rows = [
        ["mysql -phunter1", "https://ann:hunter2@host", "hunter 3", "TOKEN=hunter4", "Enter"],
        ["mysql -phunter5", "home", "hunter_3", "plain", "Tab"],
    ] * 2
    lines = [",".join(each) for each in [header, *rows]]
    if name.endswith("jsonl"):
        lines = [json.dumps(dict(zip(header, row, strict=True))) for row in rows]
    masked, kept = (
        read("\n".join(lines), name, context_columns="all", keep_secrets=each)
        for each in (False, True)
    )
    assert "hunter" not in (text := "".join(csv_text(masked)))
    assert "".join(csv_text(kept)).count("hunter") == 12
    assert list(masked.context["key"].values)[-2:] == ["Enter", "Tab"]
    assert any("--keep-secrets" in each for each in masked.notes)
    assert "".join(csv_text(read(text, "again.csv", context_columns="all"))) == text


@pytest.mark.parametrize("column", ["password", "userPwd", "password_hash", "api_key", "Cookie"])
def test_a_column_of_secrets_is_masked_in_every_role(read, column):
    content = f"step,{column}\nopen,id=hunter2\nsave,\n"
    options = {"action_column": f"step,{column}", "state_column": column, "context_columns": "2"}
    log = read(content, "log.csv", header=True, **options)
    assert actions(log) == [f"open+{MASK}", "save"]
    assert states(log)[0] == log.context["2"].values[0] == MASK
    assert any("--keep-secrets" in each for each in log.notes)
    assert "hunter2" in actions(read(content, "log.csv", keep_secrets=True, **options))[0]


def test_columns_of_ids_and_folders_stay(read):
    content = f"action,item_key,pwd,session_id,token\nopen,{TAIL},/home/ann,{TAIL},word\n"
    log = read(content, "log.csv", context_columns=["item_key", "pwd", "session_id", "token"])
    assert MASK not in "".join(csv_text(log))


def test_a_tables_urls_and_query_strings_are_masked(read):
    content = "action,query\n/back?page=2&code=a1b2&sid=77,code=a1b2&page=2\n"
    log = read(content, "log.csv", state_column="query")
    assert actions(log) == [f"/back?page=2&code={MASK}&sid={MASK}"]
    assert states(log) == [f"code={MASK}&page=2"]


def test_a_password_is_masked_as_a_user_a_session_or_a_time(read):
    content = "action,name,password\na,ann,hunter1\nb,bob,hunter2\n"
    log = read(content, "log.csv", user_column="name,password", session_column="password")
    assert (list(log.users), set(log.sessions)) == ([f"ann+{MASK}", f"bob+{MASK}"], {MASK})
    with pytest.raises(InputError, match=f"cannot read '{MASK}' as a time"):
        read(content, "log.csv", time_column="password")


def test_the_time_of_a_change_of_password_is_no_password(read):
    content = "action,password_changed_at\na,1700000000\n"
    log = read(content, "log.csv", state_column="2", time_column="2", header=True)
    assert (states(log), log.time[0]) == (["1700000000"], 1_700_000_000)


@pytest.mark.parametrize("column", ["cookie", "api_key"])
def test_cookies_and_keys_still_tell_users_apart(read, column):
    content = f"action,{column}\na,sid=hunter1\nb,sid=hunter2\nc,sid=hunter1\n"
    log = read(content, "log.csv", user_column=column)
    assert (actions(log), len(log.users)) == (["a", "c", "b"], 2)
    assert "hunter" not in "".join(log.users)
