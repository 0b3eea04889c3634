"""The hook in a real zsh: against a mock server, which shows what is sent, and the real one."""

import json
import os
import shlex
import signal
import socketserver
import subprocess
import sys
import threading
from contextlib import chdir
from pathlib import Path

import pytest

from benchmarks.zsh import HOOK, IS_INSTALLED, MISSING, Home, wait_for
from spa_core.shipping.shell import USER, ShellStore
from tests.cli import spa_tui

needs_zsh = pytest.mark.skipif(not IS_INSTALLED, reason=MISSING)
PATIENT = "SPA_TUI_TIMEOUT=20"
NO_FALLBACK = f"{PATIENT}; ZSH_AUTOSUGGEST_STRATEGY=()"
FALLBACK = """
_zsh_autosuggest_strategy_mine() { suggestion="$1 mine in ${PWD:t}" }
ZSH_AUTOSUGGEST_STRATEGY=(mine)
"""
SYNCHRONOUS = "unset ZSH_AUTOSUGGEST_USE_ASYNC"
TOKEN = "ghp_" + "a1B2c3D4e5" * 3
AWKWARD = [
    r""": "a" 'b' \\ \n \u0041 \udc41 \x41 \" %s ${HOME} * [ ! ^ """.strip(),
    ": 'two\nlines\ttab \x01 \x1b[31m \x7f'",
    ": é ă Ѓ 日本語 😀",
]


def as_zsh_has_it(text):
    return text.encode().decode("ascii", "surrogateescape")


class MockServer(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, folder):
        self.calls, self.suggestion, self.raw = [], None, None
        self.is_answering = threading.Event()
        self.is_answering.set()
        folder.path.mkdir(parents=True)
        with chdir(folder.path):
            super().__init__("socket", None)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, connection, _):
        self.calls.append(request := json.loads(connection.makefile("rb").readline()))
        self.is_answering.wait()
        result = self.suggestion if request["method"] == "complete" else None
        answer = {"jsonrpc": "2.0", "id": 1, "result": result and as_zsh_has_it(result)}
        line = self.raw or json.dumps(answer, separators=(",", ":")).encode() + b"\n"
        if request["method"] != "end_session":
            connection.sendall(line)

    def params(self, method):
        return [each["params"] for each in self.calls if each["method"] == method]

    def learned(self, zsh):
        """Calls keep their order, so all have come once a last one has."""
        zsh.send("\x15exit\r")
        zsh.exit()
        wait_for(lambda: self.params("end_session"), 30)
        return [each["action"] for each in self.params("learn")]


@pytest.fixture
def home(tmp_path):
    with Home(tmp_path) as home:
        yield home


@pytest.fixture
def server(home):
    with MockServer(home.folder) as server:
        yield server
        server.is_answering.set()
        server.shutdown()


def shows(zsh, keys, line):
    zsh.ready()
    zsh.send(keys).until(lambda _: zsh.line == line, 30)
    return zsh


def stored(home):
    """Every line that the store's one user knows."""
    with home.folder.server_stopped(), ShellStore(home.folder.store) as store:
        return {each.action for each in store.predict(USER, top_k=1000)}


