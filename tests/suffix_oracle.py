"""The suffix measures, written literally, and a trivial predictor, also as a plug-in."""

from collections import Counter, defaultdict
from functools import cache
from statistics import fmean


@cache
def literal_similarity(guess, truth, swaps=False):
    edits = [[i + j for j in range(len(truth) + 1)] for i in range(len(guess) + 1)]
    for i in range(1, len(guess) + 1):
        for j in range(1, len(truth) + 1):
            replaced = edits[i - 1][j - 1] + (guess[i - 1] != truth[j - 1])
            edits[i][j] = min(edits[i - 1][j] + 1, edits[i][j - 1] + 1, replaced)
            if swaps and i > 1 and j > 1 and guess[i - 2 : i] == truth[j - 2 : j][::-1]:
                edits[i][j] = min(edits[i][j], edits[i - 2][j - 2] + 1)
    return 1 - edits[-1][-1] / max(len(guess), len(truth), 1)


def usual_suffixes(cases):
    """The commonest suffix after each action, and under None after any. Ties go to the shortest."""
    suffixes = defaultdict(Counter)
    for case in cases:
        for known, action in enumerate(case, 1):
            for key in action, None:
                suffixes[key][tuple(case[known:])] += 1
    return {
        key: min(counts, key=lambda each: (-counts[each], len(each), each))
        for key, counts in suffixes.items()
    }


def literal_figures(cases, folds, first=None):
    """The mean similarity of the usual suffixes, without and with swaps, on unseen cases."""
    pairs = []
    for scored in set(folds):
        usual = usual_suffixes(c for c, fold in zip(cases, folds, strict=True) if fold != scored)
        for case in (c for c, fold in zip(cases, folds, strict=True) if fold == scored):
            for known, action in enumerate(case[:first], 1):
                pairs.append((usual.get(action, usual[None]), tuple(case[known:])))
    return [fmean(literal_similarity(*pair, swaps) for pair in pairs) for swaps in (False, True)]


class Usual:
    """The same predictor, as a plug-in."""

    def fit(self, sessions):
        self.usual = usual_suffixes([event.action for event in each[:-1]] for each in sessions)
        self.last = {}

    def observe(self, action, session):
        self.last[session] = action

    def end_session(self, session):
        self.last.pop(session, None)

    def predict(self, session):
        return self.predict_suffix(session)[:1]

    def predict_suffix(self, session):
        return self.usual.get(self.last.get(session), self.usual[None])
