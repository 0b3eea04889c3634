"""The recognisers. To add one, subclass `Recognizer` and list it in `_KINDS`.

>>> list(RECOGNIZERS)
['blend', 'crf', 'hmm', 'markov']
"""

from dataclasses import dataclass, replace

from spa_core.errors import InputError
from spa_core.predictors.parameters import Value, parse_settings
from spa_core.tasks.crf.templates import Templates
from spa_core.tasks.recognizers.base import Recognizer, TrainingOptions
from spa_core.tasks.recognizers.blend import BlendRecognizer
from spa_core.tasks.recognizers.crf import CrfRecognizer
from spa_core.tasks.recognizers.markov import HmmRecognizer, MarkovRecognizer

_KINDS: list[type[Recognizer]] = [BlendRecognizer, CrfRecognizer, HmmRecognizer, MarkovRecognizer]
RECOGNIZERS = {kind.name: kind for kind in _KINDS}
DEFAULT = BlendRecognizer.name


@dataclass(frozen=True, eq=False)
class RecognizerSpec:
    """A kind of recogniser and the options to train it with. Specs are immutable.

    >>> RecognizerSpec.parse("crf:c=10").with_param("min_count", 2).label
    'crf c=10 min_count=2'
    """

    kind: type[Recognizer]
    options: TrainingOptions

    @classmethod
    def parse(cls, text: str, templates: Templates | None = None) -> "RecognizerSpec":
        """Read `NAME[:param=value,…]`, such as "crf:c=10"."""
        name, _, assignments = text.lower().partition(":")
        if (kind := RECOGNIZERS.get(name.strip())) is None:
            raise InputError(f"Unknown recogniser {name!r}. Choose from: {', '.join(RECOGNIZERS)}.")
        defaults = {parameter.name: parameter.default for parameter in kind.parameters}
        spec = cls(kind, TrainingOptions(defaults, templates or Templates()))
        for key, value in parse_settings(assignments, defaults).items():
            spec = spec.with_param(key, value)
        return spec

    @property
    def label(self) -> str:
        """The name, and the parameters that are not at their defaults."""
        params = self.options.params
        changed = [each.name for each in self.kind.parameters if params[each.name] != each.default]
        return " ".join([self.kind.name, *(f"{name}={params[name]:g}" for name in changed)])

    @property
    def is_compiled(self) -> bool:
        """Whether its kernels are ready. If not, this starts loading them in the background."""
        loading = [program.request() for program in self.kind.programs]
        return all(each.done() for each in loading)

    def with_param(self, name: str, value: Value | str) -> "RecognizerSpec":
        """A copy with one parameter changed. Raises InputError for a bad name or value."""
        known = {parameter.name: parameter for parameter in self.kind.parameters}
        if name not in known:
            raise InputError(
                f"{self.kind.name} has no parameter {name!r}. It has: {', '.join(known) or 'none'}."
            )
        params = {**self.options.params, name: known[name].checked(value, self.kind.name)}
        return replace(self, options=replace(self.options, params=params))

    def with_templates(self, templates: Templates) -> "RecognizerSpec":
        """A copy with other CRF templates."""
        return replace(self, options=replace(self.options, templates=templates))


def as_spec(spec: RecognizerSpec | str) -> RecognizerSpec:
    """The spec itself, or the one that a text such as "crf:c=10" describes."""
    return RecognizerSpec.parse(spec) if isinstance(spec, str) else spec