@needs_zsh
class TestWhatIsSent:
    def test_a_line_comes_with_its_terminal_directory_and_status(self, home, server):
        (home.path / 'a "b"').mkdir()
        home.configure()
        first, second = home.open(), home.open()
        first.run("cd a*", "(exit 3)")
        assert server.learned(first) == ["cd a*", "(exit 3)"]
        second.run("true")
        wait_for(lambda: len(server.params("learn")) == 3)
        moved, failed, other = server.params("learn")
        assert (moved["state"], failed["state"]) == (str(home.path), str(home.path / 'a "b"'))
        assert (moved["context"], failed["context"]) == ({"exit": "0"}, {"exit": "3"})
        assert moved["session"] == failed["session"] != other["session"]
        second.process.kill(signal.SIGHUP)  # as when its window is closed
        wait_for(lambda: len(server.params("end_session")) == 2, 30)
        ended = [each["session"] for each in server.params("end_session")]
        assert ended == [moved["session"], other["session"]]

    def test_a_worker_outlasts_the_hangup_that_follows_its_shells_exit(self, home, server):
        home.configure(after="hang_up() { kill -HUP $sysparams[pid]; sleep 0.1; : > ~/alive }")
        home.open().run("_spa_tui_in_background hang_up")
        wait_for((home.path / "alive").exists, 30)

    def test_any_bytes_arrive_as_they_were(self, home, server):
        home.configure("setopt no_bang_hist no_glob")
        (zsh := home.open()).run(*AWKWARD)
        assert server.learned(zsh) == list(map(as_zsh_has_it, AWKWARD))

    @pytest.mark.parametrize(
        ("setting", "line"),
        [
            ("setopt hist_ignore_space", " : hidden"),
            ("setopt hist_ignore_space hist_reduce_blanks share_history", "  :  hidden"),
            ("setopt hist_ignore_space; alias hide=' :'", "hide this"),
            ("HISTORY_IGNORE='(ls|: hid*)'", ": hidden"),
            ("setopt extended_glob; HISTORY_IGNORE='(#i): HID*'", ": hidden"),
            ("zshaddhistory() { [[ $1 != *hidden* ]] }", ": hidden"),
            ("zshaddhistory() { [[ $1 != *hidden* ]] || return 2 }", ": hidden"),
            (
                "setopt inc_append_history; zshaddhistory_functions=(no yes); yes() { }\n"
                "no() { emulate -L zsh; [[ $0$1 != no*hidden* ]] || return 2 }",
                ": hidden",
            ),
            (
                "print '[[ $1 != *hidden* ]] || return 2' > ~/lazy; fpath+=(~); autoload -Uz lazy\n"
                "zshaddhistory_functions=(lazy)",
                ": hidden",
            ),
            ("zshaddhistory() { [[ $1 != *hidden* ]] || fc -p ~/other }", ": hidden"),
            ("setopt hist_no_store", "history"),
            ("setopt hist_no_functions", "hidden() { : }"),
        ],
    )
    def test_a_line_that_zsh_would_not_save_is_not_learned(self, home, server, setting, line):
        home.configure(after=setting)
        (zsh := home.open()).run(line, ": one", line, ": two")
        assert server.learned(zsh) == [": one", ": two"]
        zsh.exit()
        assert home.history.read_text().count("\n") == 3  # zsh agrees: those two, and exit

    @pytest.mark.parametrize(
        ("off", "on"),
        [
            ("unset HISTFILE", "HISTFILE=~/.zsh_history"),
            ("HISTFILE=/dev/null", "HISTFILE=~/.zsh_history"),
            ("SAVEHIST=0", "SAVEHIST=9"),
            ("fc -p", "fc -P"),
            ("fc -p ~/other", "fc -P"),
        ],
    )
    def test_nothing_is_learned_while_the_history_is_off(self, home, server, off, on):
        home.configure()
        (zsh := home.open()).run(": one", off, ": hidden", on, ": two")
        assert server.learned(zsh) == [": one", ": two"]

    def test_what_zsh_saves_is_learned_even_if_it_saves_it_once(self, home, server):
        home.configure("setopt hist_ignore_all_dups share_history; HISTSIZE=3")
        lines = [": a", ": a", " : b", "f() { : }", ": a", "history"]
        (zsh := home.open()).run(*lines, "")
        assert server.learned(zsh) == lines

    def test_a_line_is_learned_as_the_history_has_it(self, home, server):
        home.configure("setopt hist_reduce_blanks")
        (zsh := home.open()).run(":   a   b", "!! c")
        assert server.learned(zsh) == [": a b", ": a b c"]

    def test_the_users_status_hooks_aliases_and_options_are_left_alone(self, home, server):
        hooks = """
            precmd() { seen+=$? }; late() { seen+=$? }; zshaddhistory() { (( ++lines )) }
            typeset -i lines; seen=
        """
        options = """
            alias print=false local=false cd=false; alias -g REPLY=oops
            setopt ksh_arrays no_unset sh_word_split rc_quotes no_clobber warn_create_global
            setopt glob_subst; IFS=:
        """
        home.configure(hooks + options, f"{HOOK}\n{HOOK}", "precmd_functions+=(late)")
        lines = ["sleep 0 &!", "job=$!; (exit 7)", "echo $? $(($! == job)) $lines $seen."]
        (zsh := home.open()).run(*lines)
        assert "\n7 1 3 000077." in zsh.text
        assert "spa_tui" not in zsh.text
        assert server.learned(zsh) == lines


