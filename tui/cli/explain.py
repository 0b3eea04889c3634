"""`spa-tui explain`: the evidence behind the predictions for one event."""

from dataclasses import replace
from textwrap import fill
from typing import Any

import spa_core
from spa_core.errors import InputError, PredictorError
from spa_core.progress import Progress
from spa_core.text import percent, visible
from tui.cli.console import progress_bar
from tui.cli.groups import setting, with_groups
from tui.cli.log_options import LogArgument
from tui.cli.output import WIDTH, OutputOptions, say, shortened, with_failures
from tui.cli.setup_options import CommandInputs, SetupOptions
from tui.log_options import LogOptions

_HISTORY = 8


@with_groups
def explain(
    log: LogArgument = None,
    *,
    event: int | None = setting("N", "Which event, from 1, in playing order. [default: the last]"),
    user: str | None = setting("NAME", "Count only this user's events."),
    jump: str | None = setting(
        "miss|disagreement|action",
        "From --event on, the first miss of the first predictor, disagreement of the first two, "
        "or occurrence of --action.",
        "--next",
    ),
    action: str | None = setting("NAME", "Explain this action's probability too."),
    setup_options: SetupOptions,
    output: OutputOptions,
    log_options: LogOptions,
) -> None:
    """Show the contexts, counts and weights behind the predictions for one event."""
    from spa_core.evaluation.evaluate import Failure
    from spa_core.predictors.predictor import compile_for

    given = CommandInputs(log, setup_options, log_options)
    setup, (scored, stream) = given.setup, given.read_stream()
    first, last = _span(scored, stream, user)
    if event is not None and not 1 <= event <= last - first:
        raise InputError(f"--event must be from 1 to {last - first}, not {event}.")
    results, failures, also = [], [], [action] if action else []
    with progress_bar() as progress:
        compile_for([entry.predictor for entry in setup.entries], last - first, progress)
        usual = first if jump else last - 1
        position = first + event - 1 if event else usual
        if jump:
            position = _jump(jump.lower(), stream, setup, action, range(position, last), progress)
        for entry, label in zip(setup.entries, setup.labels, strict=True):
            predictor, scoring = entry.predictor, setup.scoring_of(entry)
            try:
                why = spa_core.explain_event(stream, predictor, position, scoring, also, progress)
                results.append({"predictor": predictor.name, "label": label, **why.as_dict()})
            except PredictorError as error:
                failures.append(Failure(predictor, label, error))
    if not results:
        raise failures[0].error
    facts = {"event": position - first + 1} | _facts(scored, stream, position)
    rows = (
        {"event": facts["event"], "actual": facts["actual"], "predictor": result["label"]}
        | {key: candidate[key] for key in ("action", "rank", "probability")}
        | term
        for result in results
        for candidate in result["candidates"]
        for term in candidate["evidence"] or [{}]
    )
    json = with_failures(failures, **facts, results=results)
    output.show(failures, json=json, csv=rows, text=lambda: _print(facts, results, action))


def _span(log: "spa_core.Log", stream: "spa_core.Stream", user: str | None) -> tuple[int, int]:
    if user is None:
        return 0, len(stream)
    if user not in (users := stream.users_in(log)):
        some = ", ".join(filter(None, users[:5])) + (", …" if len(users) > 5 else "")
        raise InputError(f"{log.name} has no user {user!r}. It has: {some or 'no named users'}.")
    index = users.index(user)
    return int(stream.user_bounds[index]), int(stream.user_bounds[index + 1])


def _jump(
    to: str,
    stream: "spa_core.Stream",
    setup: "spa_core.Setup",
    action: str | None,
    span: range,
    progress: Progress,
) -> int:
    from spa_core.evaluation.evaluate import all_results, run_line_up

    needed = {"miss": 1, "disagreement": 2}.get(to, 0)
    if to == "action" and action:
        found = spa_core.next_occurrence(stream, action, span.start, span.stop)
    elif 0 < needed <= len(setup.entries):
        some = replace(setup, entries=setup.entries[:needed])
        a, *b = all_results(run_line_up(stream, some, keep_traces=True, progress=progress))
        ends = span.start, span.stop
        found = spa_core.next_disagreement(a, b[0], *ends) if b else spa_core.next_miss(a, *ends)
    else:
        raise InputError(
            "--next takes miss, disagreement (with two -p), or action (with --action)."
        )
    if found is None:
        raise InputError(f"There is no such {to} from that event on.")
    return found


def _facts(log: "spa_core.Log", stream: "spa_core.Stream", position: int) -> dict[str, Any]:
    """The event at a position of the stream, with the latest actions of its own session."""
    from spa_core.analysis.jumps import session_past

    index, user = int(stream.in_log(position)), stream.user_at(position)
    return {
        "user": stream.users_in(log)[user],
        "session": log.sessions[int(log.session_bounds.searchsorted(index, "right")) - 1],
        "state": None if log.state is None else log.states[log.state[index]],
        "history": session_past(stream, position, _HISTORY),
        "actual": stream.names(user).action_name(int(stream.events["action"][position])),
    }


def _print(facts: dict[str, Any], results: list[dict[str, Any]], asked: str | None) -> None:
    where = (f"{key} {facts[key]}" for key in ("user", "session", "state") if facts[key])
    say(" · ".join([f"Event {facts['event']:,}", *where]))
    say(" › ".join(shortened(each, 40) for each in [*facts["history"], f"[{facts['actual']}]"]))
    for result in results:
        outcome = {0: "✗ miss", 1: "✓ hit", None: "· not offered"}.get(result["credit"], "≈ tie")
        print(f"\n{visible(result['label'])}  {outcome if result['answered'] else '· no answer'}")
        for each in result["candidates"]:
            came = "  ← came" if each["action"] == facts["actual"] else ""
            name = shortened(each["action"], 56)
            print(f"  {each['rank'] or '–':>2}  {percent(each['probability']):>6}  {name}{came}")
            if len(results) <= 2 or came or each["rank"] == 1 or each["action"] == asked:
                for term in each["evidence"]:
                    lead = f"{percent(term['share']):>16}  "
                    line = visible(f"{term['source']}: {term['detail']}")[: 4 * WIDTH]
                    print(fill(line, WIDTH, initial_indent=lead, subsequent_indent=" " * 20))
