"""What `inspect` and `shell stats` print about a store, a base or a saved predictor."""

from collections.abc import Mapping
from typing import Any

from spa_core.text import counted, percent, visible
from tui.cli.console import print_table
from tui.cli.output import say, shortened

_DAYS, _BAR, _USER_WIDTH = 35, 20, 30
_EIGHTHS = " ▏▎▍▌▋▊▉"


def print_facts(facts: Mapping[str, Any]) -> None:
    """Print each fact beside its label, unless it is empty."""
    for label, value in facts.items():
        if value:
            print(f"{label:<10}{visible(value)}")


def print_summary(summary: Mapping[str, Any], top: int) -> None:
    """Print what `summarize` found. Of a store's users, the `top` busiest are listed."""
    params = ",".join(f"{name}={value}" for name, value in summary["params"].items())
    title = "saved" if summary["kind"] == "predictor" else summary["kind"]
    facts = {
        title: f"{summary['name']} ({_size(summary['bytes'])})",
        "predictor": ":".join(filter(None, [summary["predictor"], params])),
        "id": summary.get("id"),
        "on base": summary.get("base"),
        "start": summary.get("is_trained") and "a trained predictor",
        "record": summary.get("record"),
        "users": "users" in summary and _users(summary),
        "actions": "actions" in summary and f"{summary['actions']:,}",
        "sessions": "open_sessions" in summary and f"{summary['open_sessions']:,} open",
    }
    print_facts(facts)
    if "stats" not in summary:
        return
    print_stats(summary["stats"], "had the action anywhere in the list")
    busiest = sorted(summary["by_user"].items(), key=lambda pair: -pair[1]["events"])[:top]
    rows = [
        [shortened(user, _USER_WIDTH), f"{each['events']:,}", *_rates(each)]
        for user, each in busiest
    ]
    if rows:
        print()
        print_table(["busiest users", "events", "asked", "answers", "accuracy"], rows)


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"


def _users(summary: Mapping[str, Any]) -> str:
    users = summary["users"]
    if "min_users" in summary:
        return f"{users:,}; it keeps what at least {summary['min_users']:,} share"
    damaged = summary["damaged_users"]
    unnamed = users - damaged - len(summary["by_user"])
    remarks = [f"{users:,}"]
    if unnamed:
        remarks.append(f"{unnamed:,} with no name or counts until their next event")
    if damaged:
        remarks.append(f"{damaged:,} damaged")
    return "; ".join(remarks)


def print_stats(stats: Mapping[str, Any], top_k_means: str) -> None:
    """Print `Stats.as_dict`: the totals, bars for the latest days, and any decline."""
    print_facts({"events": f"{stats['events']:,}"})
    if not stats["asked"]:
        print()
        say("No answer has been marked yet. One is marked when its session's next event comes.")
        return
    accuracy = f"{percent(stats['accuracy'])} of the answers"
    facts = {
        "asked": f"{stats['asked']:,}",
        "answered": f"{stats['answered']:,} ({percent(stats['applicability'])})",
        "right": f"{stats['right']:,.0f} ({accuracy}, a hit rate of {percent(stats['hit_rate'])})",
        "top k": f"{stats['in_top_k']:,.0f} ({percent(stats['top_k_hit_rate'])}) {top_k_means}",
    }
    print_facts(facts)
    days = [(day, each) for day, each in stats["by_day"].items() if each["asked"]]
    rows = []
    for day, each in days[-_DAYS:]:
        asked, answers, right = _rates(each)
        rows.append(
            [day, asked, answers, _bar(each["applicability"]), right, _bar(each["accuracy"])]
        )
    print()
    print_table(["day (UTC)", "asked", "answers", "", "accuracy", ""], rows)
    if len(days) > _DAYS:
        print(f"--json also has {counted(len(days) - _DAYS, 'earlier day')}.")
    if decline := stats["decline"]:
        print()
        say(
            f"The last week is really below the weeks before: its "
            f"{decline['figure'].replace('_', ' ')} is {percent(decline['last_week'])}, against "
            f"{percent(decline['before'])}."
        )


def _rates(counts: Mapping[str, Any]) -> list[str]:
    return [f"{counts['asked']:,}", percent(counts["applicability"]), percent(counts["accuracy"])]


def _bar(share: float | None) -> str:
    whole, eighths = divmod(round(8 * _BAR * (share or 0)), 8)
    return ("█" * whole + _EIGHTHS[eighths].strip()).ljust(_BAR)