@needs_zsh
@pytest.mark.parametrize("mode", ["", SYNCHRONOUS], ids=["asynchronous", "synchronous"])
class TestSuggestions:
    def test_it_is_shown_and_taken_as_text(self, home, server, mode):
        widget = "keep() { print -rn -- $BUFFER > ~/taken; BUFFER= }; zle -N keep; bindkey ^T keep"
        home.configure(f"{mode}\n{NO_FALLBACK}\n{widget}\nsetopt prompt_subst")
        zsh, taken = home.open(), home.path / "taken"
        zsh.ready()
        for line in [*AWKWARD, ": $(touch ~/ran) `touch ~/ran` $path[$(touch ~/ran)]; touch ~/ran"]:
            server.suggestion = f"{line} end"
            zsh.send(":").until(" end", 30)
            zsh.send("\x05\x14").until(lambda text: " end" not in text, 30)
            assert taken.read_bytes().decode() == server.suggestion
        assert not (home.path / "ran").exists()
        assert server.params("complete")[-1]["state"] == str(home.path)

    def test_the_users_strategy_follows(self, home, server, mode):
        ignoring = "ZSH_AUTOSUGGEST_HISTORY_IGNORE='* no'"
        home.configure(after=f"{mode}\n{PATIENT}\n{FALLBACK}\n{ignoring}")
        zsh, server.suggestion = home.open(), "a served"
        shows(zsh, "a", "a served")
        shows(zsh, "b", f"ab mine in {home.path.name}")
        server.suggestion = "abc no"
        shows(zsh, "c", f"abc mine in {home.path.name}")
        server.raw = b"\xff\0$(touch ~/ran)\n"
        shows(zsh, "d", f"abcd mine in {home.path.name}")

    def test_the_history_does_not_offer_what_the_server_holds_back(self, home, server, mode):
        home.history.write_text("rm -rf old\n")
        strategies = "ZSH_AUTOSUGGEST_STRATEGY=(history match_prev_cmd mine)"
        home.configure(f"{mode}\n{PATIENT}\n{FALLBACK}\n{strategies}")
        shows(home.open(), "r", f"r mine in {home.path.name}")

    @pytest.mark.parametrize("key", ["\x05", "\x1bf", "b"], ids=["whole", "word", "typed"])
    def test_another_follows_one_that_is_used_up(self, home, server, mode, key):
        home.configure(f"{mode}\n{NO_FALLBACK}")
        zsh, server.suggestion = home.open(), "ab"
        shows(zsh, "a", "ab")
        server.suggestion = "ab cd"
        shows(zsh, key, "ab cd")
        assert server.params("complete")[-1].get("is_taken", False) == (key == "\x05")

    def test_it_goes_on_after_commands(self, home, server, mode):
        home.configure(f"{mode}\n{NO_FALLBACK}")
        zsh, server.suggestion = home.open(), ": served"
        for _ in range(4):
            shows(zsh, ":", ": served").run("")
        assert server.learned(zsh) == [":"] * 4
        assert "fd" not in zsh.text

    def test_a_stuck_server_holds_nothing_up_and_loses_nothing(self, home, server, mode):
        home.configure(f"{mode}\n{FALLBACK}")
        (zsh := home.open()).run(": one")
        wait_for(lambda: server.params("learn"))
        server.is_answering.clear()
        shows(zsh, "a", f"a mine in {home.path.name}").send("\x15")
        zsh.run(": two", ": three")
        shows(zsh, "b", f"b mine in {home.path.name}")
        server.is_answering.set()
        assert server.learned(zsh) == [": one", ": two", ": three"]


