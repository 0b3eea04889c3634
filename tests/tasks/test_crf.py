import itertools
import random
from collections import Counter

import numpy as np
import pycrfsuite
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spa_core.errors import InputError
from spa_core.tasks import CRF, Templates, train_crf
from spa_core.tasks.chain import EXPECT, make_chain
from spa_core.tasks.crf import SUMMARIZE, PrefixSummary, summarize
from spa_core.tasks.crf.training import DESCEND, Corpus, descend, lbfgs_start, objective
from spa_core.tasks.recognizers.crf import CrfRecognizer
from spa_core.tasks.trials import Steps
from tests.tasks.made_up import symbol_trials

RICH = Templates("U0:%x[0,0]\nU1:%x[-2,0]/%x[1,1]\nU2\nB\nB1:%x[0,1]\nB2:%x[2,0]")


def forward_backward(crf, columns):
    """The log partition function, and the probability of each label at each step."""
    node, edge, step_edge = crf.scores(columns)
    steps, labels = node.shape
    # With a node of its own for every step, the expected counts are the marginals.
    run = make_chain(np.array([0, steps]), np.arange(steps), step_edge, steps, len(edge), labels)
    run.node_shift[:], run.edge_shift[:] = node.max(1), edge.max((1, 2))
    run.node[:] = np.exp(node - run.node_shift[:, None])
    run.edge[:] = np.exp(edge - run.edge_shift[:, None, None])
    return float(EXPECT(run, np.arange(1))), run.node_count


def random_sequences(seed, labels="xyz", count=4, longest=5, run=1):
    rng = random.Random(seed)
    sequences, tags = [], []
    for _ in range(count):
        rows = []
        for _ in range(rng.randint(1, longest)):
            rows += [(rng.choice("ab"), rng.choice("pq"))] * rng.randint(1, run)
        sequences.append(list(zip(*rows, strict=True)))
        tags.append([rng.choice(labels) for _ in rows])
    return [*sequences, [["a"] * len(labels), ["p"] * len(labels)]], [*tags, list(labels)]


def keys_at(group, columns, step):
    return group.keys(next(iter(group.windows(columns, step, step + 1))))


def path_scores(crf, columns):
    """Every labelling's score, straight from the definition."""
    scores = {}
    for path in itertools.product(range(len(crf.labels)), repeat=len(columns[0])):
        score = 0.0
        for t, label in enumerate(path):
            for key in keys_at(crf.templates.unigram, columns, t):
                score += (
                    crf.node_weights[crf.unigrams.get(key), label] if key in crf.unigrams else 0
                )
            for key in keys_at(crf.templates.bigram, columns, t) if t else ():
                if key in crf.bigrams:
                    score += crf.edge_weights[crf.bigrams.get(key), path[t - 1], label]
        scores[path] = score
    return scores


def with_random_weights(seed, labels="xyz"):
    crf = train_crf(*random_sequences(seed, labels), RICH)
    rng = np.random.default_rng(seed)
    nodes, edges = (rng.normal(0, 1.5, each.shape) for each in (crf.node_weights, crf.edge_weights))
    return CRF(RICH, crf.labels, crf.unigrams, crf.bigrams, nodes, edges, 0, 0)


def test_macros_expand_as_in_crfpp():
    group = Templates("# note\n\nU01:%x[-2,0]/%x[0,1]/%x[2,0]{}\n").unigram
    keys = [group.keys(window) for window in group.windows([["a", "b"], ["1", "2"]], 0, 2)]
    assert keys == [["U01:_B-2/1/_B+1{}"], ["U01:_B-1/2/_B+2{}"]]


@pytest.mark.parametrize(
    "line", ["X0:%x[0,0]", "U0:%x[0]", "U0:%x[0,-1]", "U0:%y[0,0]", "U0:%x[0,0", "U0:%x[99,0]"]
)
def test_a_bad_template_names_its_line(line):
    with pytest.raises(InputError, match=r"t\.txt, line 3"):
        Templates(f"U:%x[0,0]\n\n{line}", "t.txt")


def test_a_template_cannot_read_the_label():
    with pytest.raises(InputError, match=r"line 2.*column 1"):
        train_crf([[["a", "b"]]], [["x", "y"]], Templates("B\nU:%x[0,1]"))


@pytest.mark.parametrize(("labels", "run"), [("xy", 40), ("xyz", 1), ("xyz", 40), ("wxyz", 40)])
def test_gradient_matches_finite_differences(labels, run):
    problem = Corpus(*random_sequences(1, labels, 2, 3, run), RICH).problem(c=0.7)
    assert bool(len(problem.chain.square_root)) == (run > 1)
    rng = np.random.default_rng(0)
    weights, gradient, spare = rng.normal(size=(3, len(problem.free)))
    objective(problem, weights, gradient)
    for step in rng.normal(size=(8, len(weights))) * 1e-6:
        rise = objective(problem, weights + step, spare) - objective(problem, weights - step, spare)
        assert rise / 2 == pytest.approx(gradient @ step, rel=1e-5)


