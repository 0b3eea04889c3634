"""Carrying a `Service`'s messages: on standard input and output, or on a Unix socket.

One thread serves everyone. Clients take short turns, and one whose answers are not being read is
not read from, so none can hold up another or fill the memory.
"""

import os
import select
import selectors
import signal
import socket
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, Queue

from spa_core.errors import InputError
from spa_core.shipping.file_lock import FileLock
from spa_core.shipping.rpc import Conversation, Service

MOST_CLIENTS = 1000
"""With more, the one that has been silent longest is disconnected."""
MOST_HELD_BYTES = 16 << 20
"""With more in unfinished messages and unread answers, the client with most is disconnected."""
_READ_BYTES = 1 << 16
_TURN_SECONDS = 0.0005
_LONE_TURN_SECONDS = 0.005  # with one client; the events of a turn share one commit
_LOCK_SECONDS = 5.0
_LAST_ANSWER_SECONDS = 0.5


class _Stopped(BaseException):
    pass


class StopSignals:
    """While it is entered, SIGTERM, SIGHUP and Ctrl-C end the `with` block, between two calls.

    A second signal does not wait for the call, which a plug-in may never finish.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        """The signal that came, if one did."""
        self._waits = False
        self._handlers = ExitStack()

    def __enter__(self) -> "StopSignals":
        for name in ("SIGTERM", "SIGINT", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                self._handlers.callback(signal.signal, number, signal.signal(number, self._handle))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self._handlers.close()
        return isinstance(error, _Stopped)

    def _handle(self, number: int, frame: object) -> None:
        is_first, self.received = self.received is None, number
        if not (is_first and self._waits):
            raise _Stopped

    def defer(self) -> None:
        """Let what follows finish before a signal takes effect."""
        self._waits = True

    def allow(self) -> None:
        """Stop now if a signal came since `defer`, and at once on a later one."""
        self._waits = False
        if self.received is not None:
            raise _Stopped


# Standard input and output


def take_standard_streams() -> tuple[int, int]:
    """Keep standard input and output for the protocol, and return their new descriptors.

    Whatever else the process prints, even from C or a child, then goes to standard error.
    """
    sys.stdout.flush()
    source, sink = os.dup(0), os.dup(1)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return source, sink


def serve_streams(
    source: int, sink: int, service: Service, stop: StopSignals, idle: float | None = None
) -> None:
    """Answer one client until its input ends, or it has been silent for `idle` seconds."""
    conversation = Conversation(service)
    for data in _input(source) if idle is None else _until_silent(_input(source), idle):
        conversation.receive(data)
        while conversation.has_work:
            stop.defer()
            conversation.work(_LONE_TURN_SECONDS)
            if stop.received:  # calls that were made are still answered, if the client is reading
                _in_background(_write_last, sink, conversation.output).join(_LAST_ANSWER_SECONDS)
            stop.allow()
            _write(sink, conversation.output)


def _input(source: int) -> Iterator[bytes]:
    """The bytes as they come. The last piece is empty."""
    data = None
    while data != b"":
        try:
            data = os.read(source, _READ_BYTES)
        except BlockingIOError:  # the mode is shared with our parent, so it is not ours to change
            select.select([source], [], [])
        else:
            yield data


def _until_silent(pieces: Iterator[bytes], seconds: float) -> Iterator[bytes]:
    """The pieces, until one takes so long. A thread reads, as Windows cannot wait on a pipe."""
    coming = Queue[bytes | OSError](maxsize=1)

    def read() -> None:
        try:
            for piece in pieces:
                coming.put(piece)
        except OSError as error:
            coming.put(error)

    _in_background(read)
    piece = None
    with suppress(Empty):
        while piece != b"":
            if isinstance(piece := coming.get(timeout=seconds), OSError):
                raise piece
            yield piece


def _write(sink: int, output: bytearray) -> None:
    while output:
        try:
            del output[: os.write(sink, output)]
        except BlockingIOError:
            select.select([], [sink], [])


def _write_last(sink: int, output: bytearray) -> None:
    with suppress(OSError):
        _write(sink, output)


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


# The socket


class Listener:
    """A Unix socket that only its owner can reach. Closing it removes its file.

    It takes the place of a socket on which nothing listens, and of no other file.
    """

    def __init__(self, path: Path) -> None:
        if not hasattr(socket, "AF_UNIX"):
            raise InputError("This system has no Unix sockets. Leave out --socket.")
        self._path = path.absolute()
        self._file: os.stat_result | None = None
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            # Servers take turns, since a socket that is bound but not yet listening looks stale.
            with closing(FileLock(path.parent, os.O_DIRECTORY)) as lock:
                if not lock.take(_LOCK_SECONDS):
                    raise TimeoutError("another program has locked its folder")
                _remove_if_stale(path)
                usual = os.umask(0o177)  # a chmod afterwards would leave a moment's opening
                try:
                    self.socket.bind(os.fspath(path))
                finally:
                    os.umask(usual)
                self._file = path.lstat()
                self.socket.listen(socket.SOMAXCONN)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise InputError(f"Cannot listen on {path}: {error.strerror or error}.") from None
            raise
        self.socket.setblocking(False)

    def unlink(self) -> None:
        """Remove its file, so that nobody else connects. A later server's file is left alone."""
        file, self._file = self._file, None
        with suppress(OSError):
            if file and os.path.samestat(file, self._path.lstat()):
                self._path.unlink()

    def close(self) -> None:
        """Stop listening."""
        self.unlink()  # first, or another server could find it stale and replace it meanwhile
        self.socket.close()


