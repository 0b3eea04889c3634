"""The Python that ships a predictor, giving it all that it was given when it was measured."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import numpy as np

from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.stream import Stream
from spa_core.logs import Log, ReadOptions, samples
from spa_core.logs.options import duration_text, several
from spa_core.predictors.event import END, is_one_session
from spa_core.predictors.offer import Offer
from spa_core.predictors.plugins.adapter import PluginPredictor
from spa_core.predictors.predictor import AnyBase, Predictor

_FROM_CORE = "from spa_core import "
_CALLED = "Offer", "Store", "learn_base", "load_base"


@dataclass(frozen=True)
class Preprocessing:
    """How the measured events were made from what users did."""

    words: int | None = None
    commands: bool = False
    """With `words`, what `clean_action` was given."""
    options: ReadOptions = field(default_factory=ReadOptions)
    task_model: str | None = None
    """The file of the model that gave the events their states."""
    pretrain: str | None = None
    """The name of the log that was learned first."""
    log: str = "LOG"
    """The name of the log that was scored."""

    @classmethod
    def of(
        cls,
        log: Log,
        options: ReadOptions | None = None,
        task_model: str | None = None,
        pretrain: str | None = None,
    ) -> "Preprocessing":
        """For a log that was read with these options."""
        sample = (name for name, path in samples().items() if path == log.path)
        name, options = next(sample, str(log.path or "LOG")), options or ReadOptions()
        return cls(log.words, log.commands, options, task_model, pretrain, name)


@dataclass(frozen=True)
class Inputs:
    """What the predictors were told besides the actions."""

    sessions: bool
    states: bool
    times: bool
    texts: bool
    overlap: bool = False
    """Whether several sessions were open at once."""
    contexts: Sequence[str] = ()
    """The names of the context columns."""
    continues: bool = False
    """Whether each user's first session goes on from the log that was learned first."""
    open_sessions: int = 1
    """The most sessions that one model had open at once."""
    names_users: bool = True
    """Whether the log says who acted."""
    is_early: bool = True
    """Whether they were asked right after each session's previous event."""

    @classmethod
    def of(cls, stream: Stream) -> "Inputs":
        """The inputs that occur in the stream's events or in its pretraining."""
        parts = stream.events, stream.pretraining
        continues, users = is_one_session(stream.pretraining), len(stream.user_bounds) - 1
        users = 1 if stream.shares_one_model else users
        return cls(
            continues=continues,
            names_users=stream.names_users,
            overlap=stream.has_overlap,
            is_early=stream.is_early,
            open_sessions=int(stream.events["session"].max(initial=0)) + 1,
            contexts=stream.pretraining_names.contexts.columns.names,
            sessions=bool(stream.events["opens"].sum() > (0 if continues else users)),
            # State 0 is each user's first, whether or not that is "no state".
            states=any(stream.names(0).states.names) or bool(stream.events["state"].any()),
            times=not all(np.isnan(each["time"]).all() for each in parts),
            texts=any(each["text"].any() for each in parts),
        )


