"""What the users of a `Store` start from, which its file remembers.

The file's settings name the predictor and its parameters, the first base if there was one, and the
hash of the trained predictor if there is one. A parameter that an opening does not name is the
file's, so a release that changes a default leaves every store as it is.
"""

import hashlib
import io
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from spa_core.errors import InputError
from spa_core.predictors.base import Base, load_base
from spa_core.predictors.parameters import Value
from spa_core.predictors.predictor import Predictor
from spa_core.predictors.registry import create, parse_spec
from spa_core.predictors.saving import read_saved
from spa_core.shipping.store_file import EVERY_USER, StoreFile, params_in
from spa_core.text import shell_command

NO_RECORD = "It has kept none, which takes --record FILE or Store(record=FILE)."


class Start:
    """The predictor and base that a store was given, and what its file adds to them."""

    predictor: Predictor
    """What each new user is a copy of."""
    stranger: Predictor
    """What answers for all who have no events."""

    def __init__(self, given: str | type | Predictor, base: Base | str | Path | None) -> None:
        predictor = given.clone() if isinstance(given, Predictor) else create(given)
        if create(predictor) is not predictor:
            raise InputError(
                f"Give the store the class {type(given).__name__}, not an instance of it."
            )
        is_trained = len(predictor._names.actions) > 0
        chosen = predictor.params if is_trained else predictor.changed_params
        self._named = set(parse_spec(given)[1] if isinstance(given, str) else chosen)
        if not is_trained:  # a shared model's larger limit is only a default
            self._named.discard(predictor._open_limit)
        if base is not None:
            if is_trained:
                raise InputError(
                    "Users start from a trained predictor or from a base. Give only one."
                )
            base = base if isinstance(base, Base) else load_base(base)
            unnamed = base.params.keys() - self._named if predictor.base is None else ()
            predictor = predictor.on_base(base).with_params(**{n: base.params[n] for n in unnamed})
        self._given = predictor
        self._training = predictor.saved_bytes() if is_trained else b""
        self._given_hash = _hash(self._training) if is_trained else None
        self._seen: dict[str, str] | None = None  # the settings that were last taken up
        self._use(predictor, self._given_hash)

    def _use(self, predictor: Predictor, its_hash: str | None) -> None:
        self.predictor, self._hash = predictor, its_hash
        # Asking may change a plug-in. Ours stay as they are, and a trained one can be large.
        self.stranger = predictor if predictor.is_built_in() else predictor.clone()

    @property
    def is_blank(self) -> bool:
        """Whether it was given neither a base nor a trained predictor."""
        return self._given.base is None and self._given_hash is None

    @property
    def _kind(self) -> str:
        return self._given.name if self._given.is_built_in() else self._given.title

    def agree_with(self, file: StoreFile, snapshot: Callable[[bytes], object]) -> None:
        """Refuse a file of another predictor, and record in it what new users now start from.

        If that replaces its trained predictor, each user who has events first gets a `snapshot`.
        """
        found, wanted = self._settings(file, writing=False)
        if wanted != found:
            file.finish()
            if found.get("start") not in (None, wanted.get("start")):
                for name in file.users_with_events():
                    snapshot(name)
            found, wanted = self._settings(file, writing=True)  # others may have written meanwhile
            if wanted.get("start") != found.get("start"):
                file.set_start(self._training)
            if not params_in(found).items() <= params_in(wanted).items():
                file.announce_erased(EVERY_USER)  # running processes then load them again
            file.set_settings(wanted)
        self.update(file)
        file.commit()
        self._training = b""

    def replace_in(self, file: StoreFile) -> None:
        """Make it the start of a file whose users are being rebuilt. Others must open it again."""
        kept = {key: value for key, value in file.settings().items() if key == "records"}
        own = self._as_settings(self._given.params) | {"rebuilt": secrets.token_hex(8)}
        file.set_settings(kept | own)
        file.set_start(self._training)
        file.announce_erased(EVERY_USER)

    def _as_settings(self, params: Mapping[str, Value]) -> dict[str, str]:
        settings = {f"params.{name}": str(value) for name, value in params.items()}
        if self._given.base:
            settings["base"] = self._given.base.id
        if self._given_hash:
            settings["start"] = self._given_hash
        return {"predictor": self._kind} | settings

    def _settings(self, file: StoreFile, *, writing: bool) -> tuple[dict[str, str], dict[str, str]]:
        """Begin a transaction, and return the file's settings as they are and as they should be."""
        file.begin(writing=writing)
        found = file.settings()
        wanted = found | self._as_settings(self._agreed_params(found, file))
        self._check_base(found, file.name)
        if "base" in found:
            wanted["base"] = found["base"]
        if self._given.base and "start" in found and not self._given_hash:
            self.update(file)
            if self.predictor.base is None:  # a first base replaces the training
                del wanted["start"]
        return found, wanted

    def _agreed_params(self, found: dict[str, str], file: StoreFile) -> dict[str, Value]:
        given, kept = self._given, params_in(found)
        if not found:
            return given.params
        if found.get("predictor") != self._kind:
            holds = f"holds users of {found.get('predictor')!r:.60}, not of {self._kind!r}"
            raise self._refusal(file, f"{holds}. Open it with that predictor")
        shaping = sorted(self._named & kept.keys() - set(given.adjustable))
        if differing := [f"{n}={kept[n]}" for n in shaping if kept[n] != given.params[n]]:
            holds = f"holds users who learned with {','.join(differing)}, which shapes their models"
            raise self._refusal(file, f"{holds}. Open it with those parameters")
        unnamed = (each for each in given.parameters if each.name not in self._named)
        return given.params | {each.name: kept.get(each.name, each.default) for each in unnamed}

    def _refusal(self, file: StoreFile, reason: str) -> InputError:
        way, log = ", or rebuild it from its record", []
        if file.latest_record() is None:
            way = f". Changing that takes a log of their events. {NO_RECORD} If you have one"
            log = ["LOG"]
        words = ["spa-tui", "store", "rebuild", file.name, *log, "-p", self._given.spec]
        return InputError(f"{file.name} {reason}{way}: {shell_command(words)}")

    def _check_base(self, found: dict[str, str], name: str) -> None:
        if self._given.base is None and "base" in found:
            raise InputError(
                f"{name} holds only what its users added to the base {found['base']!r:.40}. Give "
                "that base or a newer one too: --base FILE, or Store(path, base=load_base(FILE))."
            )

    def update(self, file: StoreFile) -> None:
        """Take up the start and the parameters that the file has now. Call it in a transaction."""
        if (found := file.settings()) == self._seen:
            return
        if self._seen is not None and found.get("rebuilt") != self._seen.get("rebuilt"):
            raise InputError(f"{file.name} has been rebuilt. Open it again.")
        self._check_base(found, file.name)
        kept, wanted = params_in(found), found.get("start")
        params = {name: kept.get(name, value) for name, value in self._given.params.items()}
        if (wanted, params) != (self._hash, self.predictor.params):
            self._use(self._start_in(file, wanted, params), wanted)
        self._seen = found

    def _start_in(self, file: StoreFile, wanted: str | None, params: dict[str, Value]) -> Predictor:
        if (wanted, params) == (self._given_hash, self._given.params):
            return self._given
        if wanted is None:
            return self._given.with_params(**params)
        if _hash(content := file.start()) != wanted:
            raise file.damaged()
        return self._load(content, f"The trained predictor in {file.name}", params)

    def loaded(self, content: bytes, source: str) -> Predictor:
        """A predictor that the store saved, with today's parameters. `source` is for messages."""
        return self._load(content, source, self.predictor.params)

    def _load(self, content: bytes, source: str, params: dict[str, Value]) -> Predictor:
        saved = replace(read_saved(io.BytesIO(content), source), params=params)
        base = self._given.base if saved.base else None  # it may be older than any base
        return type(self._given).from_saved(saved, source, base=base)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
