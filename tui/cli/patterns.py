"""`spa-tui patterns`."""

import shutil
from functools import partial
from typing import TYPE_CHECKING

import spa_core
from spa_core.text import parse_share
from tui.cli.console import print_table, progress_bar
from tui.cli.groups import setting, with_groups
from tui.cli.log_options import LogArgument, read_with_notes
from tui.cli.output import WIDTH, OutputOptions, say
from tui.log_options import LogOptions

if TYPE_CHECKING:
    from spa_core.analysis.patterns.wording import Section

_NARROWEST_NAMES = 20


@with_groups
def patterns(
    log: LogArgument = None,
    *,
    top: int | None = setting("N", "Rows per table. [default: 10; all in JSON and CSV]", min=1),
    min_confidence: str = setting(
        "SHARE", "Only rules that are right so often, such as 80%.", default="0"
    ),
    output: OutputOptions,
    log_options: LogOptions,
) -> None:
    """Show what is predictable in a log: its rules and routines."""
    least = parse_share(min_confidence, bare_percent=True)
    understood = read_with_notes(log_options, log)
    with progress_bar() as progress:
        found = spa_core.find_patterns(understood, least, progress)
    print_text = partial(print_patterns, found, top or 10)
    output.show([], json=found.as_dict(top), csv=found.rows(top), text=print_text)


def print_patterns(found: "spa_core.Patterns", most: int) -> None:
    """Print the summary, and the `most` best patterns of each kind."""
    from spa_core.analysis.patterns.wording import legend, sections, summary

    say(summary(found))
    shown = [each for each in sections(found, most) if each.rows]
    for section in shown:
        print()
        _print_section(section)
    if shown:
        print()
        say(legend(shown))


def _print_section(section: "Section") -> None:
    from rich.cells import cell_len

    from tui.folding import folded

    rows, header = section.rows, [section.heading, *section.figures]
    if section.total > len(rows):
        header[0] += f" ({len(rows):,} of {section.total:,})"
    columns = zip(section.figures, *(row.figures for row in rows), strict=True)
    room = shutil.get_terminal_size((WIDTH, 0)).columns
    room -= sum(2 + max(map(len, column)) for column in columns)
    names = max(cell_len(text) for text in [header[0], *(" ".join(row.parts) for row in rows)])
    others = [row.others for row in rows]
    others_width = max(map(cell_len, ["or else", *others]))
    has_others = any(others) and names + 2 + others_width <= room
    if has_others:
        header.append("or else".ljust(others_width))
    lines = []
    for row in rows:
        first, *rest = folded(row.parts, max(room, _NARROWEST_NAMES))
        last = [row.others + " " * (others_width - cell_len(row.others))] if has_others else []
        lines.append([first, *row.figures, *last])
        lines += [[line, *[""] * (len(header) - 1)] for line in rest]
    print_table(header, lines)
