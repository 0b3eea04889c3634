"""`spa-tui serve` as a real process: its streams, its socket and its ways of ending."""

import json
import os
import select
import shlex
import shutil
import signal
import socket
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest

from spa_core import InputError, Markov, Store, learn_base, log_from_sessions, read_log
from spa_core.shipping import server
from spa_core.shipping.rpc import Service
from tests.analysis.test_commands import run
from tests.cli import COMMAND, spa_tui
from tests.shipping.stores import log_of
from tests.shipping.test_serve_protocol import encoded, notification, request

ROOT = Path(__file__).parents[2]
ONLY_A = [{"action": "a", "probability": 1}]
LEARN_A, ASK = request("learn", user="ann", action="a"), request("predict", user="ann")
PATIENCE = 120


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    """Which also keeps the path of a socket short."""
    monkeypatch.chdir(tmp_path)


@contextmanager
def serving(*arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # Tests that run in the background ignore Ctrl-C, and would hand that down.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen([*COMMAND, "serve", *arguments], **pipes) as process:
        signal.signal(signal.SIGINT, usual)
        try:
            yield process
        finally:
            process.kill()


def results(arguments, *messages, **options):
    done = spa_tui("serve", *arguments, stdin=encoded(*messages).decode(), **options)
    assert done.returncode == 0, done.stderr
    answers = map(json.loads, done.stdout.splitlines())
    return [each.get("result", each.get("error")) for each in answers], done.stderr


def connected(path="s"):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(PATIENCE)
    connection.connect(path)
    return connection


def call(connection, message):
    connection.sendall(encoded(message))
    with connection.makefile("rb") as answers:
        return json.loads(answers.readline())["result"]


def test_a_store_outlasts_the_server():
    arguments = ["-p", "frequent", "--store", "users.db", "--record", "events.jsonl"]
    assert results(arguments, LEARN_A)[0] == [None]
    assert read_log("events.jsonl").users == ["ann"]
    assert results(arguments, ASK)[0] == [ONLY_A]


def test_all_visitors_share_one_trained_model():
    items = [f"item {number}" for number in range(150)]
    Markov(order=1).learn_log(log_from_sessions([["home", each] for each in items])).save("m")
    arguments = ["--model", "m", "--user", "everyone", "--top-k", 100, "--store", "shop.db"]
    clicks = [("new", 1), ("newer", 1), ("new", 2), ("home", 3)]
    messages = [notification("learn", action=action, session=visit) for action, visit in clicks]
    messages += [request("predict", session=visit) for visit in (2, 3)]
    (learned, trained, forgetting), _ = results(arguments, *messages, request("forget"))
    assert "needs user" in forgetting["message"]
    assert (learned, len(trained)) == ([{"action": "newer", "probability": 1}], 100)
    with pytest.raises(InputError, match="trained as markov:order=1"):
        run("serve", "--socket", "s", "--model", "m", "-p", "markov:order=3")


def test_a_frozen_set_up_is_served_from_its_model():
    Path("s.toml").write_text("[scoring]\nprotocol='clicks'\n[[predictor]]\nname='markov'")
    Markov().fit(log_from_sessions([["a", "b"]]), ends=False).save("m")
    messages = notification("observe", action="a", session=1), request("predict", session=1)
    answers, _ = results(["--config", "s.toml", "--model", "m"], *messages)
    assert answers == [[{"action": "b", "probability": 1}]]


@pytest.mark.parametrize(("first", "kept"), [("mixer", 256), ("mixer:memory=300", 300)])
def test_a_shared_mixer_has_the_larger_limit_unless_one_was_named(first, kept):
    for spec in first, "mixer":
        results(["-p", spec, "--user", "everyone", "--store", "shop.db"], LEARN_A)
    with Store("shop.db", "mixer") as store:
        assert store.predictor.params["memory"] == kept


def test_the_measured_threshold_and_top_k_are_the_defaults():
    Path("s.toml").write_text("[scoring]\ntop_k = 1\n[[predictor]]\nname='frequent'\nthreshold=0.6")
    messages = [notification("learn", user="ann", action=action) for action in "aabc"]
    messages += [ASK, request("predict", user="ann", threshold=0)]
    for arguments in (["--config", "s.toml"], ["-p", "frequent:threshold=0.6", "--top-k", 1]):
        assert results(arguments, *messages)[0] == [[], [{"action": "a", "probability": 0.5}]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-p fxl -p ipam", "one predictor"),
        ("--config cases.toml", "frozen model"),
        ("--config new-users.toml", "--base"),
        ("--idle 0", "idle must be"),
        ("-p nothing", "nothing"),
    ],
)
def test_what_cannot_be_served_is_refused(arguments, words):
    for name in ("cases", "new-users"):
        Path(f"{name}.toml").write_text(
            f"[scoring]\nprotocol='{name}'\n[[predictor]]\nname='mixer'"
        )
    with pytest.raises(InputError, match=words):
        run("serve", "--socket", "s", *arguments.split())
    assert not Path("s").exists()


