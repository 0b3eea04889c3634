"""What the users of a `Store` start from, which its file remembers.

The file's settings name the predictor and its parameters, the first base if there was one, and the
hash of the trained predictor if there is one.
"""

import hashlib
import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from spa_core.errors import InputError
from spa_core.predictors.base import Base, load_base
from spa_core.predictors.predictor import Predictor
from spa_core.predictors.registry import create, parse_spec
from spa_core.predictors.saving import read_saved
from spa_core.shipping.store_file import StoreFile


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
        self._unchosen: list[str] = []  # the parameters that are left to the base or the file
        if base is not None:
            if is_trained:
                raise InputError(
                    "Users start from a trained predictor or from a base. Give only one."
                )
            base = base if isinstance(base, Base) else load_base(base)
            chosen = parse_spec(given)[1] if isinstance(given, str) else predictor.changed_params
            if predictor.base is None:
                self._unchosen = [name for name in base.params if name not in chosen]
            inherited = {name: base.params[name] for name in self._unchosen}
            predictor = predictor.on_base(base).with_params(**inherited)
        self._given = predictor
        self._training = predictor.saved_bytes() if is_trained else b""
        self._given_hash = _hash(self._training) if is_trained else None
        self._use(predictor, self._given_hash)

    def _use(self, predictor: Predictor, its_hash: str | None) -> None:
        self.predictor, self._hash = predictor, its_hash
        # Asking may change a plug-in. Ours stay as they are, and a trained one can be large.
        self.stranger = predictor if predictor.is_built_in() else predictor.clone()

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
            file.set_settings(wanted)
        self.update(file)
        file.commit()
        self._training = b""

    def _settings(self, file: StoreFile, *, writing: bool) -> tuple[dict[str, str], dict[str, str]]:
        """Begin a transaction, and return the file's settings as they are and as they should be."""
        file.begin(writing=writing)
        wanted = self._agreed(found := file.settings(), file.name)
        if self._given_hash:
            wanted["start"] = self._given_hash
        elif self._given.base and "start" in found:
            self.update(file)
            if self.predictor.base is None:  # a first base replaces the training
                del wanted["start"]
        return found, wanted

    def _agreed(self, found: dict[str, str], name: str) -> dict[str, str]:
        given = self._given
        kind = given.name if given.is_built_in() else given.title
        if found.get("predictor", kind) != kind:
            raise InputError(
                f"{name} holds users of {found['predictor']!r:.60}, not of {kind!r}. Open it "
                "with that predictor, or name a new file."
            )
        if found and self._unchosen:  # its users keep their parameters, whatever base comes later
            defaults = {each.name: each.default for each in given.parameters}
            kept = {key: found.get(f"params.{key}", defaults[key]) for key in self._unchosen}
            given = self._given = given.with_params(**kept)
            self._use(given, None)
        own = {f"params.{key}": str(value) for key, value in given.params.items()}
        differing = [
            f"{key.removeprefix('params.')}={found[key]:.30}"
            for key, value in own.items()
            if found.get(key, value) != value
        ]
        if differing:
            raise InputError(
                f"{name} holds users who learned with {','.join(differing)}. Open it with those "
                "parameters, or name a new file."
            )
        self._check_base(found, name)
        return {"predictor": kind} | own | ({"base": given.base.id} if given.base else {}) | found

    def _check_base(self, found: dict[str, str], name: str) -> None:
        if self._given.base is None and "base" in found:
            raise InputError(
                f"{name} holds only what its users added to the base {found['base']!r:.40}. Give "
                "that base or a newer one too: --base FILE, or Store(path, base=load_base(FILE))."
            )

    def update(self, file: StoreFile) -> None:
        """Take up the start that the file has now. Call it in a transaction."""
        found = file.settings()
        self._check_base(found, file.name)
        if (wanted := found.get("start")) == self._hash:
            return
        if wanted in (None, self._given_hash):
            self._use(self._given, wanted)
        elif _hash(content := file.start()) == wanted:
            self._use(self.loaded(content, f"The trained predictor in {file.name}"), wanted)
        else:
            raise file.damaged()

    def loaded(self, content: bytes, source: str) -> Predictor:
        """A predictor that the store saved. `source` names it in messages."""
        saved = replace(read_saved(io.BytesIO(content), source), params=self._given.params)
        base = self._given.base if saved.base else None  # it may be older than any base
        return type(self._given).from_saved(saved, source, base=base)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
