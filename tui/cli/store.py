"""`spa-tui store`: changing a store, and taking a user out of it."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from spa_core.errors import InputError
from spa_core.files import check_output
from spa_core.text import counted, visible
from tui.cli.console import note, progress_bar
from tui.cli.groups import flag, option, setting, with_groups
from tui.cli.help import CommandHelp
from tui.cli.log_options import read_with_notes
from tui.cli.serve import trained
from tui.log_options import LogOptions

store = typer.Typer(help="Rebuild a store, or export one of its users.", no_args_is_help=True)

_Store: TypeAlias = Annotated[Path, typer.Argument(metavar="STORE", help="The store's file.")]
_SPEC = "-p", "--predictor"


@store.command(cls=CommandHelp)
@with_groups
def rebuild(
    path: _Store,
    log: Annotated[
        str | None, typer.Argument(metavar="[LOG]", help="By default, the store's own record.")
    ] = None,
    *,
    spec: str | None = setting("NAME", "The new predictor. Default: the present one.", *_SPEC),
    base: Path | None = setting("FILE", "The base that users start from."),
    model: Path | None = setting("FILE", "Or the trained predictor that they start from."),
    force: bool = flag("--force", "Go on even if the log lacks users or events."),
    reading: LogOptions,
) -> None:
    """Teach every user anew from a log, for another predictor or other parameters.

    Either all users are replaced or none is. Stop the store's servers first.
    """
    from spa_core import Predictor, create
    from spa_core.shipping.rebuild import rebuild_store
    from spa_core.shipping.record import is_record
    from spa_core.shipping.summary import stored_spec

    if log is None and not reading.history and reading != LogOptions():
        raise InputError("Options for reading need a LOG. Name the record, or another log.")
    start: str | Predictor
    if model is None:
        start = spec or stored_spec(path)
    else:
        start, base = trained(model, create(spec) if spec else None, base), None
    # A record that no option alters is played call by call, which keeps its sessions open.
    is_exact = reading == LogOptions() and (log is None or is_record(Path(log)))
    events = log if is_exact else read_with_notes(reading, log)
    with progress_bar() as progress:
        done = rebuild_store(path, start, base, log=events, force=force, progress=progress)
    learned = f"{counted(done.users, 'user')} from {counted(done.events, 'event')}"
    erased = f", and erased {counted(done.erased, 'user')}" if done.erased else ""
    print(visible(f"Rebuilt {learned}{erased}. Open {path} with -p {done.spec}."))


@store.command(cls=CommandHelp)
@with_groups
def export(
    path: _Store,
    user: Annotated[str, typer.Argument(metavar="USER", help="The user's name.")],
    *,
    output: Annotated[Path, option("--output", "-o", metavar="FILE", help="Where to save it.")],
    base: Path | None = setting("FILE", "The store's base, if it has one."),
    spec: str | None = setting("NAME", "The store's predictor, if it is your own.", *_SPEC),
) -> None:
    """Save one user as a predictor, for spa_core.load."""
    from spa_core import Store
    from spa_core.shipping.summary import check_is_store, stored_spec

    check_is_store(path)
    check_output(output, [path, *filter(None, [base])])
    with Store(path, spec or stored_spec(path), base) as users:
        users.export(user, output)
    note(f"{output} names this user's actions, and tells which followed which. Share it with care.")
