"""`spa-tui train`: a predictor that has learned a log, as a file to ship."""

from pathlib import Path
from typing import Annotated

import spa_core
from spa_core.errors import InputError
from spa_core.files import check_output
from spa_core.text import counted, shell_command, visible
from tui.cli import setup_options as shared
from tui.cli.console import note, print_json, progress_bar
from tui.cli.groups import flag, option, with_groups
from tui.cli.log_options import LogArgument, read_with_notes
from tui.cli.output import JSON
from tui.cli.setup_options import SetupOptions, only_entry, predictor_option
from tui.log_options import LogOptions


@with_groups
def train(
    log: LogArgument = None,
    *,
    specs: list[str] | None = predictor_option(
        "The predictor to train, such as fxl:k=3. See `spa-tui predictors`."
    ),
    config: Path | None = shared.CONFIG,
    trust: bool = shared.TRUST,
    order: str | None = shared.ORDER,
    protocol: str | None = shared.PROTOCOL,
    as_base: bool = flag(
        "--as-base", "Keep only what --min-users users share, for new users to start from."
    ),
    min_users: int | None = shared.MIN_USERS,
    output: Annotated[Path, option("--output", "-o", metavar="FILE", help="Where to save it.")],
    as_json: bool = JSON,
    log_options: LogOptions,
) -> None:
    """Teach a predictor a whole log, and save it to ship."""
    from spa_core.analysis.advice import base_is_small
    from spa_core.evaluation.setup import source_file
    from spa_core.predictors.base import check_can_be_base, learn_base

    if as_base and not specs and not config:
        specs = ["mixer"]
    setup = SetupOptions(
        specs, order=order, protocol=protocol, min_users=min_users, config=config, trust=trust
    ).setup()
    entry, scoring = only_entry(setup, "A file holds one predictor."), setup.scoring
    predictor, source, kind = entry.predictor, log_options.source(log), scoring.protocol_kind
    if as_base and (kind.shares_one_model or kind.is_frozen):
        raise InputError(f"A base is for --protocol new-users, not {scoring.protocol}.")
    if min_users is not None and not as_base and not kind.makes_base:
        raise InputError("--min-users is for a base. Add --as-base.")
    if as_base := as_base or (kind.makes_base and predictor.name == "mixer"):
        check_can_be_base(predictor)
    inputs = log_options.inputs(source)
    check_output(output, [*inputs, *filter(None, [config, source_file(predictor.name)])])
    learned = read_with_notes(log_options, log)
    check_output(output, inputs=())  # only now is every file of the log known
    sizes = {"events": len(learned), "actions": len(learned.actions)}
    with progress_bar() as progress:
        if as_base:
            base = learn_base(
                learned, predictor, scoring.min_users, order=scoring.order, progress=progress
            )
            base.save(output)
            sizes.update(actions=len(base.actions), users=base.users, min_users=base.min_users)
        else:
            kind.train(predictor, learned, scoring, progress)
            predictor.save(output)

    if as_base and (advice := base_is_small(base.users, base.min_users)):
        note(advice.text)
    if entry.threshold is not None:
        note(f"The threshold is not saved: call predict(threshold={entry.threshold}).")
    if not as_base or scoring.min_users == 1:
        note(
            f"{output} names the log's actions, and tells which followed which. Share it with care."
        )
    if as_json:
        print_json({"predictor": predictor.name, "params": predictor.params, **sizes})
    elif as_base:
        kept = f"{len(base.actions):,} of {counted(len(learned.actions), 'action')}"
        print(
            f"The base keeps what {base.min_users} of {counted(base.users, 'user')} share: {kept}."
        )
        print("To use it:\n\n    from spa_core import load_base")
        print(f"    predictor = load_base({str(output)!r}).new_user()\n\nOr:\n")
        serving = ["-p", entry.spec, "--base", str(output), "--store", "users.db"]
        print(visible(f"    spa-tui serve {shell_command(serving)}"))
    else:
        arguments = [str(output)] if predictor.is_built_in() else [str(output), predictor.name]
        print(visible(f"{predictor.label} learned {counted(len(learned), 'event')}. To use it:"))
        print("\n    from spa_core import load")
        print(f"    predictor = load({', '.join(map(repr, arguments))})")
        if kind.is_frozen:
            ending = f" {spa_core.END!r} means that a session is over." if kind.has_ends else ""
            print(f"\nGive it events with observe, not learn.{ending}")
