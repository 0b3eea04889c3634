"""Slow, literal definitions of the six published predictors, the baselines and the main metrics."""

from collections import Counter, defaultdict
from statistics import fmean

START = None  # opens every session's history; it is context, never an outcome
TIE = 1e-9  # scores this close, relatively, are equal


def credit(scores, action, top_k=1):
    """The chance that `action` is among the top k when ties are broken at random."""
    own = scores.get(action, 0)
    if own <= 0:
        return 0.0
    above = sum(score > own * (1 + TIE) for score in scores.values())
    tied = sum(score >= own * (1 - TIE) for score in scores.values()) - above
    return min(max(top_k - above, 0), tied) / tied


class Predictor:
    """A new predictor is at the start of its first session."""

    def __init__(self):
        self.history, self.sessions = [START], 1

    def start_session(self):
        if len(self.history) > 1:
            self.history = [START]
            self.sessions += 1

    def suffixes(self, longest):
        """The history's last 1, 2, ... `longest` items, shortest first."""
        return [tuple(self.history[-n:]) for n in range(1, min(longest, len(self.history)) + 1)]


class IPAM(Predictor):
    def __init__(self, alpha=0.8):
        super().__init__()
        self.alpha, self.default, self.rows = alpha, {}, {(START,): {}}

    def reinforce(self, row, action):
        for other in list(row):
            row[other] *= self.alpha
            if row[other] < 1e-12:
                del row[other]
        row[action] = row.get(action, 0) + 1 - self.alpha

    def premises(self):
        return self.suffixes(1)

    def scores(self, state):
        total = Counter()
        for premise in self.premises():
            total.update(self.rows[premise])
        return total

    def learn(self, action, state):
        if (action,) not in self.rows:
            self.rows[action,] = dict(self.default)
        for premise in self.premises():
            self.reinforce(self.rows[premise], action)
        self.reinforce(self.default, action)
        self.history.append(action)


class JacobsBlockeel(IPAM):
    def __init__(self, alpha=0.8, depth=12):
        super().__init__(alpha)
        self.depth = depth

    def premises(self):
        return [suffix for suffix in self.suffixes(self.depth) if suffix in self.rows]

    def learn(self, action, state):
        correct = credit(self.scores(state), action) > 0
        supporters = [premise for premise in self.premises() if action in self.rows[premise]]
        super().learn(action, state)
        for premise in supporters if correct else ():
            longer = (*premise, action)
            if len(longer) <= self.depth and longer not in self.rows:
                known = next(longer[n:] for n in range(1, len(longer)) if longer[n:] in self.rows)
                self.rows[longer] = dict(self.rows[known])


class ONISI(Predictor):
    """Its history holds (state, action) pairs."""

    def __init__(self, k=5, alpha=0.9, depth=12):
        super().__init__()
        self.k, self.alpha, self.depth = k, alpha, depth
        self.outcomes = []
        self.matches = defaultdict(list)  # (suffix, next state) -> positions in outcomes
        self.frequency = defaultdict(Counter)

    def scores(self, state):
        nearest = []
        for suffix in reversed(self.suffixes(self.depth)):
            for position in reversed(self.matches.get((suffix, state), [])[-self.k :]):
                if len(nearest) < self.k and position not in nearest:
                    nearest.append(position)
        votes, seen = Counter(self.outcomes[p] for p in nearest), self.frequency[state]
        total = seen.total()
        return {
            action: self.alpha * votes[action] / max(len(nearest), 1) + (1 - self.alpha) * n / total
            for action, n in seen.items()
        }

    def learn(self, action, state):
        for suffix in self.suffixes(self.depth):
            self.matches[suffix, state].append(len(self.outcomes))
        self.outcomes.append(action)
        self.frequency[state][action] += 1
        self.history.append((state, action))