@given(st.integers(0, 999), st.sampled_from(["xy", "xyz"]))
def test_inference_matches_brute_force(seed, labels):
    crf = with_random_weights(seed, labels)
    columns = random_sequences(seed + 1)[0][0]
    scores = path_scores(crf, columns)
    log_z = np.logaddexp.reduce(list(scores.values()))
    marginals = np.zeros((len(columns[0]), len(labels)))
    for path, score in scores.items():
        marginals[np.arange(len(path)), path] += np.exp(score - log_z)
    assert forward_backward(crf, columns)[0] == pytest.approx(log_z)
    assert forward_backward(crf, columns)[1] == pytest.approx(marginals)
    assert scores[tuple(map(labels.index, crf.tag(columns)))] == pytest.approx(max(scores.values()))


@pytest.mark.parametrize("run", [1, 60])
def test_the_objective_is_the_penalised_negative_log_likelihood(run):
    sequences, tags = random_sequences(5, run=run)
    crf = train_crf(sequences, tags, RICH, c=2.0)
    value = ((crf.node_weights**2).sum() + (crf.edge_weights**2).sum()) / 4
    for columns, labels in zip(sequences, tags, strict=True):
        node, edge, step_edge = crf.scores(columns)
        path = np.array([crf.labels.index(label) for label in labels])
        value += forward_backward(crf, columns)[0] - node[np.arange(len(path)), path].sum()
        value -= edge[step_edge[1:], path[:-1], path[1:]].sum()
    assert crf.objective == pytest.approx(value)


@pytest.mark.parametrize(("c", "changing"), [(1.0, False), (10.0, False), (0.3, True)])
def test_the_optimum_is_crfsuites(tmp_path, c, changing):
    trials, group = symbol_trials().trials, Templates().unigram
    sequences = [trial.columns for trial in trials]
    tags = [[trial.task] * len(trial.columns[0]) for trial in trials]
    if changing:
        tags = [each[:9] + ["end"] * (len(each) - 9) for each in tags]
    trainer = pycrfsuite.Trainer(verbose=False)
    every = {"feature.possible_states": True, "feature.possible_transitions": True}
    trainer.set_params({"c2": 1 / (2 * c), "delta": 1e-10, "epsilon": 1e-8, **every})
    for columns, labels in zip(sequences, tags, strict=True):
        trainer.append([keys_at(group, columns, t) for t in range(len(labels))], labels)
    trainer.train(str(tmp_path / "peer"))
    crf, peer = train_crf(sequences, tags, c=c), trainer.logparser.last_iteration
    assert crf.objective == pytest.approx(peer["loss"], rel=1e-5)
    assert crf.weights == peer["active_features"]


def test_rare_features_are_dropped():
    sequences, tags = [[["a", "a", "b"]], [["a", "c"]]], [["x", "x", "y"], ["y", "x"]]
    crf = train_crf(sequences, tags, Templates("U:%x[0,0]\nB"), min_count=2)
    assert crf.weights == 2 + 4
    assert CrfRecognizer(crf).to_json()["unigrams"] == ["U:a"]
    with pytest.raises(InputError, match="min_count"):
        train_crf(sequences, tags, min_count=9)


@pytest.mark.parametrize("templates", ["U:%x[0,0]", "B:%x[0,0]"])
def test_either_kind_of_template_is_enough(templates):
    crf = train_crf([[list("sabba")]] * 5, [list("xxyyx")] * 5, Templates(templates))
    assert crf.tag([list("sbab")])[1:] == list("yxy")


def test_a_hundred_thousand_steps_are_stable():
    rng = random.Random(0)
    tags = [label for label in "xyxy" for _ in range(25_000)]
    columns = [[rng.choice("aab" if label == "x" else "bcc") for label in tags]]
    crf = train_crf([columns], [tags], Templates("U:%x[0,0]\nB"))
    assert sum(map(str.__ne__, crf.tag(columns), tags)) < 20
    marginals = forward_backward(crf, columns)[1]
    assert marginals.sum(1) == pytest.approx(1)
    assert marginals.mean(0) == pytest.approx([0.5, 0.5], abs=1e-3)


@given(st.integers(0, 999))
def test_following_gives_what_decoding_each_prefix_would(seed):
    crf, rng = with_random_weights(seed), random.Random(seed)
    columns = random_sequences(seed, count=1, longest=25)[0][0]
    state, done = CrfRecognizer(crf).start_trial(), 0
    while done < len(columns[0]):
        start, done = done, done + rng.randint(1, 3)
        state.extend(Steps(tuple(column[start:done] for column in columns)))
        prefix, verdict = [column[:done] for column in columns], state.verdict(False)
        mean = dict(zip(crf.labels, forward_backward(crf, prefix)[1].mean(0), strict=True))
        votes = Counter(crf.tag(prefix))
        assert verdict.probabilities == pytest.approx(mean)
        assert verdict.task == max(crf.labels, key=lambda label: (votes[label], mean[label]))


def test_compiled_and_interpreted_agree():
    DESCEND.compile()
    SUMMARIZE.compile()
    problem = Corpus(*random_sequences(2, run=20, longest=2), RICH).problem()
    searches = lbfgs_start(problem.free), lbfgs_start(problem.free)
    assert descend(problem, searches[0], 4) == DESCEND(problem, searches[1], 4)
    assert (searches[0].weights == searches[1].weights).all()

    scores = with_random_weights(2).scores(random_sequences(3)[0][0])
    summary = PrefixSummary.empty(3)
    summarize(scores, summary, PrefixSummary.empty(3), np.zeros(scores.node.shape, np.int32))
    assert all(map(np.array_equal, summary, PrefixSummary.empty(3).after(scores)))
