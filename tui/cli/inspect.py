"""`spa-tui inspect`."""

from pathlib import Path
from typing import Any

import spa_core
from spa_core.text import counted
from tui.cli.console import print_json, print_table, progress_bar
from tui.cli.groups import flag, setting, with_groups
from tui.cli.inspect_shipped import print_facts, print_summary
from tui.cli.log_options import LogArgument, read_with_notes
from tui.cli.output import JSON, shortened
from tui.cli.patterns import print_patterns
from tui.log_options import LogOptions

_ACTION_WIDTH = 56
_PATTERNS = 3  # of each kind


@with_groups
def inspect(
    log: LogArgument = None,
    *,
    top: int = setting("N", "How many actions to list.", default=10, min=1),
    repeats: bool = flag(
        "--repeats/--no-repeats",
        "Look for patterns, at about a second per million events.",
        default=True,
    ),
    as_json: bool = JSON,
    reading: LogOptions,
) -> None:
    """Show how a log was understood, and what is in it.

    LOG may also be a base, a saved predictor, or a store, whose accuracy is then drawn by day.
    """
    from spa_core.logs.describe import reading_doubt
    from spa_core.logs.export import summarize
    from spa_core.shipping import summary as shipped

    if log and (kind := shipped.kind_of(path := Path(log).expanduser())):
        facts = shipped.summarize(path, kind)
        if as_json:
            print_json(facts)
        else:
            print_summary(facts, top)
        return
    understood = read_with_notes(reading, log)
    summary: dict[str, Any] = summarize(understood, top) | {
        "empty_roles": list(understood.empty_roles),
        "unused_columns": {role: list(names) for role, names in understood.lookalikes.items()},
        "doubt": reading_doubt(understood) or None,
    }
    found = None
    with progress_bar() as progress:
        if repeats:
            found = spa_core.find_patterns(understood, progress=progress)
            summary["patterns"] = found.as_dict(top)
        if repeats and as_json:
            sequences = spa_core.repetitive_sequences(understood, 5, progress)
            summary["repetitive_sequences"] = sequences.as_dict()
    if as_json:
        print_json(summary)
        return
    print_facts(_facts(summary, understood.commands))
    print()
    rows = [
        [shortened(each["action"], _ACTION_WIDTH), f"{each['count']:,}", f"{each['share']:.1%}"]
        for each in summary["commonest"]
    ]
    print_table(["commonest actions", "events", "share"], rows)
    if found:
        print()
        print_patterns(found, _PATTERNS)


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
    spread = f"{events['min']:,} to {events['max']:,} events, median {events['median']:,.0f}"
    return "1" if count == 1 else f"{count:,} ({spread})"
