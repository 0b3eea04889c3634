"""JSON-RPC 2.0 over a `Store`, one message a line: bytes in, bytes out.

The methods are the store's calls for events and counts, and the questions. Their parameters and
types are read from Python's signatures.
"""

import json
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from inspect import Parameter, signature
from json.encoder import encode_basestring_ascii as _quoted
from types import NoneType, UnionType
from typing import Any, NoReturn, Union, get_args, get_origin

from spa_core.errors import InputError
from spa_core.predictors.model import Prediction
from spa_core.predictors.offer import Offer
from spa_core.predictors.questions import QUESTIONS
from spa_core.shipping.stats import Stats
from spa_core.shipping.store import Store
from spa_core.shipping.store_users import NotInGroup

MOST_BYTES = 1 << 20
"""The longest message."""

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND = -32700, -32600, -32601
INVALID_PARAMS, INTERNAL_ERROR = -32602, -32603
STORE_ERROR = -32000
"""The request was sound, but the store or a plug-in failed, as on a full disk."""

_JSON_TYPES: dict[object, tuple[str, tuple[type, ...]]] = {
    str: ("a string", (str,)),
    int: ("an integer", (int,)),
    float: ("a number", (int, float)),
    bool: ("true or false", (bool,)),
    datetime: ("an ISO 8601 string", (str,)),
    date: ("a day such as 2024-03-31", (str,)),
    Iterable: ("an array of strings", (list,)),
    Mapping: ("an object of strings", (dict,)),
}
_RANGES: dict[str, tuple[float, float, str]] = {
    "top_k": (1, math.inf, "at least 1"),
    "threshold": (0, 1, "from 0 to 1"),
    # Milliseconds, which JavaScript gives, would make every pause a thousand times too long.
    "time": (-1e11, 1e11, "in seconds since 1970, not milliseconds"),
}


class _RequestError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class _Parameter:
    """One parameter of a method, and the JSON values that it takes."""

    def __init__(self, declared: Parameter) -> None:
        hint = declared.annotation
        options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        kinds = [get_origin(each) or each for each in options if each not in (NoneType, Offer)]
        kinds = [date] if date in kinds else kinds  # Python may spell it as a string too
        self.name = declared.name
        self._wanted = " or ".join(_JSON_TYPES[kind][0] for kind in kinds)
        self._types = {each for kind in kinds for each in _JSON_TYPES[kind][1]}
        self._time_type = next((kind for kind in kinds if kind in (date, datetime)), None)
        self.takes_any_text = str in self._types and self._time_type is None
        self._lowest, self._highest, self._range = _RANGES.get(self.name, (-math.inf, math.inf, ""))

    def checked(self, value: Any) -> Any:
        kind = type(value)
        if kind not in self._types:
            self._refuse(self._wanted)
        if kind is str:
            try:
                return self._time_type.fromisoformat(value) if self._time_type else value
            except ValueError:
                self._refuse(self._wanted)
        if kind is list or kind is dict:
            items = value if kind is list else value.values()
            if not all(type(each) is str for each in items):
                self._refuse(self._wanted)
        elif not self._lowest <= value <= self._highest:
            self._refuse(self._range)
        return value

    def _refuse(self, wanted: str) -> NoReturn:
        raise _RequestError(INVALID_PARAMS, f"{self.name} must be {wanted}.")


class _Method:
    """A method of the store or else a question, to be called with a request's `params`."""

    def __init__(self, store: Store, name: str, defaults: Mapping[str, Any]) -> None:
        self._name, self.has_steps = name, hasattr(store, f"{name}_in_steps")
        if hasattr(store, name):
            self._function = getattr(store, f"{name}_in_steps" if self.has_steps else name)
            declared = _parameters_of(self._function)
        else:
            question = next(each for each in QUESTIONS.values() if each.method == name)
            self._function = partial(store.ask, question.name)
            _question, user, *_ = _parameters_of(store.ask)
            *_, state, session, _named = _parameters_of(store.predictor.ask)
            _model, _coming, _names, *own = _parameters_of(question.answer)
            declared = [user, *own, state, session]
        self._parameters = {each.name: _Parameter(each) for each in declared}
        self._required = [each.name for each in declared if each.default is each.empty]
        self._defaults = {name: defaults[name] for name in self._parameters if name in defaults}

    def call(self, params: list[Any] | dict[str, Any]) -> Any:
        """Its result or, if it `has_steps`, the `InSteps` that lead to it."""
        if isinstance(params, list):
            if len(params) > len(self._parameters):
                self._refuse("was given too many parameters")
            params = dict(zip(self._parameters, params, strict=False))
        arguments = self._defaults.copy()
        for name, value in params.items():
            if (parameter := self._parameters.get(name)) is None:
                self._refuse(f"has no parameter {name!r:.60}")
            if type(value) is str and parameter.takes_any_text:
                arguments[name] = value
            elif value is not None:
                arguments[name] = parameter.checked(value)
        for name in self._required:
            if name not in arguments:
                self._refuse(f"needs {name}")
        return self._function(**arguments)

    def _refuse(self, fault: str) -> NoReturn:
        message = f"{self._name} {fault}. It takes: {', '.join(self._parameters)}."
        raise _RequestError(INVALID_PARAMS, message)