def _remove_if_stale(path: Path) -> None:
    with suppress(FileNotFoundError), socket.socket(socket.AF_UNIX) as probe:
        found = path.lstat()
        if not stat.S_ISSOCK(found.st_mode):
            raise InputError(f"{path} exists, and is not a socket. Choose another name.")
        if found.st_uid != os.geteuid():
            raise InputError(f"{path} is another user's socket. Choose another name.")
        probe.setblocking(False)
        try:
            with suppress(BlockingIOError):  # a busy server
                probe.connect(os.fspath(path))
        except ConnectionRefusedError:
            path.unlink()
        else:
            raise InputError(f"A server is already listening on {path}.")


@dataclass(eq=False)
class _Client:
    socket: socket.socket
    conversation: Conversation
    heard: float
    """When it last sent anything."""
    has_ended: bool = False
    """Whether it has sent all that it will."""
    size: int = 0
    """Its share of `SocketServer._held`."""


class SocketServer:
    """Answers any number of clients on a `Listener`."""

    def __init__(self, listener: Listener, service: Service, stop: StopSignals) -> None:
        self._listener, self._service, self._stop = listener, service, stop
        self._selector = selectors.DefaultSelector()
        self._clients = set[_Client]()
        self._held = 0
        # The store and the compiler need descriptors too.
        self._most_clients = min(MOST_CLIENTS, os.sysconf("SC_OPEN_MAX") // 2)

    def run(self, idle: float | None = None) -> None:
        """Serve until a signal comes, or no client has done anything for `idle` seconds."""
        self._selector.register(self._listener.socket, selectors.EVENT_READ)
        try:
            while self._serve_ready(idle):
                pass
            self._listener.unlink()
            while self._serve_ready(0):  # whoever connected at the last moment
                pass
        finally:
            for client in list(self._clients):
                self._disconnect(client)
            self._selector.close()

    def _serve_ready(self, timeout: float | None) -> bool:
        ready = self._selector.select(timeout)
        for key, _ in ready:
            self._stop.defer()
            if key.data is None:
                self._accept()
            elif key.data in self._clients:
                self._take_turn(key.data, key.events)
            self._stop.allow()
        return bool(ready)

    def _accept(self) -> None:
        try:
            connection, _ = self._listener.socket.accept()
        except (BlockingIOError, ConnectionError):
            return
        if len(self._clients) >= self._most_clients:
            self._disconnect(min(self._clients, key=lambda each: each.heard))
        connection.setblocking(False)
        client = _Client(connection, Conversation(self._service), time.monotonic())
        self._clients.add(client)
        self._selector.register(connection, selectors.EVENT_READ, client)

    def _take_turn(self, client: _Client, awaited: int) -> None:
        conversation = client.conversation
        if awaited == selectors.EVENT_READ:
            self._read(client)
        if len(conversation.output) < _READ_BYTES:
            conversation.work(_TURN_SECONDS)
        try:
            if conversation.output:
                del conversation.output[: client.socket.send(conversation.output)]
        except BlockingIOError:
            pass
        except OSError:  # it has gone, but what it sent is still learned
            conversation.output.clear()

        # Its next turn comes when it can be written to, or else when it sends more.
        is_busy = conversation.has_work or conversation.output
        wanted = selectors.EVENT_WRITE if is_busy else selectors.EVENT_READ
        if wanted != awaited:
            self._selector.modify(client.socket, wanted, client)
        size = conversation.size
        self._held, client.size = self._held + size - client.size, size
        if client.has_ended and not is_busy:
            self._disconnect(client)
        while self._held - size > MOST_HELD_BYTES:
            self._disconnect(max(self._clients - {client}, key=lambda each: each.size))

    def _read(self, client: _Client) -> None:
        try:
            data = client.socket.recv(_READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        client.heard, client.has_ended = time.monotonic(), not data
        client.conversation.receive(data)

    def _disconnect(self, client: _Client) -> None:
        self._clients.remove(client)
        self._held -= client.size
        self._selector.unregister(client.socket)
        client.socket.close()
