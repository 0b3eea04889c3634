"""Which methods a plug-in's class has, and which keywords each of them takes."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from spa_core.errors import PredictorError
from spa_core.predictors.predictor import CALLED_BY_RUNS, Predictor

BY_KEYWORD = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def has_method(owner: Any, method: str) -> bool:
    """Whether a class or an instance has a method of this name."""
    return callable(getattr(owner, method, None))


def overrides(kind: type) -> set[str]:
    """The methods that runs call, and that this subclass of a built-in has replaced."""
    methods = CALLED_BY_RUNS if issubclass(kind, Predictor) else ()
    return {name for name in methods if getattr(kind, name) is not getattr(Predictor, name)}


def ranks_without(kind: type, method: str) -> bool:
    """Whether it replaces a built-in's `predict` but not `method`, which ignores that ranking."""
    return overrides(kind) & {"predict", method} == {"predict"}


def has_own_suffixes(kind: type) -> bool:
    """Whether it has a `predict_suffix` that can be used."""
    return has_method(kind, "predict_suffix") and not ranks_without(kind, "predict_suffix")


def tells_time(kind: type) -> bool:
    """Whether it has a `predict_time` that answers. Every built-in has one, but few do."""
    if issubclass(kind, Predictor):
        return kind.tells_time or "predict_time" in overrides(kind)
    return has_method(kind, "predict_time")


def event_method(instance: Any) -> Any:
    """Its `learn`, or its `observe` if it only learns by `fit`."""
    return instance.learn if has_method(instance, "learn") else instance.observe


def keeps_sessions_apart(instance: Any) -> bool:
    """Whether its methods name `session`. `**keywords` is not enough, as it may ignore that."""
    if overrides(type(instance)) & {"start_session", "end_session"} == {"start_session"}:
        return False  # it inherits `session`, but resets something of its own for each session
    return names_session(event_method(instance)) and names_session(instance.predict)


def names_session(method: Callable[..., Any]) -> bool:
    """Whether it has an argument `session` that can be given by keyword."""
    argument = inspect.signature(method).parameters.get("session")
    return argument is not None and argument.kind in BY_KEYWORD


def takes_any_keyword(method: Callable[..., Any]) -> bool:
    """Whether it has `**keywords`."""
    arguments = inspect.signature(method).parameters.values()
    return any(each.kind is each.VAR_KEYWORD for each in arguments)


def keywords_for(
    method: Callable[..., Any], given: int, usual: Collection[str], if_named: Collection[str]
) -> tuple[str, ...]:
    """Which keywords to pass to a method, after its first `given` arguments.

    It gets those of the `usual` and `if_named` ones that it names. With `**keywords`, it gets all
    the `usual` ones.
    """
    arguments = list(inspect.signature(method).parameters.values())
    named = [each for each in arguments[given:] if each.kind in BY_KEYWORD]
    for each in named:
        if each.default is each.empty and each.name not in (*usual, *if_named):
            raise PredictorError(
                f"{method.__qualname__} needs {each.name!r}, which it cannot be given. It may "
                f"take: {', '.join(usual)}, and session if both learn and predict name it."
            )
    wanted = [each.name for each in named if each.name in (*usual, *if_named)]
    return tuple(dict.fromkeys([*wanted, *(usual if takes_any_keyword(method) else ())]))
