"""A mixer that takes its suffixes from `precedents`, once it was fitted on sessions with ends."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Self

from spa_core.compiler import Array
from spa_core.predictors.algorithm import Memory, session_place
from spa_core.predictors.algorithms.mixer.online.model import OnlineModel
from spa_core.predictors.event import END, Names
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.pool import regions

if TYPE_CHECKING:
    from spa_core.predictors.algorithms.mixer.offline.nearest import Search
    from spa_core.predictors.algorithms.mixer.offline.precedents import Precedents


class RecallingModel(OnlineModel):
    """Answers `suffix` from its training sessions. Without a precedent, it draws paths as usual."""

    _placing: "Callable[[], Precedents | None] | None" = None
    """Works out the precedents on its first call. Clones share it, so that happens only once."""
    _precedents: "Precedents | None" = None

    def remember(self, events: Array, names: Names) -> None:
        """Keep the sessions that it was fitted on, if they have ends, for its first suffix."""
        from spa_core.predictors.algorithms.mixer.offline.placing import place

        if names.action_name(int(events["action"][-1])) == END:
            contexts, network = names.contexts.ids.copy(), self.memory.model.network
            self._placing = cache(partial(place, events, contexts, network, self.budget))

    def place_precedents(self) -> "Precedents | None":
        """Its `Precedents`, if it has any. They are worked out now if they have not been."""
        if self._placing is not None:
            self._precedents, self._placing = self._placing(), None
        return self._precedents

    def _hold(self, memory: Memory) -> None:
        super()._hold(memory)
        self._search: Search | None = None

    def suffix(self, coming: Array, names: Names) -> list[str]:
        event = coming.item()
        _, state, _, _, slot, _, opens, _ = event
        if not opens and (precedents := self.place_precedents()) is not None:
            self.best_listed(event, names, 0)  # the search reads the latest prediction
            if self._search is None:
                from spa_core.predictors.algorithms.mixer.offline.nearest import Search

                self._search = Search(precedents, self.memory)
            if (found := self._search.suffix(session_place(slot), state)) is not None:
                return [names.actions.names[number] for number in found]
        return super().suffix(coming, names)

    def clone(self) -> Self:
        twin = super().clone()
        twin._placing, twin._precedents = self._placing, self._precedents
        return twin

    @property
    def nbytes(self) -> int:
        placed = () if self._precedents is None else regions(self._precedents)
        return super().nbytes + sum(region.used for region in placed)

    def save(self, slots: Sequence[int], names: Names) -> dict[str, Array]:
        precedents = self.place_precedents()
        return super().save(slots, names) | ({} if precedents is None else precedents.save())

    def load(self, saved: Saved, names: Names) -> Array:
        events = super().load(saved, names)
        if "precedents.actions" in saved.arrays:
            from spa_core.predictors.algorithms.mixer.offline.precedents import Precedents

            require("offline.weights" in saved.arrays)
            self._precedents = Precedents.load(saved, self.memory.model.network)
        return events
