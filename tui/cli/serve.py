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
    record: Path | None = setting("FILE", "Also keep the events, as a log to retrain from."),
    base: Path | None = setting("FILE", "The base that new users start from."),
    model: Path | None = setting("FILE", "Or the trained predictor that they start from."),
    specs: list[str] | None = predictor_option(
        "The predictor to serve, such as fxl:k=3. [default: mixer]"
    ),
    socket: Path | None = setting("PATH", "Listen on this Unix socket, which only you can reach."),
    idle: float | None = setting("SECONDS", "Exit after so long without a message."),
    user: str | None = setting(
        "NAME", "The user of calls that name none: one model for all visitors."
    ),
    top_k: int | None = setting("K", "The usual top_k of predict. [default: 3]", min=1),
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
    from spa_core.shipping.store import EVERYONE, MAX_SESSIONS, Store

    if idle is not None and not 0 < idle <= _MOST_IDLE_SECONDS:
        raise InputError(f"idle must be over 0 and at most {_MOST_IDLE_SECONDS:,} seconds.")
    named = specs if specs or config else ["mixer"]
    options = SetupOptions(named, threshold=threshold, offer=offer, config=config, trust=trust)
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
        _check_protocol(scoring, has_base=base is not None, has_model=model is not None)
        kind = scoring.protocol_kind
        if user is None and (kind.shares_one_model or kind.is_frozen):
            _report("This set-up measured one model for everyone: name no user in your calls.")
            user = EVERYONE
        chosen = entry.predictor if user is None else entry.predictor.shared()
        start = _as_typed(chosen, specs[0]) if specs else chosen
        if model is not None:
            start, base = trained(model, entry.predictor if specs or config else None, base), None
        users = Store(store, start, base, max_sessions=max_sessions or MAX_SESSIONS, record=record)
        opened.enter_context(users)
        if not (base or model) and users.predictor.params != chosen.params:
            _report(f"{store} goes on as {users.predictor.spec}. To change a parameter, name it.")
        if socket is not None:
            opened.callback(listener.close)  # so that no client waits while the store closes
        opened.callback(stop.defer)
        if program := users.predictor.program:
            program.request()
        among = Offer(*scoring.offer) if scoring.offer else None
        usual = {"top_k": top_k or scoring.top_k, "threshold": scoring.threshold, "among": among}
        service = Service(users, _report, **usual, **({} if user is None else {"user": user}))
        gc.freeze()  # or a collection would go through every module while a client waits
        gc.set_threshold(20_000)  # at the usual 700, collecting takes 4% of the time
        if socket is None:
            server.serve_streams(*streams, service, stop, idle)
        else:
            _report(f"Listening on {socket}")
            server.SocketServer(listener, service, stop).run(idle)
    if stop.received == signal.SIGINT:
        raise KeyboardInterrupt


def trained(
    model: Path, named: "spa_core.Predictor | None", base: Path | None
) -> "spa_core.Predictor":
    """The predictor of `--model`. One that is also `named` must agree with it."""
    kind = None if named is None else type(named)
    loaded = spa_core.load(model, kind, base=spa_core.load_base(base) if base else None)
    if named is not None and not named.changed_params.items() <= loaded.params.items():
        raise InputError(f"{model} was trained as {loaded.spec}, not as {named.spec}.")
    return loaded


def _as_typed(predictor: "spa_core.Predictor", spec: str) -> "str | spa_core.Predictor":
    """The predictor, or its spec if a default was typed: that overrides a store's or a base's."""
    from spa_core.predictors.registry import parse_spec

    named = (parse_spec(spec, "threshold")[1].keys() | predictor.changed_params) - {"threshold"}
    if named == predictor.changed_params.keys():
        return predictor
    settings = (f"{name}={value}" for name, value in predictor.params.items() if name in named)
    return f"{predictor.name}:{','.join(settings)}"


def _report(message: str) -> None:
    with suppress(OSError):  # a server may outlive the terminal that started it
        note(message)


def _check_protocol(scoring: "spa_core.Scoring", *, has_base: bool, has_model: bool) -> None:
    """A saved set-up's figures hold only for the way of shipping that it measured."""
    kind = scoring.protocol_kind
    if kind.is_frozen and not has_model:
        raise InputError(
            "This set-up measured a frozen model. Make one with spa-tui train --protocol "
            f"{scoring.protocol}, and give it with --model."
        )
    if kind.is_frozen:
        _report("This set-up measured a frozen model: give it events with observe, not learn.")
    if kind.makes_base and not has_base:
        raise InputError(
            "This set-up measured users who start from a base. "
            "Make one with spa-tui train --as-base, and give it with --base."
        )
