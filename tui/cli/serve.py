"""`spa-tui serve`: predictions for programs in any language."""

import gc
import os
import signal
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import spa_core
from spa_core.errors import InputError
from tui.cli.console import note
from tui.cli.groups import fraction, setting, with_groups
from tui.cli.setup_options import CONFIG, TRUST, SetupOptions, only_entry, predictor_option

_MOST_IDLE_SECONDS = 1_000_000  # the system's timeouts end at 24 days
_EXAMPLE = '{"jsonrpc":"2.0","id":1,"method":"predict","params":{"user":"ann"}}'


@with_groups
def serve(
    store: Path | None = setting("FILE", "Where users are kept. Without it, nothing is kept."),
    base: Path | None = setting("FILE", "The base that new users start from."),
    specs: list[str] | None = predictor_option(
        "The predictor to serve, such as fxl:k=3. [default: mixer]"
    ),
    socket: Path | None = setting("PATH", "Listen on this Unix socket, which only you can reach."),
    idle: float | None = setting("SECONDS", "Exit after so long without a message."),
    top_k: int | None = setting("K", "The usual top_k of predict. [default: 3]"),
    threshold: float | None = setting(
        "T", "The usual threshold of predict. [default: 0]", parser=fraction
    ),
    offer: list[str] | None = setting(
        "PATTERN", "Predict only the actions that match. Repeatable."
    ),
    max_sessions: int | None = setting(
        "N", "The most open sessions of a user. [default: 1000]", min=1
    ),
    config: Path | None = CONFIG,
    trust: bool = TRUST,
) -> None:
    """Learn and predict for programs in any language.

    It speaks JSON-RPC 2.0, one message a line, on standard input and output or on --socket:

    \b
    {"jsonrpc":"2.0","id":1,"method":"learn","params":{"user":"ann","action":"open"}}
    {"jsonrpc":"2.0","id":2,"method":"predict","params":{"user":"ann"}}
    """
    from spa_core.predictors.offer import Offer
    from spa_core.shipping import server
    from spa_core.shipping.rpc import Service
    from spa_core.shipping.store import MAX_SESSIONS, Store

    if idle is not None and not 0 < idle <= _MOST_IDLE_SECONDS:
        raise InputError(f"idle must be over 0 and at most {_MOST_IDLE_SECONDS:,} seconds.")
    named = specs if specs or config else ["mixer"]
    options = SetupOptions(named, top_k, threshold, offer=offer, config=config, trust=trust)
    with server.StopSignals() as stop, ExitStack() as opened:
        # Before a plug-in is imported, since it may print even then.
        if socket is None:
            if os.isatty(0):
                _report(f"Reading one request a line, until Ctrl-D. Try:\n{_EXAMPLE}")
            streams = server.take_standard_streams()
        else:
            listener = opened.enter_context(closing(server.Listener(socket)))
        setup = options.setup()
        entry = only_entry(setup, "A server runs one predictor.")
        scoring = setup.scoring_of(entry)
        _check_protocol(scoring, has_base=base is not None)
        start = _as_typed(entry.predictor, specs[0]) if specs and base else entry.predictor
        users = Store(store, start, base, max_sessions=max_sessions or MAX_SESSIONS)
        opened.enter_context(users)
        if socket is not None:
            opened.callback(listener.close)  # so that no client waits while the store closes
        opened.callback(stop.defer)
        if program := users.predictor.program:
            program.request()
        among = Offer(*scoring.offer) if scoring.offer else None
        service = Service(
            users, _report, top_k=scoring.top_k, threshold=scoring.threshold, among=among
        )
        gc.freeze()  # or a collection would go through every module while a client waits
        if socket is None:
            server.serve_streams(*streams, service, stop, idle)
        else:
            _report(f"Listening on {socket}")
            server.SocketServer(listener, service, stop).run(idle)
    if stop.received == signal.SIGINT:
        raise KeyboardInterrupt


def _as_typed(predictor: "spa_core.Predictor", spec: str) -> str:
    """A spec with all typed parameters, since even one at its default overrides the base's."""
    from spa_core.predictors.registry import parse_spec

    typed = parse_spec(spec)[1]
    settings = (f"{name}={value}" for name, value in predictor.params.items() if name in typed)
    return f"{predictor.name}:{','.join(settings)}"


def _report(message: str) -> None:
    with suppress(OSError):  # a server may outlive the terminal that started it
        note(message)


def _check_protocol(scoring: "spa_core.Scoring", *, has_base: bool) -> None:
    """A saved set-up's figures hold only for the way of shipping that it measured."""
    kind = scoring.protocol_kind
    if kind.is_frozen:
        raise InputError(
            "This set-up measured a frozen model, but a server learns. "
            f"Ship it with spa-tui train --protocol {scoring.protocol}."
        )
    if kind.makes_base and not has_base:
        raise InputError(
            "This set-up measured users who start from a base. "
            "Make one with spa-tui train --as-base, and give it with --base."
        )
    if kind.shares_one_model:
        _report("This set-up measured one model for everyone: send the same user in every call.")
