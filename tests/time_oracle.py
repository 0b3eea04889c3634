"""The errors in time on unseen cases, written literally over the medians after each action."""

from collections import defaultdict
from datetime import datetime, timedelta
from statistics import fmean, median

DAY = timedelta(days=1)


def questions(case):
    """After each event: its action, and the days to the next event and to the last.

    After the last event the first of those is 0, and the second is not asked.
    """
    for known in range(1, len(case) + 1):
        action, now = case[known - 1]
        days = [(time - now) / DAY for _, time in case[known:]]
        yield action, {"next": days[0], "remaining": days[-1]} if days else {"next": 0.0}


def medians(cases):
    """By action, and under None after any: the median days of each kind."""
    found = defaultdict(lambda: {"next": [], "remaining": []})
    for case in cases:
        for action, truth in questions(case):
            for kind, days in truth.items():
                found[action][kind].append(days)
                found[None][kind].append(days)
    return {key: {kind: median(own[kind] or [0.0]) for kind in own} for key, own in found.items()}


def errors_in_days(rows):
    """The mean error of each kind, for rows with a case, fold, time and action."""
    cases, errors = defaultdict(list), defaultdict(list)
    for row in rows:
        cases[row["fold"], row["case"]].append((row["action"], datetime.fromisoformat(row["time"])))
    for scored in {fold for fold, _ in cases}:
        usual = medians(case for (fold, _), case in cases.items() if fold != scored)
        for case in (case for (fold, _), case in cases.items() if fold == scored):
            for action, truth in questions(case):
                for kind, days in truth.items():
                    errors[kind].append(abs(usual.get(action, usual[None])[kind] - days))
    return {kind: fmean(own) for kind, own in errors.items()}
