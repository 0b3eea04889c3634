"""Writes the synthetic logs in sample_logs/. Run it as `python scripts/make_samples.py`.

A routine is a line of steps. In a step, `a|b` is a choice, a final `?` makes it optional, a
final `+` repeats it now and then, and `_` is a space.
"""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

CHOICE = re.compile(r"[^ ?+]+")

EDITING = (
    "open edit+ save build test commit push",
    "find edit save format save close",
    "test debug step+ inspect stop edit save test",
    "select copy switch-tab paste format save",
    "find find-next+ select rename save build run",
    "goto-def scroll+ back edit complete edit undo?",
    "select cut scroll paste edit save diff commit",
    "pull build test open|find",
)
EDITING_STRAYS = "undo redo scroll save zoom comment close terminal switch-tab help fold edit"
SHELL_LOOPS = (
    "vim make|pytest|cargo|latexmk|python|npm|docker|gcc+",
    "vim make|cargo|gcc|cmake ./app|gdb|valgrind?",
    "cd ls|git_status|git_pull|du ls?",
    "ls? cd|less|cat|rm|vim|cp+",
    "grep+ vim|less",
    "git_status git_diff|git_add|git_stash git_commit|vim?",
    "ssh|docker|curl tail|vim|ls+",
)
SHELL_STRAYS = "ls cd cat man rm mv top clear history mkdir find grep pwd sudo du tar"
SHOP = {
    "search": ("type-query filter? sort? pick-item", ("item", "item", "item", "search")),
    "item": ("zoom|reviews? size quantity? next", ("cart", "cart", "search", "item")),
    "cart": ("quantity|coupon? next", ("address", "billing", "search", "account")),
    "address": ("name street zip city phone? next", ("delivery", "payment", "billing")),
    "billing": ("name company vat-id street city zip next", ("payment", "delivery")),
    "delivery": ("date|pickup phone note? next", ("payment", "cart")),
    "payment": ("name card expiry cvc zip next", ("receipt", "receipt", "account")),
    "account": ("name email phone password next", ("address", "search", "payment")),
    "receipt": ("print|email next", ("search", "account")),
}
SUPPORT = (
    "inbox open read reply send close",
    "inbox open read assign tag",
    "search open history read note",
    "open read template edit+ send snooze",
    "open customer orders refund reply send close",
    "dashboard filter+ export",
    "inbox open merge tag close",
    "search article copy-link reply paste send",
    "open read escalate note assign",
    "call note+ tag close",
)
SUPPORT_STRAYS = "inbox search refresh read tag back note customer status"
WRITING = (
    "open type+ save preview",
    "select bold type save",
    "find replace+ save close",
    "select copy scroll paste type",
    "spellcheck accept+ save export",
)
REVIEWING = (
    "open scroll+ select comment type resolve",
    "find select paste save share",
    "preview scroll type spellcheck close",
    "select replace accept export",
    "copy find+ bold preview",
)
WRITING_STRAYS = "undo scroll zoom save redo type help"


def performed(routine: str, chance: Random) -> Iterator[str]:
    for step in routine.split():
        if step.endswith("?") and chance.random() < 0.5:
            continue
        action = chance.choice(step.rstrip("?+").split("|")).replace("_", " ")
        yield action
        while step.endswith("+") and chance.random() < 0.35:
            yield action


def session(
    routines: Sequence[str], strays: str, straying: float, length: int, chance: Random
) -> list[str]:
    """About `length` actions. Earlier routines are commoner; `straying` is the share of asides."""
    weights = [1 / (rank + 2) for rank in range(len(routines))]
    actions: list[str] = []
    while len(actions) < length:
        for action in performed(chance.choices(routines, weights)[0], chance):
            if chance.random() < straying:
                actions.append(chance.choice(strays.split()))
            actions.append(action)
    return actions


def as_text(sessions: Sequence[Sequence[str]]) -> str:
    return "\n---\n".join(map("\n".join, sessions)) + "\n"


def editor(chance: Random) -> str:
    lengths = [chance.randint(120, 380) for _ in range(16)]
    return as_text([session(EDITING, EDITING_STRAYS, 0.08, each, chance) for each in lengths])


def shell(chance: Random) -> str:
    sessions: list[list[str]] = [[] for _ in range(20)]
    for actions in sessions:
        for _ in range(chance.randint(5, 12)):
            loop = CHOICE.sub(lambda m: chance.choice(m[0].split("|")), chance.choice(SHELL_LOOPS))
            actions += session([loop], SHELL_STRAYS, 0.05, chance.randint(6, 34), chance)
    return as_text(sessions)


def form(chance: Random) -> str:
    rows = ["session,state,action"]
    for visit in range(1, 71):
        page = "search"
        for _ in range(chance.randint(4, 12)):
            routine, onward = SHOP[page]
            for action in performed(routine, chance):
                if chance.random() < 0.14:
                    aside = chance.choice(["help", "undo", "scroll", *performed(routine, chance)])
                    rows.append(f"{visit},{page},{aside}")
                rows.append(f"{visit},{page},{action}")
            page = chance.choice(onward)
    return "\n".join(rows) + "\n"


def team(chance: Random) -> str:
    rows = []
    for agent in range(1, 7):
        routines, straying = chance.sample(SUPPORT, 7), chance.uniform(0.03, 0.16)
        for day in range(1, chance.randint(4, 6) + 1):
            time = datetime(2024, 4, day, 8) + timedelta(minutes=chance.randint(0, 150))
            for action in session(routines, SUPPORT_STRAYS, straying, 150, chance):
                time += timedelta(seconds=1 + int(chance.lognormvariate(2.8, 1)))
                rows.append(f"{time.isoformat()}Z,agent-{agent},day-{day},{action}")
    return "\n".join(["time,user,session,action", *sorted(rows)]) + "\n"


def habits(chance: Random) -> str:
    periods = [WRITING] * 6 + [REVIEWING] * 6
    return as_text([session(each, WRITING_STRAYS, 0.05, 200, chance) for each in periods])


SAMPLES: dict[str, Callable[[Random], str]] = {
    "editor.txt": editor,
    "shell.txt": shell,
    "form.csv": form,
    "team.csv": team,
    "habits.txt": habits,
}

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "sample_logs"
    for name, make in SAMPLES.items():
        (folder / name).write_bytes(make(Random(name)).encode())