@needs_zsh
class TestStarting:
    def hook_with(self, home, program):
        """The hook, with a script that counts its starts in the place of Python."""
        python = home.path / "python"
        python.write_text(f"#!/bin/sh\necho >> ~/starts\n{program}\n")
        python.chmod(0o700)
        return f"{HOOK}; _spa_tui_python=~/python"

    def test_ten_terminals_share_one_server_which_outlives_them(self, home):
        home.configure(hook=self.hook_with(home, f'exec {shlex.quote(sys.executable)} "$@"'))
        shells = [home.open() for _ in range(10)]
        for number, zsh in enumerate(shells):
            zsh.run(f": {number}")
        home.wait_for_server()
        for zsh in shells:
            zsh.process.close(force=True)
        with ShellStore(home.folder.store) as store:
            wait_for(lambda: len(store.predict(USER, top_k=20)) == 10, 60)
        assert home.server_process()
        assert (home.path / "starts").read_text() == "\n"

    def test_a_server_that_fails_is_not_started_at_every_key(self, home):
        home.configure(FALLBACK, self.hook_with(home, "echo broken >&2; exit 1"))
        zsh = home.open()
        wait_for(lambda: home.folder.log.exists() and home.folder.log.read_text() == "broken\n")
        zsh.run(": one", ": two")
        shows(zsh, "a", f"a mine in {home.path.name}")
        assert (home.path / "starts").read_text() == "\n"
        assert "broken" not in zsh.text

    def test_a_shell_without_a_history_starts_nothing(self, home):
        home.configure(FALLBACK, self.hook_with(home, ""), "unset HISTFILE")
        (zsh := home.open()).run(": one")
        shows(zsh, "a", f"a mine in {home.path.name}")
        assert not (home.path / "starts").exists()

    def test_it_says_when_zsh_autosuggestions_is_missing(self, home, server):
        home.configure("precmd_functions=(count); unfunction _zsh_autosuggest_start")
        (zsh := home.open()).run(":", ":", ":")
        assert zsh.text.count("zsh-autosuggestions, which is not loaded") == 1