@dataclass(frozen=True)
class Shipment:
    """A predictor with all that it was measured with. It writes the Python that repeats that."""

    predictor: Predictor
    scoring: Scoring
    inputs: Inputs
    steps: Preprocessing

    @property
    def is_shared(self) -> bool:
        """Whether one model had all sessions, as it has in a log of sessions without users."""
        lacks_users = self.inputs.sessions and not self.inputs.names_users
        return self.scoring.protocol_kind.shares_one_model or lacks_users

    @property
    def when_to_ask(self) -> str:
        """A sentence on when a program must ask to get the same figures; empty if at any time."""
        if not self.inputs.overlap:
            return ""
        if self.inputs.is_early:
            return "Ask right after learning an action, about the next one of its session."
        return "Ask just before each action comes. An earlier answer scores differently."

    def python(self) -> list[str]:
        """The lines that make the predictor as the protocol does, give it an action, and ask it."""
        log, model = self._training_log(), self.predictor.new_model()
        observes = self.scoring.protocol_kind.is_frozen and model.can_observe
        is_copied = self.scoring.protocol_kind.is_frozen and not observes
        named = (self.inputs.overlap or observes) and model.takes_sessions
        lines = self._making(log, is_copied)
        if named:
            lines += self._named_sessions("predictor.end_session(session)")
        elif not is_copied:
            lines += self._sessions("predictor.start_session()")
        lines += self._one_event(named, "predictor", "observe" if observes else "learn")
        return self._with_imports(lines, log)

    def store_python(self, path: str, base: str | None, max_sessions: int | None) -> list[str]:
        """The same for a `Store` at `path`. Under "new-users", `base` is the training."""
        log = None if base and self.scoring.protocol_kind.makes_base else self._training_log()
        lines = [f"trained = {self._trained(log)}"] if log else []
        arguments = [repr(path), "trained" if log else repr(self.predictor.spec)]
        if base and not log:
            arguments.append(f"base={base!r}")
        if max_sessions:
            arguments.append(f"max_sessions={max_sessions}")
        user = '"everyone"  # always' if self.is_shared else '"ann"  # whoever is acting'
        lines += [f"store = Store({', '.join(arguments)})", f"user = {user}"]
        if named := self.inputs.overlap and self.predictor.new_model().takes_sessions:
            lines += self._named_sessions("store.end_session(user, session)")
        else:
            lines += self._sessions("store.end_session(user)")
        return self._with_imports(lines + self._one_event(named, "store", "learn", "user"), log)

    def _training_log(self) -> str | None:
        """The expression for the log that is learned before shipping, if there is one."""
        steps, usual = self.steps, asdict(ReadOptions())
        options = asdict(steps.options.read_options())
        if not steps.pretrain:
            if not self.scoring.protocol_kind.is_trained_first():
                return None
            # By name, since a column of folds was kept from the predictors.
            options["context_columns"] = tuple(self.inputs.contexts)
        keywords = [f"{name}={value!r}" for name, value in options.items() if value != usual[name]]
        log = f"read_log({', '.join([repr(steps.pretrain or steps.log), *keywords])})"
        if steps.task_model:
            return f"tasks.with_task_states({log}, tasks.load_model({steps.task_model!r}))"
        return log

    def _with_imports(self, lines: list[str], log: str | None) -> list[str]:
        code, own = "\n".join(lines), self.predictor.import_line
        names = [name for name in _CALLED if f"{name}(" in code]
        if log:
            names += ["read_log", "tasks"] if self.steps.task_model else ["read_log"]
        imports = ["from time import time"] if " time()" in code else []
        if repr(self.predictor) in code and own.startswith(_FROM_CORE):
            names.append(own.removeprefix(_FROM_CORE))
        elif repr(self.predictor) in code:
            imports.append(own)
        if names:
            imports.append(_FROM_CORE + ", ".join(sorted(names)))
        if self.steps.words is not None:
            imports.append("from spa_core.logs import clean_action")
        return imports + lines

    def _making(self, log: str | None, is_copied: bool) -> list[str]:
        """The lines that make `predictor`, from the `log` that it is trained on if there is one."""
        predictor, kind = self.predictor, self.scoring.protocol_kind
        whose = "  # one for everyone" if self.is_shared else "  # one for each user"
        if kind.makes_base and predictor.name == "mixer":
            making = f"base = learn_base({log}, {predictor!r}, {self._base_options})"
            return [making, f"predictor = base.new_user(){whose}"]
        if kind.makes_base:
            return [f"base = {self._trained(log)}", f"predictor = base.clone(){whose}"]
        if kind.is_frozen:
            trained = f"{predictor!r}.fit({log}{'' if kind.has_ends else ', ends=False'})"
            lines = [f"{'trained' if is_copied else 'predictor'} = {trained}"]
            if is_copied:
                lines.append("predictor = trained.clone()  # one for each session")
            if kind.has_ends and self.scoring.question_kind.needs_only_a_ranking:
                lines.append(f"# The prediction {END!r} means that the session is over.")
            return lines
        lines, new = [], repr(predictor)
        if base := predictor.base:
            changes = (f"{k}={v}" for k, v in predictor.params.items() if v != base.params[k])
            lines, new = [f"base = {_base_call(base)}"], f"base.new_user({', '.join(changes)})"
        learning = [f"predictor.learn_log({log}{self._order})"] if log else []
        return [*lines, f"predictor = {new}{whose}", *learning]

    def _trained(self, log: str | None) -> str:
        """The expression for what every user starts as, having learned `log`."""
        predictor = self.predictor
        if self.scoring.protocol_kind.makes_base and isinstance(predictor, PluginPredictor):
            return f"{predictor!r}.fit_base({log}, {self._base_options})"
        on_base = f".on_base({_base_call(predictor.base)})" if predictor.base else ""
        return f"{predictor!r}{on_base}.learn_log({log}{self._order})"

    @property
    def _order(self) -> str:
        return "" if self.scoring.order == "time" else f", order={self.scoring.order!r}"

    @property
    def _base_options(self) -> str:
        return f"min_users={self.scoring.min_users}{self._order}"

    def _named_sessions(self, end: str) -> list[str]:
        """When to make the call that ends a session, where sessions have names."""
        lines = [f"# Call {end} once a session is over."]
        if self.is_shared:
            lines.insert(0, "# Give the sessions of different users different names.")
        if self.inputs.continues:
            lines.append("# The first session goes on from that log, and is named None.")
        return lines

    def _sessions(self, start: str) -> list[str]:
        """When to make the call that starts the next session, where they have no names."""
        if self.inputs.sessions and self.inputs.continues:
            return [f"# Call {start} whenever a session after the first begins."]
        if self.inputs.sessions or self.scoring.protocol_kind.is_trained_first():
            return [f"{start}  # whenever a session begins"]
        return []

    def _one_event(self, named: bool, receiver: str, method: str, *first: str) -> list[str]:
        """The lines that make an event, give it to `receiver.method(*first, …)`, and then ask."""
        inputs, steps, question = self.inputs, self.steps, self.scoring.question_kind
        options, model, lines = steps.options, steps.task_model, []
        if self.scoring.offer:
            lines.append(f"offer = {Offer(*self.scoring.offer)!r}  # learn the other actions too")
        if options.session_gap:
            gap = duration_text(options.session_gap)
            lines.append(f"# A pause of over {gap!r} begins a session too.")
        for pattern in several(options.ignore):
            lines.append(f"# Do not learn actions that match {pattern!r}.")
        if options.collapse_repeats:
            lines.append("# Learn a run of the same action only once.")
        if model:
            lines.append(f"# The state is the task so far, from the tracker() of {model!r}.")
        if self.when_to_ask:
            lines.append(f"# {self.when_to_ask}")

        example = {"action" if steps.words is None else "line": '"open"'}
        learning = [*first, "action"]
        asking = [*first, *(each.format_map(vars(self.scoring)) for each in question.example)]
        for is_given, keyword, variable, value in [
            (inputs.states, "state", "state", '"editor"'),
            (inputs.times, "time", "now", "time()"),
            (named, "session", "session", '"tab-1"'),
            (inputs.contexts, "context", "context", repr(dict.fromkeys(inputs.contexts, ""))),
        ]:
            if is_given:
                example[variable] = value
                learning.append(f"{keyword}={variable}")
        known = ["session"] if question.is_only_early else ["state", "session"]
        asking += [f"{name}={name}" for name in known if name in example]
        lines.append(f"{', '.join(example)} = {', '.join(example.values())}  # for each action")
        if steps.words is not None:
            rules = ", commands=True" if steps.commands else ""
            lines.append(f"action = clean_action(line, {steps.words}{rules})")
            if inputs.texts:
                lines.append("text = clean_action(line)")
                learning.append("text=text")
        lines.append(f"{receiver}.{method}({', '.join(learning)})")
        remark = question.example_remark or ("the state now" if inputs.states else "")
        method = question.method
        if not hasattr(Predictor, method):  # a question that has no method of its own
            method = "ask"
            asking.insert(len(first), repr(question.name))
        call = f"{receiver}.{method}({', '.join(asking)})"
        return [*lines, f"{call}  # {remark}" if remark else call]


def _base_call(base: AnyBase) -> str:
    return f"load_base({str(base.path or 'BASE')!r})"