def _parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    return list(signature(function, eval_str=True).parameters.values())


def _with_objects(result: Any) -> Any:
    """A result with dicts for its named tuples. For speed, a list's items are taken to be flat."""
    if isinstance(result, list):
        return [each._asdict() if hasattr(each, "_fields") else each for each in result]
    if hasattr(result, "_fields"):
        return {name: _with_objects(value) for name, value in result._asdict().items()}
    return result.as_dict() if isinstance(result, Stats) else result


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON number")


_decode = json.JSONDecoder(parse_constant=_refuse_constant).raw_decode
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


def _parsed(line: bytes) -> Any:
    """`json.loads`, without its two searches for white space, which take a third of its time."""
    text = line.decode().removeprefix("\ufeff").strip(" \t\r\n")
    message, end = _decode(text)
    if end < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return message


def _refusal(request: Any) -> bytes | None:
    """The error for what is not a request at all."""
    if type(request) is not dict:
        return _error(INVALID_REQUEST, "A request is an object, and a batch an array of them.")
    request_id = request.get("id")
    is_fraction = type(request_id) is float and math.isfinite(request_id)
    if type(request_id) not in (int, str, NoneType) and not is_fraction:
        return _error(INVALID_REQUEST, "id must be a string, a number or null.")
    if request.get("jsonrpc") != "2.0" or type(request.get("method")) is not str:
        return _error(INVALID_REQUEST, 'A request needs "jsonrpc": "2.0" and a method.', request_id)
    if "params" in request and type(request["params"]) not in (dict, list):
        return _error(INVALID_REQUEST, "params must be an object or an array.", request_id)
    return None


def _response(request_id: object, result: Any) -> bytes:
    """The usual ids and results are written without the encoder, which takes twice as long."""
    if result is None:
        text = "null"
    elif type(result) is list and result and type(result[0]) is Prediction and result[0][1] <= 1:
        items = [f'{{"action":{_quoted(name)},"probability":{share}}}' for name, share in result]
        text = f"[{','.join(items)}]"
    else:
        text = _encode(_with_objects(result))
    id_text = request_id if type(request_id) is int else _encode(request_id)
    return f'{{"jsonrpc":"2.0","id":{id_text},"result":{text}}}\n'.encode()


def _error(code: int, message: str, request_id: object = None) -> bytes:
    error = {"code": code, "message": message}
    return _encode({"jsonrpc": "2.0", "id": request_id, "error": error}).encode() + b"\n"


