"""The ways to ship a measured predictor, each as code to copy, with the measured settings."""

from typing import NamedTuple

from spa_core.analysis.reports.python import Shipment
from spa_core.evaluation.scoring import Scoring
from spa_core.predictors.algorithms.mixer import Mixer
from spa_core.shipping.store import EVERYONE, MAX_SESSIONS
from spa_core.text import shell_lines, shell_parts, visible

BASE_FILE, STORE_FILE, FROZEN_FILE = "users.base", "users.db", "frozen.model"


class Way(NamedTuple):
    """One way to ship, or one step towards it."""

    name: str
    """One word, for a tab."""
    purpose: str
    """A sentence that says what the code is for, or why there is none."""
    code: list[str]
    """Lines of Python, or the `shell_parts` of a command. Empty if this way does not fit."""
    is_command: bool = False

    @property
    def text(self) -> str:
        """The code, ready to run."""
        return (" " if self.is_command else "\n").join(map(visible, self.code))

    def lines(self, width: int) -> list[str]:
        """The code to show. A command is broken into lines of this width."""
        return shell_lines(self.code, width) if self.is_command else list(map(visible, self.code))


def ways_to_ship(shipment: Shipment) -> list[Way]:
    """Python first. Only a way that gives the measured figures has code."""
    predictor, scoring = shipment.predictor, shipment.scoring
    sessions = shipment.inputs.open_sessions
    first = Way("Python", "The predictor by itself, in your own Python.", shipment.python())
    if scoring.protocol_kind.is_frozen:  # a frozen model keeps nothing of a user
        command = _train(shipment, "--protocol", scoring.protocol, "--output", FROZEN_FILE)
        purpose = "The frozen model, for spa_core.load or for serve --model."
        return [first, Way("File", purpose, command, True)]

    base = _base(shipment)
    own_base = str(predictor.base.path) if predictor.base else None
    file = BASE_FILE if base.code else own_base
    most = sessions if sessions > MAX_SESSIONS else None
    code = shipment.store_python(STORE_FILE, file, most)
    after = " Make the base first." if base.code else ""
    whose = "One shared model" if shipment.is_shared else "Many users"
    store = Way("Store", f"{whose} in one file, which you close() at the end.{after}", code)
    if not base.code and (shipment.steps.pretrain or scoring.protocol_kind.makes_base):
        reason = "Train it as the Store's code does, save() it, and give that to serve --model."
        return [first, store, Way("Server", reason, []), base]

    words = ["-p", predictor.spec, "--top-k", scoring.top_k, "--threshold", scoring.threshold]
    words += [word for pattern in scoring.offer or () for word in ("--offer", pattern)]
    words += ["--store", STORE_FILE]
    if file:
        words += ["--base", file]
    if shipment.is_shared:
        words += ["--user", EVERYONE]
    if most:
        words += ["--max-sessions", most]
    purpose = f"For any language, by JSON-RPC.{after} {_what_to_send(shipment)}"
    command = shell_parts(["spa-tui", "serve", *map(str, words)])
    return [first, store, Way("Server", purpose, command, True), base]


def _base(shipment: Shipment) -> Way:
    predictor, scoring = shipment.predictor, shipment.scoring
    if predictor.base is not None:
        return Way("Base", f"Ship {predictor.base.path}, on which this was measured.", [])
    if type(predictor) is not Mixer:
        return Way("Base", "Only Mixer can be a base, which leaves out what few users share.", [])
    if not scoring.protocol_kind.makes_base:
        advice = "Before you ship one (train --as-base), measure it with the protocol new-users."
        return Way("Base", f"This was measured without a base. {advice}", [])
    words = ["--as-base", "--min-users", str(scoring.min_users)]
    if scoring.order != Scoring.order:
        words += ["--order", scoring.order]
    command = _train(shipment, *words, "--output", BASE_FILE)
    return Way("Base", "What every new user starts from.", command, True)


def _train(shipment: Shipment, *words: str) -> list[str]:
    steps = shipment.steps
    log = [steps.pretrain or steps.log, *steps.options.arguments()]
    return shell_parts(["spa-tui", "train", *log, "-p", shipment.predictor.spec, *words])


def _what_to_send(shipment: Shipment) -> str:
    inputs, steps = shipment.inputs, shipment.steps
    given = {
        "state": inputs.states,
        "time": inputs.times,
        "text": inputs.texts,
        "session": inputs.overlap,
        "context": inputs.contexts,
    }
    *others, last = ["user", "action", *(name for name, is_given in given.items() if is_given)]
    sentences = [f"Each learn needs {', '.join(others)} and {last}."]
    if shipment.is_shared:
        sentences.append(f'The user is always "{EVERYONE}", and may be left out.')
    if inputs.sessions:
        sentences.append("Call end_session when a session is over.")
    if shipment.when_to_ask:
        sentences.append(shipment.when_to_ask)
    options = steps.options
    if steps.words or steps.task_model or options.ignore or options.collapse_repeats:
        sentences.append("Prepare each event as the Store's code does.")
    return " ".join(sentences)
