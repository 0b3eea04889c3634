"""Slow, literal definitions of the predictors that the oracle lacks."""

import math
from collections import Counter, defaultdict

from tests import oracle
from tests.oracle import START


class KO(oracle.FxL):
    def __init__(self, k, power, min_support):
        super().__init__(k)
        self.power, self.min_support = power, min_support

    def scores(self, state):
        total = Counter()
        for order, row in self.rows().items():
            for action, count in row.items():
                if count >= self.min_support:
                    total[action] += order**self.power * count
        return total


class PPM(oracle.Markov):
    def scores(self, state):
        shorter = Counter()
        for context in reversed(self.contexts()):
            if row := self.followers[context]:
                whole = row.total() + len(row)
                shorter = Counter(
                    {a: (row[a] + len(row) * shorter[a]) / whole for a in self.followers[()]}
                )
        return shorter

    def learn(self, action, state):
        for context in self.contexts():
            self.followers[context][action] += 1
            if self.followers[context][action] > 1:
                break
        self.history.append(action)


class SoftVoting(oracle.Predictor):
    def __init__(self, shortest, longest):
        self.chains = [oracle.Markov(order) for order in range(shortest, longest + 1)]

    def start_session(self):
        for chain in self.chains:
            chain.start_session()

    def scores(self, state):
        total = Counter()
        for row in (chain.scores(state) for chain in self.chains):
            whole = sum(row.values())
            total.update({action: count / whole for action, count in row.items()})
        return total

    def learn(self, action, state):
        for chain in self.chains:
            chain.learn(action, state)


class LZ78(oracle.Predictor):
    def __init__(self, depth, min_count):
        self.depth, self.min_count, self.phrases = depth, min_count, []

    def start_session(self):
        self.phrases.append(())

    def after(self, prefix):
        longer = [phrase for phrase in self.phrases if len(phrase) > len(prefix)]
        return Counter(phrase[len(prefix)] for phrase in longer if phrase[: len(prefix)] == prefix)

    def scores(self, state):
        row = self.after(self.phrases[-1])
        return row if row.total() >= self.min_count else self.after(())

    def learn(self, action, state):
        is_new = action not in self.after(self.phrases[-1])
        self.phrases[-1] += (action,)
        if is_new or len(self.phrases[-1]) > self.depth:
            self.phrases.append(())


class DependencyGraph(oracle.Predictor):
    def __init__(self, lookahead):
        self.lookahead, self.sessions = lookahead, []

    def start_session(self):
        self.sessions.append([START])

    def scores(self, state):
        total = Counter()
        for session in self.sessions:
            for place, action in enumerate(session):
                if action == self.sessions[-1][-1]:
                    total.update(set(session[place + 1 : place + 1 + self.lookahead]))
        return total

    def learn(self, action, state):
        self.sessions[-1].append(action)


class CPTPlus(oracle.Predictor):
    def __init__(self, window=3, length=8, min_updates=1, reach=64):
        self.window, self.length, self.min_updates, self.reach = window, length, min_updates, reach
        self.sequences = []

    def start_session(self):
        self.history = []
        self.learn(START, None)

    def scores(self, state):
        target = list(dict.fromkeys(reversed(self.history[-self.window :])))
        stored, left, index = (
            list(self.sequences),
            len(self.history[-self.window :]),
            defaultdict(set),
        )
        while left > 0:
            left -= len(stored.pop())
        for number, sequence in enumerate(stored):
            for item in sequence:
                index[item].add(number)
        target.sort(key=lambda item: -len(index[item]))
        table, used, updates = Counter(), set(), 0
        while target and updates < self.min_updates:
            read = sorted(index[target[-1]])[-self.reach :]
            similar = {number for number in read if set(target) <= set(self.sequences[number])}
            before = table.total()
            for sequence in (self.sequences[number] for number in similar - used):
                consequent = sequence[max(map(sequence.index, target)) + 1 :]
                for distance, action in enumerate(consequent, 1):
                    table[action] += math.log(1 + 1 / len(similar) + 0.0001 / distance)
            used |= similar
            updates += table.total() > before
            target.pop()
        return table

    def learn(self, action, state):
        if action is START or len(self.sequences[-1]) == self.length:
            self.sequences.append([])
        self.sequences[-1].append(action)
        self.history.append(action)