class Service:
    """Answers messages from a store.

    `defaults`, such as `top_k`, stand for parameters that a request leaves out. A notification gets
    no answer, so the first failure of each kind among them is told to `report`.
    """

    def __init__(self, store: Store, report: Callable[[str], None], **defaults: Any) -> None:
        questions = [each.method for each in QUESTIONS.values()]
        names = ["learn", "observe", *questions, "end_session", "forget"]
        names += ["explain", "stats", "users"]
        self._methods = {name: _Method(store, name, defaults) for name in names}
        self._methods["forget"] = _Method(store, "forget", {})  # it never assumes the usual user
        self._store, self._report = store, report
        self._reported_codes = set[int]()

    def answer_together(self, lines: Iterable[bytes], deadline: float) -> list[bytes]:
        """The answers to the first of `lines`, whose events share one commit.

        It stops at the `deadline`, by `perf_counter`, or at a line that has to be answered alone.
        If the commit fails, nothing is learned and there are no answers.
        """
        answers = []
        try:
            with self._store.group_commit(), suppress(NotInGroup):
                for line in lines:
                    if not line.startswith(b"{") or time.perf_counter() > deadline:
                        break
                    answers.append(b"".join(self.answer(line)))
        except (InputError, NotInGroup):
            return []
        return answers

    def answer(self, line: bytes) -> Iterator[bytes]:
        """The answer to one line, in pieces between which other clients can be answered."""
        if len(line) > MOST_BYTES:
            return iter([_error(INVALID_REQUEST, f"A message has at most {MOST_BYTES:,} bytes.")])
        try:
            message = _parsed(line)
        except (ValueError, RecursionError) as error:
            return iter([_error(PARSE_ERROR, f"The line is not JSON in UTF-8: {error}.")])
        is_batch = type(message) is list and message
        return self._respond_to_batch(message) if is_batch else self._respond(message)

    def _respond_to_batch(self, requests: list[Any]) -> Iterator[bytes]:
        has_begun = False
        for request in requests:
            for piece in self._respond(request):
                if piece:
                    piece = (b"," if has_begun else b"[") + piece.removesuffix(b"\n")
                    has_begun = True
                yield piece
        if has_begun:
            yield b"]\n"

    def _respond(self, request: Any) -> Iterator[bytes]:
        """An empty piece for each step of a long call, and then the response's line, if any."""
        if refusal := _refusal(request):
            yield refusal
            return
        try:
            if (method := self._methods.get(name := request["method"])) is None:
                offer = f"Choose from: {', '.join(self._methods)}."
                raise _RequestError(METHOD_NOT_FOUND, f"There is no method {name!r:.60}. {offer}")
            result = method.call(request.get("params", {}))
            if method.has_steps:
                steps = result
                while (result := next(steps)) is None:
                    yield b""
            response = _response(request["id"], result) if "id" in request else b""
        except NotInGroup:
            raise
        except _RequestError as error:
            response = self._failure(request, error.code, str(error))
        except InputError as error:
            response = self._failure(request, STORE_ERROR, str(error))
        except Exception as error:  # one user's failure must not end the others' service
            response = self._failure(request, INTERNAL_ERROR, f"{type(error).__name__}: {error}")
        yield response

    def _failure(self, request: dict[str, Any], code: int, message: str) -> bytes:
        if "id" in request:
            return _error(code, message, request["id"])
        if code not in self._reported_codes:
            self._reported_codes.add(code)
            self._report(f"A notification failed: {message} Send an id to get every error.")
        return b""


class Conversation:
    """One client's side of the protocol: what it has sent, and the answers not yet written."""

    def __init__(self, service: Service) -> None:
        self.output = bytearray()
        """The caller writes it to the client, and deletes what was written."""
        self._service = service
        self._lines: deque[bytes] = deque()
        self._unfinished, self._is_skipping = bytearray(), False
        self._answering: Iterator[bytes] | None = None

    @property
    def has_work(self) -> bool:
        """Whether a message waits to be answered."""
        return bool(self._lines)

    @property
    def size(self) -> int:
        """How many bytes of messages and answers it holds."""
        return sum(map(len, self._lines)) + len(self._unfinished) + len(self.output)

    def receive(self, data: bytes) -> None:
        """Take the next bytes from the client. Empty `data` is the end of its input."""
        *lines, rest = (data or b"\n").split(b"\n")
        if lines:
            lines[0] = b"" if self._is_skipping else bytes(self._unfinished) + lines[0]
            self._unfinished, self._is_skipping = bytearray(), False
        if not self._is_skipping:
            self._unfinished += rest
        if len(self._unfinished) > MOST_BYTES:  # it gets its error now, and its rest is dropped
            lines.append(bytes(self._unfinished))
            self._unfinished, self._is_skipping = bytearray(), True
        self._lines.extend(filter(bytes.strip, lines))  # blank lines are passed over

    def work(self, seconds: float) -> None:
        """Answer waiting calls in order: at least one, and more until the time is up."""
        deadline = time.perf_counter() + seconds
        while self._lines:
            if len(self._lines) > 1 and self._answering is None:
                answers = self._service.answer_together(self._lines, deadline)
                for answer in answers:
                    self.output += answer
                    self._lines.popleft()
                if answers and (not self._lines or time.perf_counter() > deadline):
                    return
            self._answering = self._answering or self._service.answer(self._lines[0])
            for piece in self._answering:
                self.output += piece
                if time.perf_counter() > deadline:
                    return
            self._lines.popleft()
            self._answering = None