NOISY = """
import os, subprocess, sys
print("at import")
class Noisy:
    def learn(self, action):
        os.write(1, b"from C\\n")
        subprocess.run(["echo", "from a child"])
        assert sys.stdin.read() == ""
        if action == "bad":
            sys.exit("gave up")
    def predict(self, top_k):
        print("predicting", file=sys.__stdout__)
        return [("a", 1.0)]
"""


def test_a_plug_in_cannot_touch_the_protocol():
    Path("noisy.py").write_text(NOISY)
    failing = request("learn", user="bo", action="bad")
    (_, failure, predicted), printed = results(["-p", "noisy.py"], LEARN_A, failing, ASK)
    assert (failure["code"], predicted) == (-32000, ONLY_A)
    assert "gave up" in failure["message"]
    assert all(part in printed for part in ["at import", "from C", "from a child", "predicting"])


@pytest.mark.parametrize(
    ("number", "status", "on_socket"), [(signal.SIGTERM, 0, True), (signal.SIGINT, 130, False)]
)
def test_a_signal_closes_the_store(number, status, on_socket):
    with serving(
        "-p", "frequent", "--store", "users.db", *["--socket", "s"] * on_socket
    ) as process:
        if on_socket:
            assert b"Listening" in process.stderr.readline()
            with connected() as connection:
                call(connection, LEARN_A)
        else:
            os.write(process.stdin.fileno(), encoded(LEARN_A))
            assert b"result" in process.stdout.readline()
        process.send_signal(number)
        assert (process.wait(PATIENCE), process.stderr.read()) == (status, b"")
    assert [each.name for each in Path().iterdir()] == ["users.db"]  # no socket, and no journal
    with Store("users.db", "frequent") as store:
        assert store.predict("ann") == [("a", 1)]


@pytest.mark.parametrize("arguments", [[], ["--socket", "s"]])
def test_it_exits_when_idle(arguments):
    with serving("-p", "frequent", "--idle", "0.05", *arguments) as process:
        assert process.wait(PATIENCE) == 0
    assert not Path("s").exists()


@pytest.mark.parametrize("idle", [None, PATIENCE])
def test_streams_that_do_not_block_are_waited_for(idle, monkeypatch):
    (source, requests), (answers, sink) = os.pipe(), os.pipe()
    waits, wait = {source: threading.Event(), sink: threading.Event()}, select.select
    for descriptor in waits:
        os.set_blocking(descriptor, False)

    def noting(reading, writing, *others):
        waits[(reading + writing)[0]].set()
        return wait(reading, writing, *others)

    def serve(service):
        try:
            server.serve_streams(source, sink, service, server.StopSignals(), idle)
        finally:
            os.close(sink)

    monkeypatch.setattr(select, "select", noting)
    with Store(None, "frequent") as store, ThreadPoolExecutor() as pool:
        store.learn("ann", "a" * 300_000)  # an answer that no pipe holds
        served = pool.submit(serve, Service(store, print))
        waits[source].wait(PATIENCE)
        os.write(requests, encoded(ASK))
        os.close(requests)
        waits[sink].wait(PATIENCE)
        with os.fdopen(answers, "rb") as file:
            answer = file.read()
        served.result()
    assert json.loads(answer)["result"] == [{"action": "a" * 300_000, "probability": 1}]


@pytest.mark.parametrize("signalled", [False, True])
def test_pipes_are_served_without_select_as_on_windows(signalled, monkeypatch):
    monkeypatch.setattr(server, "select", None)
    (source, requests), (answers, sink), stop = os.pipe(), os.pipe(), server.StopSignals()
    os.write(requests, encoded(LEARN_A))
    stop.received = signal.SIGINT if signalled else None
    with Store(None, "frequent") as store, suppress(server._Stopped):
        server.serve_streams(source, sink, Service(store, print), stop, idle=1)
    os.close(requests)
    assert json.loads(os.read(answers, 1000))["result"] is None


@pytest.mark.parametrize(
    ("arguments", "rate"), [([], 0.1), (["-p", "mixer:rate=0.05,threshold=0.5"], 0.05)]
)
def test_a_base_gives_the_parameters_that_are_not_typed(arguments, rate):
    learn_base(log_of(range(5), 10), "mixer:rate=0.1,memory=8").save("base")
    results(["--base", "base", "--store", "users.db", *arguments])
    with Store("users.db", base="base") as store:
        assert (store.predictor.params["rate"], store.predictor.params["memory"]) == (rate, 8)