class AccessRank(oracle.Predictor):
    """It scores every action, as the real one does when all are within its reach."""

    def __init__(self, alpha=1.65, decay=0.1):
        super().__init__()
        self.alpha, self.decay, self.times = alpha, decay, []
        self.uses, self.followers = defaultdict(list), defaultdict(Counter)

    def ratio(self, action, is_near, slots):
        def timed(moments):
            return [int(self.times[at] // 3600) for at in moments if self.times[at] is not None]

        own, everyone = timed(self.uses[action]), timed(range(len(self.times)))
        if self.times[-1] is None or not own:
            return 1
        if sum(is_near(hour, everyone[-1]) for hour in everyone) < 10:
            return 1
        return sum(is_near(hour, everyone[-1]) for hour in own) / (len(own) / slots)

    def scores(self, state):
        row, now, total = self.followers[self.history[-1]], len(self.times) - 1, {}
        for action, uses in self.uses.items():
            crf = sum(0.5 ** (self.decay * (now - use)) for use in uses)
            timely = 1
            if self.times[-1] is not None:
                timely *= self.ratio(action, lambda a, b: (a - b) % 24 in (23, 0, 1), 8)
                timely *= self.ratio(action, lambda a, b: a // 24 % 7 == b // 24 % 7, 7)
            weight = max(0.8, min(1.25, timely)) ** 0.25
            total[action] = (row[action] + 1) ** self.alpha * crf ** (1 / self.alpha) * weight
        return {action: score for action, score in total.items() if score >= 1e-12}

    def learn(self, action, state, time=None):
        self.followers[self.history[-1]][action] += 1
        self.uses[action].append(len(self.times))
        self.times.append(time)
        self.history.append(action)


class Searching(oracle.Predictor):
    def __init__(self):
        self.sessions = []

    def start_session(self):
        self.sessions.append([])

    def learn(self, action, state):
        self.sessions[-1].append(action)

    def uses(self, action):
        """The latest first: how many events ago it was, its session, and its place there."""
        events = [(session, place) for session in self.sessions for place in range(len(session))]
        by_age = enumerate(reversed(events), 1)
        return [(age, session, at) for age, (session, at) in by_age if session[at] == action]


class SequentialRules(Searching):
    def __init__(self, steps=10, last=5, decay=0.5, sample=1000):
        super().__init__()
        self.steps, self.last, self.decay, self.sample = steps, last, decay, sample

    def scores(self, state):
        total = Counter()
        for back, voter in enumerate(self.sessions[-1][::-1][: self.last]):
            for _, session, at in self.uses(voter)[: self.sample]:
                for steps, action in enumerate(session[at + 1 : at + 1 + self.steps], 1):
                    total[action] += self.decay**back / steps
        return total


class SessionKNN(Searching):
    """For sessions of up to 16 actions, and without a sample."""

    def __init__(self, k=200, own_decay=0.6, distance_decay=0.7, half_life=0.5):
        super().__init__()
        self.k, self.own_decay, self.distance_decay = k, own_decay, distance_decay
        self.half_life = half_life

    def scores(self, state):
        weights, size = {}, sum(map(len, self.sessions)) + 1
        for back, action in enumerate(reversed(self.sessions[-1])):
            weights.setdefault(action, self.own_decay**back)
        found, total = {}, Counter()
        for action in weights:
            for age, session, at in self.uses(action):
                cosine = sum(weights.get(each, 0) for each in set(session)) / len(session) ** 0.5
                similarity = cosine * 0.5 ** (age / size / self.half_life)
                found.setdefault(id(session), (similarity, session, at))
        for similarity, session, at in sorted(found.values(), reverse=True)[: self.k]:
            for place, action in enumerate(session):
                total[action] += similarity * self.distance_decay ** abs(place - at)
        return total