class ActiveLeZi(Predictor):
    def __init__(self, depth=12):
        super().__init__()
        self.depth, self.phrases, self.phrase, self.window = depth, set(), (), 0
        self.followers = defaultdict(Counter)

    def start_session(self):
        super().start_session()
        self.phrase = ()

    def scores(self, state):
        total, escape = Counter(), 1.0
        for context in [*reversed(self.suffixes(self.window - 1)), ()]:
            row = self.followers[context]
            if context == (START,):
                seen = self.sessions
            else:
                seen = self.followers[context[:-1]][context[-1]] if context else row.total()
            if seen:
                for action, n in row.items():
                    total[action] += escape * n / seen
                escape *= (seen - row.total()) / seen
        return total

    def learn(self, action, state):
        self.phrase += (action,)
        if self.phrase not in self.phrases:
            self.phrases.add(self.phrase)
            self.window = min(max(self.window, len(self.phrase)), self.depth + 1)
            self.phrase = ()
        for context in [(), *self.suffixes(self.window - 1)]:
            self.followers[context][action] += 1
        self.history.append(action)


class FxL(Predictor):
    def __init__(self, k=5):
        super().__init__()
        self.k, self.followers = k, defaultdict(Counter)

    def rows(self):
        """Order -> follower counts, for the orders that can predict."""
        return {len(s): self.followers[s] for s in self.suffixes(self.k - 1) if self.followers[s]}

    def weights(self, orders):
        return {order: order for order in orders}

    def scores(self, state):
        total, rows = Counter(), self.rows()
        for order, weight in self.weights(rows).items():
            for action, n in rows[order].items():
                total[action] += weight * n
        return total

    def learn(self, action, state):
        for suffix in self.suffixes(self.k - 1):
            self.followers[suffix][action] += 1
        self.history.append(action)


class AdaptiveFxL(FxL):
    def __init__(self, k=5):
        super().__init__(k)
        self.correct, self.applicable = Counter(), Counter()

    def weights(self, orders):
        weights, all_wrong = {}, 1.0
        for order in sorted(orders, reverse=True):
            quality = self.correct[order] / max(self.applicable[order], 1)
            weights[order] = order * quality * all_wrong
            all_wrong *= 1 - quality
        return weights

    def learn(self, action, state):
        for order, row in self.rows().items():
            self.applicable[order] += 1
            self.correct[order] += credit(row, action)
        super().learn(action, state)


class Markov(Predictor):
    def __init__(self, order=2):
        super().__init__()
        self.order, self.followers = order, defaultdict(Counter)

    def contexts(self):
        return [*reversed(self.suffixes(self.order)), ()]

    def scores(self, state):
        return next((self.followers[c] for c in self.contexts() if self.followers[c]), {})

    def learn(self, action, state):
        for context in self.contexts():
            self.followers[context][action] += 1
        self.history.append(action)


class Recent(Predictor):
    def __init__(self):
        super().__init__()
        self.latest = []

    def scores(self, state):
        return {action: 0.5**place for place, action in enumerate(self.latest)}

    def learn(self, action, state):
        self.latest = [action, *(other for other in self.latest if other != action)][:10]


PREDICTORS = {
    "ipam": IPAM,
    "onisi": ONISI,
    "jacobs-blockeel": JacobsBlockeel,
    "active-lezi": ActiveLeZi,
    "fxl": FxL,
    "adaptive-fxl": AdaptiveFxL,
    "markov": Markov,
    "frequent": lambda: Markov(order=0),
    "recent": Recent,
}


def trace(predictor, sessions):
    """Per event: confidence (0 = no prediction), top-1 credit, top-3 credit, P(actual)."""
    for session in sessions:
        predictor.start_session()
        for action, state in session:
            scores = predictor.scores(state)
            total = sum(scores.values()) or 1
            yield (
                max(scores.values(), default=0) / total,
                credit(scores, action),
                credit(scores, action, 3),
                scores.get(action, 0) / total,
            )
            predictor.learn(action, state)


def metrics(events, warmup=0.2, threshold=0.0):
    scored = events[int(len(events) * warmup) :]
    answered = [event for event in scored if event[0] > 0 and event[0] >= threshold * (1 - TIE)]
    return {
        "hit_rate": sum(event[1] for event in answered) / len(scored),
        "top_k_hit_rate": sum(event[2] for event in answered) / len(scored),
        "applicability": len(answered) / len(scored),
        "accuracy": fmean(event[1] for event in answered) if answered else None,
        "probability": fmean(event[3] for event in answered) if answered else None,
    }
