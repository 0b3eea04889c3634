"""`spa-tui inspect`."""

from typing import Annotated, Any

import typer

from spa_core.text import counted, visible
from tui.cli.console import print_json, print_table
from tui.cli.groups import with_groups
from tui.cli.log_options import LogArgument, LogOptions

_ACTION_WIDTH = 56


@with_groups
def inspect(
    log: LogArgument = None,
    *,
    top: Annotated[
        int, typer.Option("--top", min=1, metavar="N", help="How many actions to list.")
    ] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    reading: LogOptions,
) -> None:
    """Show how a log was understood, and what is in it."""
    from spa_core.logs.summary import summarize

    understood = reading.read(log)
    summary = summarize(understood, top)
    if as_json:
        print_json(summary)
        return
    for label, value in _facts(summary, understood.commands).items():
        if value:
            print(f"{label:<10}{visible(value)}")
    print()
    rows = [
        [_shortened(each["action"]), f"{each['count']:,}", f"{each['share']:.1%}"]
        for each in summary["commonest"]
    ]
    print_table(["commonest actions", "events", "share"], rows)


def _facts(summary: dict[str, Any], commands: bool) -> dict[str, str]:
    words = summary["words"]
    kept = "" if words == "all" else f"the first {counted(words, 'word')} of each action"
    if commands and words == 1:
        kept = "only each command's name; --words N or --words all keeps more"
    return {
        "log": summary["name"],
        "format": summary["format"],
        "columns": ", ".join(
            role if role == name else f"{role} = {name}"
            for role, name in summary["columns"].items()
        ),
        "kept": kept,
        "users": _with_spread(summary["users"], summary["events_per_user"]),
        "sessions": _with_spread(summary["sessions"], summary["events_per_session"]),
        "events": f"{summary['events']:,} ({summary['repeat_share']:.1%} repeat the one before)",
        "actions": f"{summary['actions']:,} ({summary['actions_seen_once']:,} seen only once)",
        "states": summary["states"] and f"{summary['states']:,}",
        "times": summary["first_time"] and f"{summary['first_time']} to {summary['last_time']}",
        "skipped": summary["skipped"] and counted(summary["skipped"], "row"),
    }


def _with_spread(count: int, events: dict[str, float]) -> str:
    if count == 1:
        return "1"
    return (
        f"{count:,} ({events['min']:,} to {events['max']:,} events, median {events['median']:,.0f})"
    )


def _shortened(action: str) -> str:
    return action if len(action) <= _ACTION_WIDTH else f"{action[: _ACTION_WIDTH - 1]}…"