def test_of_two_servers_on_a_stale_socket_one_remains():
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind("s")
    with (
        serving("-p", "frequent", "--socket", "s") as a,
        serving("-p", "fxl", "--socket", "s") as b,
    ):
        said = {process.stderr.readline(): process for process in (a, b)}
        assert said[b"spa-tui: A server is already listening on s.\n"].wait(PATIENCE) == 2
        with connected() as connection:
            assert call(connection, ASK) == []


def test_one_of_many_claims_on_a_socket_succeeds():
    def claim():
        barrier.wait()
        with suppress(InputError):
            listeners.append(server.Listener(Path("s")))

    for _ in range(20):
        barrier, listeners = threading.Barrier(4), []
        threads = [threading.Thread(target=claim) for _ in range(4)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
        (listener,) = listeners
        listener.socket.close()  # as a kill would, leaving the file


def test_the_socket_is_private_as_soon_as_it_exists(monkeypatch):
    modes = []

    class Watched(socket.socket):
        def bind(self, path):
            super().bind(path)
            modes.append(stat.S_IMODE(Path(path).stat().st_mode))

    monkeypatch.setattr(socket, "socket", Watched)
    usual = os.umask(0)
    server.Listener(Path("s")).close()
    assert (os.umask(usual), modes) == (0, [0o600])


def test_no_other_file_is_removed():
    Path("notes").write_text("kept")
    Path("link").symlink_to("nowhere")
    for name, words in [("notes", "not a socket"), ("link", "not a socket"), ("x" * 200, "long")]:
        with pytest.raises(InputError, match=words):
            server.Listener(Path(name))
    first = server.Listener(Path("s"))
    Path("s").unlink()
    with closing(server.Listener(Path("s"))):
        first.close()
        connected().close()
    assert (Path("notes").read_text(), Path("link").is_symlink()) == ("kept", True)


@pytest.fixture
def running():
    """A server in a thread of this process."""
    stop = server.StopSignals()

    def serve():
        with suppress(server._Stopped):
            found.run()

    with closing(server.Listener(Path("s"))) as listener, Store(None, "frequent") as store:
        found = server.SocketServer(listener, Service(store, print), stop)
        thread = threading.Thread(target=serve)
        thread.start()
        yield found
        stop.received = signal.SIGTERM
        connected().close()
        thread.join()


def send_until_blocked(connection, data):
    connection.settimeout(0.3)
    with pytest.raises(TimeoutError):
        for _ in range(200):
            connection.sendall(data)


def test_stuck_clients_hold_up_nobody(running):
    with connected() as silent, connected() as deaf, connected() as batch, connected() as good:
        silent.sendall(b'{"jsonrpc"')
        send_until_blocked(deaf, encoded(ASK) * 1000)
        send_until_blocked(batch, encoded([1] * 300_000))
        assert (call(good, LEARN_A), call(good, ASK)) == (None, ONLY_A)
        assert running._held < 2_000_000


def test_a_long_batch_takes_turns_with_others(running):
    with connected() as busy, connected() as other:
        learning = [notification("learn", user="ann", action=a) for a in "a" * 10_000 + "b"]
        busy.sendall(encoded(learning))
        while not (seen := call(other, ASK)):
            pass
        assert seen == ONLY_A
        assert len(call(busy, ASK)) == 2


def test_what_a_client_sent_before_leaving_is_learned(running):
    with connected() as leaving:
        leaving.sendall(encoded(ASK) * 500 + encoded(LEARN_A).rstrip())
    with connected() as other:
        assert any(call(other, ASK) for _ in range(20_000))


def test_too_many_clients_or_bytes_cost_the_worst_their_place(running, monkeypatch):
    running._most_clients = 3
    monkeypatch.setattr(server, "MOST_HELD_BYTES", 1000)
    with ExitStack() as stack:
        oldest, hoarding, *_, newest = (stack.enter_context(connected()) for _ in range(4))
        assert oldest.recv(1) == b""
        hoarding.sendall(encoded(ASK) + b"x" * 2000)
        assert b"result" in hoarding.recv(1000)
        assert call(newest, ASK) == []
        assert hoarding.recv(1) == b""


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_the_node_client(tmp_path):
    Path("spa-tui").write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"')
    Path("spa-tui").chmod(0o700)
    variables = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}

    def node(*arguments):
        command = ["node", ROOT / "examples" / "client.js", *arguments]
        return subprocess.run(command, env=variables, capture_output=True, timeout=PATIENCE)

    assert json.loads(node("-p", "fxl").stdout) == [{"action": "edit", "probability": 1}]
    assert b"ended with status 2" in node("-p", "nothing").stderr
