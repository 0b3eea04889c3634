"""Predictors by name."""

from difflib import get_close_matches

from spa_core.errors import InputError
from spa_core.predictors.algorithms.active_lezi import ActiveLeZi
from spa_core.predictors.algorithms.adaptive_fxl import AdaptiveFxL
from spa_core.predictors.algorithms.fxl import FxL
from spa_core.predictors.algorithms.ipam import IPAM, JacobsBlockeel
from spa_core.predictors.algorithms.markov import Frequent, Markov
from spa_core.predictors.algorithms.onisi import ONISI
from spa_core.predictors.algorithms.recent import Recent
from spa_core.predictors.base import Predictor

BUILT_IN: tuple[type[Predictor], ...] = (
    IPAM,
    ONISI,
    JacobsBlockeel,
    ActiveLeZi,
    FxL,
    AdaptiveFxL,
    Markov,
    Frequent,
    Recent,
)
PUBLISHED = ("ipam", "onisi", "jacobs-blockeel", "active-lezi", "fxl", "adaptive-fxl")
DEFAULT_LINE_UP = (*PUBLISHED, "markov", "frequent")


def available() -> dict[str, type[Predictor]]:
    """Every kind of predictor, by name."""
    return {kind.name: kind for kind in BUILT_IN}


def create(spec: str) -> Predictor:
    """The predictor that `-p NAME[:param=value,…]` stands for."""
    name, _, settings = spec.partition(":")
    return _kind(name)(**_params(spec, settings))


def _kind(name: str) -> type[Predictor]:
    kinds = available()
    spelling = name.strip().lower().replace("_", "-")
    if spelling in kinds:
        return kinds[spelling]
    close = get_close_matches(spelling, kinds, n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise InputError(f"Unknown predictor {name!r}. {hint}Choose from: {', '.join(kinds)}.")


def _params(spec: str, settings: str) -> dict[str, str]:
    params = {}
    for setting in filter(str.strip, settings.split(",")):
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"In {spec!r}, {name!r} needs a value, as in fxl:k=3,power=2.")
        params[name.lower().replace("-", "_")] = value
    return params