@needs_zsh
class TestWithTheRealServer:
    def test_it_learns_the_history_and_new_lines_but_no_secret(self, home):
        old = ["echo old", f"echo {TOKEN}", "echo ignored", " echo spaced", "echo <secret-1>"]
        home.history.write_text("".join(f": 1700000000:0;{line}\n" for line in old))
        home.configure(f"{NO_FALLBACK}; HISTORY_IGNORE='*ignored'; setopt hist_ignore_space")
        zsh = home.open()
        home.wait_for_server()
        shows(zsh, "e", "echo old").send("\x15")
        zsh.run(f"export API_TOKEN={TOKEN}", ": café crème")
        shows(zsh, ": café", ": café crème")
        files = list(home.folder.path.iterdir())
        assert not any(each.stat().st_mode & 0o077 for each in [home.folder.path, *files])
        assert not any(TOKEN.encode() in each.read_bytes() for each in files if each.is_file())
        assert stored(home) == {"echo old", ": café crème"}

    def test_it_suggests_no_harm_no_slip_and_no_missing_file(self, home):
        rounds = [f"{each} ~/try{n}" for n in range(10) for each in ("mkdir", "ls", "rm -rf")]
        removals = [f"rm -rf ~/code/{each}" for each in ("shop/build", "blog/cache", "game/dist")]
        deploys = [f"kubectl {verb} -f a.yaml -n staging" for verb in ("apply", "delete")]
        old = [*rounds, *removals, *deploys * 5, "kubectl apply -f a.yaml -n prod"]
        old += ["git status", "vim app/invoice.py", "cat notes.txt"] * 10
        home.history.write_text("\n".join([*old, ""]))
        # This strategy shows that ours has answered, and had nothing to add.
        none = '_zsh_autosuggest_strategy_none() { suggestion="$1 (none)" }'
        home.configure(f"{PATIENT}\n{none}\nZSH_AUTOSUGGEST_STRATEGY=(history none)")
        zsh = home.open()
        home.wait_for_server()
        zsh.run("gti status", "mkdir ~/photos", "ls ~/photos")

        def shown(typed):
            zsh.send("\x15").until(lambda _: not zsh.line, 30)
            zsh.send(f"\x1b[200~{typed[:-1]}\x1b[201~{typed[-1]}")
            zsh.until(lambda _: zsh.line.startswith(typed) and zsh.line != typed.rstrip(), 30)
            return zsh.line

        for typed in "r", "rm -rf ~/p", "kubectl d", "cat qu", "ssh ", "gt", removals[2]:
            assert shown(typed) == f"{typed} (none)"
        assert shown("rm -rf ~/c") in removals
        assert shown("kubectl delete") == deploys[1]
        assert (shown("g"), shown("v")) == ("git status", "vim")

    def test_in_macos_terminal_it_learns_the_shared_history(self, home):
        home.history.write_text("echo old\n")
        window = "SHELL_SESSION_HISTFILE_SHARED=$HISTFILE; HISTFILE=~/a.historynew; : > $HISTFILE"
        home.configure(f"{NO_FALLBACK}\n{window}")
        zsh = home.open()
        home.wait_for_server()
        shows(zsh, "e", "echo old")

    def test_it_exits_when_idle_and_comes_back_without_reading_the_history_again(self, home):
        home.history.write_text("echo old\n")
        home.configure(NO_FALLBACK)
        zsh = home.open(SPA_TUI_IDLE="0.5")
        wait_for(home.folder.history_learned.exists)
        wait_for(lambda: not home.server_process())
        home.history.write_text("echo later\n")
        zsh.run("SPA_TUI_IDLE=600")
        home.wait_for_server()
        shows(zsh, "SPA_TUI_IDLE=6", "SPA_TUI_IDLE=600")
        assert stored(home) == {"echo old", "SPA_TUI_IDLE=600"}

    def test_forgetting_stops_even_a_stuck_server_and_lasts(self, home, monkeypatch):
        monkeypatch.setenv("XDG_DATA_HOME", str(home.path / ".local/share"))
        home.history.write_text("echo old\n")
        home.configure(NO_FALLBACK)
        zsh = home.open()
        home.wait_for_server()
        shows(zsh, "e", "echo old").send("\x15")
        os.kill(home.server_process(), signal.SIGSTOP)
        zsh.run(": sent", ": waiting")
        assert spa_tui("shell", "forget").returncode == 0
        files = filter(Path.is_file, home.folder.path.iterdir())
        assert not any(b"echo old" in each.read_bytes() for each in files)
        zsh.run(": new")
        home.wait_for_server()
        shows(zsh, ":", ": new").send("\x15")
        assert stored(home) == {": new"}

        assert spa_tui("shell", "forget", "--relearn").returncode == 0
        other = home.open()
        home.wait_for_server()
        shows(other, "e", "echo old")


def test_the_store_leaves_out_secrets_and_broken_text_and_keeps_the_rest_exactly():
    kept = ["ls a\\ ", "cat e\u0301", "echo 'a\rb'"]
    with ShellStore(None, "frequent") as store:
        for line in [
            *map(as_zsh_has_it, kept),
            " ls ",
            "cat \udcff",
            "mysql -phunter2",
            "x" * 4001,
        ]:
            store.learn(USER, line, state="/caf\udce9")
        assert {each.action for each in store.predict(USER, top_k=9)} == {*kept, "ls"}
        assert store.complete(USER, "ca") == as_zsh_has_it("cat e\u0301")


def test_printing_the_hook_imports_nothing():
    code = "import sys; sys.argv[1:] = 'shell', 'zsh'; import tui.cli; tui.cli.main()"

    def imported(code):
        command = [sys.executable, "-X", "importtime", "-c", code]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in report.splitlines()}

    assert imported(code) - imported("pass") == {"tui", "tui.cli", "tui.zsh"}
